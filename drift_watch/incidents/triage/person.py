"""Decision 5: whether a report has gone to its readers, so that a person must decide."""

from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.decisions.inputs import PersonInput, ReportPublication
from drift_watch.incidents.decisions.tree import DecisionRecord, Tree
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lifecycle import IncidentLifecycle, PublicationsConsidered
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project


def decide_person(project: Project, tree: Tree, incident_id: int) -> list[DecisionRecord]:
    """Make and record the decision, if the incident is new or has a new publication."""
    with project.store.write() as tx:
        incident = IncidentLifecycle(tx, project).apply(records.load(tx, incident_id))
    decisions = ask_about(tree, incident) if incident.awaits_person_decision else []
    project.store.commit(record_person_decision, incident, decisions)
    return decisions


def ask_about(tree: Tree, incident: Incident) -> list[DecisionRecord]:
    """Put the incident's new publications to the deciders, and return their decisions."""
    published = {publication.report for publication in incident.publications}
    unpublished = (report for report in incident.reports if report not in published)
    not_yet = (ReportPublication(report=report, published="not yet") for report in unpublished)
    reports = (*incident.unconsidered, *not_yet)
    note = describe_drift(incident, with_values=tree.sends_values)
    return tree.decide(f"incident {incident.id}", PersonInput(note=note, reports=reports))


def record_person_decision(tx: Transaction, as_asked: Incident, made: list[DecisionRecord]) -> None:
    """Store the decisions, unless another run has meanwhile decided on the same publications."""
    incident = records.load(tx, as_asked.id)
    if made and incident.considered == as_asked.considered:
        must_ask = made[-1].action == "ask"
        considered = PublicationsConsidered(as_asked.unconsidered, must_ask)
        IncidentLifecycle(tx).apply(incident, considered)
        records.add_decisions(tx, made, incident)
    tasks.cancel(tx, incident.task("publication"))
    if incident.awaits_person_decision:
        tasks.enqueue(tx, incident.task("publication"))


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
