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
    occurrences = (*incident.origin, *incident.downstream)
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
    measured = [incident.effects[report] for report in published if report in incident.effects]
    if any(largest_error(d) >= _MATERIAL for effect in measured for d in effect.changed):
        reason = f"a published report is estimated to be off by {_MATERIAL:.0%} or more"
        return Severity("high", reason)
    if any(c.result == "unresolved" and not c.assumed for c in incident.conflicts):
        return Severity("high", "published data contradicts a column's documentation")
    if gravities == {"minor"}:
        return Severity("low", "the drift is small, or could be a real change in the business")
    is_fully_repaired = incident.impact is not None and not incident.impact.unrepaired
    is_unchanged = [e for e in measured if e.differences and not e.changed]
    if is_fully_repaired and len(is_unchanged) == len(published):
        return Severity("low", "the published reports were checked and are unchanged")
    return Severity("high", "a report was published from data with a large drift")
