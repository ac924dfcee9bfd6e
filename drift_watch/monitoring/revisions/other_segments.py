"""Notice that the build of one segment has changed others, as a `delete` with no region does."""

from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.periods import Period, now
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import (
    ProfileResult,
    profiles_before,
    profiles_between,
    state_of,
)
from drift_watch.warehouse.profiling.fingerprint import fingerprints
from drift_watch.warehouse.profiling.grouping import Grouping, by_period
from drift_watch.warehouse.profiling.segments import by_segment


def changed_beside(
    project: Project,
    source: ProfileSource,
    table: Table,
    series: Sequence[Table],
    requests: Sequence[Task],
) -> list[Task]:
    """A request for each period or segment that was not built, and differs from its profile."""
    builds = [request for request in requests if request.segment]
    with project.store.read() as tx:
        state = state_of(tx, table.name)
        # A step that is still running may be halfway through its own segment.
        if not (builds and state.segment_columns) or state.building_since:
            return []
        stored = [p for p in _within_reach(tx, project, table, series, builds) if p.fingerprint]
    if not stored:
        return []
    segments = list(dict.fromkeys(each.period.segment for each in stored))
    segment_at = {segment: n for n, segment in enumerate(segments)}
    by_start = {each.period.start: each.period for each in stored if not each.period.is_snapshot}
    starts = sorted(by_start)
    with source.relation(table) as rows:
        times, periods = Grouping(), [by_start[start] for start in starts]
        if periods:
            times = by_period(table.time_in(rows), periods, rows.adapter.dialect)
        grouping = by_segment(rows, state.segment_columns, segments, times)
        found = fingerprints(rows, grouping, table.unstable_columns)

    def has_changed(result: ProfileResult) -> bool:
        time = starts.index(result.period.start) if starts else 0
        new = found[segment_at[result.period.segment] * times.groups + time]
        assert result.fingerprint, "the others were left out"
        return new.hiding(result.profile).differs_from(result.fingerprint, now()) is not False

    cause = min(request.cause_at for request in builds)
    changed = (_request(table, each.period, cause) for each in stored if has_changed(each))
    return list({(task.partition, task.segment): task for task in changed}.values())


def _within_reach(
    tx: Transaction, project: Project, table: Table, series: Sequence[Table], builds: Sequence[Task]
) -> list[ProfileResult]:
    built = {(request.partition, request.segment) for request in builds}
    if not series[0].is_partitioned:
        others = (each.segment for each in series if (None, each.segment) not in built)
        latest = [p for s in others for p in profiles_before(tx, table.name, now(), 1, s)]
        if not table.calendar:
            return latest
        return [p for each in latest for p in _read_again(tx, project, table, each.period)]
    known = {each.segment for each in series}
    times = {table.rows_of(key).within(()) for key, _ in built if key}
    stored = (p for time in times for p in profiles_between(tx, table.name, time.start, time.end))
    return [
        each
        for each in stored
        if each.period.segment in known and (each.period.key, each.period.segment) not in built
    ]


def _read_again(
    tx: Transaction, project: Project, table: Table, latest: Period
) -> list[ProfileResult]:
    """As many of a segment's periods as a build of its own may rewrite."""
    start = project.history_before(latest).start
    stored = profiles_between(tx, table.name, start, latest.end, latest.segment)
    return stored[-table.reread :] if table.reread else stored


def _request(table: Table, period: Period, cause: datetime) -> Task:
    key = period.key if table.in_segment(period.segment).is_partitioned else None
    return Task(
        kind="profile", asset=table.name, partition=key, segment=period.segment, cause_at=cause
    )
