"""What Dagster must remember of an incident, so that a new store can open it again."""

from datetime import datetime

from drift_watch.core.periods import UNDATED, Period
from drift_watch.core.records import Record
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import DriftOccurrence
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lifecycle import DriftFound, IncidentLifecycle
from drift_watch.monitoring.metrics.table import lost_with_the_store
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import state_of, update_state


class Trail(Record):
    """Where an unsettled incident began. It holds no value of the data."""

    table: str
    columns: tuple[str | None, ...]
    since: datetime
    periods: tuple[str, ...]  # none if only an earlier version, now lost, showed the drift

    @classmethod
    def of(cls, incident: Incident) -> "Trail":
        origin = incident.origin
        dated = (each for each in origin if each.period != UNDATED)  # the badge has their number
        is_relative = any(each.is_revision or each.period.is_snapshot for each in dated)
        return cls(
            table=incident.table,
            columns=tuple(dict.fromkeys(finding.column for finding in incident.findings)),
            since=min(each.since for each in origin),
            periods=() if is_relative else tuple(each.period.key for each in origin),
        )


def reopen(tx: Transaction, project: Project, trail: Trail) -> None:
    """Open the incident again, and have its periods evaluated and its lineage walked."""
    if (table := project.tables.get(trail.table)) is None or not project.is_watched_here(
        table.name
    ):
        return
    periods = [period for period in map(table.period_named, trail.periods) if period]
    periods += [UNDATED] if UNDATED.key in trail.periods else []
    if segments := {*filter(None, (period.segment for period in periods))}:  # so it is cut again
        known = state_of(tx, table.name).segments
        update_state(tx, table.name, segments=tuple(sorted({*known, *segments})))
    findings = tuple(lost_with_the_store(c, can_be_read=bool(periods)) for c in trail.columns)
    occurrences = [
        DriftOccurrence(
            asset=table.name,
            period=period,
            findings=findings,
            since=trail.since,
            read_at=trail.since,
        )
        for period in periods or [Period.snapshot(trail.since)]
    ]
    incident = Incident(table=table.name, platform_owner=table.owner or project.platform_owner)
    incident = IncidentLifecycle(tx, project).apply(incident, DriftFound(occurrences, (), (), None))
    tasks.enqueue(tx, incident.task("triage"))
    for period in periods:
        key = None if period == UNDATED else period.key
        task = tasks.Task(kind="profile", asset=table.name, partition=key, segment=period.segment)
        tasks.enqueue(tx, task)
