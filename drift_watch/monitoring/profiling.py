"""Carry out the requests to profile one watched table."""

from collections.abc import Callable, Sequence
from datetime import datetime

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.monitoring import records
from drift_watch.monitoring.due import overdue, targets_for
from drift_watch.monitoring.observe import store_results, observe
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import BUILDS, Materialization, ProfileResult
from drift_watch.monitoring.upstream import read_upstream


def profile_table(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[Task]
) -> list[ProfileResult]:
    """Profile and evaluate what the tasks ask for, and return the new or changed profiles."""
    started = now()
    try:
        fresh = observe(
            project, source, table, targets_for(project, source, table, requests, started)
        )
    except NotBuiltError as error:
        if any(request.partition for request in requests):  # but it was built: keep asking
            raise DriftWatchError(str(error)) from None
        with project.store.write() as tx:
            records.update_state(tx, table.name, problem=str(error))
            tasks.finish(tx, requests)
        return []
    drifted = [run for run in fresh if run.evaluation and run.evaluation.findings]
    if drifted and table.is_watched:
        for run in drifted:
            read_upstream(project, source, run)
        note_columns(project, source, table)
    elif fresh and _lacks_catalog(project) and source.is_in_warehouse(table):
        note_catalog(project, source, table)  # so that `drift-watch exposure` has it before a drift
    with project.store.write() as tx:
        store_results(tx, table, fresh)
        records.update_state(tx, table.name, read_at=started, problem=None)
        tasks.finish(tx, requests)
    return fresh


def note_columns(project: Project, source: ProfileSource, table: Table) -> None:
    """Record the columns of every table that a triage could meet, so that it opens no database."""
    tops = {
        table.name,
        *(a for a in project.graph.ancestors(table.name) if project.tables[a].calendar),
    }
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


def _lacks_catalog(project: Project) -> bool:
    with project.store.read() as tx:
        return project.location not in records.deployment_state(tx).catalogs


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
        if table.is_published and table.calendar:
            tasks.enqueue(
                tx,
                Task(kind="fingerprint", asset=table.name, partition=partition, cause_at=build.at),
            )
        if is_read(table.name):
            request = Task(kind="profile", asset=table.name, partition=partition, cause_at=build.at)
            tasks.enqueue(tx, request)
    # Nothing tells us when a source has changed, but a build that reads it may publish its drift.
    stored = {node.name for node in graph if not node.is_live}
    sources: dict[str, datetime] = {}
    for name, at in first_builds.items():
        # All that is upstream of a watched table is judged before it.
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
        records.DEPLOYMENT_STATES.put(tx, deployment.model_copy(update={"location": location or deployment.location}))
        for name in new:
            records.update_state(tx, name, is_requested=True)
            tasks.enqueue(tx, Task(kind="profile", asset=name))
        for name in sorted(published):
            records.update_state(tx, name, is_fingerprinted=True)
            tasks.enqueue(tx, Task(kind="fingerprint", asset=name))


def request_sweep(tx: Transaction, project: Project) -> None:
    """Ask for the tables that no build tells us about, and try again what could not be read."""
    tasks.revive(tx, "profile")
    tasks.revive(tx, "fingerprint")
    origins = (project.tables[name] for name in sorted(records.origins(tx) & project.tables.keys()))
    for name in (table.name for table in origins if not table.is_watched):
        if project.is_silent(name) or records.state_of(tx, name).problem:
            tasks.enqueue(tx, Task(kind="profile", asset=name))
    for table in project.watched:
        is_silent = project.is_silent(table.name)
        has_problem = records.state_of(tx, table.name).problem
        if is_silent or has_problem or overdue(tx, project, table, now()):
            tasks.enqueue(tx, Task(kind="profile", asset=table.name))
