"""Which builds are held. That is worked out from the store, partition by partition."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME, Window
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import period_name
from drift_watch.incidents import records
from drift_watch.incidents.analysis.propagation import span_between, widened
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import state_of


class Hold(NamedTuple):
    """What keeps a partition from being built."""

    by: str
    error: str | None = None  # that keeps a table from being evaluated


def holders_of(project: Project, asset: str) -> list[Table]:
    """The tables upstream that are configured to hold the asset."""
    upstream = project.graph.upstream_first(project.graph.ancestors(asset))
    return [project.tables[name] for name in upstream if asset in project.tables[name].holds]


def held_by(project: Project, incident: Incident) -> list[str]:
    """The assets of which the incident holds any partition."""
    if not any(table.holds for table in project.watched):
        return []
    reached = (*incident.trace.affected, *incident.trace.unchecked)
    return [n for n in reached if n in project.graph and any(_drift_for(project, incident, n))]


def why_held(
    tx: Transaction,
    project: Project,
    asset: str,
    partition: str | None,
    read_since: datetime | None = None,
    apart_from: int | None = None,
) -> Hold | None:
    """The hold on that partition, if any. Unevaluated data holds it too.

    A source is always due another reading, so one made since `read_since` will do.
    """
    window = project.tables[asset].rows_of(partition)
    for incident in records.unsettled(tx):
        drift = () if incident.id == apart_from else _drift_for(project, incident, asset)
        if any(map(window.overlaps, drift)):
            where = f"{incident.table}, {period_name(incident.partition)}"
            return Hold(f"incident {incident.id} (drift in {where})")
    holders = {table.name: table for table in holders_of(project, asset)}
    for task in tasks.find(tx, "profile", "triage"):
        if table := holders.get(task.asset):
            read_at = state_of(tx, table.name).read_at
            is_fresh = read_since and read_at and read_since <= read_at
            if is_fresh and task.kind == "profile" and project.is_silent(table.name):
                continue
            period = table.period_named(task.partition) if task.partition else None
            rows = period.rows_window if period else ALL_TIME.within(task.segment)
            rows = project.graph.rows_below(table.name, rows, asset)
            if window.overlaps(widened(rows, span_between(project.graph, table.name, asset, None))):
                return Hold(f"{table.name}, which has not been evaluated yet", task.error)
    return None


def _drift_for(project: Project, incident: Incident, asset: str) -> Iterator[Window]:
    """The times of the drifted rows that a build of it would read from a table that holds it."""
    trace, graph = incident.trace, project.graph
    is_reached = asset in trace.affected or asset in trace.unchecked
    if not is_reached or incident.is_harmless or incident.handled("release"):
        return
    for table in holders_of(project, asset):
        holding = [
            occurrence
            for occurrence in incident.occurrences
            if occurrence.asset == table.name
            and (table.holds_any_drift or any(finding.blocks for finding in occurrence.findings))
        ]
        if not holding:
            continue
        between = {table.name, *graph.descendants(table.name)} & graph.ancestors(asset)
        span = span_between(graph, table.name, asset, incident)
        for occurrence in holding:
            if not occurrence.fixed_at:
                yield widened(
                    graph.rows_below(table.name, occurrence.period.rows_window, asset), span
                )
        for affected in incident.to_rebuild:
            # Nothing would end a hold on a partition that nobody has tried to build.
            has_the_drift = not (affected.is_live or affected.is_passed_over)
            if affected.asset in between - {table.name} and has_the_drift:
                for window in affected.windows:
                    yield widened(graph.rows_below(affected.asset, window, asset), span)
