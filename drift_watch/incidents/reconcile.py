"""Work out what follows for an incident from the builds and profiles in the store."""

from collections.abc import Iterable
from datetime import datetime

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.propagation import propagate
from drift_watch.incidents.facts import AffectedPartition, DriftOccurrence, Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lineage import perhaps_renamed, update_lineage
from drift_watch.incidents.recovery.holds import held_by
from drift_watch.lineage.code import READER_VERSION
from drift_watch.monitoring import records
from drift_watch.monitoring.compiled_sql import latest_versions
from drift_watch.monitoring.detection.detect import compare
from drift_watch.monitoring.detection.finding import Finding, Tuning
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, ProfileResult


def needs_new_walk(tx: Transaction, project: Project, incident: Incident) -> bool:
    """Whether a dbt model that the drift reaches has new SQL, or an earlier release walked it."""
    if incident.is_origin_fixed or incident.state in ("settled", "failed"):
        return False
    trace, latest = incident.trace, latest_versions(tx)
    reached = project.graph.descendants(incident.table) & trace.verdicts.keys()
    is_new = any(latest.get(m, 0) > trace.sql_versions.get(m, 0) for m in reached)
    return is_new or trace.reader_version < READER_VERSION


def reconciled(tx: Transaction, project: Project, incident: Incident) -> Incident:
    """A copy of the incident, with all that follows from builds and profiles worked out anew."""
    current = incident.model_copy(deep=True)
    unread = tasks.unevaluated(tx)
    current.origin = [with_fix(tx, project, each) for each in current.origin]
    graph = update_lineage(project, current)
    current.report_owners = {
        name: project.owners_of(name) if name in project.graph else current.owners_of(name)
        for name in current.reports
    }
    builds = _builds(tx, current, unread)
    renamed = list(perhaps_renamed(project, current, builds))
    current.affected_partitions = propagate(graph, current, builds, renamed)
    downstream = (with_fix(tx, project, each) for each in current.downstream)
    current.downstream = [s for s in downstream if _still_belongs(project, current, s, unread)]
    current.rechecks = _rechecks(project, current)
    current.verifications = _verifications(project, current)
    current.holding = held_by(project, current)
    return current


def _rechecks(project: Project, incident: Incident) -> list[Recheck]:
    """Its rechecks, with a new one for each partition that has taken in more of the drift."""
    rechecks = {(recheck.asset, recheck.partition): recheck for recheck in incident.rechecks}
    for each in incident.affected_partitions:
        known, table = rechecks.get((each.asset, each.partition)), project.tables.get(each.asset)
        is_new = known is None or (known.built_at, known.windows) != (each.built_at, each.windows)
        is_downstream = each.is_affected and each.asset != incident.table
        if is_new and is_downstream and table and table.is_asset:
            rechecks[each.asset, each.partition] = recheck = _recheck_of(each, each.built_at)
            recheck.checks = dict.fromkeys((*table.checks, *table.inline_checks), RecheckOutcome())
    return list(rechecks.values())


def _recheck_of(built: AffectedPartition, at: datetime | None) -> Recheck:
    return Recheck(asset=built.asset, partition=built.partition, built_at=at, windows=built.windows)


def _verifications(project: Project, incident: Incident) -> list[Recheck]:
    """Its verifications, with a new one for each rebuild that must be shown to be a fix."""
    checks, restatement = list(incident.verifications), incident.restatement
    for affected in incident.affected_partitions:
        table, at = project.tables.get(affected.asset), affected.rebuilt_at
        is_origin = affected.asset == incident.table
        if not (at and table and table.is_asset) or affected.is_live or is_origin:
            continue
        is_due = affected.is_affected or (restatement is not None and restatement.began_at <= at)
        own = [c for c in checks if (c.asset, c.partition) == (affected.asset, affected.partition)]
        if is_due and not incident.is_harmless and all(check.built_at != at for check in own):
            # One that failed says why that build did not count, which an incremental's never does.
            is_telling = not project.graph[affected.asset].keeps_history
            kept = [check for check in own if is_telling and check.comparison.result == "failed"]
            checks = [check for check in checks if check not in own or check in kept]
            checks.append(_recheck_of(affected, at))
    return checks


