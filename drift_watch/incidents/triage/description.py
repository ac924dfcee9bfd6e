"""The drift in words, for a decider."""

from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.detection.finding import Finding


def describe_drift(incident: Incident, *, with_values: bool) -> str:
    """The incident's first findings as text. Without `with_values`, it has no value of the data."""
    findings = incident.origin[0].findings
    sentences = (f.sentence if with_values else _without_values(f) for f in findings)
    return f"{incident.table} in {incident.partition}. {' '.join(sentences)}"


def _without_values(finding: Finding) -> str:
    subject = f"{finding.column or 'The table'}: {finding.metric.replace('_', ' ')}"
    if finding.unit == "share":
        return f"{subject} is {finding.observed:.1%}, and usually {finding.expected:.1%}."
    if finding.expected and finding.unit != "hours":
        return f"{subject} is {finding.observed / finding.expected:.3g} times the usual."
    return f"{subject} has changed."
