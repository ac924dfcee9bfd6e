"""The decorator that puts a gate inside an asset's own step."""

import inspect
import os
from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any

import dagster as dg

from drift_watch.core.errors import DriftWatchError
from drift_watch.orchestration.gate.gate_step import GateOptions, run_gated
from drift_watch.orchestration.loading.contracts import CHECK, CONTRACT_KEY


def gated_asset(
    contract: str | os.PathLike[str],
    *,
    suite: object = None,
    append: bool = False,
    **asset_options: Any,
) -> Callable[[Callable[..., Any]], dg.AssetsDefinition]:
    """In place of `@dg.asset`, whose arguments it takes: only batches that keep `contract` go out.

    A function with the parameter `staging` creates the table `staging.table`. Any other returns a
    pandas frame. `contract` is a path from the config's folder. `suite` is a Great Expectations
    suite of your own, or the path of one. With `append`, a batch adds to an unpartitioned table
    instead of replacing it.
    """
    if not isinstance(contract, str | os.PathLike):
        raise DriftWatchError('Give the contract: @gated_asset("contracts/orders.odcs.yaml").')
    policy = asset_options.get("backfill_policy")
    if policy and policy.max_partitions_per_run != 1:
        raise DriftWatchError("A batch is one partition, so a gated asset takes one to a run.")
    metadata = {**(asset_options.get("metadata") or {}), CONTRACT_KEY: os.fspath(contract)}
    settings = asset_options | {"metadata": metadata, "output_required": False}

    def decorate(function: Callable[..., Any]) -> dg.AssetsDefinition:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise DriftWatchError(f"{function.__name__} is async, and cannot be gated.")
        is_sql = "staging" in inspect.signature(function).parameters
        if append and (asset_options.get("partitions_def") or not is_sql):
            raise DriftWatchError("`append` is for a SQL asset without partitions.")
        step = _step(function, GateOptions(is_sql, append, suite))
        # Its rows are in the table already, so Dagster must hand the IO manager nothing to write.
        own = settings | ({"dagster_type": dg.Nothing} if is_sql else {})
        key = dg.asset(**own)(step).key
        check = dg.AssetCheckSpec(CHECK, asset=key, description="No batch of it is held.")
        checks = [*(settings.get("check_specs") or ()), check]
        gated: dg.AssetsDefinition = dg.asset(**own | {"check_specs": checks})(step)
        return gated

    return decorate


def _step(function: Callable[..., Any], options: GateOptions) -> Callable[..., Iterator[Any]]:
    @wraps(function)
    def step(*arguments: Any, **named: Any) -> Iterator[Any]:
        context = dg.AssetExecutionContext.get()
        yield from run_gated(context, options, lambda **more: function(*arguments, **named, **more))

    # Dagster would take `staging` for an asset upstream.
    signature = inspect.signature(function)
    others = [each for name, each in signature.parameters.items() if name != "staging"]
    step.__signature__ = signature.replace(parameters=others)  # type: ignore[attr-defined]
    step.__annotations__ = {k: v for k, v in function.__annotations__.items() if k != "staging"}
    if options.is_sql:
        step.__annotations__["return"] = None
    return step
