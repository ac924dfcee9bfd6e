"""Notice that a column has stopped changing: statuses no longer move on, or nulls stay unfilled.

Each new period then looks just like the one before it, so no comparison of periods shows it.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from drift_watch.core.wording import plural
from drift_watch.monitoring.detection.finding import Evaluation, Finding, Measurement
from drift_watch.monitoring.metrics.metric import Description
from drift_watch.monitoring.metrics.values import STALLED
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import Change, changes_between
from drift_watch.monitoring.revisions.screening import Reread
from drift_watch.monitoring.revisions.usual import (
    LEAST_PROGRESS,
    PROGRESS,
    YOUNG_DAYS,
    Pause,
    lessons_of,
)
from drift_watch.warehouse.profiling.profile import TableProfile

ByPeriod = Mapping[str, ProfileResult]
_LONGEST_PERIOD = timedelta(hours=25)  # in longer ones, the rows that move are not complete yet


def take_out_backlog(
    reread: Sequence[Reread], pauses: Mapping[str, Pause], newest: TableProfile
) -> dict[str, float]:
    """Remove the changes of rows that catch up after a pause. All they teach is that it ended."""
    lessons: dict[str, float] = {}
    for each in reread:
        for change in [c for c in each.changes if _is_progress(c)]:
            pause = pauses.get(change.column or "")
            if pause and _had_to_wait(each, pause) and _is_forwards(change, newest):
                each.changes = [c for c in each.changes if c.column != change.column]
                if change.size > LEAST_PROGRESS:
                    lessons |= lessons_of([change._replace(size=pause.step)], age=0)
    return lessons


def paused(
    reread: Sequence[Reread], pauses: Mapping[str, Pause], *, is_a_new_day: bool
) -> set[str]:
    """The columns that usually move on, and have not done so lately or in this reading."""
    young = [each for each in reread if each.age <= YOUNG_DAYS]
    moved = {c.column for each in young for c in each.changes if c.size > LEAST_PROGRESS}
    stood = (name for name, pause in pauses.items() if pause.began or (young and is_a_new_day))
    return {name for name in stood if name not in moved}


def with_stalls(
    table: Table, pauses: Mapping[str, Pause], stored: ByPeriod, read: ByPeriod, read_at: datetime
) -> dict[str, ProfileResult]:
    """What was read, where the period that a stall began in has a finding until it moves again."""
    results = dict(read)
    for key, finding in (*_lasting(stored, read), *_new(pauses, stored, read)):
        result = results.get(key) or stored[key].model_copy(update={"read_at": read_at})
        if finding.column in result.set_aside or table.tuning.is_muted(finding.column, "values"):
            continue
        findings = {"findings": (*result.findings, finding)}
        evaluation = (result.evaluation or Evaluation()).model_copy(update=findings)
        update = {"evaluation": evaluation, "set_aside": (*result.set_aside, finding.column)}
        results[key] = result.model_copy(update=update)
    return results


def _new(
    pauses: Mapping[str, Pause], stored: ByPeriod, read: ByPeriod
) -> Iterator[tuple[str, Finding]]:
    for column, pause in pauses.items():
        if not (pause.began and pause.is_too_long):
            continue
        if any(_progress(column, stored.get(key), read[key]) > LEAST_PROGRESS for key in read):
            continue
        before = (r for r in stored.values() if r.period.start.date() <= pause.began)
        filled = (result for result in before if column in result.profile.columns)
        first = max(filled, key=lambda result: result.period.start, default=None)
        is_daily = first and first.period.end - first.period.start <= _LONGEST_PERIOD
        if first and is_daily and all(f.column != column for f in first.findings):
            yield first.period.key, _finding(column, pause)


def _lasting(stored: ByPeriod, read: ByPeriod) -> Iterator[tuple[str, Finding]]:
    """Those of periods that have changed, but made less than half a usual day's progress."""
    for key in sorted(read.keys() & stored.keys()):
        old = stored[key]
        stalls = (f for f in old.findings if f.metric == STALLED.name and f.column in old.set_aside)
        yield from (
            (key, f) for f in stalls if _progress(f.column, old, read[key]) < f.expected / 2
        )


def _progress(column: str | None, old: ProfileResult | None, new: ProfileResult) -> float:
    changes = changes_between(old.version, new.version) if old else ()
    return max((c.size for c in changes if c.column == column and _is_progress(c)), default=0)


def _is_progress(change: Change) -> bool:
    return change.key.split(" ", 1)[0] in PROGRESS


def _had_to_wait(each: Reread, pause: Pause) -> bool:
    """Whether the period was there on a day of rest, and is young but for such days."""
    rests = sum(day >= each.period.start.date() for day in pause.rests)
    return rests > 0 and each.age - rests <= YOUNG_DAYS


def _is_forwards(change: Change, newest: TableProfile) -> bool:
    """Whether the rows did not go back to the value that most of the newest ones are waiting in."""
    column = newest.columns.get(change.column or "")
    values = (column.values if column else None) or {}
    return change.gained is None or change.gained != max(values, key=values.__getitem__, default="")


def _finding(column: str, pause: Pause) -> Finding:
    figures = dict.fromkeys(("expected", "low", "high"), pause.step)
    measured = Measurement(column=column, metric=STALLED.name, unit="share", observed=0, **figures)
    text = (
        f"earlier rows have not been updated for {plural(pause.days, 'day')},"
        f" though they were on {pause.seen} of the {pause.out_of} days before"
    )
    return STALLED.finding(measured, Description(text))
