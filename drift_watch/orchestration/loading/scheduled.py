"""Which of the user's assets are built again without anyone asking."""

from collections.abc import Iterable
from typing import Any

import dagster as dg

from drift_watch.orchestration.compat import AssetGraph, UnresolvedAssetJobDefinition


def rebuilt_by(definitions: dg.Definitions, graph: AssetGraph) -> dict[dg.AssetKey, str]:
    found = {
        node.key: "its automation condition"
        for node in graph.asset_nodes
        if node.automation_condition
    }
    for schedule in definitions.schedules or ():
        name = schedule.name or "of its job"
        found = dict.fromkeys(_keys_of(schedule, graph), f"the schedule {name}") | found
    return found


def _keys_of(schedule: Any, graph: AssetGraph) -> Iterable[dg.AssetKey]:
    is_resolved = isinstance(schedule, dg.ScheduleDefinition)
    job = schedule.target.resolvable_to_job if is_resolved else schedule.job
    if isinstance(job, UnresolvedAssetJobDefinition):
        return job.selection.resolve(graph, allow_missing=True)
    return job.asset_layer.executable_asset_keys if isinstance(job, dg.JobDefinition) else ()
