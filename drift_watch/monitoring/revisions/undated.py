"""Count the rows that belong to no period, because their time is null or implausible."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from statistics import median

from drift_watch.core.periods import UNDATED, Segment, now
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.monitoring.detection.finding import Evaluation
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import (
    PROFILES,
    ProfileResult,
    Version,
    attempts_since,
    profiles_before,
    state_of,
)
from drift_watch.monitoring.revisions.changes import Change
from drift_watch.monitoring.revisions.usual import DAYS_TO_LEARN, lessons_of, usual_of
from drift_watch.monitoring.revisions.wording import finding_of
from drift_watch.monitoring.segments import ever_read
from drift_watch.warehouse.profiling.grouping import as_time, bound
from drift_watch.warehouse.profiling.profile import TableProfile
from drift_watch.warehouse.profiling.segments import is_in

# A missing time is often written as one in 1970 or on 1 January 2000, or as one far ahead.
_FLOORS = (datetime(2001, 1, 2, tzinfo=UTC), datetime(1971, 1, 1, tzinfo=UTC))
_AHEAD, _AHEAD_IF_PARTITIONED = timedelta(days=2), timedelta(days=366)  # those may be built early
_FEWEST, _LEAST_SHARE = 5, 0.02  # of a period's rows
_MARGIN = 3
_USUAL_SWING = 0.25  # of those that are there, until it is known how their number moves


def read_undated(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task]
) -> list[ProfileResult]:
    """The undated rows as a period of their own, if their number has changed."""
    if not table.time_column or (
        (table.is_partitioned or table.dimensions) and source.is_frame(table)
    ):
        return []
    read_at = now()
    with project.store.read() as tx:
        stored = PROFILES.get(tx, asset=table.name, period=UNDATED.key)
        before = accepted_undated_rows(tx, table.name)
        recent = profiles_before(tx, table.name, read_at, DAYS_TO_LEARN)
        usual, since = usual_of(tx, table.name), min(request.cause_at for request in requests)
        state = state_of(tx, table.name)
        last_read = state.read_at if project.is_silent(table.name) else None
        since = min(
            [last_read or since, *(b.began for b in attempts_since(tx, [table.name], since))]
        )
    newest = recent[-1].period.start if recent else read_at
    floor = next((each for each in _FLOORS if each < newest - project.history), None)
    length = recent[-1].period.end - newest if recent else timedelta()
    is_partitioned = table.in_segment(state.segments[0] if state.segments else ()).is_partitioned
    ceiling = read_at + length + (_AHEAD_IF_PARTITIONED if is_partitioned else _AHEAD)
    segments = source.segments(table) if state.segment_columns else []
    if segments:  # the rows of a partition that was deleted are no news
        segments = sorted({*segments, *project.store.fetch(ever_read, table)})
    count = _count(source, table, (floor, ceiling), state.segment_columns, segments)
    if stored and stored.profile.rows == count:
        return []
    result = ProfileResult(
        asset=table.name, period=UNDATED, profile=_of(count), since=since, read_at=read_at
    )
    if before is None:
        return [result]
    former = Version(profile=_of(before), as_of=stored.read_at if stored else since)
    change = Change(table.time_column, "rows", before, count, count - before)
    allowed = max(_FEWEST, _LEAST_SHARE * median([each.profile.rows for each in recent] or [0]))
    allowed = max(allowed, _MARGIN * usual.largest(change, 0))
    if usual.days_seen(newest.date()) < DAYS_TO_LEARN:
        allowed = max(allowed, _USUAL_SWING * before)
    if change.size <= allowed or table.tuning.is_muted(None, "volume"):
        lessons = dict(lessons_of([change] if change.size > 0 else [], 0))
        return [result.model_copy(update={"evaluation": Evaluation(), "lessons": lessons})]
    text = f"{count - before:,} more rows have a null or implausible {table.time_column}"
    text += "".join(f" or an unknown {column}" for column in state.segment_columns)
    finding = finding_of(change._replace(column=None), f"{text}, so they belong to no period")
    update = {"evaluation": Evaluation(findings=(finding,)), "set_aside": (None,), "former": former}
    return [result.model_copy(update=update)]


def accepted_undated_rows(tx: Transaction, asset: str) -> int | None:
    """Their number, without those that are a finding. None if they were never counted."""
    stored = PROFILES.get(tx, asset=asset, period=UNDATED.key)
    return stored.as_baseline.profile.rows if stored else state_of(tx, asset).undated_before


def _of(count: int) -> TableProfile:
    return TableProfile(rows=count, columns={})


def _count(
    source: ProfileSource,
    table: Table,
    plausible: tuple[datetime | None, datetime],
    segment_columns: Sequence[str],
    segments: Sequence[Segment],
) -> int:
    floor, ceiling = plausible
    with source.relation(table) as rows:
        time, sql = table.time_in(rows), rows.adapter.dialect
        moment = as_time(time, sql)
        tests = [f"{moment} is null", f"{moment} > {bound(time, ceiling, sql)}"]
        tests += [f"{moment} < {bound(time, floor, sql)}"] if floor else []
        if segments:
            tests.append(f"not coalesce({is_in(rows, segment_columns, segments)}, false)")
        return rows.count(" or ".join(tests))
