"""One cause is one incident: find the incident, if any, that accounts for a drift."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from drift_watch.core.periods import ALL_TIME, UNDATED, Period
from drift_watch.core.state.store import Store
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import ProfileResult, attempts_since, profiles_between, state_of
from drift_watch.monitoring.revisions.edits import edits_since
from drift_watch.monitoring.revisions.screening import MANY

ONE_LOAD = timedelta(days=7)  # periods that were read together and are so near came together


def accounts_for(
    project: Project,
    incident: Incident,
    run: ProfileResult,
    findings: Sequence[Finding],
    revised_with: Sequence[Period] = (),
) -> bool:
    """Whether the incident explains these findings, which are of one column or of the table.

    For a revision, it must explain the other periods that have it as well.
    """
    store, asset, period = project.store, run.asset, run.period
    if _is_rewritten_too(store, incident, run, findings):
        return True
    if asset == incident.table:
        nearest_first = sorted(incident.origin, key=lambda s: abs(s.period.start - period.start))
        own = [each for each in nearest_first if each.period.segment == period.segment]
        others = [each for each in nearest_first if each.period.segment != period.segment]
        return any(_continues(store, each, run, findings) for each in (*own[:3], *others[:3]))
    model = incident.trace.verdicts.get(asset)
    table = project.tables[asset]
    if model is None or not may_cause(model.reach, table, findings, rows_moved=run.rows_moved):
        return False
    if findings[0].revision and _is_older(project, run, incident):
        return False
    if period == UNDATED and _arrived_with(incident, asset, run.since):
        return True
    # Its input may have been replaced before that was read, while the periods beside it were not.
    beside = (s for s in incident.downstream if (s.asset, s.read_at) == (asset, run.read_at))
    if any(s.period != period and _is_of_one_load(s, run, findings) for s in beside):
        return True
    # What counts is when it was read, as a triage may have waited until after the fix.
    unfixed = (s.period.rows_window for s in incident.origin if not s.fixed_at)
    drifted = [project.graph.rows_below(incident.table, window, asset) for window in unfixed]
    built = (
        p
        for p in incident.affected_partitions
        if p.asset == asset and (p.is_affected or run.read_at < (p.rebuilt_at or run.read_at))
    )
    drifted += (window for each in built for window in each.windows)
    drifted += incident.windows_in_doubt(asset)
    ends = {period, *revised_with[:1], *revised_with[-1:]}
    return all(any(window.overlaps(each.rows_window) for window in drifted) for each in ends)


def was_handed_on(incident: Incident, run: ProfileResult) -> bool:
    """Whether that reading has outlasted the incident, which would only hand it on again."""
    handed_on = ((each.asset, each.period.key, each.read_at) for each in incident.outlasting)
    return (run.asset, run.period.key, run.read_at) in handed_on


def may_cause(reach: Reach, table: Table, findings: Sequence[Finding], *, rows_moved: bool) -> bool:
    """Whether the reach can explain one column's findings.

    Other times can move rows between periods, which then changes the other columns' figures too.
    """
    column = findings[0].column
    if reach.includes(column):
        return True
    is_by_moved_rows = column is None or (rows_moved and not any(map(is_of_its_own, findings)))
    return is_by_moved_rows and reach.includes(table.time_column)


def is_of_its_own(finding: Finding) -> bool:
    """Whether a column's finding is one that no change in the number of rows could cause."""
    is_by_a_fault = finding.cause_code is not None and finding.metric != "gone_values"
    return finding.column is not None and (is_by_a_fault or finding.metric == "schema")


def follows_from(project: Project, incident: Incident, other: Incident) -> bool:
    """Whether another incident, which nobody has acted on, is only an effect of this one."""
    model, table = incident.trace.verdicts.get(other.table), project.tables.get(other.table)
    if model is None or table is None or other.reviews or other.repairs or other.origin[0].witness:
        return False
    if incident.id in other.apart_from or other.id in incident.apart_from:
        return False
    if other.rewrites_history and other.cause and other.cause.edits:
        return False  # it has a cause of its own, which its note has named
    if not incident.columns and any(map(is_of_its_own, other.findings)):
        return False
    moved = any(finding.column is None for finding in other.findings)
    return all(
        all(may_cause(model.reach, table, [f], rows_moved=moved) for f in seen.findings)
        and _was_built_from(project, incident, seen)
        for seen in other.origin
    )


def _was_built_from(project: Project, incident: Incident, seen: DriftOccurrence) -> bool:
    if seen.period == UNDATED and _arrived_with(incident, seen.asset, seen.since):
        return True
    earlier = (each.period.rows_window for each in incident.origin if each.since <= seen.read_at)
    below = (project.graph.rows_below(incident.table, rows, seen.asset) for rows in earlier)
    return any(map(seen.period.rows_window.overlaps, below))


