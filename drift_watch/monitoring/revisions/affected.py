"""Use a version that was read during an incident to show a later edit.

Such a version is wrong, and the fix will change it. So what the incident reaches is compared only
in a build that brings an edit below the incident's origin, while the origin is as wrong as it was.
What is found then is carried from one version to the next, until a later step undoes it.
"""

from datetime import datetime
from functools import cache, reduce
from math import log
from operator import or_

from drift_watch.core.periods import ALL_TIME, Period
from drift_watch.core.segments import agree
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.logic import EVERYTHING, Reach
from drift_watch.monitoring.detection.dilution import LEVELS
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import (
    AffectedRows,
    ProfileResult,
    TableState,
    Version,
    profiles_before,
    profiles_between,
)
from drift_watch.monitoring.revisions.changes import changes_between
from drift_watch.monitoring.revisions.edits import edits_since, reach_of_edits
from drift_watch.monitoring.revisions.screening import LEAST_EVERYWHERE
from drift_watch.monitoring.segments import known_series

_Findings = tuple[Finding, ...]


class AffectedVersions:
    def __init__(self, project: Project, table: Table, state: TableState) -> None:
        self._project, self._table, self._state = project, table, state
        self._reach_below = cache(self._find_reach_below)  # most periods ask the same
        self._is_edited = cache(self._find_is_edited)

    def for_comparison(self, version: Version, period: Period, since: datetime | None) -> Version:
        """The version, with what cannot be compared now. Edits count from `since` on, if given."""
        if not version.affected_by:
            return version
        reach = reduce(or_, (rows.reach for rows in version.affected_by))
        reach = EVERYTHING if reach.includes(self._table.time_column) else reach
        unmeasured = list(filter(reach.includes, (None, *version.profile.columns)))
        origins = self._origins(version)
        if since and (new := self._reach_below(origins, since)):
            lasting = self._reach_below(origins, version.as_of)
            if not any(self._may_be_fixed(r, period, version.as_of) for r in version.affected_by):
                unmeasured = [
                    c for c in unmeasured if not (new.includes(c) and lasting.includes(c))
                ]
        return version.model_copy(update={"unmeasured": tuple(unmeasured)})

    def last_version(self, stored: ProfileResult, former: Version) -> Version:
        """The stored version. Once it has the fix, the step from it is measured in all columns."""
        origins = {rows.origin for rows in self._state.incidents_in(stored)}
        is_affected = not origins.isdisjoint(self._origins(former))
        unmeasured = former.unmeasured if is_affected else ()
        return stored.version.model_copy(update={"unmeasured": unmeasured})

    def carry_over(
        self, stored: ProfileResult, former: Version, result: ProfileResult, steps: _Findings
    ) -> tuple[_Findings, _Findings]:
        """The findings in the unmeasured columns, and the steps that do not just undo some."""
        if not (former.unmeasured and stored.revised):
            return (), steps
        edited = self._reach_below(self._origins(former), former.as_of)
        changes = changes_between(former.model_copy(update={"unmeasured": ()}), result.version)
        changed = {change.column for change in changes if change.size > LEAST_EVERYWHERE}
        # With the same logic and the same figures, nothing is left of a revision.
        ended = {c for c in former.unmeasured if not (edited.includes(c) or {None, c} & changed)}
        disputed = stored.revised.intersection(former.unmeasured) - ended
        standing, news = [f for f in stored.findings if f.revision and f.column in disputed], []
        for step in (step for step in steps if step.column not in ended):
            undone = _undone_by(step, standing, is_reverted=not edited.includes(step.column))
            standing = [finding for finding in standing if finding not in undone]
            news += [] if undone else [step]
        if not (news or stored.interims):  # all that is left came with an edit
            standing = [finding for finding in standing if edited.includes(finding.column)]
        return (*standing, *(f for f in news if f.column in former.unmeasured)), tuple(news)

    def _origins(self, version: Version) -> frozenset[str]:
        return frozenset(r.origin for r in version.affected_by if r.origin in self._project.graph)

    def _may_be_fixed(self, rows: AffectedRows, period: Period, as_of: datetime) -> bool:
        origin = self._project.tables.get(rows.origin)
        if origin is None or self._is_edited(origin.name, as_of):
            return True
        return self._project.store.fetch(_has_healed, origin, period, rows.since)

    def _find_reach_below(self, origins: frozenset[str], since: datetime) -> Reach:
        project = self._project
        ignored = {*origins, *project.graph.ancestors(*origins)}
        name = self._table.name
        return project.store.fetch(reach_of_edits, project, name, since, ALL_TIME.end, ignored)

    def _find_is_edited(self, origin: str, since: datetime) -> bool:
        models = {origin, *self._project.graph.ancestors(origin)}
        return bool(self._project.store.fetch(edits_since, self._project, models, since))


def _undone_by(step: Finding, findings: list[Finding], *, is_reverted: bool) -> list[Finding]:
    """The finding that the step takes back by about its factor. A revert may take back all.

    Other causes may have changed one finding's factor, so a revert has more leeway for it.
    """
    alike = [f for f in findings if (f.column, f.metric) == (step.column, step.metric)]
    if step.metric not in LEVELS or any(min(f.observed, f.expected) <= 0 for f in (step, *alike)):
        return alike[:1] if is_reverted else []
    back = log(step.expected / step.observed)
    singly = [[each] for each in reversed(alike)]
    for some in [alike, *singly] if is_reverted else singly:
        done = sum(log(f.observed / f.expected) for f in some)
        least, most = (0, 2) if is_reverted and len(some) == 1 else (0.75, 1.25)
        if done and least < back / done < most:
            return some
    return []


def _has_healed(tx: Transaction, origin: Table, period: Period, since: datetime) -> bool:
    """Whether the origin's rows of that time have changed since then, and have no finding."""
    end = period.end if origin.calendar else ALL_TIME.end
    readings = []
    for segment in (
        s.segment for s in known_series(tx, origin) if agree(s.segment, period.segment)
    ):
        own = (
            profiles_between(tx, origin.name, period.start, end, segment) if origin.calendar else []
        )
        readings += own or profiles_before(tx, origin.name, end, 1, segment)
    return any(r.read_at > since for r in readings) and not any(r.set_aside for r in readings)
