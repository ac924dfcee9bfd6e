"""From a partition that looks wrong, back to where that began."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import ALL_TIME, GrainCalendar, Period, Window, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.analysis.cause.finding import code_changes, find_cause, suspects
from drift_watch.incidents.analysis.cause.record import Cause, CodeChange
from drift_watch.incidents.analysis.cause.steps import Steps
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.summary import cause_json
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.project import ProfileSource, Project
from drift_watch.monitoring.upstream import MOST_TABLES, Readings, has_drift


@dataclass(frozen=True)
class Origin:
    """A table and a period in which a drift began."""

    table: str
    partition: str
    findings: tuple[Finding, ...]
    path: tuple[str, ...]  # from it to the asset that was asked about
    has_inputs: bool
    cause: Cause | None
    incident: Incident | None = None
    is_held: bool = False  # the asset has not been built from it

    def as_json(self, asset: str) -> dict[str, Any]:
        effect = self.incident.effects.get(asset) if self.incident else None
        return {
            "table": self.table,
            "partition": self.partition,
            "incident": self.incident.id if self.incident else None,
            "findings": [finding.as_json() for finding in self.findings],
            "held": self.is_held,
            "path": self.path,
            "cause": cause_json(self.cause),
            "impact": effect.as_json() if effect else None,
        }


@dataclass
class Explanation:
    """Where a partition's drift began, and which tables were healthy or not checked."""

    origins: list[Origin] = field(default_factory=list)
    steady: list[str] = field(default_factory=list)
    not_checked: dict[str, str] = field(default_factory=dict)
    code_changes: list[CodeChange] = field(default_factory=list)  # if no drift was found


def from_incidents(tx: Transaction, asset: str, partition: str) -> list[Origin]:
    """The origins of the incidents that affect or hold that partition. It reads only the store."""
    day = GrainCalendar().named(partition)

    def reaches(incident: Incident) -> bool:
        return any(
            affected.asset == asset
            and (
                affected.partition == partition
                or (affected.partition is None and day and any(map(day.overlaps, affected.windows)))
            )
            and (affected.is_affected or incident.state != "settled")
            for affected in incident.affected_partitions
        )

    waiting = {(t.asset, t.partition) for t in tasks.find(tx, "rebuild") if not t.incident}
    is_waiting = (asset, partition) in waiting or (asset, None) in waiting

    def holds(incident: Incident) -> bool:
        """Itself, or a parent that it waits for."""
        trace = incident.trace
        is_below = asset in trace.verdicts or asset in trace.unreached
        periods = (occurrence.period for occurrence in incident.origin)
        is_then = any(p.key == partition or (day and day.overlaps(p.rows_window)) for p in periods)
        return is_then and (asset in incident.holding or (is_waiting and is_below))

    valid = (i for i in records.every(tx) if not (i.merged_into or i.is_withdrawn))
    return [
        replace(_of_incident(incident, asset), is_held=not reaches(incident))
        for incident in valid
        if reaches(incident) or (incident.holding and holds(incident))
    ]


def _of_incident(incident: Incident, asset: str) -> Origin:
    path, verdicts = [asset], incident.trace.verdicts
    while path[0] != incident.table:
        through = verdicts[path[0]].through if path[0] in verdicts else None
        path.insert(0, through or incident.table)
    origin, first = incident.lineage.get(incident.table), incident.origin[0]
    has_inputs = bool(origin and origin.parents)
    key, cause = first.period.key, incident.cause
    return Origin(incident.table, key, first.findings, tuple(path), has_inputs, cause, incident)


def from_the_data(project: Project, source: ProfileSource, asset: str, key: str) -> Explanation:
    """Profile the partition and all that it is built from, to find origins. Nothing is stored."""
    window, graph = _period_of(project, asset, key).rows_window, project.graph
    nearest_first = graph.upstream_first({asset, *graph.ancestors(asset)})[::-1]
    readings, found, left = Readings(project, source, keeps=False), Explanation(), 2 * MOST_TABLES
    for name in nearest_first:
        reading = readings.read(name, window) if left else "it is too far upstream"
        left -= left > 0 and project.tables[name].calendar is not None
        if isinstance(reading, str):
            found.not_checked[name] = reading
        elif not has_drift(reading):
            found.steady.append(name)
    found.origins = list(_origins(project, source, readings, asset, window))
    if not found.origins:
        with project.store.read() as tx:
            found.code_changes = list(code_changes(tx, nearest_first, window, ALL_TIME.end))
    return found


def _origins(
    project: Project, source: ProfileSource, readings: Readings, asset: str, window: Window
) -> Iterator[Origin]:
    what_if = project.store.fetch(WhatIf.as_built, project.graph)
    graph = what_if.graph
    upstream = suspects(readings, what_if, asset, window, None)
    drifted = [(s.result, s.columns) for s in upstream]
    own = readings.stored(asset, window)
    if not drifted and not isinstance(own, str):
        drifted = [(each, [f.column for f in each.findings]) for each in own if each.findings]
    reported: set[str] = set()
    for result, columns in drifted:
        name, period = result.asset, result.period.rows_window
        if name in reported or any(suspects(readings, what_if, name, period, columns)):
            continue  # it only passes a drift on
        reported.add(name)
        below = graph.descendants(name) & {asset, *graph.ancestors(asset)}
        findings = tuple(finding for finding in result.findings if finding.column in columns)
        cause = find_cause(Steps(project, graph, source, readings), name, below, window, now())
        path = tuple(graph.upstream_first({name, *below}))
        yield Origin(name, result.period.key, findings, path, bool(graph[name].parents), cause)


def _period_of(project: Project, asset: str, partition: str) -> Period:
    if asset not in project.graph:
        raise DriftWatchError(unknown("asset", asset, project.tables))
    calendar = project.tables[asset].calendar or GrainCalendar()
    period = project.tables[asset].period_named(partition) or calendar.named(partition)
    is_long = period is not None and period.end - period.start > timedelta(hours=25)
    if period is None or (period.end > now() and (period.start > now() or not is_long)):
        year = Window(start=now().replace(year=now().year - 3, day=1), end=now())
        example = "".join(f", such as {p.key}" for p in calendar.periods(year)[-2:-1])
        raise DriftWatchError(f"{asset} has no complete period {partition!r}. Give one{example}.")
    return period
