"""Keep profile assets out of the user's jobs whose wildcards, such as `key:"*"`, match them."""

from collections.abc import Sequence
from typing import Any, TypeVar

import dagster as dg
from dagster._core.definitions.assets.graph.asset_graph import AssetGraph
from dagster._core.definitions.partitions.partitioned_schedule import (
    UnresolvedPartitionedAssetScheduleDefinition,
)
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster_shared.record import replace

T = TypeVar("T")


def excluding(definitions: dg.Definitions, ours: Sequence[dg.AssetSpec]) -> dg.Definitions:
    """The same definitions. A job that would select none of ours is the very same object."""
    graph = AssetGraph.from_assets([dg.AssetsDefinition(specs=[spec]) for spec in ours])
    keys = dg.AssetSelection.assets(*(spec.key for spec in ours))
    narrowed: dict[int, Any] = {}

    def job(given: T) -> T:
        if id(given) not in narrowed:
            narrowed[id(given)] = given
            if isinstance(given, UnresolvedAssetJobDefinition) and given.selection.resolve(
                graph, allow_missing=True
            ):
                narrowed[id(given)] = replace(given, selection=given.selection - keys)
        result: T = narrowed[id(given)]
        return result

    def schedule(given: Any) -> Any:
        if isinstance(given, UnresolvedPartitionedAssetScheduleDefinition):
            return given if job(given.job) is given.job else replace(given, job=job(given.job))
        if given.target.has_job_def and job(given.job) is not given.job:
            return given.with_updated_job(job(given.job))
        return given

    def sensor(given: dg.SensorDefinition) -> dg.SensorDefinition:
        jobs = [target.job_def for target in given.targets if target.has_job_def]
        if all(job(each) is each for each in jobs):
            return given
        return given.with_updated_jobs([job(each) for each in jobs])

    return replace(
        definitions,
        jobs=[job(each) for each in definitions.jobs or []],
        schedules=[schedule(each) for each in definitions.schedules or []],
        sensors=[sensor(each) for each in definitions.sensors or []],
    )
