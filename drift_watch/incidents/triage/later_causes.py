"""Tell a second cause from more of an incident that is open.

An answer accepts all that its incident holds. So what came with the incident's own cause is in
its note from the start, and what came later is an incident of its own.
"""

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from itertools import pairwise
from math import log

from drift_watch.core.periods import UNDATED
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.triage.origins import Span, changed_after, lasting_edits
from drift_watch.incidents.triage.scope import DriftCandidate
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import Change, changes_between
from drift_watch.monitoring.revisions.edits import Edit, reach_of_edits

_LEAST_JUMP = 0.05
_EditsOf = Callable[[str, Span], list[tuple[Edit, Reach]]]


class LaterCauses:
    def __init__(self, project: Project, parsed: Cache) -> None:
        self._project, self._parsed = project, parsed
        self._edits: _EditsOf = cache(self._find_edits)  # all periods of a build have the same
        self._edited = cache(self._find_edited)

    def came_after(self, incident: Incident, seen: DriftCandidate, column: str | None) -> bool:
        """Whether the column's findings have a cause that is younger than the incident."""
        run = seen.run
        if not incident.id or run.period == UNDATED:
            return False
        if not _is_new_to(incident, seen, column):
            return self._is_edited_unseen(incident, run, column)
        since = self._project.store.fetch(changed_after, seen, [column])
        edited = {e.asset for e in self.edits_behind(seen, column) if e.at > incident.opened_at}
        if edited - {incident.table}:
            return True
        if column not in run.revised_again:
            return False
        is_by_rows = column is not None and None in run.revised_again
        if not incident.findings_in(run.asset, column):
            return not is_by_rows and _is_spent(incident, run, since)
        if _has_shrunk(run, column):
            return False
        older = [self._project.store.fetch(records.load, each) for each in incident.apart_from]
        if edited:  # the edit may be the fix of an older incident in the same model
            there = (each for each in older if each.table == incident.table)
            return not any(_may_be_undoing(each, run, column) for each in there)
        # An edit acts once, though a filter may go on catching a few rows.
        return (
            all(map(_is_by_an_edit, (incident, *older)))
            and (bool(_jumps(run, column)) or not any(map(_has_changed_rows, (incident, *older))))
            and self._is_nothing_new_upstream(incident, run, since)
        )

    def edits_behind(self, seen: DriftCandidate, column: str | None) -> list[Edit]:
        """The edits that can have caused the column's latest change."""
        run, since = seen.run, self._project.store.fetch(changed_after, seen, [column])
        edits = self._edits(run.asset, Span.of(run, since))
        return [edit for edit, reach in edits if reach.includes(column)]

    def _is_edited_unseen(self, incident: Incident, run: ProfileResult, column: str | None) -> bool:
        """Whether another model's edit to the column came with rows that hide its effect."""
        if not (column and None in run.revised_again):
            return False
        return any(
            edit.asset != incident.table and edit.at > incident.opened_at and not reach.rows
            for edit, reach in self._edits(run.asset, Span.of(run, run.interims[-1].as_of))
            if reach.includes(column)
        )

    def _is_nothing_new_upstream(
        self, incident: Incident, run: ProfileResult, since: datetime
    ) -> bool:
        """Whether it has come by no other path since then, and no edit or revert has."""
        above = self._project.graph.ancestors(run.asset)
        arrivals = (p.since for p in incident.affected_partitions if p.asset in above)
        edited = self._edited(run.asset, since, run.read_at)
        return not (edited or any(at and at > since for at in arrivals))

    def _find_edited(self, name: str, since: datetime, until: datetime) -> Reach:
        return self._project.store.fetch(reach_of_edits, self._project, name, since, until)

    def _find_edits(self, name: str, span: Span) -> list[tuple[Edit, Reach]]:
        """The edits that are new in the table, each with what it can change there."""
        project, found = self._project, []
        with project.store.read() as tx:
            models = {name, *project.graph.ancestors(name)}
            for edit in lasting_edits(tx, project, models, span):
                what_if = WhatIf.as_built(tx, project.graph, self._parsed)
                found.append((edit, what_if.reach_in(name, edit.asset, edit.reach)))
        return found


