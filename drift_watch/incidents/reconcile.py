"""Bring an incident up to date with what has been built and profiled since."""

from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.incidents import records
from drift_watch.incidents.analysis.measuring import awaits_measuring
from drift_watch.incidents.analysis.propagation import spread
from drift_watch.incidents.analysis.verification import readings_of, with_mend
from drift_watch.incidents.annotating import annotate_answer
from drift_watch.incidents.facts import DriftOccurrence, Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lineage import follow_the_graph, perhaps_renamed
from drift_watch.incidents.recovery.corrections import log_restatements
from drift_watch.incidents.recovery.holds import held_by
from drift_watch.lineage.logic import READER_VERSION
from drift_watch.monitoring.compiled_sql import latest_versions
from drift_watch.monitoring.observe import request_triage
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, builds_since, origins, update_state


def follow_up_all(project: Project, *, of_any_location: bool = False) -> None:
    with project.store.read() as tx:
        stale = [
            i.id
            for i in records.followed(tx)
            if (of_any_location or project.is_mine(publication_task(i)))
            and (
                _brought_up_to_date(tx, project, i) != i
                or _awaits_new_walk(tx, project, i)
                or awaits_measuring(tx, project, i)
            )
        ]
        has_strays = records.unmended_origins(tx) != origins(tx)
    for incident_id in stale:
        with project.store.write() as tx:
            follow_up(tx, project, records.load(tx, incident_id))
    if has_strays:  # an answer has settled an incident
        with project.store.write() as tx:
            _mark_origins(tx)


def follow_up(tx: Transaction, project: Project, incident: Incident) -> None:
    """Store the incident as it now stands, and call for the work that is now due."""
    current = _brought_up_to_date(tx, project, incident)
    records.save(tx, current)
    for recheck in current.rechecks:
        if recheck not in incident.rechecks:
            subject = {
                "asset": recheck.asset,
                "partition": recheck.partition,
                "incident": current.id,
            }
            tasks.enqueue(tx, Task.model_validate({"kind": "compare", **subject}))
            if recheck.checks:
                tasks.enqueue(tx, Task.model_validate({"kind": "rerun_checks", **subject}))
    for check in current.verifications:
        if check not in incident.verifications:
            request = Task(
                kind="verify", asset=check.asset, partition=check.partition, incident=current.id
            )
            tasks.enqueue(tx, request)
    if awaits_measuring(tx, project, current):
        tasks.enqueue(tx, Task(kind="measure", asset=current.table, incident=current.id))
    log_restatements(tx, current)
    annotate_answer(tx, current)
    _mark_origins(tx)
    if current.awaits_person_decision:
        tasks.enqueue(tx, publication_task(current))
    if _awaits_new_walk(tx, project, current):
        tasks.enqueue(tx, Task(kind="triage", asset=current.table, incident=current.id))
    kept = {(sighting.asset, sighting.period) for sighting in current.downstream}
    for sighting in incident.downstream:
        if (sighting.asset, sighting.period) not in kept and project.is_watched(sighting.asset):
            request_triage(tx, readings_of(tx, sighting)[-1])


def _mark_origins(tx: Transaction) -> None:
    """An origin that is not watched must be read again, or it could never be seen to be mended."""
    wanted = records.unmended_origins(tx)
    for name in wanted ^ origins(tx):
        update_state(tx, name, is_origin=name in wanted)


def publication_task(incident: Incident) -> Task:
    return Task(kind="publication", asset=incident.table, incident=incident.id)


def _awaits_new_walk(tx: Transaction, project: Project, incident: Incident) -> bool:
    """A dbt model that the drift reaches has new SQL, or an earlier release made the walk."""
    is_over = incident.is_source_mended or incident.state in ("settled", "failed")
    if is_over or incident.table not in project.graph:
        return False
    trace, latest = incident.trace, latest_versions(tx)
    reached = project.graph.descendants(incident.table) & trace.verdicts.keys()
    is_new = any(latest.get(m, 0) > trace.sql_versions.get(m, 0) for m in reached)
    is_new |= trace.reader_version < READER_VERSION
    return is_new and all(task.incident != incident.id for task in tasks.find(tx, "triage"))


