"""What can be told, without running it, about the IO manager that stores an asset."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import dagster as dg

from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.compat.definitions import configured_values, is_dagster_maintained
from drift_watch.orchestration.loading import declared


class StoredTable(NamedTuple):
    file: Path
    name: tuple[str, str]


def io_manager_of(node: AssetNode, resources: Mapping[str, Any]) -> Any:
    """The asset's IO manager. None for Dagster's default, which writes files."""
    key = node.io_manager_key
    return resources.get(key) or node.assets_def.resource_defs.get(key)


def duckdb_table(node: AssetNode, resources: Mapping[str, Any]) -> StoredTable | None:
    """Where one of dagster-duckdb's IO managers keeps the asset, by that library's rules."""
    manager = io_manager_of(node, resources)
    is_stored = _is_of_dagster_duckdb(manager) and declared.returned_type(node)
    if not is_stored or (file := duckdb_file(manager)) is None:
        return None
    *prefix, table = node.key.path
    schemas = (declared.metadata(node, "schema"), _setting(manager, "schema"), *prefix[-1:])
    return StoredTable(file, (str(next(filter(None, schemas), "public")), table))


def duckdb_file(resource: Any) -> Path | None:
    """The file of a DuckDB resource or IO manager. None if it is in memory or on MotherDuck."""
    is_duckdb = "duckdb" in type(resource).__name__.lower() or _is_of_dagster_duckdb(resource)
    database = str(_setting(resource, "database") or "") if is_duckdb else ""
    is_file = database and not database.startswith((":memory:", "md:"))
    return Path(database).resolve() if is_file else None


def leaves_duckdb_alone(manager: Any) -> bool:
    """Whether an IO manager is known never to open a DuckDB file."""
    if manager is None or isinstance(manager, dg.UPathIOManager):
        return True
    return is_dagster_maintained(manager) and not _is_of_dagster_duckdb(manager)


def _is_of_dagster_duckdb(resource: Any) -> bool:
    makers = (*type(resource).__mro__, getattr(resource, "resource_fn", None))
    return any(getattr(maker, "__module__", "").startswith("dagster_duckdb") for maker in makers)


def _setting(resource: Any, name: str) -> object:
    if isinstance(resource, dg.ResourceDefinition):
        return configured_values(resource).get(name)
    value = getattr(resource, "schema_" if name == "schema" else name, None)
    return value.get_value() if isinstance(value, dg.EnvVar) else value
