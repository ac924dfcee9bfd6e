"""What the user's assets already declare about themselves."""

import re
from collections.abc import Sequence
from itertools import islice

import dagster as dg

from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.compat.definitions import output_type, scheduled_assets

DBT_MANIFEST_KEY = "dagster_dbt/manifest"
_LIVE_KINDS = {"view", "dashboard", "metric"}
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^.]+)')


def name_of(key: dg.AssetKey) -> str:
    """An asset's name everywhere in drift-watch: the parts of its key, joined by slashes."""
    return key.to_user_string()


def metadata(node: AssetNode, key: str) -> object:
    """The plain value of one entry of an asset's metadata, or None."""
    value = node.metadata.get(key)
    return value.value if isinstance(value, dg.MetadataValue) else value


def table_name(node: AssetNode, configured: str | None) -> tuple[str, ...] | None:
    """The parts of the table name that the config, or else the asset's metadata, gives."""
    name = configured or metadata(node, "dagster/table_name")
    if not isinstance(name, str):
        return None
    return tuple(bare or quoted.replace('""', '"') for quoted, bare in _NAME_PART.findall(name))


def partition_expr(node: AssetNode) -> str | None:
    """The column or expression by which the asset says its time partitions are cut."""
    declared = metadata(node, "partition_expr")
    partitions = node.partitions_def
    if isinstance(declared, dict) and isinstance(partitions, dg.MultiPartitionsDefinition):
        has_time = partitions.has_time_window_dimension
        declared = declared.get(partitions.time_window_dimension.name) if has_time else None
    elif partitions and not isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        return None
    return declared if isinstance(declared, str) else None


def schema(node: AssetNode) -> Sequence[dg.TableColumn]:
    """The columns in the asset's `dagster/column_schema` metadata, if it has that."""
    declared = metadata(node, "dagster/column_schema")
    return declared.columns if isinstance(declared, dg.TableSchema) else ()


def is_of_dbt(node: AssetNode) -> bool:
    return DBT_MANIFEST_KEY in node.metadata


def is_live(node: AssetNode) -> bool:
    """Whether it shows its parents' rows without being built, as a view does."""
    return node.is_virtual or bool(_LIVE_KINDS & set(node.to_asset_spec().kinds))


def returned_type(node: AssetNode) -> type | None:
    """What the asset hands to its IO manager: `object` if it does not say, None if nothing."""
    if not node.is_materializable:
        return object if "dagster/io_manager_key" in node.metadata else None
    kind = output_type(node)
    if kind.is_nothing:
        return None
    return kind.typing_type if isinstance(kind.typing_type, type) and not kind.is_any else object


def own_checks(graph: AssetGraph, node: AssetNode) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The checks that can be run alone, and those that cannot without rebuilding something."""
    alone, inline = list[str](), list[str]()
    for key in sorted(node.check_keys):
        step = graph.assets_def_for_key(key)
        is_apart = step.can_subset or {spec.asset_key for spec in step.check_specs} == {node.key}
        # dbt runs just the tests that are selected. Other assets' code might rebuild them.
        rebuilds_nothing = all(is_of_dbt(graph.get(asset)) for asset in islice(step.keys, 1))
        (alone if is_apart and rebuilds_nothing else inline).append(key.name)
    return tuple(alone), tuple(inline)


def built_with(node: AssetNode) -> tuple[str, ...]:
    """The other assets of its step, if that cannot build one alone."""
    if not node.is_materializable or node.assets_def.can_subset:
        return ()
    return tuple(sorted(name_of(key) for key in node.assets_def.keys if key != node.key))


def rebuilt_by(definitions: dg.Definitions, graph: AssetGraph) -> dict[dg.AssetKey, str]:
    """For each asset that is built again without anyone asking, what does that, in words."""
    automated = (node.key for node in graph.asset_nodes if node.automation_condition)
    found = dict.fromkeys(automated, "its automation condition")
    for schedule in definitions.schedules or ():
        for key in scheduled_assets(schedule, graph):
            found.setdefault(key, f"the schedule {schedule.name or 'of its job'}")
    return found
