"""Keep an incident's lineage in step with definitions that change while it lasts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError

from drift_watch.core.periods import Window, now
from drift_watch.incidents.facts import AffectedPartition, AssetFacts, AssetKind
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.triage.walk import assumed
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import TimeReach
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization
from drift_watch.monitoring.upstream import periods_in

_CAME_LATER = assumed("lineage_changed", "the lineage changed after the triage")


def update_lineage(project: Project, incident: Incident) -> LineageGraph:
    """Update the incident's reports, and assume new dependants exposed.

    Returns the graph, with those of the incident's assets that have since been removed.
    """
    graph, trace = project.graph, incident.trace
    fed = {name for model in (incident.table, *trace.affected) for name in graph.dependants(model)}
    if new := fed - trace.verdicts.keys() - set(trace.unchecked):
        added = graph.upstream_first((new | graph.descendants(*new)) - set(trace.affected))
        verdicts = trace.verdicts | dict.fromkeys(added, _CAME_LATER)
        unreached = tuple(name for name in trace.unreached if name not in verdicts)
        incident.trace = trace.model_copy(update={"verdicts": verdicts, "unreached": unreached})
    gone = {
        name: asset if asset.gone_at else asset.model_copy(update={"gone_at": now()})
        for name, asset in incident.lineage.items()
        if name not in graph
    }
    concerned = (incident.table, *incident.trace.affected)
    incident.reports = {
        name: project.owner_of(name) if name in graph else incident.reports[name]
        for name in concerned
        if (graph[name].is_report if name in graph else name in incident.reports)
    }
    graph = _with_gone(graph, incident, gone) if gone else graph
    evaluated = (name for name in (incident.table, *incident.trace.verdicts) if name in graph)
    incident.lineage = {
        name: gone.get(name) or _asset(graph[name], project.tables[name], incident)
        for name in graph.upstream_first(evaluated)
    }
    return graph


def perhaps_renamed(
    project: Project, incident: Incident, builds: Sequence[Materialization]
) -> Iterator[AffectedPartition]:
    """The partitions of new assets, if an affected one was removed. It may have been renamed."""
    if not any(p.is_affected and incident.gone_at(p.asset) for p in incident.affected_partitions):
        return
    was_there = {build.asset for build in builds if build.at < incident.opened_at}
    windows = tuple(dict.fromkeys(s.period.rows_window.within(()) for s in incident.origin))
    for name, model in incident.trace.verdicts.items():
        table = project.tables.get(name)
        if table is None or model.code != "lineage_changed" or name in was_there:
            continue
        parts: dict[str | None, tuple[Window, ...]] = {None: windows}
        if table.is_partitioned:
            parts = {p.key: (p.rows_window,) for w in windows for p in periods_in([table], w)}
        for partition, rows in parts.items():
            yield AffectedPartition(
                asset=name, partition=partition, built_at=None, windows=rows, is_affected=True
            )


def with_removed_tables(project: Project, names: set[str]) -> Project:
    """The project with a bare stand-in for each table that is no longer defined."""
    graph = LineageGraph([*project.graph, *map(LineageNode, names)])
    return replace(project, graph=graph, tables={**project.tables, **{n: Table(n) for n in names}})


def _with_gone(
    graph: LineageGraph, incident: Incident, gone: Mapping[str, AssetFacts]
) -> LineageGraph:
    """The graph with the removed assets put back, as what was built from them is still there."""
    nodes = {node.name: node for node in graph}
    for name, asset in gone.items():
        parents = tuple(p for p in asset.parents if p in nodes or p in gone)
        is_live, is_external = asset.kind == "live", asset.kind == "external"
        nodes[name] = LineageNode(name, parents, is_live=is_live, is_external=is_external)
    for name in incident.lineage.keys() - gone.keys():
        former = (parent for parent in incident.lineage[name].parents if parent in gone)
        nodes[name] = replace(nodes[name], parents=(*nodes[name].parents, *former))
    try:
        return LineageGraph(nodes.values())
    except CycleError:  # the lineage has been turned round as well
        return LineageGraph([*graph, *(nodes[name] for name in gone)])


def _asset(node: LineageNode, table: Table, incident: Incident) -> AssetFacts:
    model = incident.trace.verdicts.get(node.name)
    spans = [*node.spans.values(), *([model.span] if model else [])]
    kinds: dict[AssetKind, bool] = {
        "live": node.is_live,
        "external": node.is_external or not table.is_asset,
        "snapshot": node.is_snapshot,
        "incremental": node.keeps_history,
    }
    return AssetFacts(
        parents=node.parents,
        kind=next((kind for kind, is_so in kinds.items() if is_so), "table"),
        built_with=table.built_with,
        rebuilt_by=table.rebuilt_by,
        follows_parents=table.follows_parents,
        reads_other_periods=any(span != TimeReach() for span in spans),
        measures=dict(node.measures),
    )
