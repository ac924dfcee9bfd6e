"""Use a version that was read during an incident to show a later edit.

Such a version is wrong, and the fix will change it. So what the incident reaches is compared only
in a build that brings an edit below the incident's origin, while the origin is as wrong as it was.
"""

from datetime import datetime
from functools import cache, reduce
from operator import or_

from drift_watch.core.periods import ALL_TIME, Period
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.logic import EVERYTHING, Reach
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import (
    AffectedRows,
    ProfileResult,
    Version,
    profiles_before,
    profiles_between,
)
from drift_watch.monitoring.revisions.edits import edits_since, reach_of_edits


class AffectedVersions:
    def __init__(self, project: Project, table: Table) -> None:
        self._project, self._table = project, table
        self._edited_below = cache(self._find_edited_below)  # most periods ask the same
        self._is_edited = cache(self._find_is_edited)

    def comparable(self, version: Version, period: Period, since: datetime | None) -> Version:
        """The version, with what cannot be compared now. Edits count from `since` on, if given."""
        if not version.affected_by:
            return version
        reach = reduce(or_, (rows.reach for rows in version.affected_by))
        reach = EVERYTHING if reach.includes(self._table.time_column) else reach
        wrong_in = list(filter(reach.includes, (None, *version.profile.columns)))
        origins = self._origins(version)
        if since and (new := self._edited_below(origins, since)):
            lasting = self._edited_below(origins, version.as_of)
            if not any(self._may_be_fixed(r, period, version.as_of) for r in version.affected_by):
                wrong_in = [c for c in wrong_in if not (new.includes(c) and lasting.includes(c))]
        return version.model_copy(update={"wrong_in": tuple(wrong_in)})

    def standing_findings(self, stored: ProfileResult, former: Version) -> tuple[Finding, ...]:
        """The revisions that cannot be measured again. They last until their edit is reverted."""
        unmeasured = stored.revised.intersection(former.wrong_in)
        edited = self._edited_below(self._origins(former), former.as_of) if unmeasured else Reach()
        findings = (f for f in stored.findings if f.revision and f.column in unmeasured)
        return tuple(finding for finding in findings if edited.includes(finding.column))

    def _origins(self, version: Version) -> frozenset[str]:
        return frozenset(r.origin for r in version.affected_by if r.origin in self._project.graph)

    def _may_be_fixed(self, rows: AffectedRows, period: Period, as_of: datetime) -> bool:
        origin = self._project.tables.get(rows.origin)
        if origin is None or self._is_edited(origin.name, as_of):
            return True
        return self._project.store.fetch(_has_healed, origin, period, rows.since)

    def _find_edited_below(self, origins: frozenset[str], since: datetime) -> Reach:
        project = self._project
        ignored = {*origins, *project.graph.ancestors(*origins)}
        name = self._table.name
        return project.store.fetch(reach_of_edits, project, name, since, ALL_TIME.end, ignored)

    def _find_is_edited(self, origin: str, since: datetime) -> bool:
        models = {origin, *self._project.graph.ancestors(origin)}
        return bool(self._project.store.fetch(edits_since, self._project, models, since))


def _has_healed(tx: Transaction, origin: Table, period: Period, since: datetime) -> bool:
    """Whether the origin's rows of that time have changed since then, and have no finding."""
    readings = (
        profiles_between(tx, origin.name, period.start, period.end) if origin.calendar else []
    )
    end = Period.snapshot(period.end if origin.calendar else ALL_TIME.end)
    readings = readings or profiles_before(tx, origin.name, end, 1)
    return any(r.read_at > since for r in readings) and not any(r.set_aside for r in readings)
