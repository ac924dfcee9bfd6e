"""Do the tasks of the recheck job: compare affected partitions with their history, and measure."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.periods import UNDATED, Period, now
from drift_watch.core.segments import agree
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import plural
from drift_watch.incidents import records
from drift_watch.incidents.analysis.measuring import cause_and_impact
from drift_watch.incidents.analysis.totals import (
    revised_totals,
    totals_against_usual,
    totals_as_read,
)
from drift_watch.incidents.analysis.verification import verified
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lifecycle import ImpactMeasured, IncidentLifecycle, Rechecked
from drift_watch.lineage.impact.result import Effect
from drift_watch.lineage.logic import EVERYTHING
from drift_watch.monitoring.observe import ProfileTarget, observe
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import (
    PROFILES,
    ProfileResult,
    profiles_before,
    profiles_between,
)
from drift_watch.monitoring.results import store_results, why_not_evaluated
from drift_watch.monitoring.segments import current_series, known_series
from drift_watch.monitoring.upstream import NO_PERIODS, periods_in

_MOST_PERIODS = 7  # of one recheck. Among many more, some would be unusual by chance


def compare_with_history(
    project: Project, source: ProfileSource, table: Table, requests: Sequence[tasks.Task]
) -> list[ProfileResult]:
    """Recheck one table's partitions with one scan, and return the new profiles."""
    with project.store.read() as tx:
        incidents = {n: records.load(tx, n) for n in {r.incident or 0 for r in requests}}
    rechecks = [incidents[r.incident or 0].recheck_for(r) for r in requests]
    started = now()
    series = [table]
    with suppress(NotBuiltError, DriftWatchError):  # which the reading below reports
        built = (table.rows_of(recheck.partition).segment for recheck in rechecks)
        series = current_series(project, source, table, built)
    affected = [_periods_of(series, recheck) for recheck in rechecks]
    periods = [
        own if _may_keep_old_rows(project, incidents[r.incident or 0], r) else _latest_of(own)
        for r, own in zip(requests, affected, strict=True)
    ]
    since = min(request.cause_at for request in requests)
    targets = [
        ProfileTarget(period, since, complete=period.end <= started, is_news=True)
        for period in dict.fromkeys(period for covering in periods for period in covering)
    ]
    try:
        fresh, obstacle = observe(project, source, table, targets), None
    except (NotBuiltError, DriftWatchError) as error:  # trying again would not help
        fresh, obstacle = [], str(error) if isinstance(error, NotBuiltError) else describe(error)
    project.store.commit(store_results, table, fresh)
    for request, recheck, covering, whole in zip(
        requests, rechecks, periods, affected, strict=True
    ):
        incident = incidents[request.incident or 0]
        outcome = RecheckOutcome(result="not_checked", detail=obstacle)
        effect = None
        if not obstacle:
            outcome, effect = project.store.fetch(
                _compared, project, table, incident, recheck, covering
            )
        if request.kind == "verify":
            outcome = verified(project, source, incident, recheck, whole, outcome)
            effect = project.store.fetch(_as_rebuilt, table, recheck, whole)
        with project.store.write() as tx:
            current = records.load(tx, incident.id).recheck_for(request)
            if current.built_at == recheck.built_at:
                record_outcomes(tx, request, outcome, effect=effect)
            else:  # it was built again meanwhile, and that build has a task of its own
                tasks.finish(tx, [request])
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
    effect: Effect | None = None,
) -> None:
    """Finish a recheck's task. With `checks`, any that is still pending counts as not checked."""
    incident, results = records.load(tx, request.incident or 0), {}
    if checks is not None:
        missing = RecheckOutcome(result="not_checked", detail=request.error or "it gave no result")
        for name, outcome in incident.recheck_for(request).checks.items():
            results[name] = checks.get(name, missing if outcome.result == "pending" else outcome)
    IncidentLifecycle(tx).apply(incident, Rechecked(request, comparison, results, effect))
    tasks.finish(tx, [request])


def _periods_of(series: Sequence[Table], recheck: Recheck) -> list[Period]:
    if series[0].is_partitioned and recheck.partition:
        named = (each.calendar.named(recheck.partition) for each in series if each.calendar)
        return [period for period in named if period]
    windows = (window for window in recheck.windows if window.end > UNDATED.end)
    periods = {period for window in windows for period in periods_in(series, window)}
    return sorted(periods, key=lambda period: (period.start, period.key))


