"""Whether an incident is worth interrupting someone for."""

from typing import Literal, NamedTuple

from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.result import largest_error
from drift_watch.monitoring.metrics.registry import gravity_of

SeverityLevel = Literal["high", "low"]

_MATERIAL = 0.05  # an error in a report's total


class Severity(NamedTuple):
    level: SeverityLevel
    reason: str


def severity_of(incident: Incident) -> Severity:
    """High or low, with the reason, from the drift's size and kind and the reports it reaches."""
    occurrences = incident.occurrences
    gravities = {gravity_of(finding) for each in occurrences for finding in each.findings}
    published = {publication.report for publication in incident.publications}
    if incident.holding:
        return Severity("high", "builds are being held")
    if incident.failure:
        level: SeverityLevel = "low" if gravities == {"minor"} else "high"
        return Severity(level, "the triage failed, so the effects of the drift are unknown")
    if "severe" in gravities and (published or incident.trace.affected):
        return Severity("high", "data that other assets read is missing or has changed type")
    if not published:
        return Severity("low", "no report was published from the drifted data")
    measured = [
        incident.model_effects[report] for report in published if report in incident.model_effects
    ]
    if far_off := [e for e in measured if any(largest_error(d) >= _MATERIAL for d in e.changed)]:
        is_exact = any(effect.basis == "revision" for effect in far_off)
        verb = "changed" if is_exact else "is estimated to be off"
        return Severity("high", f"a published report {verb} by {_MATERIAL:.0%} or more")
    if any(c.result == "unresolved" and not c.assumed for c in incident.conflicts):
        return Severity("high", "published data contradicts a column's documentation")
    # Until its impact has been looked into, an incident is not unmeasured but only new.
    is_looked_into = incident.impact is not None or incident.is_origin_fixed
    if is_looked_into and (in_doubt := {r for r in published if _may_be_far_off(incident, r)}):
        drifted = {each.asset for each in incident.rechecks if each.comparison.result == "failed"}
        if in_doubt & {*drifted, incident.table}:
            return Severity("high", "a published report has unusual figures, and may be wrong")
        return Severity("high", "a published report may be wrong, and could not be checked")
    is_fully_repaired = incident.impact is not None and not incident.impact.unrepaired
    if gravities == {"minor"}:
        known = [
            effect
            for effect in measured
            if effect.differences
            and (effect.basis == "revision" or (effect.basis == "repair" and is_fully_repaired))
        ]
        verb = "changed" if len(known) == len(published) else "is known to have changed"
        return Severity("low", f"no published report {verb} by {_MATERIAL:.0%} or more")
    is_unchanged = [e for e in measured if e.differences and not e.changed]
    if is_fully_repaired and len(is_unchanged) == len(published):
        return Severity("low", "the published reports were checked and are unchanged")
    return Severity("high", "a report was published from data with a large drift")


def _may_be_far_off(incident: Incident, name: str) -> bool:
    """Whether its error was not measured, and its recheck drifted or could not be done."""
    effect = incident.model_effects.get(name)
    if effect and effect.differences and effect.basis != "baseline":
        is_whole = effect.basis == "revision" or not (
            incident.impact and incident.impact.unrepaired
        )
        if is_whole and (not effect.changed or any(map(largest_error, effect.changed))):
            return False
    results = {recheck.comparison.result for recheck in incident.rechecks if recheck.asset == name}
    if results or name == incident.table:
        return bool(results & {"failed", "not_checked"}) or name == incident.table
    # A dashboard is not rechecked. It shows what its parents have.
    parents = incident.lineage[name].parents if name in incident.lineage else ()
    affected = {each.asset for each in incident.affected_partitions}.intersection(parents)
    return any(_may_be_far_off(incident, parent) for parent in affected)
