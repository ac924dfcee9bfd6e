"""Which periods of a watched table are due to be read, and the tasks that profile them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Calendar, Period, Window, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.monitoring import records
from drift_watch.monitoring.observe import ProfileTarget, observe, store_results
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import BUILDS, Materialization, ProfileResult
from drift_watch.monitoring.upstream import read_upstream

_REREAD = 3  # with no build to suggest more, a load may still have added to the latest periods
_JUST_AFTER = timedelta(minutes=30)
_INSTANT = timedelta(microseconds=1)


def profile_table(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task]
) -> list[ProfileResult]:
    """Profile and evaluate what the tasks ask for, and return the new or changed profiles."""
    started = now()
    try:
        targets = _targets(project, source, table, requests, started)
        fresh = observe(project, source, table, targets)
    except NotBuiltError as error:
        if any(request.partition for request in requests):  # but it was built: keep asking
            raise DriftWatchError(str(error)) from None
        with project.store.write() as tx:
            records.update_state(tx, table.name, problem=str(error))
            tasks.finish(tx, requests)
        return []
    drifted = [result for result in fresh if result.findings]
    if drifted and table.is_watched:
        for result in drifted:
            read_upstream(project, source, result)
        note_columns(project, source, table)
    elif fresh:  # so that `drift-watch exposure` has the catalog before a drift
        is_noted = project.location in project.store.fetch(records.deployment_state).catalogs
        if not is_noted and source.is_in_warehouse(table):
            note_catalog(project, source, table)
    with project.store.write() as tx:
        store_results(tx, table, fresh)
        records.update_state(tx, table.name, read_at=started, problem=None)
        tasks.finish(tx, requests)
    return fresh


def note_columns(project: Project, source: ProfileSource, table: Table) -> None:
    """Record the columns of every table that a triage could meet, so that it opens no database."""
    above = project.graph.ancestors(table.name)
    tops = {table.name, *(name for name in above if project.tables[name].calendar)}
    below = project.graph.descendants(*tops)
    names = {*tops, *below, *(p for name in below for p in project.graph[name].parents)}
    found = source.columns([project.tables[name] for name in sorted(names)])
    with project.store.write() as tx:
        for name, columns in found.items():
            records.update_state(tx, name, columns=columns)
    for name in sorted(found, key=lambda name: name != table.name)[:1]:
        note_catalog(project, source, project.tables[name])


def note_catalog(project: Project, source: ProfileSource, table: Table) -> None:
    """Record the names of the views and functions in the warehouse that has `table`."""
    with source.relation(table) as relation:
        views, functions = relation.adapter.views(relation), relation.adapter.functions()
    tables = (node.table for node in project.graph)
    catalog = WarehouseCatalog.of(views, functions, tables, relation.adapter.dialect.name)
    with project.store.write() as tx:
        deployment = records.deployment_state(tx)
        catalogs = deployment.catalogs | {project.location: catalog}
        records.DEPLOYMENT_STATES.put(tx, deployment.model_copy(update={"catalogs": catalogs}))


def record_builds(tx: Transaction, project: Project, builds: Sequence[Materialization]) -> None:
    """Store builds, and queue the profiles and fingerprints that new ones call for."""
    watching_since = records.deployment_state(tx).since
    graph, first_builds = project.graph, dict[str, datetime]()
    is_read = _is_read(tx, project)
    for build in sorted(builds, key=lambda build: build.at):
        table = project.tables[build.asset]
        if not (BUILDS.put(tx, build) and build.at >= watching_since):
            continue
        first_builds.setdefault(build.asset, build.at)
        partition = build.partition if table.is_partitioned else None
        task = partial(Task, asset=table.name, partition=partition, cause_at=build.at)
        if table.is_published and table.calendar:
            tasks.enqueue(tx, task(kind="fingerprint"))
        if is_read(table.name):
            tasks.enqueue(tx, task(kind="profile"))
    # Nothing says when a source has changed, but a build that reads it may publish its drift.
    stored = {node.name for node in graph if not node.is_live}
    sources: dict[str, datetime] = {}
    for name, at in first_builds.items():
        # All that is upstream of a watched table is evaluated before it.
        beyond = () if project.is_watched(name) else stored - {name}
        sources = dict.fromkeys(graph.ancestors(name, unless=beyond), at) | sources
    for name, at in sources.items():
        if is_read(name) and project.tables[name].calendar and project.is_silent(name):
            tasks.enqueue(tx, Task(kind="profile", asset=name, cause_at=at))


def _is_read(tx: Transaction, project: Project) -> Callable[[str], bool]:
    origins = records.origins(tx) & project.tables.keys()
    return lambda name: name in origins or project.is_watched(name)


def unreadable(tx: Transaction) -> dict[str, str]:
    """The tables of which something could not be profiled, and why."""
    failed = {task.asset: task.error or "" for task in tasks.find(tx, "profile", state="failed")}
    return failed | {s.asset: s.problem for s in records.TABLE_STATES.find(tx) if s.problem}


def start_watching(project: Project, location: str | None) -> None:
    """Note when watching began, ask for the history of new tables, and forget removed ones."""
    with project.store.read() as tx:
        deployment = records.DEPLOYMENT_STATES.get(tx)
        states = records.TABLE_STATES.find(tx)
        waiting = [] if project.silent_locations else tasks.find(tx, "profile", "triage")
        is_read = _is_read(tx, project)
    stray = [task for task in waiting if not is_read(task.asset)]
    if deployment and deployment.location in project.locations:
        location = deployment.location  # any of them can take the answers
    known = {state.asset for state in states if state.is_requested}
    new = [table.name for table in project.watched if table.name not in known]
    published = {t.name for t in project.tables.values() if t.is_published and t.calendar}
    published -= {state.asset for state in states if state.is_fingerprinted}
    if deployment and location in (None, deployment.location) and not (new or stray or published):
        return
    with project.store.write() as tx:
        for task in stray:
            tasks.cancel(tx, task)
        deployment = records.deployment_state(tx)
        location = location or deployment.location
        records.DEPLOYMENT_STATES.put(tx, deployment.model_copy(update={"location": location}))
        for name in new:
            records.update_state(tx, name, is_requested=True)
            tasks.enqueue(tx, Task(kind="profile", asset=name))
        for name in sorted(published):
            records.update_state(tx, name, is_fingerprinted=True)
            tasks.enqueue(tx, Task(kind="fingerprint", asset=name))


def request_sweep(tx: Transaction, project: Project) -> None:
    """Ask for the tables that no build reports on, and try again what could not be read."""
    tasks.revive(tx, "profile")
    tasks.revive(tx, "fingerprint")
    origins = (project.tables[name] for name in sorted(records.origins(tx) & project.tables.keys()))
    for name in (table.name for table in origins if not table.is_watched):
        if project.is_silent(name) or records.state_of(tx, name).problem:
            tasks.enqueue(tx, Task(kind="profile", asset=name))
    for table in project.watched:
        has_problem = records.state_of(tx, table.name).problem
        if project.is_silent(table.name) or has_problem or overdue(tx, project, table, now()):
            tasks.enqueue(tx, Task(kind="profile", asset=table.name))


def _targets(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task], now: datetime
) -> list[ProfileTarget]:
    """The periods to read. A request names a partition that was built, or none for the table."""
    calendar, cause = table.calendar, min(request.cause_at for request in requests)
    if calendar is None:
        last_read = project.store.fetch(records.state_of, table.name).read_at
        since = (last_read or cause) if project.graph[table.name].is_external else cause
        return [ProfileTarget(Period.snapshot(now), since)]
    targets: dict[str, ProfileTarget] = {}
    if any(request.partition is None for request in requests):
        targets = {t.period.key: t for t in _sweep(project, source, table, calendar, now)}
    if table.lateness:  # any load may bring late rows to the periods that were incomplete
        start = now - table.lateness - project.history
        stored = project.store.fetch(records.profiles_between, table.name, start, now)
        settling = (result.period for result in stored if not result.complete)
        targets = {p.key: ProfileTarget(p, cause, p.end <= now) for p in settling} | targets
    for request in requests:
        if request.partition and (period := calendar.named(request.partition)):
            complete = period.end <= now
            targets[period.key] = ProfileTarget(period, request.cause_at, complete, is_news=True)
    # A source that is read just after a dependant's build is taken to have been so at that build.
    if project.is_silent(table.name) and now - cause < _JUST_AFTER:
        targets = {key: replace(t, sure_since=max(cause, t.since)) for key, t in targets.items()}
    return sorted(targets.values(), key=lambda target: target.period.start)


def overdue(tx: Transaction, project: Project, table: Table, now: datetime) -> list[Period]:
    """The periods that fell due since watching began, and have not been evaluated as complete."""
    deployment = records.deployment_state(tx)
    start = max(deployment.since, now - project.history) - max(table.due, table.lateness)
    start = max(start, deployment.pruned_before or start)
    end = now - table.due
    if table.calendar is None or end <= start:
        return []
    periods = [p for p in table.calendar.periods(Window(start=start, end=end)) if p.end <= end]
    periods = [p for p in periods if p.start >= (deployment.pruned_before or p.start)]
    if not periods:
        return []
    stored = records.profiles_between(tx, table.name, periods[0].start, end)
    seen = {o.period.key for o in stored if o.complete and (o.evaluation or o.profile.rows)}
    seen |= {o.period.key for o in stored if o.profile.rows and now < o.period.end + table.lateness}
    return [period for period in periods if period.key not in seen]


def _sweep(
    project: Project, source: ProfileSource, table: Table, calendar: Calendar, now: datetime
) -> list[ProfileTarget]:
    latest = source.latest_time(table, now)
    newest = calendar.periods(Window(start=latest, end=latest + _INSTANT)) if latest else []
    with project.store.read() as tx:
        last_read = records.state_of(tx, table.name).read_at
        late = overdue(tx, project, table, now)
        unread_from = last_read or records.deployment_state(tx).since
        built = records.builds_since(tx, [table.name], unread_from)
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
            since = period.start  # what only a complete period shows may have been there all along
        return ProfileTarget(period, since, complete, is_news=period in late, is_history=is_history)

    targets = [target(period) for period in late]
    if not newest:
        return targets
    if not stored:
        # A load since watching began is evaluated. All before it is only learnt from.
        return [target(newest[0], is_history=not built or table.is_partitioned), *targets]
    if table.is_partitioned and not project.graph[table.name].is_external:
        return targets  # each of its partitions comes with a request of its own
    filled = [o.period for o in stored if o.profile.rows] or newest
    reread = table.reread or (len(filled) if built else _REREAD)
    start = max(filled[-reread:][0].start, project.history_before(newest[0]).start)
    recent = calendar.periods(Window(start=start, end=max(newest[0].end, filled[-1].end)))
    unhealthy = [o.period for o in stored if o.set_aside or not o.complete]  # perhaps fixed since
    return [*map(target, (*unhealthy, *recent)), *targets]
