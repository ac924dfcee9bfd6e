"""The sensor that rebuilds the user's assets: for a restatement, or once a hold has ended."""

from collections.abc import Sequence

import dagster as dg

from drift_watch.core.periods import Window, now
from drift_watch.core.state import tasks
from drift_watch.core.state.tasks import Task
from drift_watch.incidents.reconcile import follow_up_all
from drift_watch.incidents.recovery.progress import (
    PartitionStatus,
    conclude,
    needless,
    next_run,
    record_end,
)
from drift_watch.monitoring.project import Project
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.partitions import window_of
from drift_watch.orchestration.sensors.backfills import BACKFILL_TAG, backfill_of, resume
from drift_watch.orchestration.sensors.batches import REBUILD_TAG, request_run, run_of, why_lost
from drift_watch.orchestration.sensors.main import (
    TICK_SECONDS,
    first_status,
    location_of_sensor,
    why_reading_waits,
)
from drift_watch.orchestration.sensors.materializations import catch_up

INCIDENT_TAG = "drift_watch/incident"


def rebuilds_sensor(wrapped: ProjectContext) -> dg.SensorDefinition:
    keys = [node.key for node in wrapped.nodes.values() if node.is_materializable]

    @dg.sensor(
        name="drift_watch_rebuilds",
        asset_selection=dg.AssetSelection.assets(*keys),
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus[first_status(wrapped)],
    )
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Runs the restatements that people start, and the builds that were held."""
        instance, location = context.instance, location_of_sensor(context)
        project = wrapped.whole_project(location)
        if run_id := _collect(instance, wrapped, project):
            return dg.SkipReason(f"Waiting for run {run_id[:8]}.")
        conclude(project)
        with project.store.read() as tx:
            is_due, made = next_run(tx, project, _partitions(wrapped)), needless(tx, project)
        if made:
            with project.store.write() as tx:
                tasks.finish(tx, made)
        if not is_due:
            return dg.SkipReason("Nothing to do.")
        if obstacle := why_reading_waits(instance, wrapped, location, or_queued=True):
            return dg.SkipReason(obstacle)
        # Somebody may have just rebuilt these, or what they are built from.
        names = {task.asset for task in is_due}
        _bring_up_to_date(instance, wrapped, project, {*names, *project.graph.ancestors(*names)})
        with project.store.write() as tx:
            tasks.finish(tx, needless(tx, project))
            batch = next_run(tx, project, _partitions(wrapped))
            for task in batch:
                tasks.enqueue(tx, task)
        return _request(wrapped, batch) if batch else dg.SkipReason("Nothing to do.")

    return sensor


def _partitions(wrapped: ProjectContext) -> PartitionStatus:
    def kind_of(name: str) -> dg.PartitionsDefinition | None:
        return wrapped.nodes[name].partitions_def if name in wrapped.nodes else None

    def window(name: str, partition: str | None) -> Window | None:
        return window_of(kind_of(name), partition)

    return PartitionStatus(kind_of, window)


def _request(wrapped: ProjectContext, batch: Sequence[Task]) -> dg.RunRequest:
    first = batch[0]
    tags = {REBUILD_TAG: "restatement" if first.incident else "held"}
    tags |= {INCIDENT_TAG: str(first.incident)} if first.incident else {}
    if first.evidence and all(task.evidence == first.evidence for task in batch):
        tags[BACKFILL_TAG] = first.evidence  # in which they were held
    return request_run(
        wrapped.project,
        batch,
        asset_selection=[wrapped.key(task.asset) for task in batch],
        partition_key=first.partition,
        tags=tags,
    )


def _collect(instance: dg.DagsterInstance, wrapped: ProjectContext, project: Project) -> str | None:
    """Take in the runs that have ended. Returns one that has not."""
    with project.store.read() as tx:
        launched = [t for t in tasks.find(tx, "rebuild", state="launched") if project.is_mine(t)]
    for batch in dict.fromkeys(task.batch or "" for task in launched):
        work, run = [task for task in launched if task.batch == batch], run_of(instance, batch)
        # A rebuild may take many hours, so only its end or its absence counts.
        if run and not run.is_finished:
            return run.run_id
        problem = why_lost(instance, run, now() - (work[0].launched_at or now()))
        if run is None and problem is None:
            return batch
        _bring_up_to_date(instance, wrapped, project, {task.asset for task in work})
        if run and run.is_success:
            resume(instance, backfill_of(instance, run))
        with project.store.write() as tx:
            # Not its error, which may quote a row. Dagster has that.
            failure = f"run {run.run_id[:8]} did not succeed" if run else problem
            record_end(tx, work, None if run and run.is_success else failure)
    return None


def _bring_up_to_date(
    instance: dg.DagsterInstance, wrapped: ProjectContext, project: Project, names: set[str]
) -> None:
    catch_up(instance, wrapped, names)
    follow_up_all(project, of_any_location=True)
