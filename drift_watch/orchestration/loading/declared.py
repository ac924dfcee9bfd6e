"""What the user's assets already declare about themselves."""

import re
from itertools import islice

import dagster as dg

from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.warehouse.privacy.markings import is_marked

_LIVE_KINDS = {"view", "dashboard", "metric"}
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"|([^.]+)')


def name_of(key: dg.AssetKey) -> str:
    return key.to_user_string()


def metadata(node: AssetNode, key: str) -> object:
    value = node.metadata.get(key)
    return value.value if isinstance(value, dg.MetadataValue) else value


def table_name(node: AssetNode, configured: str | None) -> tuple[str, ...] | None:
    name = configured or metadata(node, "dagster/table_name")
    if not isinstance(name, str):
        return None
    return tuple(bare or quoted.replace('""', '"') for quoted, bare in _NAME_PART.findall(name))


def partition_expr(node: AssetNode) -> str | None:
    declared = metadata(node, "partition_expr")
    partitions = node.partitions_def
    if isinstance(declared, dict) and isinstance(partitions, dg.MultiPartitionsDefinition):
        has_time = partitions.has_time_window_dimension
        declared = declared.get(partitions.time_window_dimension.name) if has_time else None
    elif partitions and not isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        return None
    return declared if isinstance(declared, str) else None


def columns(node: AssetNode) -> dict[str, str | None] | None:
    """The declared columns, with their descriptions."""
    schema = metadata(node, "dagster/column_schema")
    if not isinstance(schema, dg.TableSchema) or not schema.columns:
        return None
    return {column.name: column.description for column in schema.columns}


def personal(node: AssetNode) -> list[str]:
    """The declared columns that are tagged as personal."""
    schema = metadata(node, "dagster/column_schema")
    declared = schema.columns if isinstance(schema, dg.TableSchema) else ()
    return [column.name for column in declared if is_marked((), column.tags or {})]


def is_live(node: AssetNode) -> bool:
    return node.is_virtual or bool(_LIVE_KINDS & set(node.to_asset_spec().kinds))


def returned_type(node: AssetNode) -> type | None:
    """What the asset hands to its IO manager: `object` if it does not say, None if nothing."""
    if not node.is_materializable:
        return object if "dagster/io_manager_key" in node.metadata else None
    definition = node.assets_def
    output = definition.node_def.output_def_named(
        definition.get_output_name_for_asset_key(node.key)
    )
    if output.dagster_type.is_nothing:
        return None
    annotation = output.dagster_type.typing_type
    return annotation if isinstance(annotation, type) and not output.dagster_type.is_any else object


def own_checks(graph: AssetGraph, node: AssetNode) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The checks that can be run alone, and those that cannot without rebuilding something."""
    alone, inline = list[str](), list[str]()
    for key in sorted(node.check_keys):
        definition = graph.assets_def_for_key(key)
        is_apart = definition.can_subset or {k.asset_key for k in definition.check_keys} == {
            node.key
        }
        # dbt runs just the tests that are selected. Other assets' code might rebuild them.
        is_dbt = any(
            "dagster_dbt/manifest" in spec.metadata for spec in islice(definition.specs, 1)
        )
        (alone if is_apart and (is_dbt or not definition.keys) else inline).append(key.name)
    return tuple(alone), tuple(inline)


def built_with(node: AssetNode) -> tuple[str, ...]:
    """The other assets of its step, if that cannot build one alone."""
    if not node.is_materializable or node.assets_def.can_subset:
        return ()
    return tuple(sorted(name_of(key) for key in node.assets_def.keys if key != node.key))