def _builds(tx: Transaction, incident: Incident, unread: list[tasks.Task]) -> list[Materialization]:
    """The affected assets' builds, up to any rebuild of the origin that is not profiled yet."""
    periods = {None, *(occurrence.period.key for occurrence in incident.origin)}
    of_origin = (task for task in unread if (task.kind, task.asset) == ("profile", incident.table))
    rebuilt = [task.cause_at for task in of_origin if task.partition in periods]
    since = min(occurrence.since for occurrence in incident.origin)
    builds = records.builds_since(tx, incident.trace.affected, since)
    return [build for build in builds if all(build.at < moment for moment in rebuilt)]


def _still_belongs(
    project: Project, incident: Incident, occurrence: DriftOccurrence, unread: list[tasks.Task]
) -> bool:
    """Whether this drift still belongs to the incident.

    It does not if it survived a rebuild from healthy inputs.
    """
    if not project.is_watched(occurrence.asset):
        return False
    may_be_affected = any(
        affected.asset == occurrence.asset
        and affected.is_affected
        and window.overlaps(occurrence.period.rows_window)
        for affected in incident.affected_partitions
        for window in affected.windows
    )
    return bool(
        occurrence.fixed_at
        or may_be_affected
        or not incident.is_origin_fixed
        or project.graph[occurrence.asset].is_external
        or any(task.asset in (occurrence.asset, incident.table) for task in unread)
    )


def personal_names(
    project: Project, incident: Incident, runs: Iterable[ProfileResult]
) -> list[str]:
    """The personal columns of an incident's tables, and the outputs that carry a drifted one."""
    columns = (item for run in runs for item in run.profile.columns.items())
    names = {*incident.sensitive, *(name.casefold() for name, c in columns if c.personal)}
    walked = [name for name in (incident.table, *incident.trace.verdicts) if name in project.graph]
    for table in {*walked, *project.graph.ancestors(*walked)}:
        names |= {c.casefold() for c, is_so in project.tables[table].sensitive.items() if is_so}
    if names.intersection(incident.reach.columns):
        names.update(*(model.reach.columns for model in incident.trace.verdicts.values()))
    return sorted(names)


def with_fix(tx: Transaction, project: Project, occurrence: DriftOccurrence) -> DriftOccurrence:
    """The occurrence, marked as fixed if a later profile of the same period was healthy."""
    before, tuning = None, project.tables.get(occurrence.asset, Table(occurrence.asset)).tuning
    if occurrence.compared_with:
        before = records.PROFILES.get(tx, asset=occurrence.asset, period=occurrence.compared_with)
    healthy = [r for r in readings_of(tx, occurrence) if _is_healthy(r, occurrence, before, tuning)]
    fixed_at = (occurrence.fixed_at or healthy[0].sure_since) if healthy else None
    is_withdrawn = any(_was_only_late(occurrence, run) for run in healthy)
    return occurrence.model_copy(update={"fixed_at": fixed_at, "is_withdrawn": is_withdrawn})


def readings_of(tx: Transaction, occurrence: DriftOccurrence) -> list[ProfileResult]:
    """The period's current profile or, for a snapshot, that one and all since."""
    period = occurrence.period
    if period.is_snapshot:
        return records.profiles_between(tx, occurrence.asset, period.start, ALL_TIME.end)
    current = records.PROFILES.get(tx, asset=occurrence.asset, period=period.key)
    return [current] if current else []


def _is_healthy(
    run: ProfileResult, occurrence: DriftOccurrence, before: ProfileResult | None, tuning: Tuning
) -> bool:
    evaluation, columns = run.evaluation, occurrence.columns
    if run.read_at <= occurrence.read_at or evaluation is None:
        return False
    if not run.profile.rows and columns != [None]:
        return False
    if before and any(finding.column in columns for finding in compare(before, run, tuning)):
        return False  # recent history has the drift too, so it cannot vouch for anything
    return all(column in run.explained or evaluation.shows_healthy(column) for column in columns)


def _was_only_late(occurrence: DriftOccurrence, run: ProfileResult) -> bool:
    """Whether rows that came later cured the drift, with no earlier row changed."""
    so_far = occurrence.rows_so_far
    if so_far is None or run.profile.rows <= so_far:
        return False

    def is_cured_by_rows(finding: Finding) -> bool:
        column = run.profile.columns.get(finding.column or "")
        if finding.metric == "null_share" and column:
            nulls = round(finding.observed * so_far)
            if finding.observed > finding.expected:
                return column.nulls >= nulls
            return run.profile.rows - column.nulls >= so_far - nulls
        return finding.metric == "rows"

    return all(map(is_cured_by_rows, occurrence.findings))