def is_about(incident: Incident, edit: Edit) -> bool:
    return incident.table == edit.asset and edit.at <= incident.opened_at


def likeness(incident: Incident, asset: str, findings: Sequence[Finding]) -> tuple[bool, bool]:
    """How much the incident has of the findings already: the like of them, and their column."""
    known = incident.findings_in(asset, findings[0].column)
    return any(finding in known for finding in findings) or _look_like(findings, known), bool(known)


def has_revised_before(incident: Incident, run: ProfileResult) -> bool:
    """Whether the incident had reached the table before its latest revision."""
    there = (each for each in incident.occurrences if each.asset == run.asset)
    return bool(run.interims) and any(each.since <= run.interims[-1].as_of for each in there)


def _is_new_to(incident: Incident, seen: DriftCandidate, column: str | None) -> bool:
    run, findings = seen.run, seen.findings_on(column)
    known = incident.findings_in(run.asset, column)
    if run.former and column in run.revised:
        return column in run.revised_again or not known
    return not _look_like(findings, [*known, *incident.findings_in(incident.table, column)])


def _look_like(findings: Sequence[Finding], known: Sequence[Finding]) -> bool:
    return all(any(map(finding.looks_like, known)) for finding in findings)


def _has_shrunk(run: ProfileResult, column: str | None) -> bool:
    """Whether the revision is only smaller than it was, as after a fix of a part of it."""
    assert run.former, "it was revised"
    was, now = (
        {c.key: c.size for c in changes_between(run.former, version) if c.column == column}
        for version in (run.interims[-1], run.version)
    )
    is_measured = column not in run.former.unmeasured
    return is_measured and all(size < was.get(key, 0) for key, size in now.items())


def _may_be_undoing(older: Incident, run: ProfileResult, column: str | None) -> bool:
    """It is not, if the older incident had other columns here, or another direction or size."""
    had = {c for each in older.occurrences if each.asset == run.asset for c in each.columns}
    rows_differ = run.profile.rows != run.interims[-1].profile.rows
    if not had or (column and None in had and rows_differ):
        return True
    assert run.former, "it was revised"
    steps = [c for pair in pairwise((run.former, *run.interims)) for c in changes_between(*pair)]
    return column in had and all(
        any(_can_undo(jump, step) for step in steps if step[:2] == jump[:2])
        for jump in _jumps(run, column)
        if jump.measure in ("rows", "mean")
    )


def _can_undo(change: Change, step: Change) -> bool:
    """Whether it goes back, by at most twice as much. Other causes may have scaled the figure."""
    if min(change.before, change.after, step.before, step.after) <= 0:
        return True
    done, undone = log(step.after / step.before), log(change.before / change.after)
    return done * undone > 0 and abs(undone) <= 2 * abs(done)


def _jumps(run: ProfileResult, column: str | None) -> list[Change]:
    changes = changes_between(run.interims[-1], run.version)
    return [change for change in changes if change.column == column and change.size > _LEAST_JUMP]


def _has_changed_rows(incident: Incident) -> bool:
    return any(None in occurrence.columns for occurrence in incident.occurrences)


def _is_by_an_edit(incident: Incident) -> bool:
    return bool(incident.cause and (incident.cause.edits or incident.cause.code_changes))


def _is_spent(incident: Incident, run: ProfileResult, since: datetime) -> bool:
    """Whether it had revised this table before, and its origin has not changed again."""
    if not has_revised_before(incident, run):
        return False
    return incident.table == run.asset or not any(
        each.read_at > max(since, incident.opened_at)
        and each.period.rows_window.overlaps(run.period.rows_window)
        for each in incident.origin
    )
