"""Work out an incident's cause and impact, and again whenever what they rest on has changed."""

from hashlib import sha256

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import UNDATED
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.cause.evidence import cause_of_a_revision, with_evidence
from drift_watch.incidents.analysis.cause.finding import find_cause
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.analysis.cause.steps import Steps
from drift_watch.incidents.analysis.effects import estimate_impact, not_measured
from drift_watch.incidents.analysis.totals import revised_totals
from drift_watch.incidents.facts import Impact
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.result import Effect
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.project import ProfileSource, Project
from drift_watch.monitoring.records import profiles_between
from drift_watch.monitoring.upstream import Readings


def needs_measuring(incident: Incident) -> bool:
    """Whether its cause or its impact is missing, or rests on facts that have changed."""
    return any(_outdated(incident))


def cause_and_impact(
    project: Project, source: ProfileSource, incident: Incident
) -> tuple[Cause | None, Impact | None]:
    """Work out whichever of the two is outdated, and return both."""
    affected = set(incident.trace.affected)
    versions = {name: at for name, at in incident.trace.sql_versions.items() if name in affected}
    versions |= incident.impact.sql_versions if incident.impact else {}
    with project.store.read() as tx:
        graph = as_built(tx, project.graph, latest_versions(tx) | versions)
    if incident.table not in graph:
        raise DriftWatchError(f"{incident.table} is no longer defined")
    cause, impact = incident.cause, incident.impact
    needs_cause, needs_impact = _outdated(incident)
    if needs_cause:
        cause = _cause(Steps(project, graph, source, Readings(project, source)), incident)
    if needs_impact:
        impact = estimate_impact(project, graph, source, incident)
        effects = project.store.fetch(_revision_of_a_report, incident) | impact.effects
        update = {"basis": impact_basis(incident), "sql_versions": versions, "effects": effects}
        impact = impact.model_copy(update=update)
    return cause, impact


def _revision_of_a_report(tx: Transaction, incident: Incident) -> dict[str, Effect]:
    """Its figures before and after, if the origin is itself a report, which no recheck reads."""
    revised = [each for each in incident.origin if each.is_revision and each.period != UNDATED]
    if not (revised and incident.table in incident.reports):
        return {}
    start, end = min(s.period.start for s in revised), max(s.period.end for s in revised)
    stored = profiles_between(tx, incident.table, start, end)
    effect = revised_totals(stored, min(each.since for each in revised))
    return {incident.table: effect} if effect else {}


def unmeasured(incident: Incident, error: str) -> tuple[Cause, Impact | None]:
    """The cause and the impact to keep when measuring has failed for good."""
    cause = (incident.cause or Cause()).model_copy(update={"basis": _cause_basis(incident)})
    if not _outdated(incident)[1]:
        return cause, incident.impact
    return cause, not_measured(incident, error).model_copy(update={"basis": impact_basis(incident)})


def _cause(finder: Steps, incident: Incident) -> Cause:
    first = incident.origin[0]
    rechecks = [recheck for recheck in incident.rechecks if recheck.asset in finder.graph]
    until = max([first.read_at, *(recheck.built_at for recheck in rechecks if recheck.built_at)])
    below = {recheck.asset for recheck in rechecks}
    if incident.rewrites_history or first.period == UNDATED:
        cause = cause_of_a_revision(finder.project, incident.table)
    else:
        cause = find_cause(finder, incident.table, below, first.period.rows_window, until)
    cause = with_evidence(finder.project, finder.source, incident, cause)
    return cause.model_copy(update={"basis": _cause_basis(incident)})


def _outdated(incident: Incident) -> tuple[bool, bool]:
    """Whether the cause, and the impact, need working out. A fixed period shows neither."""
    if incident.is_harmless or incident.failure or incident.is_origin_fixed:
        return False, False
    cause, impact = incident.cause, incident.impact
    needs_cause = cause is None or cause.basis != _cause_basis(incident)
    needs_impact = impact is None or impact.basis != impact_basis(incident)
    return needs_cause and not incident.origin[0].fixed_at, needs_impact


def _cause_basis(incident: Incident) -> str:
    first = incident.origin[0].period
    results = [
        (recheck.asset, recheck.partition, recheck.comparison.result)
        for recheck in incident.rechecks
        if any(window.overlaps(first.rows_window) for window in recheck.windows)
    ]
    # A further revision may have come with a further edit.
    revised = {(e.asset, e.read_at.timestamp()) for e in incident.occurrences if e.is_revision}
    return _digest(first.key, results, *sorted(revised))


def impact_basis(incident: Incident) -> str:
    """A digest of all that the impact rests on."""
    drift = [(s.period.key, s.read_at.timestamp(), s.repairs) for s in incident.origin]
    trace = incident.trace
    return _digest(drift, incident.repairs, trace.affected, sorted(trace.sql_versions))


def _digest(*parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]
