"""Which periods of a watched table should be read now."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from drift_watch.core.periods import Calendar, Period, Window
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.monitoring import records
from drift_watch.monitoring.observe import ProfileTarget
from drift_watch.monitoring.project import ProfileSource, Project, Table

_REREAD = 3  # with no build to suggest more, a load may still have added to the latest periods
_JUST_AFTER = timedelta(minutes=30)
_INSTANT = timedelta(microseconds=1)


def targets_for(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task], now: datetime
) -> list[ProfileTarget]:
    """The periods to read. A request names a partition that was built, or none for the table."""
    calendar = table.calendar
    if calendar is None:
        return [_snapshot(project, table, requests, now)]
    targets: dict[str, ProfileTarget] = {}
    if any(request.partition is None for request in requests):
        targets = {t.period.key: t for t in _sweep(project, source, table, calendar, now)}
    if table.lateness:
        targets = {t.period.key: t for t in _settling(project, table, requests, now)} | targets
    for request in requests:
        if request.partition and (period := calendar.named(request.partition)):
            targets[period.key] = ProfileTarget(
                period, request.cause_at, period.end <= now, is_news=True
            )
    # A source that is read just after a dependant's build is taken to have been so at that build.
    cause = min(request.cause_at for request in requests)
    if project.is_silent(table.name) and now - cause < _JUST_AFTER:
        targets = {key: replace(t, sure_since=max(cause, t.since)) for key, t in targets.items()}
    return sorted(targets.values(), key=lambda target: target.period.start)


def overdue(tx: Transaction, project: Project, table: Table, now: datetime) -> list[Period]:
    """The periods that fell due while we were watching, and have not been evaluated as complete."""
    deployment = records.deployment_state(tx)
    start = max(deployment.since, now - project.history) - max(table.due, table.lateness)
    start = max(start, deployment.pruned_before or start)
    end = now - table.due
    if table.calendar is None or end <= start:
        return []
    periods = [p for p in table.calendar.periods(Window(start=start, end=end)) if p.end <= end]
    periods = [p for p in periods if not deployment.pruned_before or p.start >= deployment.pruned_before]
    if not periods:
        return []
    stored = records.profiles_between(tx, table.name, periods[0].start, end)
    seen = {o.period.key for o in stored if o.complete and (o.evaluation or o.profile.rows)}
    seen |= {o.period.key for o in stored if o.profile.rows and now < o.period.end + table.lateness}
    return [period for period in periods if period.key not in seen]


def _settling(
    project: Project, table: Table, requests: Sequence[Task], now: datetime
) -> list[ProfileTarget]:
    """The periods that were incomplete when last read, as any load may bring them late rows."""
    with project.store.read() as tx:
        stored = records.profiles_between(
            tx, table.name, now - table.lateness - project.history, now
        )
    since = min(request.cause_at for request in requests)
    return [
        ProfileTarget(run.period, since, run.period.end <= now)
        for run in stored
        if not run.complete
    ]


def _snapshot(
    project: Project, table: Table, requests: Sequence[Task], now: datetime
) -> ProfileTarget:
    with project.store.read() as tx:
        last_read = records.state_of(tx, table.name).read_at
    since = min(request.cause_at for request in requests)
    if project.graph[table.name].is_external:
        since = last_read or since
    return ProfileTarget(Period.snapshot(now), since)


def _sweep(
    project: Project, source: ProfileSource, table: Table, calendar: Calendar, now: datetime
) -> list[ProfileTarget]:
    latest = source.latest_time(table, now)
    newest = calendar.periods(Window(start=latest, end=latest + _INSTANT)) if latest else []
    with project.store.read() as tx:
        last_read = records.state_of(tx, table.name).read_at
        late = overdue(tx, project, table, now)
        built = records.builds_since(tx, [table.name], last_read or records.deployment_state(tx).since)
        around = project.history_before(newest[0]).start if newest else now
        stored = records.profiles_between(tx, table.name, around, now)
        stored = stored or records.profiles_before(tx, table.name, Period.snapshot(now), 1)
    by_key = {o.period.key: o for o in stored}

    def target(period: Period, *, is_history: bool = False) -> ProfileTarget:
        complete = period.end <= now and (
            period.end + table.due <= now
            or (latest is not None and period.end <= latest)
            or any(period.end <= build.at and not build.partition for build in built)
        )
        was = by_key.get(period.key)
        since = built[0].at if built else last_read or period.start
        if period in late or (was and was.profile.rows and complete and not was.complete):
            since = period.start  # what only a whole period shows may have been there all along
        return ProfileTarget(period, since, complete, is_news=period in late, is_history=is_history)

    targets = [target(period) for period in late]
    if not newest:
        return targets
    if not stored:
        # A load since watching began is judged. All before it is only learnt from.
        return [target(newest[0], is_history=not built or table.is_partitioned), *targets]
    if table.is_partitioned and not project.graph[table.name].is_external:
        return targets  # each of its partitions comes with a request of its own
    filled = [o.period for o in stored if o.profile.rows] or newest
    reread = table.reread or (len(filled) if built else _REREAD)
    start = max(filled[-reread:][0].start, project.history_before(newest[0]).start)
    recent = calendar.periods(Window(start=start, end=max(newest[0].end, filled[-1].end)))
    unhealthy = [o.period for o in stored if o.set_aside or not o.complete]  # perhaps mended since
    return [*map(target, (*unhealthy, *recent)), *targets]