def _brought_up_to_date(tx: Transaction, project: Project, incident: Incident) -> Incident:
    current = incident.model_copy(deep=True)
    unread = [task for task in tasks.find(tx, "profile", "triage") if task.state != "failed"]
    current.origin = [_mended(tx, project, sighting) for sighting in current.origin]
    graph = follow_the_graph(project, current)
    current.report_owners = {
        name: project.owners_of(name) if name in project.graph else current.owners_of(name)
        for name in current.reports
    }
    builds = _builds(tx, current, unread)
    current.copies = spread(graph, current, builds, [*perhaps_renamed(project, current, builds)])
    downstream = (_mended(tx, project, sighting) for sighting in current.downstream)
    current.downstream = [s for s in downstream if _still_belongs(project, current, s, unread)]
    rechecks = {(r.asset, r.partition): r for r in current.rechecks}
    for copy in current.copies:
        known = rechecks.get((copy.asset, copy.partition))
        is_new = known is None or (known.built_at, known.windows) != (copy.built_at, copy.windows)
        is_asset = project.tables[copy.asset].is_asset if copy.asset in project.tables else False
        if is_new and is_asset and copy.holds_drift and copy.asset != current.table:
            rechecks[copy.asset, copy.partition] = Recheck(
                asset=copy.asset,
                partition=copy.partition,
                built_at=copy.built_at,
                windows=copy.windows,
                checks=_pending_checks(project.tables[copy.asset]),
            )
    current.rechecks = list(rechecks.values())
    current.verifications = _verifications(project, current)
    current.holding = held_by(project, current)
    return current


def _verifications(project: Project, incident: Incident) -> list[Recheck]:
    """For what a restatement rebuilt, and for a table that a build may or may not have mended."""
    checks, restatement = list(incident.verifications), incident.restatement
    for copy in incident.copies:
        table, at = project.tables.get(copy.asset), copy.rebuilt_at
        if not (at and table and table.is_asset) or copy.is_live or copy.asset == incident.table:
            continue
        is_due = copy.holds_drift or (restatement is not None and restatement.began_at <= at)
        own = [c for c in checks if (c.asset, c.partition) == (copy.asset, copy.partition)]
        if is_due and not incident.is_harmless and all(check.built_at != at for check in own):
            # One that failed says why that build did not count, which an incremental's never does.
            is_telling = not project.graph[copy.asset].keeps_history
            checks = [
                c
                for c in checks
                if c not in own or (is_telling and c.comparison.result == "failed")
            ]
            checks.append(
                Recheck(
                    asset=copy.asset, partition=copy.partition, built_at=at, windows=copy.windows
                )
            )
    return checks


def _mended(tx: Transaction, project: Project, sighting: DriftOccurrence) -> DriftOccurrence:
    table = project.tables.get(sighting.asset, Table(sighting.asset))
    return with_mend(tx, sighting, table.tuning)


def _builds(tx: Transaction, incident: Incident, unread: list[Task]) -> list[Materialization]:
    """Those that follow a rebuild of the source wait until its profile says what it holds."""
    periods = {None, *(sighting.period.key for sighting in incident.origin)}
    rebuilt = [
        task.cause_at
        for task in unread
        if (task.kind, task.asset) == ("profile", incident.table) and task.partition in periods
    ]
    builds = builds_since(tx, incident.trace.affected, min(s.since for s in incident.origin))
    return [build for build in builds if all(build.at < moment for moment in rebuilt)]


def _still_belongs(
    project: Project, incident: Incident, sighting: DriftOccurrence, unread: list[Task]
) -> bool:
    """Drift that outlasts a rebuild from sound data has a cause of its own."""
    if not project.is_watched(sighting.asset):
        return False
    may_hold_it = any(
        copy.asset == sighting.asset
        and copy.holds_drift
        and window.overlaps(sighting.period.rows_window)
        for copy in incident.copies
        for window in copy.windows
    )
    return bool(
        sighting.mended_at
        or may_hold_it
        or not incident.is_source_mended
        or project.graph[sighting.asset].is_external
        or any(task.asset in (sighting.asset, incident.table) for task in unread)
    )


def _pending_checks(table: Table) -> dict[str, RecheckOutcome]:
    return dict.fromkeys((*table.checks, *table.inline_checks), RecheckOutcome())
