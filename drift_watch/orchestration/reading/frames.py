"""Load an asset through its IO manager, as a frame that DuckDB can read."""

from pathlib import Path
from typing import Any

import dagster as dg

from drift_watch.core.errors import DriftWatchError, UnreadableError, describe, without_values
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.loading.declared import returned_type
from drift_watch.warehouse.adapters.frames import FRAME_LIBRARIES, readable


def frame_type(node: AssetNode) -> type | None:
    """The kind of frame that the asset says it returns."""
    kind = returned_type(node)
    return kind if kind and kind.__module__.partition(".")[0] in FRAME_LIBRARIES else None


def parquet_of(instance: dg.DagsterInstance, node: AssetNode, key: str | None) -> Path | None:
    """The local file or folder in which dagster-polars says that it has stored the frame."""
    wanted = dg.AssetRecordsFilter(node.key, asset_partitions=[key] if key else None)
    for record in instance.fetch_materializations(wanted, 1).records:
        event = record.asset_materialization
        stored = event.metadata.get("path") if event else None
        path = Path(str(stored.value)) if stored else None
        if path and path.suffix == ".parquet" and path.exists():
            return path
    return None


def load_frame(
    definitions: dg.Definitions, instance: dg.DagsterInstance, node: AssetNode, key: str | None
) -> Any:
    """The asset's value, or that of one partition."""
    import pandas as pd

    if key and isinstance(node.partitions_def, dg.MultiPartitionsDefinition):
        key = node.partitions_def.get_partition_key_from_str(key)
    kind, problem = frame_type(node), ""
    # An IO manager may choose what to give by the type that is asked for.
    types: list[type | None] = [kind] if kind else [pd.DataFrame, None]
    for wanted in types:
        try:
            with definitions.get_asset_value_loader(instance) as loader:
                value = loader.load_asset_value(node.key, python_type=wanted, partition_key=key)
            frame = readable(value)
        except Exception as error:  # noqa: BLE001 - it is the user's IO manager
            problem = problem or _described(error)
            continue
        if frame is None:
            what = "nothing" if value is None else f"a {type(value).__name__}"
            raise UnreadableError(
                f"it returns {what}, and not a pandas, Polars or Arrow frame. If it writes a table"
                " or Parquet files, set its `table` or its `path`"
            )
        return frame
    raise DriftWatchError(f"its IO manager could not load it: {problem}")


def _described(error: Exception) -> str:
    quotes_no_row = isinstance(error, OSError | ImportError | dg.DagsterError)
    return describe(error) if quotes_no_row else without_values(error)
