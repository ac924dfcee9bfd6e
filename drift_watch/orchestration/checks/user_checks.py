"""The user's own checks on affected partitions: rerun, or as their own runs left them."""

from collections.abc import Sequence
from hashlib import sha256

import dagster as dg

from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.incidents import records
from drift_watch.incidents.analysis.recheck import record_outcomes
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.lifecycle import IncidentLifecycle, Rechecked
from drift_watch.monitoring.project import Project
from drift_watch.orchestration.checks.results import CheckResults
from drift_watch.orchestration.compat.instance import check_result, events_of, latest_checks
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.scheduler import Scheduler
from drift_watch.orchestration.sensors.batches import run_of

_MOST_PER_TICK = 200  # partitions whose results are looked up


def own_checks_sensor(wrapped: ProjectContext) -> dg.SensorDefinition:
    """The sensor that does `rerun_checks` tasks."""
    selection = dg.AssetSelection.checks(*_check_keys(wrapped, wrapped.within_reach))

    @dg.sensor(name="drift_watch_own_checks", asset_selection=selection, **wrapped.sensor_options)
    def sensor(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Gathers the results of your own checks on the partitions that a drift affects."""
        scheduler = Scheduler(wrapped, context)
        project, results = scheduler.project, CheckResults(scheduler.instance, scheduler.location)
        _collect_reruns(scheduler, wrapped, results)
        scheduler.reclaim("rerun_checks")
        waiting = scheduler.own_tasks("rerun_checks")
        reruns = [t for t in waiting if _can_rerun(wrapped, t)]
        for task in [task for task in waiting if task not in reruns][:_MOST_PER_TICK]:
            with project.store.read() as tx:
                recheck = _recheck(tx, task)
            build = _build(wrapped, results, task, recheck)
            if not (build and results.may_still_come(build)):
                _finish(wrapped, results, task, rerun={})
        _collect_late_results(context, wrapped, project, results)
        if not reruns:
            return dg.SkipReason("Nothing to rerun.")
        # The user's own code cannot be interrupted as our queries are, so it waits for a lull.
        if obstacle := scheduler.why_reading_waits(or_queued=True):
            return dg.SkipReason(obstacle)
        return _request(scheduler, wrapped, reruns)

    return sensor


def _can_rerun(wrapped: ProjectContext, task: Task) -> bool:
    return wrapped.warehouse.reruns_checks and bool(_check_keys(wrapped, [task.asset]))


def _check_keys(wrapped: ProjectContext, names: Sequence[str]) -> list[dg.AssetCheckKey]:
    tables = wrapped.project.tables
    return [
        dg.AssetCheckKey(wrapped.key(name), check)
        for name in dict.fromkeys(names)
        if name in tables
        for check in tables[name].checks
    ]


def _request(
    scheduler: Scheduler, wrapped: ProjectContext, waiting: Sequence[Task]
) -> dg.RunRequest:
    """A run for the first task and those like it, as one run covers one partition."""

    def partition(task: Task) -> tuple[object, str | None]:
        return wrapped.nodes[task.asset].partitions_def, task.partition

    first = waiting[0]
    together = [task for task in waiting if partition(task) == partition(first)]
    return scheduler.request_run(
        together,
        asset_selection=[],
        asset_check_keys=_check_keys(wrapped, [task.asset for task in together]),
        tags={"dagster/partition": first.partition} if first.partition else {},
    )


def _collect_reruns(scheduler: Scheduler, wrapped: ProjectContext, results: CheckResults) -> None:
    """Record the results of finished runs. A task that lacks some is left to be tried again."""
    instance, launched = scheduler.instance, scheduler.own_tasks("rerun_checks", state="launched")
    for batch in {task.batch for task in launched if task.batch}:
        run = run_of(instance, batch)
        if run is None or not run.is_finished:
            continue
        events = events_of(instance, run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
        given = [check_result(entry) for entry in events]
        for task in (task for task in launched if task.batch == batch):
            outcomes = {
                result.check_name: RecheckOutcome(result="passed" if result.passed else "failed")
                for result in given
                if name_of(result.asset_key) == task.asset
            }
            is_complete = len(outcomes) >= len(_check_keys(wrapped, [task.asset]))
            if is_complete or run.is_success or task.attempts + 1 >= tasks.MAX_ATTEMPTS:
                _finish(wrapped, results, task, outcomes)


def _finish(
    wrapped: ProjectContext, results: CheckResults, task: Task, rerun: dict[str, RecheckOutcome]
) -> None:
    with wrapped.project.store.read() as tx:
        recheck = _recheck(tx, task)
    outcomes = _not_rerun(wrapped, task.asset)
    if build := _build(wrapped, results, task, recheck):
        outcomes |= results.of(build, recheck, is_view=_is_view(wrapped, task.asset))
    with wrapped.project.store.write() as tx:  # a newer build may have taken its place meanwhile
        if tasks.is_as_given(tx, task) and _recheck(tx, task).built_at == recheck.built_at:
            record_outcomes(tx, task, checks=outcomes | rerun)


def _not_rerun(wrapped: ProjectContext, asset: str) -> dict[str, RecheckOutcome]:
    """What is said of each check that is not rerun, should no run have checked the build."""
    if (table := wrapped.project.tables.get(asset)) is None:
        return {}
    reasons = dict.fromkeys(table.inline_checks, "it runs only when its asset is built")
    if wrapped.config.settings.rerun_checks is False:
        reasons |= dict.fromkeys(table.checks, "`rerun_checks` is off")
    elif not wrapped.warehouse.reruns_checks:
        reasons |= dict.fromkeys(table.checks, "it could lock your runs out of the DuckDB file")
    return {
        name: RecheckOutcome(
            result="not_checked", detail=f"{why}, and no run has checked this build"
        )
        for name, why in reasons.items()
    }


def _collect_late_results(
    context: dg.SensorEvaluationContext,
    wrapped: ProjectContext,
    project: Project,
    results: CheckResults,
) -> None:
    """Record results that came after a recheck ended, as a job of checks may run much later."""
    with project.store.read() as tx:
        unchecked = [
            (task, recheck)
            for incident in records.unsettled(tx)
            for recheck in incident.rechecks
            for task in [incident.task("rerun_checks", recheck)]
            if any(outcome.result == "not_checked" for outcome in recheck.checks.values())
            if task.asset in wrapped.nodes and project.is_built_here(task.asset)
            if not _is_view(wrapped, task.asset)
        ][-_MOST_PER_TICK:]
    keys = {dg.AssetCheckKey(wrapped.key(r.asset), name) for _, r in unchecked for name in r.checks}
    latest = latest_checks(context.instance, keys).values()
    executions = sorted((each.id, each.result and each.result.passed) for each in latest)
    seen = sha256(repr((executions, [t.subject for t, _ in unchecked])).encode()).hexdigest()
    for task, recheck in unchecked if seen != context.cursor else ():
        build = _build(wrapped, results, task, recheck)
        given = results.of(build, recheck) if build else {}
        if late := {n: o for n, o in given.items() if recheck.checks[n].result == "not_checked"}:
            with project.store.write() as tx:
                incident = records.load(tx, task.incident or 0)
                if incident.recheck_for(task).built_at == recheck.built_at:
                    IncidentLifecycle(tx).apply(incident, Rechecked(task, checks=late))
    context.update_cursor(seen)


def _recheck(tx: Transaction, task: Task) -> Recheck:
    return records.load(tx, task.incident or 0).recheck_for(task)


def _build(
    wrapped: ProjectContext, results: CheckResults, task: Task, recheck: Recheck
) -> dg.EventLogRecord | None:
    if task.asset not in wrapped.nodes:
        return None
    view_until = task.cause_at if _is_view(wrapped, task.asset) else None
    return results.build_of(wrapped.key(task.asset), recheck, view_until)


def _is_view(wrapped: ProjectContext, asset: str) -> bool:
    return wrapped.project.graph[asset].is_live
