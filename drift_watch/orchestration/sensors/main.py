"""The sensor that drives everything, and the schedule for data that no run announces.

Neither opens the user's database. What is to be done is in the store, so a restart loses nothing.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import dagster as dg

from drift_watch.core.garbage import without_collecting_garbage
from drift_watch.core.state import tasks
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents.failures import (
    give_up_on_removed_tables,
    give_up_on_silent_locations,
    retry_comparisons,
)
from drift_watch.incidents.reconcile import follow_up_all
from drift_watch.incidents.retention.pruning import prune
from drift_watch.incidents.retention.purge import purge_what_is_due
from drift_watch.monitoring.profiling import request_sweep, start_watching
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import site_of
from drift_watch.orchestration.checks.badges import Readers, repaint, withdraw_passes
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.profile_assets import report_again
from drift_watch.orchestration.loading.outlining import keep_outline
from drift_watch.orchestration.reading.duckdb_locking import UserRun, user_run_under_way
from drift_watch.orchestration.sensors.batches import (
    RECHECKING,
    SHARE_THE_STORE,
    queued,
    reclaim,
    request_run,
)
from drift_watch.orchestration.sensors.materializations import (
    latest_materializations,
    record_new_builds,
)

TICK_SECONDS = 10
IF_IT_IS_DEAD = "If its process is gone, terminate the run in Dagster."
_READING: tuple[TaskKind, ...] = ("profile", "fingerprint", "rerun_checks", *RECHECKING)


@dataclass(frozen=True)
class Jobs:
    profile: dg.JobDefinition
    triage: dg.JobDefinition
    recheck: dg.JobDefinition
    publication: dg.JobDefinition


def main_sensor(wrapped: ProjectContext, jobs: Jobs, readers: Readers) -> dg.SensorDefinition:
    @dg.sensor(
        name="drift_watch",
        jobs=list(vars(jobs).values()),
        minimum_interval_seconds=TICK_SECONDS,
        default_status=dg.DefaultSensorStatus[first_status(wrapped)],
    )
    @without_collecting_garbage()
    def sensor(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        """Profiles what was built, triages what drifted, rechecks, and keeps badges true."""
        instance, location = context.instance, location_of_sensor(context)
        cursor = json.loads(context.cursor or "{}")
        latest = latest_materializations(instance, wrapped, {key.asset_key for key in readers})
        try:
            project = wrapped.whole_project(known_as := wrapped.announce(location))
            if len(project.locations) > 1:
                more = map(wrapped.key, wrapped.within_reach)
                latest = {**latest, **latest_materializations(instance, wrapped, more)}
            give_up_on_removed_tables(project)
            start_watching(project, location)
            report_again(instance, wrapped, purge_what_is_due(wrapped.project, known_as))
            keep_outline(wrapped, location)
            cursor = _for_this_store(context, project, cursor)
            is_caught_up = record_new_builds(instance, wrapped, latest, cursor["assets"])
            reclaim(
                instance, project, "profile", "fingerprint", "triage", "publication", *RECHECKING
            )
            give_up_on_silent_locations(project)
            if is_caught_up:
                follow_up_all(project)
                repaint(
                    instance, project, readers, latest, awaited_run(instance, wrapped, location)
                )
        except Exception as error:
            withdraw_passes(instance, readers, latest, error)
            raise
        obstacle = why_reading_waits(instance, wrapped, location)
        requests = [*_deciding(project, jobs), *([] if obstacle else _reading(project, jobs))]
        return dg.SensorResult(
            run_requests=requests,
            skip_reason=None if requests else obstacle or "Nothing to do.",
            cursor=json.dumps(cursor),
        )

    return sensor


def sweep_schedule(wrapped: ProjectContext, jobs: Jobs) -> dg.ScheduleDefinition:
    keep_days = wrapped.config.settings.keep_days

    @dg.schedule(
        name="drift_watch_sources",
        cron_schedule=wrapped.config.settings.schedule,
        job=jobs.profile,
        default_status=dg.DefaultScheduleStatus[first_status(wrapped)],
    )
    def schedule(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Profiles tables that Dagster does not build, and notices data that never arrived."""
        project = wrapped.whole_project(None)
        with project.store.write() as tx:
            if keep_days:
                theirs = {name for name, t in project.tables.items() if t.built_in or t.watched_in}
                prune(tx, timedelta(keep_days), project.history, apart_from=theirs)
            request_sweep(tx, project)
            retry_comparisons(tx, project)
            due = queued(tx, project, "profile", "fingerprint")
        if not due:
            return dg.SkipReason("Nothing is due.")
        if obstacle := why_reading_waits(context.instance, wrapped, None):
            return dg.SkipReason(f"{obstacle} The sensor will launch this afterwards.")
        return request_run(project, due)

    return schedule


