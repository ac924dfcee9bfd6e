"""Which names stand for personal columns in an incident."""

from collections.abc import Iterable

from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import ProfileResult


def personal_names(
    project: Project, incident: Incident, runs: Iterable[ProfileResult]
) -> list[str]:
    """The personal columns of an incident's tables, and the outputs that carry a drifted one."""
    columns = (item for run in runs for item in run.profile.columns.items())
    names = {*incident.sensitive, *(name.casefold() for name, c in columns if c.personal)}
    judged = [name for name in (incident.table, *incident.trace.verdicts) if name in project.graph]
    for table in {*judged, *project.graph.ancestors(*judged)}:
        names |= {c.casefold() for c, is_so in project.tables[table].sensitive.items() if is_so}
    if names.intersection(incident.reach.columns):
        names.update(*(model.reach.columns for model in incident.trace.verdicts.values()))
    return sorted(names)
