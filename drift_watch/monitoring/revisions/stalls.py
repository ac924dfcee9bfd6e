"""Notice that a column has stopped changing: statuses no longer move on, or nulls stay unfilled.

Each new period then looks just like the one before it, so no comparison of periods shows it.
"""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

from drift_watch.monitoring.detection.finding import Evaluation, Finding, Measurement
from drift_watch.monitoring.metrics.metric import Description
from drift_watch.monitoring.metrics.values import STALLED
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import changes_between
from drift_watch.monitoring.revisions.usual import Pause

ByPeriod = Mapping[str, ProfileResult]
_LONGEST_PERIOD = timedelta(hours=25)  # in longer ones, the rows that move are not complete yet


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
        if any(_has_moved(column, stored.get(key), read[key]) for key in read):
            continue
        before = (r for r in stored.values() if r.period.start.date() <= pause.began)
        filled = (result for result in before if column in result.profile.columns)
        first = max(filled, key=lambda result: result.period.start, default=None)
        is_daily = first and first.period.end - first.period.start <= _LONGEST_PERIOD
        if first and is_daily and all(f.column != column for f in first.findings):
            yield first.period.key, _finding(column, pause)


def _lasting(stored: ByPeriod, read: ByPeriod) -> Iterator[tuple[str, Finding]]:
    """Those of periods that have changed, but not in that column."""
    for key in sorted(read.keys() & stored.keys()):
        old = stored[key]
        stalls = (f for f in old.findings if f.metric == STALLED.name and f.column in old.set_aside)
        yield from ((key, f) for f in stalls if not _has_moved(f.column, old, read[key]))


def _has_moved(column: str | None, old: ProfileResult | None, new: ProfileResult) -> bool:
    changes = changes_between(old.version, new.version) if old else ()
    return any(change.column == column for change in changes)


def _finding(column: str, pause: Pause) -> Finding:
    figures = dict.fromkeys(("expected", "low", "high"), pause.seen / pause.out_of)
    measured = Measurement(column=column, metric=STALLED.name, unit="share", observed=0, **figures)
    text = (
        f"it has not changed in any earlier row for {pause.days} days,"
        f" though it did on {pause.seen} of the {pause.out_of} days before"
    )
    return STALLED.finding(measured, Description(text))
