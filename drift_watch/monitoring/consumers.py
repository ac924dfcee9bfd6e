"""Inventoried consumers, as dependants in the lineage."""

from dataclasses import replace

from drift_watch.contracts.rollouts.consumers import state_of
from drift_watch.contracts.rollouts.records import ROLLOUTS, Consumer
from drift_watch.lineage.code import Declared
from drift_watch.lineage.graph import NO_SOURCE, LineageGraph, LineageNode, given
from drift_watch.monitoring.project import Project, Table


def with_consumers(project: Project) -> Project:
    """The project, with the readers that rollouts found in query logs added to its graph."""
    with project.store.read() as tx:
        rollouts = ROLLOUTS.find(tx)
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
    return replace(
        project, graph=LineageGraph([*project.graph, *nodes]), tables={**project.tables, **tables}
    )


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
