"""One value for each table, column, metric and day."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from itertools import pairwise

from sqlalchemy import ColumnElement, func, select

from drift_watch.core.periods import ALL_TIME, Period, Segment, now
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tables import metric_history
from drift_watch.monitoring.annotations import withdraw_automatic_annotations
from drift_watch.monitoring.metrics.daily import MetricKey, metrics_of
from drift_watch.monitoring.records import (
    ProfileResult,
    profiles_before,
    profiles_between,
    state_of,
)

_COLUMN = metric_history.c
_ROWS = MetricKey(None, "rows")
_A_DAY = timedelta(hours=25)

History = dict[MetricKey, dict[date, float]]


def record_metrics(tx: Transaction, asset: str, results: Iterable[ProfileResult]) -> None:
    """Write the metrics of the days of these results, which must already be stored."""
    by_day = {result.period.start.date(): result for result in results}
    written_at, segments = now().timestamp(), state_of(tx, asset).segments
    rows, counts = [], {}
    for day, result in by_day.items():
        series = [
            _of_the_day(tx, result, each) for each in (segments if result.period.segment else [()])
        ]
        if not (results := [each for own in series for each in own]):
            continue  # it is of a segment that is not followed
        is_filled = result.period.is_snapshot or all(
            _fill_a_day([each.period for each in own])
            for own, segment in zip(series, segments or [()], strict=False)
            if own or profiles_before(tx, asset, result.period.start, 1, segment)
        )
        shared = {
            "deployment": tx.deployment,
            "table_name": asset,
            "day": day,
            "complete": is_filled and all(each.complete for each in results),
            "written_at": written_at,
        }
        metrics = metrics_of([each.profile for each in results])
        counts[day] = metrics[_ROWS]
        for key, value in metrics.items():
            named = {"column_name": key.column or "", "metric": key.metric}
            rows.append(shared | named | {"value": value})
    if rows:
        before = history_of(tx, asset, _ROWS).get(_ROWS, {})
        changed = {day for day, count in before.items() if counts.get(day, count) != count}
        withdraw_automatic_annotations(tx, asset, changed)
        replaced = _of(tx, asset) & _COLUMN.day.in_(by_day)
        tx.connection.execute(metric_history.delete().where(replaced))
        tx.connection.execute(metric_history.insert(), rows)


def _fill_a_day(periods: Sequence[Period]) -> bool:
    """From midnight to midnight, which is 23 hours on one day of the year."""
    periods = sorted(periods, key=lambda period: period.start)
    if not periods or any(a.end != b.start for a, b in pairwise(periods)):
        return False
    start, end = periods[0].start, periods[-1].end
    return end.replace(tzinfo=None) - start.replace(tzinfo=None) >= timedelta(hours=24)


def history_of(tx: Transaction, asset: str, only: MetricKey | None = None) -> History:
    """The values of a table's metrics, or only of one, on each complete day."""
    query = select(_COLUMN.column_name, _COLUMN.metric, _COLUMN.day, _COLUMN.value)
    query = query.where(_of(tx, asset), _COLUMN.complete)
    if only:
        query = query.filter_by(column_name=only.column or "", metric=only.metric)
    found: History = defaultdict(dict)
    for row in tx.connection.execute(query):
        found[MetricKey(row.column_name or None, row.metric)][row.day] = row.value
    return dict(found)


def tables_with_history(tx: Transaction) -> list[str]:
    """The names of the tables that have a metric history."""
    query = select(_COLUMN.table_name).where(_COLUMN.deployment == tx.deployment).distinct()
    return sorted(tx.connection.scalars(query))


def days_of_history(tx: Transaction) -> dict[str, tuple[int, date, date]]:
    """By table: how many complete days it has, and the first and the last of them."""
    day, of_rows = _COLUMN.day, (_COLUMN.column_name == "") & (_COLUMN.metric == _ROWS.metric)
    query = select(_COLUMN.table_name, func.count(), func.min(day), func.max(day))
    query = query.where(_COLUMN.deployment == tx.deployment, of_rows, _COLUMN.complete)
    found = tx.connection.execute(query.group_by(_COLUMN.table_name))
    return {row[0]: (row[1], row[2], row[3]) for row in found}


def forget_metrics(tx: Transaction, before: date) -> int:
    """Delete the history before that day, and return how many values went."""
    old = (_COLUMN.deployment == tx.deployment) & (_COLUMN.day < before)
    return tx.connection.execute(metric_history.delete().where(old)).rowcount


def _of_the_day(tx: Transaction, result: ProfileResult, segment: Segment) -> list[ProfileResult]:
    """A segment's profiles on the day of that one. Of its snapshots, the latest stands for it."""
    period = result.period
    is_alone = period.is_snapshot or period.end - period.start >= timedelta(hours=23)
    if is_alone and period.segment == segment:
        return [result]
    if period.is_snapshot:
        return profiles_before(tx, result.asset, ALL_TIME.end, 1, segment)
    around = profiles_between(
        tx, result.asset, period.start - _A_DAY, period.start + _A_DAY, segment
    )
    return [each for each in around if each.period.start.date() == period.start.date()]


def _of(tx: Transaction, asset: str) -> ColumnElement[bool]:
    return (_COLUMN.deployment == tx.deployment) & (_COLUMN.table_name == asset)
