"""Which periods of a table are due to be read, and whether each is complete."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from drift_watch.core.periods import Calendar, Period, Window
from drift_watch.core.periods import now as present
from drift_watch.core.segments import agree
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.monitoring import records
from drift_watch.monitoring.observe import ProfileTarget
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.revisions.other_segments import changed_beside
from drift_watch.monitoring.segments import current_series, has_ended

PUBLISHED_PERIODS = 45  # of a report: so many are read after a build that may have changed any
_REREAD = 3  # with no build to suggest more, a load may still have added to the latest periods
_INSTANT = timedelta(microseconds=1)


def targets_of(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task]
) -> list[ProfileTarget]:
    """The periods to read. A request names a partition that was built, or none for the table."""
    targets: list[ProfileTarget] = []
    every = current_series(project, source, table, (request.segment for request in requests))
    requests = [*requests, *changed_beside(project, source, table, every, requests)]
    for series in every:
        own = [r for r in requests if r.segment in ((), series.segment)]
        if not series.segment:  # it is read whole, so a segment's build may have changed any period
            own = [r.model_copy(update={"partition": None}) if r.segment else r for r in requests]
        targets += _targets_in(project, source, series, own) if own else ()
    return targets


def _targets_in(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task]
) -> list[ProfileTarget]:
    calendar, cause, now = table.calendar, min(r.cause_at for r in requests), present()
    if calendar is None:
        last_read = project.store.fetch(records.state_of, table.name).read_at
        since = (last_read or cause) if project.is_silent(table.name) else cause
        return [ProfileTarget(Period.snapshot(now).in_segment(table.segment), since)]
    targets: dict[str, ProfileTarget] = {}
    if any(request.partition is None for request in requests):
        targets = {t.period.key: t for t in _sweep(project, source, table, calendar, cause)}
    if table.lateness:  # any load may bring late rows to the periods that were incomplete
        start = now - table.lateness - project.history
        stored = project.store.fetch(
            records.profiles_between, table.name, start, now, table.segment
        )
        settling = (result.period for result in stored if not result.complete)
        targets = {p.key: ProfileTarget(p, cause, p.end <= now) for p in settling} | targets
    for request in requests:
        if request.partition and (period := calendar.named(request.partition)):
            complete = period.end <= now
            targets[period.key] = ProfileTarget(period, request.cause_at, complete, is_news=True)
    return sorted(targets.values(), key=lambda target: target.period.start)


def overdue(tx: Transaction, project: Project, table: Table, now: datetime) -> list[Period]:
    """The periods that fell due since watching began, and have not been evaluated as complete."""
    deployment = records.deployment_state(tx)
    start = max(deployment.since, now - project.history) - max(table.due, table.lateness)
    start = max(start, deployment.pruned_before or start)
    end = now - table.due
    if table.calendar is None or end <= start or has_ended(tx, table):
        return []
    periods = [p for p in table.calendar.periods(Window(start=start, end=end)) if p.end <= end]
    periods = [p for p in periods if p.start >= (deployment.pruned_before or p.start)]
    if not periods:
        return []
    stored = records.profiles_between(tx, table.name, periods[0].start, end, table.segment)
    seen = {o.period.key for o in stored if o.complete and (o.evaluation or o.profile.rows)}
    seen |= {o.period.key for o in stored if o.profile.rows and now < o.period.end + table.lateness}
    return [period for period in periods if period.key not in seen]


def _sweep(
    project: Project, source: ProfileSource, table: Table, calendar: Calendar, cause: datetime
) -> list[ProfileTarget]:
    now = present()
    latest = source.latest_time(table, now)
    newest = calendar.periods(Window(start=latest, end=latest + _INSTANT)) if latest else []
    with project.store.read() as tx:
        state, late = records.state_of(tx, table.name), overdue(tx, project, table, now)
        unread_from = state.read_at or records.deployment_state(tx).since
        unread_from = min(unread_from, cause)  # a build may be recorded after a reading
        built = records.attempts_since(tx, [table.name], unread_from)
        # What a source holds is published by the builds that read it.
        readers = project.graph.descendants(table.name) if project.is_silent(table.name) else ()
        read_by = records.builds_since(tx, readers, unread_from)
        around = project.history_before(newest[0]).start if newest else now
        stored = records.profiles_between(
            tx, table.name, min(around, state.unfixed_from or now), now, table.segment
        )
        stored = stored or records.profiles_before(tx, table.name, now, 1, table.segment)
    may_be_rewritten = bool(built or read_by)  # by another segment's build too
    built = [build for build in built if agree(build.segment, table.segment)]
    by_key = {o.period.key: o for o in stored}
    # A watched reader's period is complete once it is built, and must not be blamed for this one's.
    ending = [*built, *(build for build in read_by if project.is_watched(build.asset))]
    is_own = bool(table.segment) and not table.is_partitioned  # its builds are of all its periods
    ending = [
        b for b in ending if not (b.has_failed or (b.partition and not (is_own and b in built)))
    ]

    def is_all_there(period: Period) -> bool:
        if table.segment or not (table.dimensions and table.dimensions.time):
            return latest is not None and period.end <= latest
        # One region may be a day ahead of the others.
        builds = project.store.fetch(records.builds_over, table.name, period)
        return {build.segment for build in builds}.issuperset(source.segments(table))

    def target(period: Period, *, is_history: bool = False) -> ProfileTarget:
        was = by_key.get(period.key)
        complete = period.end <= now and (
            period.end + table.due <= now
            or is_all_there(period)
            or any(period.end <= build.at for build in ending)
            or bool(was and was.complete)
        )
        since = built[0].at if built else state.read_at or period.start
        if period in late or (was and was.profile.rows and complete and not was.complete):
            since = period.start  # what only a complete period shows may have been there all along
        return ProfileTarget(period, since, complete, is_news=period in late, is_history=is_history)

    targets = [target(period) for period in late]
    filled = [o.period for o in stored if o.profile.rows] or newest
    if not filled:
        return targets
    newest = newest or filled[-1:]  # all its rows have gone
    if not stored:
        # A load since watching began is evaluated. All before it is only learnt from.
        return [target(newest[0], is_history=not built or table.is_partitioned), *targets]
    if table.is_partitioned and not project.graph[table.name].is_external:
        # Each of its partitions comes with a request of its own, unless the table had gone.
        return [*map(target, filled[-1:] if state.problem else ()), *targets]
    reread = table.reread or (len(filled) if may_be_rewritten else _REREAD)
    reread = max(reread, PUBLISHED_PERIODS) if table.is_published else reread
    start = max(filled[-reread:][0].start, project.history_before(newest[0]).start)
    recent = calendar.periods(Window(start=start, end=max(newest[0].end, filled[-1].end)))
    unhealthy = [o.period for o in stored if o.set_aside or not o.complete]  # perhaps fixed since
    return [*map(target, (*unhealthy, *recent)), *targets]
