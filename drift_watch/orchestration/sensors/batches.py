"""Runs of ours, each of which takes one batch of tasks from the store."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import dagster as dg

from drift_watch.core.periods import now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents.failures import record_failures
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import SITES
from drift_watch.orchestration.sensors.heartbeat import has_gone_silent, in_memory_with_heartbeat

OUR_JOBS = frozenset(
    f"drift_watch_{name}"
    for names in (
        ("profile", "triage", "recheck", "publication", "quality"),
        ("review", "repair", "restate"),  # which a person launches
    )
    for name in names
)
BATCH_TAG = "drift_watch/batch"
REBUILD_TAG = "drift_watch/rebuild"  # of a run that we ask for, but that writes as the user's do
SHARE_THE_STORE = (
    "Where runs are on other machines, set DRIFT_WATCH_STORE to the URL of a Postgres database"
    " that the code location and every run can reach."
)

RECHECKING: tuple[TaskKind, ...] = ("compare", "verify", "measure")  # the work of one job
_STORE_TAG = "drift_watch/store"
_LAUNCH_GRACE = timedelta(minutes=2)  # between a sensor's tick and the run that it asked for
_TIME_LIMIT = timedelta(hours=2)


def job_options() -> dict[str, Any]:
    """Our steps use neither the user's executor nor their IO manager."""
    return {
        "executor_def": dg.in_process_executor,
        "resource_defs": {"io_manager": in_memory_with_heartbeat},
    }


def is_our_run(run: dg.DagsterRun) -> bool:
    """A rerun of the user's checks is ours too. A rebuild of their assets is theirs."""
    return (run.job_name in OUR_JOBS or BATCH_TAG in run.tags) and REBUILD_TAG not in run.tags


def queued(tx: Transaction, project: Project, *kinds: TaskKind) -> list[Task]:
    """For this code location."""
    return list(filter(project.is_mine, tasks.find(tx, *kinds, state="queued")))


def request_run(project: Project, work: Sequence[Task], **request: Any) -> dg.RunRequest:
    """Dagster never reuses a run key, so each attempt is a new batch, and retries are ours."""
    with project.store.write() as tx:
        batch, site = tasks.launch(tx, work), SITES.get(tx)
    tags = {BATCH_TAG: batch, "dagster/max_retries": "0", **request.pop("tags", {})}
    tags |= {_STORE_TAG: site.id} if site else {}
    return dg.RunRequest(run_key=batch, tags=tags, **request)


def batch_of(context: dg.OpExecutionContext) -> str:
    """A run that a person launched is a batch of its own."""
    return context.run.tags.get(BATCH_TAG, context.run.run_id)


def refuse_another_store(context: dg.OpExecutionContext, project: Project) -> None:
    """A run on another machine would find an empty SQLite file, and learn for ever."""
    with project.store.read() as tx:
        site = SITES.get(tx)
    if context.run.tags.get(_STORE_TAG) not in (None, site and site.id):
        raise dg.Failure(f"This run does not see the sensor's store. {SHARE_THE_STORE}")


def tasks_of(context: dg.OpExecutionContext, project: Project, *kinds: TaskKind) -> list[Task]:
    refuse_another_store(context, project)
    with project.store.read() as tx:
        return [task for task in tasks.in_batch(tx, batch_of(context)) if task.kind in kinds]


def run_of(instance: dg.DagsterInstance, batch: str) -> dg.DagsterRun | None:
    runs = instance.get_runs(dg.RunsFilter(tags={BATCH_TAG: batch}), limit=1)
    return runs[0] if runs else instance.get_run_by_id(batch)


def reclaim(instance: dg.DagsterInstance, project: Project, *kinds: TaskKind) -> None:
    """Count a failed attempt for each task whose run has ended, or vanished, without doing it."""
    with project.store.read() as tx:
        launched = {t.batch: t for t in tasks.find(tx, *kinds, state="launched") if t.batch}
    for batch, task in launched.items():
        builder = project.tables[task.asset].built_in if task.asset in project.tables else None
        if task.kind == "rerun_checks" and builder not in (None, *project.silent_locations):
            continue  # that location has still to collect its results
        error = why_lost(instance, run_of(instance, batch), now() - (task.launched_at or now()))
        if error:
            with project.store.write() as tx:
                record_failures(tx, project, tasks.in_batch(tx, batch), error)


def why_lost(instance: dg.DagsterInstance, run: dg.DagsterRun | None, age: timedelta) -> str | None:
    if run is None:
        return "its run was never launched" if age > _LAUNCH_GRACE else None
    if run.job_name in OUR_JOBS and has_gone_silent(instance, run):
        return f"run {run.run_id[:8]} has stopped without ending"
    if not run.is_finished:
        is_stuck = age > _TIME_LIMIT and run.status != dg.DagsterRunStatus.QUEUED
        return f"run {run.run_id[:8]} did not end in time" if is_stuck else None
    failures = instance.all_logs(run.run_id, of_type=dg.DagsterEventType.STEP_FAILURE)
    events = (entry.get_dagster_event() for entry in failures)
    error = next((event.step_failure_data.error for event in events), None)
    cause = (error.cause or error).message.strip().splitlines()[0][:300] if error else None
    return (
        f"run {run.run_id[:8]} failed: {cause}" if cause else f"run {run.run_id[:8]} was cut short"
    )
