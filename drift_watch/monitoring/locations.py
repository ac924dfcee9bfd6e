"""The lineage beyond this code location: other locations that share the store, and consumers."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache

from drift_watch.contracts.rollouts.consumers import state_of
from drift_watch.contracts.rollouts.records import ROLLOUTS, Consumer
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Store, Transaction
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Code, Declared, Python, Sql
from drift_watch.lineage.graph import NO_SOURCE, LineageGraph, LineageNode, cycles_explained, given
from drift_watch.lineage.languages.recorded import RecordedUsage
from drift_watch.lineage.logic import Unreadable
from drift_watch.monitoring.project import Project, Table

UNNAMED = "default"
SILENT_AFTER = timedelta(hours=1)
_HEARTBEAT = timedelta(minutes=5)
_Nodes = dict[str, LineageNode]


class Location(Record):
    name: str
    seen_at: datetime
    recorded_at: datetime | None = None  # when its lineage last changed

    @property
    def is_silent(self) -> bool:
        return now() - self.seen_at > SILENT_AFTER

    @property
    def has_missed_beats(self) -> bool:
        """Too soon to act in its place, but not to doubt what it last said."""
        return now() - self.seen_at > 2 * _HEARTBEAT


class SharedTable(Record):
    """A node as other code locations see it: with its checks, and its code in a storable form."""

    node: LineageNode
    is_asset: bool
    is_watched: bool
    checks: tuple[str, ...]
    inline_checks: tuple[str, ...]
    # One of these is set.
    sql: Sql | None = None
    declared: Declared | None = None
    recorded: RecordedUsage | None = None
    unreadable: Unreadable | None = None

    @property
    def is_built_there(self) -> bool:
        return self.is_asset and not self.node.is_external

    def as_node(self) -> LineageNode:
        code = self.sql or self.declared or self.recorded or self.unreadable or NO_SOURCE
        return replace(self.node, code=given(code))


_FIELDS = {Sql: "sql", Declared: "declared", RecordedUsage: "recorded", Unreadable: "unreadable"}
_SHARED_SETTINGS = ("is_asset", "is_watched", "checks", "inline_checks")


class SharedLineage(Record):
    location: str
    parts: tuple[SharedTable, ...]


LOCATIONS = Repository(tables.locations, Location)
LINEAGES = Repository(tables.lineages, SharedLineage, lambda lineage: {"name": lineage.location})


def shared_parts(project: Project) -> Iterator[SharedTable]:
    """This location's nodes, to store. Only those downstream of an external table carry code."""
    graph = project.graph
    downstream = graph.descendants(*(node.name for node in graph if node.is_external))
    analyzer = ColumnAnalyzer(graph, {})
    for node in graph:
        table = project.tables[node.name]
        code: Code | Unreadable = node.code() if node.name in downstream else NO_SOURCE
        code = analyzer.recorded(node.name) if isinstance(code, Python) else code
        settings = {name: getattr(table, name) for name in _SHARED_SETTINGS}
        yield SharedTable.model_validate({"node": node, _FIELDS[type(code)]: code, **settings})


def announce(project: Project, name: str, parts: tuple[SharedTable, ...] | None) -> None:
    """Record that this location is alive and, if `parts` is given, its lineage."""
    lineage = None if parts is None else SharedLineage(location=name, parts=parts)
    with project.store.read() as tx:
        known = LOCATIONS.get(tx, name=name)
        is_changed = lineage is not None and lineage != LINEAGES.get(tx, name=name)
    if known and not is_changed and now() - known.seen_at < _HEARTBEAT:
        return
    with project.store.write() as tx:
        recorded_at = now() if is_changed else known and known.recorded_at
        LOCATIONS.put(tx, Location(name=name, seen_at=now(), recorded_at=recorded_at))
        if lineage and is_changed:
            LINEAGES.put(tx, lineage)


def forget(tx: Transaction, location: Location) -> None:
    """Remove a location and its lineage from the store."""
    LOCATIONS.remove(tx, location)
    LINEAGES.remove(tx, SharedLineage(location=location.name, parts=()))


