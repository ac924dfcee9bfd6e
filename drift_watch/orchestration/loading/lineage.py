"""The nodes of the lineage: the assets, and what dbt and the config know of beside them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from drift_watch.config.loading import LoadedConfig
from drift_watch.config.schema import TableSettings
from drift_watch.core.errors import unknown
from drift_watch.lineage.code import Declared
from drift_watch.lineage.graph import NO_SOURCE, LineageNode, given
from drift_watch.lineage.logic import Unreadable
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.loading.dbt.assets import DbtAssets
from drift_watch.orchestration.loading.python.asset_code import (
    code_of,
    declared_uses,
    own_code_of,
    table_of,
)
from drift_watch.orchestration.partitions import kept_dimensions, span_of


def of_asset(
    config: LoadedConfig,
    dbt: DbtAssets,
    graph: AssetGraph,
    asset: AssetNode,
    sensors: Sequence[object],
) -> LineageNode:
    """The lineage node of an asset. Its code is read only when it is needed."""
    name = declared.name_of(asset.key)
    table = config.settings.tables.get(name, TableSettings())
    documented = {column.name: column.description for column in declared.schema(asset)}
    parents = sorted(asset.parent_keys - {asset.key})
    has_uses = declared_uses(asset, config) is not None
    node = LineageNode(
        name=name,
        parents=tuple(map(declared.name_of, parents)),
        table=table_of(asset, config),
        code=partial(code_of, asset, config, graph, sensors),
        own_code=partial(own_code_of, asset, config, graph, sensors) if has_uses else None,
        columns=tuple(documented) or None,
        meanings={column: text for column, text in documented.items() if text},
        owners=tuple(asset.owners),
        spans={
            declared.name_of(key): span_of(
                mapping, graph.get(key).partitions_def, asset.partitions_def
            )
            for key, mapping in asset.partition_mappings.items()
            if key in parents
        },
        dimensions={
            declared.name_of(key): kept
            for key in parents
            if (kept := kept_dimensions(graph, key, asset.key))
        },
        is_live=declared.is_live(asset),
        is_external=not asset.is_materializable,
    )
    if name in dbt.nodes:
        node = _with_dbt(node, dbt, has_declared_uses=has_uses)
    meanings = {column: s.meaning for column, s in table.columns.items() if s.meaning}
    return _as_report(replace(node, meanings={**node.meanings, **meanings}), config)


def _with_dbt(node: LineageNode, dbt: DbtAssets, *, has_declared_uses: bool) -> LineageNode:
    of_dbt = dbt.nodes[node.name]
    node = replace(
        node,
        table=node.table if of_dbt.is_report else of_dbt.table,
        aliases=of_dbt.aliases,
        meanings={**of_dbt.meanings, **node.meanings},
        owners=node.owners or of_dbt.owners,
    )
    if of_dbt.is_external:  # a source, which another asset may build, or a seed
        is_built_apart = dbt.resources[node.name].source_name and not node.is_external
        return node if is_built_apart else replace(node, columns=None, definition=of_dbt.definition)
    others = set(node.parents) - dbt.through_ephemerals(node.name)
    return replace(
        node,
        parents=tuple(sorted({*of_dbt.parents, *others})),
        code=node.code if has_declared_uses else of_dbt.code,
        definition=of_dbt.definition,
        columns=None,  # dbt documents only some of them
        is_whole=of_dbt.is_whole,
        keeps_history=of_dbt.keeps_history,
        is_snapshot=of_dbt.is_snapshot,
        in_full=of_dbt.in_full,
        is_report=of_dbt.is_report,
        is_live=node.is_live or of_dbt.is_live,
        is_of_dbt=True,
    )


def beside_the_assets(
    config: LoadedConfig, dbt: DbtAssets, assets: Mapping[str, AssetNode]
) -> list[LineageNode]:
    """The nodes that are not assets: dbt's, and the config's `dependants`."""
    nodes = [
        _as_report(replace(node, is_external=node.is_external or not node.is_live), config)
        for node in dbt.nodes.values()
        if node.name not in assets
    ]
    known = {*assets, *dbt.nodes}
    for name, dependant in config.settings.dependants.items():
        if name in known:
            raise config.origin.error(("dependants", name), "an asset or a dbt node has this name.")
        for parent in dependant.reads.keys() - known:
            place = ("dependants", name, "reads", parent)
            raise config.origin.error(place, unknown("asset", parent, known))
        known.add(name)
        uses = {parent: columns for parent, columns in dependant.reads.items() if columns}
        is_filled_in = uses and not isinstance(Declared.checked(uses), Unreadable)
        nodes.append(
            LineageNode(
                name,
                tuple(dependant.reads),
                code=given(Declared.of(uses, name) if is_filled_in else NO_SOURCE),
                owners=(dependant.owner,) if dependant.owner else (),
                is_report=dependant.report,
                is_external=True,
            )
        )
    return nodes


def _as_report(node: LineageNode, config: LoadedConfig) -> LineageNode:
    if (report := config.settings.reports.get(node.name)) is None:
        return node
    return replace(
        node,
        is_report=True,
        owners=(report.owner,) if report.owner else node.owners,
        is_live=node.is_live if report.live is None else report.live,
    )