def _is_older(project: Project, run: ProfileResult, incident: Incident) -> bool:
    """Whether the revision was read, or built with an edit, before the incident's cause came."""
    if _began_after(incident, run.read_at):
        return True
    if not run.former or project.is_silent(run.asset) or not _began_after(incident, run.since):
        return False
    with project.store.read() as tx:
        attempts = attempts_since(tx, [run.asset], run.since)
        ends = [each.at for each in attempts if each.began <= run.read_at]
        is_written = run.read_at < (state_of(tx, run.asset).building_since or ALL_TIME.end)
        if not (ends and is_written and _began_after(incident, max(ends))):
            return False
        models = {run.asset, *project.graph.ancestors(run.asset)}
        return bool(edits_since(tx, project, models, run.former.as_of, max(ends)))


def _began_after(incident: Incident, moment: datetime) -> bool:
    """Whether the last reading of its origin that showed no drift is later than that moment."""
    return all(not s.witness and (s.compared_as_of or s.since) > moment for s in incident.origin)


def _arrived_with(incident: Incident, asset: str, since: datetime) -> bool:
    """Whether rewritten history first reached the table then, which can leave rows with no time."""
    arrivals = [p.since for p in incident.affected_partitions if p.asset == asset and p.since]
    return incident.rewrites_history and bool(arrivals) and min(arrivals) >= since


def _is_rewritten_too(
    store: Store, incident: Incident, run: ProfileResult, findings: Sequence[Finding]
) -> bool:
    """Whether the findings belong with a revision that is of the same build or of many periods."""
    own = (each for each in incident.occurrences if each.asset == run.asset)
    revised = [each for each in own if each.is_revision and not each.fixed_at]
    if all(each.period.segment != run.period.segment for each in revised):
        return False
    is_same_build = findings[0].revision and any(each.read_at == run.read_at for each in revised)
    if not (is_same_build or len(revised) >= MANY):
        return False
    columns = {finding.column for each in revised for finding in each.findings}
    if findings[0].column in columns or (is_same_build and run.asset == incident.table):
        return True
    if all(columns.intersection(finding.others) for finding in findings):
        return True  # it only disagrees with a column that was revised
    if None not in columns or any(finding.revision for finding in findings):
        return False
    # The rows that a filter leaves can look like a fault. The revised periods then look the same.
    last = max((each.period for each in revised), key=lambda period: period.start)
    apart = list(filter(is_of_its_own, findings))
    like = (run.asset, last.start, last.end, run.period.segment)
    for then in store.fetch(profiles_between, *like) if apart else ():
        apart = [
            f for f in compare(then, run) if f.column == findings[0].column and is_of_its_own(f)
        ]
    return not apart


def _continues(
    store: Store, occurrence: DriftOccurrence, run: ProfileResult, findings: Sequence[Finding]
) -> bool:
    """Whether the findings are the same drift as an earlier occurrence."""
    period = run.period
    if occurrence.period.key == period.key:
        return findings[0].column in occurrence.columns
    if UNDATED in (period, occurrence.period):
        return False
    alike = [new for new in findings if any(map(new.is_same_drift, occurrence.findings))]
    values = {old.value for old in occurrence.findings if old.metric == "new_values" and old.value}
    if any(finding.metric == "schema" or finding.value in values for finding in alike):
        return True  # too particular to be a coincidence, however far apart
    if _is_of_one_load(occurrence, run, findings):
        return True
    return bool(alike) and not _was_healthy_between(store, occurrence, period, findings[0].column)


def _is_of_one_load(
    occurrence: DriftOccurrence, run: ProfileResult, findings: Sequence[Finding]
) -> bool:
    """Whether the same drift was read at the same time, in a period nearby."""
    is_near = abs(run.period.start - occurrence.period.start) <= ONE_LOAD
    is_alike = any(new.is_same_drift(old) for new in findings for old in occurrence.findings)
    return is_alike and is_near and run.read_at == occurrence.read_at


def _was_healthy_between(
    store: Store, occurrence: DriftOccurrence, period: Period, column: str | None
) -> bool:
    """Whether a period between the two has been read since, and was healthy."""
    first, last = sorted((occurrence.period.start, period.start))
    between = store.fetch(profiles_between, occurrence.asset, first, last, period.segment)
    return any(
        run.period.start > first
        and run.profile.rows
        and run.read_at >= occurrence.read_at
        and column not in run.set_aside
        for run in between
    )