def _latest_of(periods: Sequence[Period]) -> list[Period]:
    starts = sorted({period.start for period in periods})[-_MOST_PERIODS:]
    return [period for period in periods if period.start in starts]


def _may_keep_old_rows(project: Project, incident: Incident, request: tasks.Task) -> bool:
    """Whether it verifies a rebuild that may have mended only the latest periods."""
    own = (each for each in incident.affected_partitions if each.asset == request.asset)
    is_incremental = project.graph[request.asset].keeps_history
    return request.kind == "verify" and is_incremental and not any(p.is_refreshed for p in own)


def _compared(
    tx: Transaction,
    project: Project,
    table: Table,
    incident: Incident,
    recheck: Recheck,
    periods: Sequence[Period],
) -> tuple[RecheckOutcome, Effect | None]:
    """What the stored profiles show of the partition, and of how far off its totals are."""
    outcome_of = partial(_outcome, tx, project)
    if table.calendar is None:
        segments = [each.segment for each in known_series(tx, table)]
        segments = [s for s in segments if any(agree(s, w.segment) for w in recheck.windows)]
        latest = [p for s in segments for p in profiles_before(tx, table.name, now(), 1, s)]
        unread = RecheckOutcome(result="not_checked", detail=NO_PERIODS)
        return outcome_of([*latest]) if table.is_watched else unread, None
    results = [PROFILES.get(tx, asset=table.name, period=period.key) for period in periods]
    own = (
        p
        for p in incident.affected_partitions
        if (p.asset, p.partition) == (table.name, recheck.partition)
    )
    since = next((each.since for each in own), None) or incident.opened_at
    model = incident.trace.verdicts.get(table.name)
    effect = totals_against_usual([r for r in results if r], model.reach if model else EVERYTHING)
    if not periods:
        return RecheckOutcome(result="not_checked", detail="the rows belong to no period"), None
    if not any(occurrence.is_revision for occurrence in incident.origin):
        return outcome_of(results), effect
    if not table.is_tracked:
        is_partitioned = table.in_segment(periods[0].segment).is_partitioned
        is_blind = incident.rewrites_history and not is_partitioned and not effect
        outcome = outcome_of(results)
        blind = RecheckOutcome(result="not_checked", detail="its earlier versions are not kept")
        return blind if is_blind and outcome.result == "passed" else outcome, effect
    start, end = min(w.start for w in recheck.windows), max(w.end for w in recheck.windows)
    segments = [*dict.fromkeys(period.segment for period in periods)]
    stored = [p for each in segments for p in profiles_between(tx, table.name, start, end, each)]
    revised = [each for each in stored if each.revised]
    return outcome_of([*revised[:1], *results]), revised_totals(stored, since) or effect


def _as_rebuilt(
    tx: Transaction, table: Table, recheck: Recheck, periods: Sequence[Period]
) -> Effect:
    """The totals of those periods, or of the whole table, that have been read since the build."""
    found = [PROFILES.get(tx, asset=table.name, period=period.key) for period in periods]
    if table.calendar is None:
        found = [*profiles_before(tx, table.name, now(), 1, ())]
    return totals_as_read([r for r in found if r and r.read_at >= (recheck.built_at or now())])


def _outcome(
    tx: Transaction, project: Project, results: Sequence[ProfileResult | None]
) -> RecheckOutcome:
    evaluations = [each.evaluation for each in results if each and each.evaluation]
    if found := list(dict.fromkeys(f.sentence for each in evaluations for f in each.findings)):
        more = f" And {plural(len(found) - 2, 'more finding')}." if len(found) > 2 else ""
        return RecheckOutcome(result="failed", detail=" ".join(found[:2]) + more)
    if not evaluations or any(evaluation.status == "learning" for evaluation in evaluations):
        unevaluated = next((each for each in results if each and not each.is_evaluated), None)
        why = why_not_evaluated(tx, project, unevaluated) if unevaluated else "it has no profile"
        return RecheckOutcome(result="not_checked", detail=why)
    if not all(each and each.complete for each in results):
        return RecheckOutcome(result="not_checked", detail="its period is not complete yet")
    return RecheckOutcome(result="passed")
