"""Do the tasks of the recheck job: compare affected partitions with their history, and measure."""

from collections.abc import Mapping, Sequence

from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.periods import Period, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.analysis.measuring import cause_and_impact
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.lifecycle import ImpactMeasured, IncidentLifecycle, Rechecked
from drift_watch.monitoring.observe import ProfileTarget, observe, store_results
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult, profiles_before
from drift_watch.monitoring.upstream import NO_PERIODS, periods_in


def compare_with_history(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[tasks.Task]
) -> list[ProfileResult]:
    """Recheck one table's partitions with one scan, and return the new profiles."""
    with project.store.read() as tx:
        rechecks = [records.load(tx, r.incident or 0).recheck_for(r) for r in requests]
    started = now()
    periods = [_periods_of(table, recheck) for recheck in rechecks]
    since = min(request.cause_at for request in requests)
    targets = [
        ProfileTarget(period, since, complete=period.end <= started, is_news=True)
        for period in dict.fromkeys(period for covering in periods for period in covering)
    ]
    try:
        fresh, obstacle = observe(project, source, table, targets), None
    except (NotBuiltError, DriftWatchError) as error:  # trying again would not help
        fresh, obstacle = [], str(error) if isinstance(error, NotBuiltError) else describe(error)
    with project.store.write() as tx:
        store_results(tx, table, fresh)
        for request, covering in zip(requests, periods, strict=True):
            outcome = RecheckOutcome(result="not_checked", detail=obstacle)
            record_outcomes(tx, request, outcome if obstacle else _outcome(tx, table, covering))
    return fresh


def measure_incident(project: Project, source: ProfileSource, request: tasks.Task) -> None:
    """Work out and store the cause and the impact of the task's incident."""
    incident = project.store.fetch(records.load, request.incident or 0)
    measured = ImpactMeasured(*cause_and_impact(project, source, incident))
    with project.store.write() as tx:
        IncidentLifecycle(tx).apply(records.load(tx, incident.id), measured)
        tasks.finish(tx, [request])


def record_outcomes(
    tx: Transaction,
    request: tasks.Task,
    comparison: RecheckOutcome | None = None,
    checks: Mapping[str, RecheckOutcome] | None = None,
) -> None:
    """Finish a recheck's task. With `checks`, any that is still pending counts as not checked."""
    incident, results = records.load(tx, request.incident or 0), {}
    if checks is not None:
        missing = RecheckOutcome(result="not_checked", detail=request.error or "it gave no result")
        for name, outcome in incident.recheck_for(request).checks.items():
            results[name] = checks.get(name, missing if outcome.result == "pending" else outcome)
    IncidentLifecycle(tx).apply(incident, Rechecked(request, comparison, results))
    tasks.finish(tx, [request])


def _periods_of(table: Table, recheck: Recheck) -> list[Period]:
    if (calendar := table.calendar) is None:
        return []
    if table.is_partitioned and recheck.partition:
        return [period for period in [calendar.named(recheck.partition)] if period]
    return [period for window in recheck.windows for period in periods_in(table, window)]


def _outcome(tx: Transaction, table: Table, periods: Sequence[Period]) -> RecheckOutcome:
    if table.calendar:
        results = [PROFILES.get(tx, asset=table.name, period=period.key) for period in periods]
    elif table.is_watched:
        results = [*profiles_before(tx, table.name, Period.snapshot(now()), 1)]
    else:
        return RecheckOutcome(result="not_checked", detail=NO_PERIODS)
    evaluations = [each.evaluation for each in results if each and each.evaluation]
    if findings := [finding for evaluation in evaluations for finding in evaluation.findings]:
        more = f" And {len(findings) - 2} more." if len(findings) > 2 else ""
        detail = " ".join(finding.sentence for finding in findings[:2]) + more
        return RecheckOutcome(result="failed", detail=detail)
    if not evaluations or any(evaluation.status == "learning" for evaluation in evaluations):
        return RecheckOutcome(result="not_checked", detail="it has too little history")
    if not all(each and each.complete for each in results):
        return RecheckOutcome(result="not_checked", detail="its period is not complete yet")
    return RecheckOutcome(result="passed")
