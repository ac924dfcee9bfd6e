"""The jobs that read the user's data: profiles of watched tables, and rechecks of affected ones."""

from collections.abc import Callable, Sequence

import dagster as dg
from pydantic import Field

from drift_watch.definitions.batches import batch_of, job_options, tasks_of
from drift_watch.definitions.profile_assets import materializations
from drift_watch.definitions.source import AssetSource
from drift_watch.definitions.wrapped import Wrapped
from drift_watch.errors import describe, unknown
from drift_watch.incidents.failures import record_failures
from drift_watch.incidents.recheck import compare_with_history
from drift_watch.store import tasks
from drift_watch.store.tasks import Task
from drift_watch.watching.profiling import profile_table
from drift_watch.watching.project import BusyError, Project, Source, Table
from drift_watch.watching.records import Observation

Work = Callable[[Project, Source, Table, Sequence[Task]], list[Observation]]


class ProfileConfig(dg.Config):
    tables: list[str] = Field(default=[], description="Watched tables to read; all if empty.")


def profile_job(wrapped: Wrapped) -> dg.JobDefinition:
    project = wrapped.project

    @dg.op(name="drift_watch_profile_tables")
    def profile(context: dg.OpExecutionContext, config: ProfileConfig) -> None:
        if batch_of(context) == context.run.run_id:
            _request_by_hand(project, config.tables, context.run.run_id)
        _each_table(context, wrapped, tasks_of(context, project, "profile"), profile_table)

    @dg.job(name="drift_watch_profile", **job_options())
    def job() -> None:
        """Profiles the periods that are new or rebuilt, and judges each by its history."""
        profile.alias("profile")()

    return job


def recheck_job(wrapped: Wrapped) -> dg.JobDefinition:
    @dg.op(name="drift_watch_compare")
    def compare(context: dg.OpExecutionContext) -> None:
        requests = tasks_of(context, wrapped.project, "compare")
        _each_table(context, wrapped, requests, compare_with_history)

    @dg.job(name="drift_watch_recheck", **job_options())
    def job() -> None:
        """Compares affected partitions with their history. It rebuilds nothing."""
        compare.alias("compare_with_history")()

    return job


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
        tasks.launch(tx, tasks.find(tx, "profile", state="queued"), batch)


def _each_table(
    context: dg.OpExecutionContext, wrapped: Wrapped, requests: Sequence[Task], work: Work
) -> None:
    """Upstream first. One table that cannot be read does not stop the others."""
    project, source, problems = wrapped.project, AssetSource(wrapped, context), []
    for name in project.graph.upstream_first(request.asset for request in requests):
        own = [request for request in requests if request.asset == name]
        try:
            if name not in project.tables:
                raise LookupError("the asset is no longer defined")
            fresh = work(project, source, project.tables[name], own)
        except BusyError:
            context.log.info("One of your runs needs the database. The rest waits for it to end.")
            with project.store.write() as tx:
                tasks.postpone(tx, tasks.in_batch(tx, batch_of(context)))
            break
        except Exception as error:  # noqa: BLE001 - recorded, and the run fails at its end
            problems.append(f"{name}: {describe(error)}")
            with project.store.write() as tx:
                record_failures(tx, project, own, describe(error))
            continue
        judged = [f"{run.period.key} {run.judgement.status}" for run in fresh if run.judgement]
        context.log.info(f"{name}: {len(fresh)} periods profiled. {', '.join(judged[-10:])}")
        for event in materializations(wrapped, project.tables[name], fresh):
            context.log_event(event)
    if problems:
        raise dg.Failure("\n".join(problems))
