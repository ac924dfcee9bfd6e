"""Make each step of dagster-dbt save its SQL, with no change to the user's function."""

import inspect
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial, wraps
from typing import Any

import dagster as dg

from drift_watch.orchestration.compat.dbt import on_each_invocation
from drift_watch.orchestration.compat.rewriting import rewritten, with_function
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.dbt.runs import DbtRuns
from drift_watch.orchestration.loading.declared import DBT_MANIFEST_KEY


def saving_dbt_runs(definitions: dg.Definitions, wrapped: ProjectContext) -> dg.Definitions:
    """Return the definitions with each step that builds dbt models following its dbt commands."""

    def asset(given: Any) -> Any:
        return with_function(given, partial(_following, wrapped)) if _runs_dbt(given) else given

    return rewritten(definitions, asset=asset) if wrapped.dbt.nodes else definitions


def _runs_dbt(given: object) -> bool:
    return (
        isinstance(given, dg.AssetsDefinition)
        and given.is_materializable
        and isinstance(given.node_def, dg.OpDefinition)
        and any(DBT_MANIFEST_KEY in spec.metadata for spec in given.specs)
    )


def _following(wrapped: ProjectContext, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the function. It stays a function of the same kind, with the same signature."""

    def generator(*arguments: Any, **named: Any) -> Iterator[Any]:
        yield from _events(_runs_of_step(wrapped), function(*arguments, **named))

    def plain(*arguments: Any, **named: Any) -> Any:
        with _listening(runs := _runs_of_step(wrapped)):
            return _returned(runs, function(*arguments, **named))

    async def awaited(*arguments: Any, **named: Any) -> Any:
        with _listening(runs := _runs_of_step(wrapped)):
            return _returned(runs, await function(*arguments, **named))

    async def streamed(*arguments: Any, **named: Any) -> AsyncIterator[Any]:
        with _listening(runs := _runs_of_step(wrapped)):
            async for event in function(*arguments, **named):
                yield runs.marked(event) if runs else event

    if inspect.isasyncgenfunction(function):
        return wraps(function)(streamed)
    if inspect.iscoroutinefunction(function):
        return wraps(function)(awaited)
    return wraps(function)(generator if inspect.isgeneratorfunction(function) else plain)


def _runs_of_step(wrapped: ProjectContext) -> DbtRuns | None:
    """None outside a run, as when a test calls the asset's function."""
    try:
        return DbtRuns(dg.OpExecutionContext.get(), wrapped)
    except dg.DagsterInvariantViolationError:
        return None


@contextmanager
def _listening(runs: DbtRuns | None) -> Iterator[None]:
    with ExitStack() as stack:
        if runs:
            stack.callback(runs.save)
            stack.enter_context(on_each_invocation(runs.add))
        yield


def _events(runs: DbtRuns | None, events: Generator[Any, None, Any]) -> Iterator[Any]:
    with _listening(runs), closing(events):
        yield from map(runs.marked, events) if runs else events


def _returned(runs: DbtRuns | None, result: Any) -> Any:
    if inspect.isgenerator(result):  # which has yet to run dbt
        return _events(runs, result)
    if runs:
        runs.mark_outputs()
    return result
