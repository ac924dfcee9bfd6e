"""The guard in front of each dependant of a table that holds. A held step ends with no output.

A blocking check would stop only its own run, and knows no partitions.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from copy import copy
from functools import wraps
from typing import Any

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.state import tasks
from drift_watch.core.state.tasks import Task
from drift_watch.incidents.recovery.holds import Hold, holders_of, why_held
from drift_watch.orchestration.compat import DecoratedOpFunction, disable_dagster_warnings
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.partitions import window_of
from drift_watch.orchestration.sensors.backfills import backfill_of, fail_in_backfill
from drift_watch.orchestration.sensors.in_run import judge_now, started_at
from drift_watch.orchestration.sensors.rebuilds import INCIDENT_TAG
from drift_watch.orchestration.user_definitions.assets import map_assets


def with_guards(definitions: dg.Definitions, wrapped: ProjectContext) -> dg.Definitions:
    """Any other asset is the very same object."""
    held = {wrapped.key(name) for table in wrapped.project.watched for name in table.holds}

    def asset(given: Any) -> Any:
        is_held = isinstance(given, dg.AssetsDefinition) and given.keys & held
        return _guarded(given, wrapped) if is_held else given

    return map_assets(definitions, asset)


def _guarded(asset: dg.AssetsDefinition, wrapped: ProjectContext) -> dg.AssetsDefinition:
    op: Any = copy(asset.op)
    is_decorated = isinstance(op.compute_fn, DecoratedOpFunction)
    function = _behind(
        lambda: _turns_away(wrapped), op.compute_fn.decorated_fn if is_decorated else op.compute_fn
    )
    op._compute_fn = DecoratedOpFunction(function) if is_decorated else function
    with disable_dagster_warnings():
        return type(asset).dagster_internal_init(**asset.get_attributes_dict() | {"node_def": op})


def _behind(is_held: Callable[[], bool], function: Callable[..., Any]) -> Callable[..., Any]:
    """Dagster takes an empty generator for no result, and tells the kinds of function apart."""

    def plain(*arguments: Any, **named: Any) -> Any:
        return _nothing() if is_held() else function(*arguments, **named)

    async def awaited(*arguments: Any, **named: Any) -> Any:
        return _nothing() if is_held() else await function(*arguments, **named)

    async def streamed(*arguments: Any, **named: Any) -> AsyncIterator[Any]:
        if not is_held():
            async for event in function(*arguments, **named):
                yield event

    if inspect.isasyncgenfunction(function):
        return wraps(function)(streamed)
    return wraps(function)(awaited if inspect.iscoroutinefunction(function) else plain)


def _nothing() -> Iterator[Any]:
    yield from ()


def _turns_away(wrapped: ProjectContext) -> bool:
    context = dg.OpExecutionContext.get()
    try:
        hold = _hold(context, wrapped)
    except Exception as error:  # noqa: BLE001 - unknown is not a pass, and cannot be recorded
        raise dg.Failure(
            f"drift-watch cannot tell whether this is held. {describe(error)}"
        ) from None
    if hold and hold.error:  # no incident tells of this, so it must not pass quietly
        raise dg.Failure(f"Held by {hold.by}: {hold.error}", allow_retries=False)
    if hold:
        why = f"Not built, as it is held by {hold.by}. It will be once that is over."
        context.log.warning(why)
        fail_in_backfill(context.instance, context.run, why)
        step = context.get_step_execution_context()
        for output in step.step.step_outputs:  # or Dagster would make up outputs, or miss them
            step.observe_output(output.name)
    return hold is not None


def _hold(context: dg.OpExecutionContext, wrapped: ProjectContext) -> Hold | None:
    """If the step is held, note all that the run will leave unbuilt, and say why."""
    names = [name for key in context.selected_asset_keys if (name := name_of(key)) in wrapped.nodes]
    holders = {table.name for name in names for table in holders_of(wrapped.project, name)}
    if not holders:
        return None
    project = judge_now(context, wrapped, holders, also=wrapped.project.graph.ancestors(*names))
    is_partitioned = context.has_partition_key or context.has_partition_key_range
    backfill = backfill_of(context.instance, context.run)

    def builds(name: str) -> list[Task]:
        node = wrapped.nodes[name]
        keys = (
            _keys(context, node.partitions_def)
            if is_partitioned and node.partitions_def
            else [None]
        )
        return [Task(kind="rebuild", asset=name, partition=key, evidence=backfill) for key in keys]

    # A restatement's plan has seen to its own incident.
    restating, started = int(context.run.tags.get(INCIDENT_TAG, 0)), started_at(context)
    with project.store.write() as tx:
        holds = (
            why_held(tx, project, name, window, read_since=started, apart_from=restating)
            for name in names
            for build in builds(name)
            for window in [window_of(wrapped.nodes[name].partitions_def, build.partition)]
        )
        if hold := next(filter(None, holds), None):
            selected = map(name_of, context.job_def.asset_layer.executable_asset_keys)
            for name in left_unbuilt(wrapped, set(selected), names):
                for build in builds(name):
                    tasks.enqueue(tx, build)
    return hold


def _keys(context: dg.OpExecutionContext, partitions: dg.PartitionsDefinition) -> list[str | None]:
    if context.has_partition_key:
        return [context.partition_key]
    return list(partitions.get_partition_keys_in_range(context.partition_key_range))


def left_unbuilt(wrapped: ProjectContext, selected: set[str], names: Collection[str]) -> set[str]:
    """Dagster skips each later step of the run that reads one of these, with all that it builds."""
    unbuilt, pending = set(names), list(names)
    while pending:
        for reader in selected.intersection(wrapped.project.graph.dependants(pending.pop())):
            step = {name_of(key) for key in wrapped.nodes[reader].assets_def.keys} & selected
            pending += step - unbuilt
            unbuilt |= step
    return unbuilt
