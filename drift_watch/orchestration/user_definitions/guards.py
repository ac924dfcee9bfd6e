"""The guard in front of each dependant of a table that holds. A held step ends with no output.

A blocking check would stop only its own run, and knows no partitions.
"""

import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from functools import partial, wraps
from typing import Any

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.state.tasks import Task, enqueue
from drift_watch.incidents.recovery.holds import Hold, holders_of, why_held
from drift_watch.orchestration.backfills import UNTOUCHED_KEY, backfill_of, fail_in_backfill
from drift_watch.orchestration.checks.in_run import evaluate_now, started_at
from drift_watch.orchestration.compat.definitions import assets_of_job
from drift_watch.orchestration.compat.instance import skip_outputs
from drift_watch.orchestration.compat.rewriting import rewritten, with_function
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.partitions import keys_in_range
from drift_watch.orchestration.sensors.rebuilds import INCIDENT_TAG


def with_guards(definitions: dg.Definitions, wrapped: ProjectContext) -> dg.Definitions:
    """Return the definitions with a guard in front of each step that a table may hold."""
    held = {wrapped.key(name) for table in wrapped.project.watched for name in table.holds}
    guard = partial(_behind, partial(_is_held, wrapped))

    def asset(given: Any) -> Any:
        is_guarded = isinstance(given, dg.AssetsDefinition) and given.keys & held
        return with_function(given, guard) if is_guarded else given

    return rewritten(definitions, asset=asset)


def _behind(is_held: Callable[[], bool], function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the function so that it is skipped when held. It stays a function of the same kind."""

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
    """Dagster takes an empty generator for no result."""
    yield from ()


def _is_held(wrapped: ProjectContext) -> bool:
    """Whether the current step is held. Raises `Failure` if it must fail rather than skip."""
    context = dg.OpExecutionContext.get()
    try:
        hold = _hold(context, wrapped)
    except Exception as error:  # noqa: BLE001 - unknown is not a pass, and cannot be recorded
        problem = f"drift-watch cannot tell whether this is held. {describe(error)}"
        raise dg.Failure(problem, {UNTOUCHED_KEY: True}) from None
    if hold and hold.error:  # no incident reports this, so it must not pass quietly
        problem = f"Held by {hold.by}: {hold.error}"
        raise dg.Failure(problem, {UNTOUCHED_KEY: True}, allow_retries=False)
    if hold:
        why = f"Not built, because it is held by {hold.by}. It will be built when the hold ends."
        context.log.warning(why)
        fail_in_backfill(context.instance, context.run, why)
        skip_outputs(context)
    return hold is not None


def _hold(context: dg.OpExecutionContext, wrapped: ProjectContext) -> Hold | None:
    """The hold on this step, if any. All that the run leaves unbuilt is queued to be rebuilt."""
    names = [name for key in context.selected_asset_keys if (name := name_of(key)) in wrapped.nodes]
    holders = {table.name for name in names for table in holders_of(wrapped.project, name)}
    if not holders:
        return None
    project = evaluate_now(context, wrapped, holders, also=wrapped.project.graph.ancestors(*names))
    backfill = backfill_of(context.instance, context.run)

    def builds(name: str) -> list[Task]:
        keys = _keys(context, wrapped.nodes[name].partitions_def)
        return [Task(kind="rebuild", asset=name, partition=key, evidence=backfill) for key in keys]

    # A restatement is not held by the incident that it fixes.
    restating, started = int(context.run.tags.get(INCIDENT_TAG, 0)), started_at(context)
    with project.store.write() as tx:
        holds = (
            why_held(tx, project, name, build.partition, read_since=started, apart_from=restating)
            for name in names
            for build in builds(name)
        )
        if hold := next(filter(None, holds), None):
            selected = map(name_of, assets_of_job(context.job_def))
            for name in left_unbuilt(wrapped, set(selected), names):
                for build in builds(name):
                    enqueue(tx, build)
    return hold


def _keys(context: dg.OpExecutionContext, kind: dg.PartitionsDefinition | None) -> list[str | None]:
    """The partitions that the run builds of an asset that is partitioned in this way."""
    if kind and context.has_partition_key:
        return [context.partition_key]
    if kind and context.has_partition_key_range:
        return list(keys_in_range(kind, context.partition_key_range, context.instance))
    return [None]


def left_unbuilt(wrapped: ProjectContext, selected: set[str], names: Collection[str]) -> set[str]:
    """These assets, and the selected ones that Dagster skips because their step reads one."""
    unbuilt, pending = set(names), list(names)
    while pending:
        for reader in selected.intersection(wrapped.project.graph.dependants(pending.pop())):
            step = {name_of(key) for key in wrapped.nodes[reader].assets_def.keys} & selected
            pending += step - unbuilt
            unbuilt |= step
    return unbuilt
