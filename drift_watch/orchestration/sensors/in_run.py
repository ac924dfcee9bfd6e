"""Judge a table that holds its dependants inside the user's run, without waiting for the sensor."""

import time
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.state import tasks
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents.failures import record_failures
from drift_watch.incidents.reconcile import follow_up_all
from drift_watch.incidents.triage.candidates import from_requests
from drift_watch.incidents.triage.triage import Triage
from drift_watch.monitoring.profiling import profile_table
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import SITES, DeploymentState, state_of
from drift_watch.orchestration.checks.steps import check_step
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.profile_assets import materializations
from drift_watch.orchestration.jobs.triage import commit, logged
from drift_watch.orchestration.reading.duckdb_locking import location_of
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.orchestration.sensors.materializations import catch_up

JUDGED = "drift_watch_judged"
WAIT_SECONDS = 60.0  # for another run that is judging the same table


def judging_step(wrapped: ProjectContext, name: str) -> dg.AssetChecksDefinition:
    key = dg.AssetCheckKey(wrapped.key(name), JUDGED)

    def judge(context: dg.OpExecutionContext) -> Iterator[dg.AssetCheckResult]:
        """Profiles and triages what was just built, so that its dependants know whether to wait."""
        try:
            project = judge_now(context, wrapped, [name])
            with project.store.read() as tx:
                left = [t for t in tasks.find(tx, "profile", "triage") if t.asset == name]
            problem = (left[0].error or "another run is judging it") if left else None
        except Exception as error:  # noqa: BLE001 - the guards will meet it too, and say so
            problem = describe(error)
        yield dg.AssetCheckResult(
            passed=problem is None,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"Not judged yet: {problem}" if problem else "It has been judged.",
        )

    description = "What was built has been judged. Its drift badge has the result."
    step = f"drift_watch_judge_{key.asset_key.to_python_identifier()}"
    return check_step(step, {key: description}, judge, after=[key.asset_key])


def started_at(context: dg.OpExecutionContext) -> datetime:
    record = context.instance.get_run_record_by_id(context.run.run_id)
    assert record is not None
    return datetime.fromtimestamp(record.start_time or record.create_timestamp.timestamp(), UTC)


def judge_now(
    context: dg.OpExecutionContext,
    wrapped: ProjectContext,
    names: Collection[str],
    also: Collection[str] = (),
) -> Project:
    """Upstream first, as the sensor would. The builds of `also` are taken into account."""
    project, started = wrapped.whole_project(location_of(context.run)), started_at(context)
    lineage = {*names, *project.graph.ancestors(*names)}
    with project.store.write() as tx:
        if SITES.get(tx) is None:
            SITES.put(tx, DeploymentState(since=started))
    catch_up(context.instance, wrapped, {*lineage, *also})
    tables = []
    with project.store.write() as tx:
        for table in (table for table in project.watched if table.name in lineage):
            read_at = state_of(tx, table.name).read_at
            if not project.is_silent(table.name):
                tables.append(table.name)
            elif read_at is None or read_at < started:  # a source is read once in a run
                tasks.enqueue(tx, Task(kind="profile", asset=table.name))
                tables.append(table.name)
    deadline = time.monotonic() + WAIT_SECONDS
    watched = [table.name for table in project.watched if table.name in lineage]
    steps: list[tuple[TaskKind, str]] = [("profile", name) for name in tables]
    steps += [("triage", name) for name in watched]
    for kind, name in steps:
        while _is_taken(project, kind, name) and time.monotonic() < deadline:
            time.sleep(0.5)
        with project.store.write() as tx:
            work = [task for task in tasks.find(tx, kind, state="queued") if task.asset == name]
            taken = tasks.in_batch(tx, tasks.launch(tx, work, context.run.run_id))
            work = [task for task in taken if task.id in {each.id for each in work}]
        try:
            if work:
                (_profile if kind == "profile" else _triage)(context, wrapped, project, work)
        except Exception as error:  # noqa: BLE001 - the sensor tries again
            with project.store.write() as tx:
                record_failures(tx, project, work, describe(error))
    follow_up_all(project)
    return project


def _is_taken(project: Project, kind: TaskKind, name: str) -> bool:
    with project.store.read() as tx:
        return any(task.asset == name for task in tasks.find(tx, kind, state="launched"))


def _profile(
    context: dg.OpExecutionContext, wrapped: ProjectContext, project: Project, work: Sequence[Task]
) -> None:
    table = project.tables[work[0].asset]
    with AssetSource(wrapped, context.instance, None, yields=False) as source:
        fresh = profile_table(wrapped.project, source, table, work)
    for event in materializations(wrapped, table, fresh):
        context.instance.report_runless_asset_event(event)


def _triage(
    context: dg.OpExecutionContext, wrapped: ProjectContext, project: Project, work: Sequence[Task]
) -> None:
    with project.store.read() as tx:
        nominations = from_requests(tx, project, work)
    triage = Triage(project, nominations, work)
    logged(context, [*triage.scope(), *triage.remaining_rounds(), *triage.conflict()])
    commit(context.instance, wrapped, triage)
