"""Where drift-watch uses Dagster's private API. Read this package before raising its version bound.

`definitions` and `components` load and read the user's definitions, `rewriting` makes changed
copies of them, and `instance` reads runs and events.

Used in place, where mypy checks them, are only: the names below, the members
of the asset graph and its nodes, `AssetSelection.resolve`, the members of partitions definitions,
the plain fields of events and records, and how `local_daemon` ticks a sensor and subsets a job.
"""

from dagster._core.definitions.assets.graph.asset_graph import AssetGraph, AssetNode
from dagster._time import dst_safe_strftime
from dagster._utils.schedules import (
    cron_string_iterator,
    is_valid_cron_schedule,
    reverse_cron_string_iterator,
)

__all__ = [
    "AssetGraph",
    "AssetNode",
    "cron_string_iterator",
    "dst_safe_strftime",
    "is_valid_cron_schedule",
    "reverse_cron_string_iterator",
]
