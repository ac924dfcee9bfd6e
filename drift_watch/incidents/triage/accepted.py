"""Tell an accepted change that reaches another table late from a new fault in that table.

Nobody looks at what is added to an accepted incident, so in doubt it is a new fault.
"""

from collections.abc import Sequence
from math import inf

from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.triage.placement import ONE_LOAD, may_cause
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.edits import edits_since

_MOST_GAIN = 3  # how many times larger a change of level may become on its way down


def was_accepted_upstream(
    project: Project, incident: Incident, run: ProfileResult, findings: Sequence[Finding]
) -> bool:
    """Whether the findings, of one column, only show that the incident's change has arrived.

    They must be the period's first revision since then and in proportion, or look the same.
    """
    model, table = incident.trace.verdicts.get(run.asset), project.tables[run.asset]
    if model is None or not may_cause(model.reach, table, findings, rows_moved=False):
        return False
    here = [each for each in incident.downstream if each.asset == run.asset]
    in_this_reading = [each for each in here if each.read_at == run.read_at]
    at_origin = [each for each in incident.origin if not each.fixed_at]
    is_of_all_time = any(each.witness or each.period.is_snapshot for each in at_origin)
    if not (is_of_all_time or (in_this_reading and incident.is_answered("not_defect"))):
        at_origin = [e for e in at_origin if e.period.rows_window.overlaps(run.period.rows_window)]
    if run.former and findings[0].revision:
        since = run.revised_after(findings[0].column) or run.former.as_of
        return (
            any(since <= each.since for each in at_origin)
            and (is_of_all_time or _is_in_proportion(findings[0], at_origin))
            and not project.store.fetch(edits_since, project, [run.asset], since, run.read_at)
        )
    if incident.rewrites_history and any(each.is_revision for each in in_this_reading):
        return True
    if is_of_all_time:  # it shows in the first new periods, unless the old ones took it in
        arrived = [each for each in here if each.read_at < run.read_at]
        shown = [each for each in arrived if not each.is_revision] if arrived else at_origin
        at_origin = [each for each in shown if run.period.start < each.read_at + ONE_LOAD]
    known = [finding for each in at_origin for finding in each.findings]
    return all(any(map(finding.looks_like, known)) for finding in findings)


def _is_in_proportion(finding: Finding, at_origin: Sequence[DriftOccurrence]) -> bool:
    """A change of level is passed on at about its size. Any other can tip a filter or a join."""
    known = [found for each in at_origin for found in each.findings]
    if any(found.metric not in ("rows", "mean") for found in known):
        return True
    return _size(finding) <= _MOST_GAIN * max(map(_size, known))


def _size(finding: Finding) -> float:
    """As a share of the rows, or of the smaller of two levels."""
    change, levels = abs(finding.observed - finding.expected), (finding.observed, finding.expected)
    scale = 1 if finding.unit == "share" else min(map(abs, levels))
    return change / scale if scale else inf
