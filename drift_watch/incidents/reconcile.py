"""Work out what follows for an incident from the builds and profiles in the store."""

from collections import defaultdict
from collections.abc import Iterable

from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.fixes import with_fix
from drift_watch.incidents.analysis.gaps import passed_over
from drift_watch.incidents.analysis.later_edits import verify_again
from drift_watch.incidents.analysis.propagation import propagate
from drift_watch.incidents.facts import DriftOccurrence, Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lineage import perhaps_renamed, update_lineage
from drift_watch.incidents.recovery.holds import held_by
from drift_watch.lineage.code import READER_VERSION
from drift_watch.monitoring import records
from drift_watch.monitoring.compiled_sql import latest_versions
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import Materialization, ProfileResult


def needs_new_walk(tx: Transaction, project: Project, incident: Incident) -> bool:
    """Whether a dbt model that the drift reaches has new SQL, or an earlier release walked it."""
    if incident.is_origin_fixed or incident.state in ("settled", "failed"):
        return False
    trace, latest = incident.trace, latest_versions(tx)
    reached = project.graph.descendants(incident.table) & trace.verdicts.keys()
    newer = (name for name in reached if latest.get(name, 0) > trace.sql_versions.get(name, 0))
    is_new = any(not project.tables[name].declared_sql() for name in newer)
    return is_new or trace.reader_version < READER_VERSION


def reconciled(tx: Transaction, project: Project, incident: Incident) -> Incident:
    """A copy of the incident, with all that follows from builds and profiles worked out anew."""
    current = incident.model_copy(deep=True)
    unread = [*tasks.unevaluated(tx), *tasks.find(tx, "fingerprint")]
    current.origin = [with_fix(tx, project, each) for each in current.origin]
    graph = update_lineage(project, current)
    current.report_owners = {
        name: project.owners_of(name) if name in project.graph else current.owners_of(name)
        for name in current.reports
    }
    since = min(occurrence.since for occurrence in current.origin)
    attempts = records.attempts_since(tx, current.trace.affected, since)
    is_over = incident.state == "settled"
    builds = attempts if is_over else _up_to_unread_origin(attempts, current, unread)
    presumed = [*perhaps_renamed(project, current, builds)]
    presumed += passed_over(tx, project, current, builds)
    if not is_over:
        verify_again(tx, current)
    partitions, to_verify = propagate(graph, current, builds, presumed, project.is_watched)
    current.verifications = _verifications(project, current, to_verify)
    current.affected_partitions = partitions
    current.building = _building(tx, current)
    downstream = [with_fix(tx, project, each) for each in current.downstream]
    belonging = [s for s in downstream if _still_belongs(project, current, s, unread)]
    # In a table that is built whole, what one reading found stays together until it is rebuilt.
    whole = (
        s
        for s in belonging
        if not project.tables[s.asset].in_segment(s.period.segment).is_partitioned
    )
    unfixed = {(s.asset, s.read_at) for s in whole if not s.fixed_at}
    kept = {*map(id, belonging)}
    current.downstream = [s for s in downstream if id(s) in kept or (s.asset, s.read_at) in unfixed]
    staying = {*map(id, current.downstream)}
    current.outlasting += (each for each in downstream if id(each) not in staying)
    current.rechecks = _rechecks(project, current)
    is_in_triage = any(
        t.kind == "triage" and t.asset == current.table for t in unread if t.evidence
    )
    current.is_reconciled = is_over or (len(builds) == len(attempts) and not is_in_triage)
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
            rechecks[each.asset, each.partition] = Recheck(
                asset=each.asset,
                partition=each.partition,
                built_at=each.built_at,
                windows=each.windows,
                effect=known.effect if known else None,
                checks=dict.fromkeys((*table.checks, *table.inline_checks), RecheckOutcome()),
            )
    return list(rechecks.values())


def _verifications(project: Project, incident: Incident, due: Iterable[Recheck]) -> list[Recheck]:
    """Its verifications, with a new one for each rebuild that must be shown to be a fix."""
    checks: dict[tuple[str, str | None], list[Recheck]] = defaultdict(list)
    for check in incident.verifications:
        checks[check.asset, check.partition].append(check)
    fixed = {(p.asset, p.partition, p.rebuilt_at) for p in incident.affected_partitions}
    for new in () if incident.is_harmless else due:
        table, own = project.tables.get(new.asset), checks[new.asset, new.partition]
        is_known = any((c.built_at, c.is_in_doubt) == (new.built_at, new.is_in_doubt) for c in own)
        is_known |= not own and (new.asset, new.partition, new.built_at) in fixed
        if table and table.is_asset and not is_known:
            # An earlier one that failed, or that lifted a doubt, says how its build counts.
            is_telling = not project.graph[new.asset].keeps_history
            earlier = (c for c in own if is_telling and c.is_done and c.built_at != new.built_at)
            own[:] = [
                *(c for c in earlier if c.is_in_doubt or c.comparison.result == "failed"),
                new,
            ]
    return [check for own in checks.values() for check in own]


def _building(tx: Transaction, incident: Incident) -> list[str]:
    """The affected assets with a running step that began before the last of the drift was gone."""
    ends = (each.rebuilt_at for each in incident.affected_partitions if each.rebuilt_at)
    if (last := max(ends, default=None)) is None:
        return []
    states = (state for state in records.TABLE_STATES.find(tx) if state.building_since)
    running = {
        state.asset for state in states if state.building_since and state.building_since < last
    }
    return [name for name in incident.trace.affected if name in running]


def _up_to_unread_origin(
    builds: list[Materialization], incident: Incident, unread: list[tasks.Task]
) -> list[Materialization]:
    """The builds up to any rebuild of the origin that is not profiled yet."""
    periods = {None, *(occurrence.period.key for occurrence in incident.origin)}
    is_by_segment = all(occurrence.period.segment for occurrence in incident.origin)
    of_origin = (task for task in unread if (task.kind, task.asset) == ("profile", incident.table))
    rebuilt = [
        task.cause_at
        for task in of_origin
        if task.partition in periods or (task.segment and not is_by_segment)
    ]
    return [build for build in builds if all(build.at < moment for moment in rebuilt)]


def _still_belongs(
    project: Project, incident: Incident, occurrence: DriftOccurrence, unread: list[tasks.Task]
) -> bool:
    """Whether this drift still belongs to the incident.

    It does not if it survived a rebuild from healthy inputs.
    """
    if not (occurrence.asset in project.tables and project.tables[occurrence.asset].is_tracked):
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
        or incident.windows_in_doubt(occurrence.asset)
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
