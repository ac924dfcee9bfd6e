"""Evaluate a table that holds its dependants in the user's run, without waiting for the sensor."""

import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.state import tasks
from drift_watch.incidents.lifecycle import reconcile_all
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import DEPLOYMENT_STATES, DeploymentState, state_of
from drift_watch.orchestration.checks.steps import check_step
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.materializations import catch_up
from drift_watch.orchestration.scheduler import Scheduler

EVALUATED = "drift_watch_judged"
_WAIT_SECONDS = 60.0  # for another run that is evaluating the same table


def evaluation_step(wrapped: ProjectContext, name: str) -> dg.AssetChecksDefinition:
    """The check that profiles and triages the table right after it is built."""
    key = dg.AssetCheckKey(wrapped.key(name), EVALUATED)

    def evaluate(context: dg.OpExecutionContext) -> Iterator[dg.AssetCheckResult]:
        """Profiles and triages what was just built, so that its dependants know whether to wait."""
        try:
            project = evaluate_now(context, wrapped, [name])
            with project.store.read() as tx:
                left = [t for t in tasks.find(tx, "profile", "triage") if t.asset == name]
            problem = (left[0].error or "another run is evaluating it") if left else None
        except Exception as error:  # noqa: BLE001 - the guards will meet it too, and say so
            problem = describe(error)
        yield dg.AssetCheckResult(
            passed=problem is None,
            severity=dg.AssetCheckSeverity.WARN,
            description=f"Not evaluated yet: {problem}" if problem else "It has been evaluated.",
        )

    description = "Passes once the new data has been evaluated. The drift badge has the result."
    step = f"drift_watch_judge_{key.asset_key.to_python_identifier()}"
    return check_step(step, {key: description}, evaluate, after=[key.asset_key])


def started_at(context: dg.OpExecutionContext) -> datetime:
    record = context.instance.get_run_record_by_id(context.run.run_id)
    assert record is not None
    return datetime.fromtimestamp(record.start_time or record.create_timestamp.timestamp(), UTC)


def evaluate_now(
    context: dg.OpExecutionContext,
    wrapped: ProjectContext,
    names: Collection[str],
    also: Collection[str] = (),
) -> Project:
    """Profile and triage the tables and their watched ancestors, and return the whole project.

    The builds of `also` are recorded as well.
    """
    scheduler, started = Scheduler(wrapped, context), started_at(context)
    project = scheduler.project
    lineage = {*names, *project.graph.ancestors(*names)}
    with project.store.write() as tx:
        if DEPLOYMENT_STATES.get(tx) is None:
            DEPLOYMENT_STATES.put(tx, DeploymentState(since=started, is_new=True))
    catch_up(context.instance, wrapped, {*lineage, *also})
    watched, to_profile = [table.name for table in project.watched if table.name in lineage], []
    with project.store.write() as tx:
        for name in watched:
            read_at = state_of(tx, name).read_at
            if not project.is_silent(name):
                to_profile.append(name)
            elif read_at is None or read_at < started:  # a source is read once in a run
                tasks.enqueue(tx, tasks.Task(kind="profile", asset=name))
                to_profile.append(name)
    until = time.monotonic() + _WAIT_SECONDS
    for name in to_profile:
        scheduler.run_now(context, "profile", name, until)
    for name in watched:
        scheduler.run_now(context, "triage", name, until)
    reconcile_all(project)
    return project
