"""The jobs that read the user's data: profiles of watched tables, and rechecks of affected ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import dagster as dg
from pydantic import Field

from drift_watch.core.errors import describe, unknown
from drift_watch.core.state import tasks
from drift_watch.core.state.tasks import Task
from drift_watch.incidents.analysis.measuring import measure
from drift_watch.incidents.analysis.recheck import compare_with_history
from drift_watch.incidents.failures import record_failures
from drift_watch.incidents.reconcile import follow_up_all
from drift_watch.incidents.recovery.rebuilt_reports import compare_with_published
from drift_watch.monitoring.profiling import profile_table
from drift_watch.monitoring.project import BusyError, ProfileSource, Project, Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.profile_assets import materializations
from drift_watch.orchestration.reading.duckdb_locking import location_of
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.orchestration.sensors.batches import batch_of, job_options, queued, tasks_of

Work = Callable[[Project, ProfileSource, Table, Sequence[Task]], list[ProfileResult]]


class ProfileConfig(dg.Config):
    tables: list[str] = Field(default=[], description="Watched tables to read; all if empty.")


def profile_job(wrapped: ProjectContext) -> dg.JobDefinition:
    @dg.op(name="drift_watch_profile_tables")
    def profile(context: dg.OpExecutionContext, config: ProfileConfig) -> None:
        if batch_of(context) == context.run.run_id:
            project = wrapped.whole_project(location_of(context.run))
            _request_by_hand(project, config.tables, context.run.run_id)
        requests = tasks_of(context, wrapped.project, "profile")
        problems = _each_table(context, wrapped, requests, profile_table)
        if requests := tasks_of(context, wrapped.project, "fingerprint"):
            # First, so that a correction that mends an incident is logged as that.
            follow_up_all(wrapped.whole_project(location_of(context.run)))
            problems += _each_table(context, wrapped, requests, compare_with_published)
        _fail_on(problems)

    @dg.job(name="drift_watch_profile", **job_options())
    def job() -> None:
        """Profiles the periods that are new or rebuilt, and judges each by its history."""
        profile.alias("profile")()

    return job


def recheck_job(wrapped: ProjectContext) -> dg.JobDefinition:
    @dg.op(name="drift_watch_compare")
    def compare(context: dg.OpExecutionContext) -> None:
        requests = tasks_of(context, wrapped.project, "compare", "verify")
        problems = _each_table(context, wrapped, requests, compare_with_history)
        # After the comparisons, from which the cause is worked out.
        if requests := tasks_of(context, wrapped.project, "measure"):
            whole = wrapped.whole_project(location_of(context.run))
            problems += _each_table(context, wrapped, requests, partial(_measure, whole))
        _fail_on(problems)

    @dg.job(name="drift_watch_recheck", **job_options())
    def job() -> None:
        """Compares affected partitions with their history, and measures the impact."""
        compare.alias("compare_with_history")()

    return job


def _measure(
    whole: Project, _own: Project, source: ProfileSource, _origin: Table, requests: Sequence[Task]
) -> list[ProfileResult]:
    for request in requests:
        measure(whole, source, request)
    return []


def _fail_on(problems: Sequence[str]) -> None:
    if problems:
        raise dg.Failure("\n".join(problems))


def _request_by_hand(project: Project, names: Sequence[str], batch: str) -> None:
    watched = [table.name for table in project.watched]
    for name in names:
        if name not in watched:
            raise dg.Failure(unknown("watched table", name, watched))
    requests = [Task(kind="profile", asset=name) for name in names or watched]
    with project.store.write() as tx:
        tasks.revive(tx, "profile")
        for request in requests:
            tasks.enqueue(tx, request)
        tasks.launch(tx, queued(tx, project, "profile"), batch)


def _each_table(
    context: dg.OpExecutionContext, wrapped: ProjectContext, requests: Sequence[Task], work: Work
) -> list[str]:
    """Upstream first. One table that cannot be read does not stop the others, but is returned."""
    project, problems = wrapped.project, []
    names = project.graph.upstream_first(request.asset for request in requests)
    by_table = {name: [request for request in requests if request.asset == name] for name in names}

    def read(name: str) -> list[ProfileResult] | Exception:
        try:
            if name not in wrapped.nodes:
                raise LookupError("the asset is no longer defined")
            return work(project, source, project.tables[name], by_table[name])
        except Exception as error:  # noqa: BLE001 - recorded, and the run fails at its end
            return error

    at_once = wrapped.warehouse.concurrency
    with (
        AssetSource(wrapped, context.instance, location_of(context.run)) as source,
        ThreadPoolExecutor(at_once) as threads,
    ):
        results = threads.map(read, names) if at_once > 1 else map(read, names)
        for name, fresh in zip(names, results, strict=True):
            if isinstance(fresh, BusyError):
                context.log.info("One of your runs needs the database. The rest waits for it.")
                with project.store.write() as tx:
                    tasks.postpone(tx, tasks.in_batch(tx, batch_of(context)))
                break
            if isinstance(fresh, Exception):
                problems.append(f"{name}: {describe(fresh)}")
                with project.store.write() as tx:
                    record_failures(tx, project, by_table[name], describe(fresh))
            else:
                _report(context, wrapped, project.tables[name], fresh)
    return problems


def _report(
    context: dg.OpExecutionContext,
    wrapped: ProjectContext,
    table: Table,
    fresh: Sequence[ProfileResult],
) -> None:
    judged = [f"{run.period.key} {run.judgement.status}" for run in fresh if run.judgement]
    if fresh:
        context.log.info(f"{table.name}: periods profiled: {len(fresh)}. {', '.join(judged[-10:])}")
    for event in materializations(wrapped, table, fresh):
        context.log_event(event)