def first_status(wrapped: ProjectContext) -> str:
    """A branch deployment does nothing until it is asked to."""
    return "STOPPED" if wrapped.project.store.production else "RUNNING"


def _for_this_store(
    context: dg.SensorEvaluationContext, project: Project, cursor: dict[str, Any]
) -> dict[str, Any]:
    with project.store.read() as tx:
        store = site_of(tx).id
    if cursor.get("store") == store:
        return cursor
    if "store" in cursor:
        context.log.warning(
            "The store is not the one of the last tick, so its incidents are not here. A SQLite"
            f" file is lost whenever its container is replaced. {SHARE_THE_STORE}"
        )
    return {"store": store, "assets": {}}


def location_of_sensor(context: dg.SensorEvaluationContext) -> str | None:
    origin = context.code_location_origin
    return origin.location_name if origin else None


def why_reading_waits(
    instance: dg.DagsterInstance,
    wrapped: ProjectContext,
    location: str | None,
    *,
    or_queued: bool = False,
) -> str | None:
    """One run of ours reads at a time, and none while the user may be writing."""
    with wrapped.project.store.read() as tx:
        if tasks.find(tx, *_READING, state="launched"):
            return "Waiting for a profile or a recheck to end."
    run = awaited_run(instance, wrapped, location, or_queued=or_queued)
    return f"Waiting for {run}, which may need the DuckDB file. {IF_IT_IS_DEAD}" if run else None


def awaited_run(
    instance: dg.DagsterInstance,
    wrapped: ProjectContext,
    location: str | None,
    *,
    or_queued: bool = False,
) -> UserRun | None:
    if not wrapped.warehouse.shares_a_file:
        return None
    return user_run_under_way(instance, location, or_queued=or_queued)


def _reading(project: Project, jobs: Jobs) -> Iterator[dg.RunRequest]:
    with project.store.read() as tx:
        profiles = queued(tx, project, "profile", "fingerprint")
        comparisons = queued(tx, project, *RECHECKING)
    # The longer wait goes first, so that steady loading cannot starve the rechecks.
    waiting = [
        (work, job) for work, job in ((profiles, jobs.profile), (comparisons, jobs.recheck)) if work
    ]
    if waiting:
        work, job = min(waiting, key=lambda pair: pair[0][0].cause_at)
        yield request_run(project, work, job_name=job.name)


def _deciding(project: Project, jobs: Jobs) -> Iterator[dg.RunRequest]:
    """One table at a time and upstream first, so that what follows from a drift can join it."""
    with project.store.read() as tx:
        if tasks.find(tx, "triage", "publication", state="launched"):
            return
        triages = queued(tx, project, "triage")
        publications = queued(tx, project, "publication")
        unread = [task for task in tasks.find(tx, "profile") if task.state != "failed"]
    for name in project.graph.upstream_first(task.asset for task in triages):
        own = [task for task in triages if task.asset == name]
        if not _waits_for_upstream(project, own[0], [*unread, *triages]):
            tags = {"drift_watch/table": name[:63]}
            yield request_run(project, own, job_name=jobs.triage.name, tags=tags)
            return
    if publications:
        yield request_run(project, publications, job_name=jobs.publication.name)


def _waits_for_upstream(project: Project, triage: Task, others: list[Task]) -> bool:
    upstream = project.graph.ancestors(triage.asset) if triage.asset in project.graph else set()
    return any(
        other.asset in upstream and (other.kind == "triage" or other.cause_at <= triage.cause_at)
        for other in others
    )
