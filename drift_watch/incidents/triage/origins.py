"""Place a drift at what changed upstream before it: a lookup table, an edit, or a parent's rows."""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME, UNDATED, Period
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import DriftOccurrence, Witness
from drift_watch.incidents.records import accepted, unsettled
from drift_watch.incidents.triage.placement import is_of_its_own, may_cause
from drift_watch.incidents.triage.scope import DriftCandidate
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import EVERYTHING, Reach
from drift_watch.monitoring import records
from drift_watch.monitoring.detection.finding import Evaluation, Finding
from drift_watch.monitoring.evaluating import with_evaluation
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.results import earlier_snapshots
from drift_watch.monitoring.revisions.edits import Edit, edits_since
from drift_watch.monitoring.revisions.snapshots import alarming_changes, changes_to_old_rows

Columns = list[str | None]
# A table's own drift or, for a table that is not read, the occurrence that stands for it.
Origin = DriftCandidate | DriftOccurrence


class Span(NamedTuple):
    """When a period last had an accepted version, its last version, and the one that drifted."""

    accepted_at: datetime
    since: datetime
    until: datetime

    @classmethod
    def of(cls, run: ProfileResult, since: datetime) -> "Span":
        return cls(run.former.as_of if run.former else since, since, run.read_at)


def changed_after(tx: Transaction, seen: DriftCandidate, columns: Columns) -> datetime:
    """The cause of the drift in these columns came after this moment."""
    run = seen.run
    if revised_after := list(filter(None, map(run.revised_after, columns))):
        return min(revised_after)
    build = records.build_before(tx, run.asset, run.since)
    return build.at if build else run.since


def lasting_edits(
    tx: Transaction, project: Project, names: Iterable[str], span: Span
) -> list[Edit]:
    """The span's edits, but for those that only bring back the logic of an accepted version."""
    accepted_at, since, until = span
    edits = edits_since(tx, project, names, since, until)
    if accepted_at >= since:
        return edits
    in_all = edits_since(tx, project, [edit.asset for edit in edits], accepted_at, until)
    return [e for e in edits if any(n.asset == e.asset and n.last_at >= e.last_at for n in in_all)]


def origins_of(
    tx: Transaction, project: Project, what_if: WhatIf, seen: DriftCandidate, columns: Columns
) -> Iterator[tuple[Origin, Columns]]:
    """Each change upstream that can reach some of the columns, with those. Likeliest first."""
    run, left = seen.run, list(columns)
    explains = partial(may_cause, table=project.tables[run.asset], rows_moved=run.rows_moved)
    for origin, reach in _suspects(tx, project, seen, columns) if run.period != UNDATED else ():
        name = origin.run.asset if isinstance(origin, DriftCandidate) else origin.asset
        is_rows_only = isinstance(origin, DriftCandidate) and not reach.columns
        reach_here = what_if.reach_in(run.asset, name, reach)
        accounted = [c for c in left if explains(reach_here, findings=seen.findings_on(c))]
        if is_rows_only:  # more or fewer rows do not change a unit, a spelling or a type
            accounted = [c for c in accounted if not any(map(is_of_its_own, seen.findings_on(c)))]
        left = [column for column in left if column not in accounted]
        if accounted and name != run.asset:
            yield (
                origin if isinstance(origin, DriftCandidate) else _of(origin, accounted),
                accounted,
            )
        if not left:
            return


def _suspects(
    tx: Transaction, project: Project, seen: DriftCandidate, columns: Columns
) -> Iterator[tuple[Origin, Reach]]:
    """Alarming changes and edits, upstream first. Then what only a revision makes suspect."""
    run, since = seen.run, changed_after(tx, seen, columns)
    above = project.graph.upstream_first(project.graph.ancestors(run.asset))
    # A table with versions of its own would have shown an edit that mattered.
    unread = [n for n in above if not (project.tables[n].is_tracked and project.tables[n].calendar)]
    is_revision = bool(run.revised)
    names = [*unread, run.asset]
    found = lasting_edits(tx, project, names, Span.of(run, since)) if is_revision else []
    opened = _opened_at(tx, run) if found else {}
    edits = {edit.asset: edit for edit in found if opened.get(edit.asset, edit.at) <= edit.at}
    unlikely = {name for name, edit in edits.items() if _is_only_deployed(tx, edit, run)}
    for name in sorted(names, key=unlikely.__contains__):
        if name != run.asset:
            yield from _lookup_table(tx, project.tables[name], since, is_alarming=True)
        if edit := edits.get(name):
            yield _standing_for(name, edit.reach, edit.at, since, seen), edit.reach
    for name in unread if is_revision else ():
        yield from _lookup_table(tx, project.tables[name], since, is_alarming=False)
    if run.rows_changed_in and None in (run.revised_again or {None}):
        after = since + timedelta(milliseconds=1)  # the build that ended then was healthy
        yield _standing_for(run.rows_changed_in, EVERYTHING, after, since, seen), EVERYTHING


def _is_only_deployed(tx: Transaction, edit: Edit, run: ProfileResult) -> bool:
    """Whether it was first seen after its model's last build, and would have changed the rows."""
    is_unseen = edit.reach.rows and not edit.reach.columns and None not in run.revised
    return is_unseen and not records.builds_since(tx, [edit.asset], edit.at)


def _opened_at(tx: Transaction, run: ProfileResult) -> dict[str, datetime]:
    """By origin, the incidents whose edits were tried first, or are in the period already."""
    place = (run.asset, run.period.key)
    arrived = (
        incident
        for incident in accepted(tx)
        if any(
            (o.asset, o.period.key) == place and o.since < run.since for o in incident.downstream
        )
    )
    oldest_first = sorted((*unsettled(tx), *arrived), key=lambda incident: incident.opened_at)
    return {incident.table: incident.opened_at for incident in oldest_first}


def _lookup_table(
    tx: Transaction, table: Table, since: datetime, *, is_alarming: bool
) -> Iterator[tuple[DriftCandidate, Reach]]:
    snapshots = (
        [] if table.calendar else earlier_snapshots(tx, table.name, Period.snapshot(ALL_TIME.end))
    )
    earlier = [each for each in snapshots if each.read_at <= since and not each.set_aside]
    earlier = earlier or snapshots[:1]
    if len(snapshots) < 2 or (new := snapshots[-1]).read_at <= since or new.findings:
        return
    findings: list[Finding] = (
        alarming_changes(table, earlier, new)
        if is_alarming
        else changes_to_old_rows(table, earlier[-1], new)
    )
    if findings:
        run = with_evaluation(new, Evaluation(findings=tuple(findings)), earlier)
        columns = {finding.column for finding in findings}
        named = tuple(sorted(column.casefold() for column in columns if column))
        yield DriftCandidate(run, findings, earlier), Reach(rows=None in columns, columns=named)


def _standing_for(
    name: str, reach: Reach, since: datetime, as_of: datetime, seen: DriftCandidate
) -> DriftOccurrence:
    run = seen.run
    return DriftOccurrence(
        asset=name,
        period=Period.snapshot(since),
        findings=tuple(seen.findings),
        since=since,
        read_at=run.read_at,
        compared_as_of=as_of,
        witness=Witness(asset=run.asset, period=run.period.key, reach=reach),
    )


def _of(occurrence: DriftOccurrence, columns: Columns) -> DriftOccurrence:
    findings = tuple(finding for finding in occurrence.findings if finding.column in columns)
    return occurrence.model_copy(update={"findings": findings})