def with_other_locations(project: Project, own_name: str | None) -> Project:
    """The project with the other locations' stored lineage merged into its graph.

    Where two describe one asset, the one that builds it wins, and then the one seen last.
    """
    with project.store.read() as tx:
        locations = sorted(LOCATIONS.find(tx), key=lambda location: location.seen_at)
    if len(locations) < 2 and all(own_name in (None, known.name) for known in locations):
        return replace(project, locations=tuple(known.name for known in locations))
    nodes, tables = {node.name: node for node in project.graph}, dict(project.tables)
    built_here = {name for name in nodes if tables[name].is_asset and not nodes[name].is_external}
    seen, silent = [], []
    for location in locations:
        parts = _parts(project.store, location.name, location.recorded_at)
        builds = {part.node.name for part in parts if part.is_built_there}
        is_this_one = location.name == own_name or bool(builds and builds <= built_here)
        if is_this_one and own_name not in (None, location.name):
            continue  # its former name
        seen.append(location.name)
        if is_this_one:
            continue
        if location.is_silent or location.recorded_at is None:
            silent.append(location.name)
        for part in parts:
            _merge(part, location.name, nodes, tables, built_here)
    with cycles_explained("Across code locations, these"):
        graph = LineageGraph(nodes.values())
    merged = replace(project, graph=graph, tables=tables)
    return replace(merged, locations=tuple(seen), silent_locations=tuple(silent))


def _merge(
    part: SharedTable, location: str, nodes: _Nodes, tables: dict[str, Table], built_here: set[str]
) -> None:
    name = part.node.name
    known, table = nodes.get(name), tables.get(name, Table(name, is_asset=part.is_asset))
    is_theirs = name not in built_here and (
        known is None or part.is_built_there or (bool(part.node.parents) and not known.parents)
    )
    if is_theirs:
        nodes[name] = part.as_node()
        table = replace(table, built_in=location, is_asset=part.is_asset)
        table = replace(table, checks=part.checks, inline_checks=part.inline_checks)
    if known and (known.is_report or part.node.is_report):  # either may say so
        owners = (known if known.is_report else part.node).owners or nodes[name].owners
        nodes[name] = replace(nodes[name], is_report=True, owners=owners)
    if part.is_watched and not (table.is_watched and table.watched_in is None):
        table = replace(table, is_watched=True, watched_in=location)
    tables[name] = table


@lru_cache(maxsize=64)
def _parts(store: Store, name: str, _recorded_at: datetime | None) -> tuple[SharedTable, ...]:
    lineage = store.fetch(LINEAGES.get, name=name)
    return lineage.parts if lineage else ()


def with_consumers(project: Project) -> Project:
    """The project, with the readers that rollouts found in query logs added to its graph."""
    rollouts = project.store.fetch(ROLLOUTS.find)
    reading: dict[str, dict[str, Consumer]] = {}
    for rollout in rollouts:
        for name, consumer in rollout.consumers.items():
            state = state_of(consumer, rollout)
            table = rollout.move.table if rollout.move and state == "moved" else rollout.table
            if state != "gone" and table in project.graph and name not in project.graph:
                reading.setdefault(name, {})[table] = consumer
    if not reading:
        return project
    nodes = [_node(name, tables) for name, tables in reading.items()]
    tables = {node.name: Table(node.name, is_asset=False) for node in nodes}
    graph = LineageGraph([*project.graph, *nodes])
    return replace(project, graph=graph, tables={**project.tables, **tables})


def _node(name: str, tables: dict[str, Consumer]) -> LineageNode:
    consumers = tables.values()
    uses = {table: consumer.reader.columns for table, consumer in tables.items()}
    is_unsure = any(consumer.reader.is_unsure for consumer in consumers)
    is_dashboard = any(consumer.reader.kind == "dashboard" for consumer in consumers)
    return LineageNode(
        name,
        tuple(tables),
        code=given(NO_SOURCE if is_unsure else Declared.of(uses, "the query log")),
        owners=tuple(dict.fromkeys(c.owner for c in consumers if c.owner)),
        is_report=is_dashboard,
        is_live=is_dashboard,
        is_external=not is_dashboard,
    )
