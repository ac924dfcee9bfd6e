"""What a Python asset's IO managers, resources and run config may add to its data."""

import ast
import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from types import FunctionType
from typing import Any

from drift_watch.lineage.code import Python
from drift_watch.lineage.logic import Unreadable
from drift_watch.lineage.python.known import CONNECTS
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.compat.definitions import function_of, inputs_of, maker_of
from drift_watch.orchestration.loading.declared import returned_type
from drift_watch.orchestration.loading.python import functions
from drift_watch.orchestration.loading.python.own_code import adds_no_data
from drift_watch.orchestration.loading.python.run_config import giving_config

_SETS_UP = ("create_resource", "setup_for_execution", "yield_for_execution")
_KEEPS_TABLES = re.compile(r"dagster_(clickhouse|duckdb|snowflake)|dagster_gcp\w*\.bigquery")
_TAKES_CONFIG = re.compile(r"\b(config|op_config|run_config)\b")


def with_resources(
    code: Python, node: AssetNode, assets: AssetGraph, sensors: Sequence[Any]
) -> Python:
    """Return the code with what its resources do, and a reason if any of them may add data."""
    function = function_of(node.assets_def.op)
    resources = {name: maker_of(each) for name, each in node.assets_def.resource_defs.items()}
    loaders = {parent: _loader(node, name, assets) for name, parent in code.inputs.items()}
    reasons = [
        f"it gets {parent} from the IO manager {key}, whose code may add or change data"
        for parent, (key, manager) in loaders.items()
        if manager is not None and not adds_no_data(manager)
    ]
    own = resources.get(node.io_manager_key) if returned_type(node) else None
    if own is not None and not adds_no_data(own):  # None is Dagster's default, which adds none
        reasons.append(f"its IO manager, {node.io_manager_key}, may add or change data")
    if _TAKES_CONFIG.search(ast.unparse(functions.source_of(function) or ast.Pass())):
        for name in giving_config(node.assets_def.op.name, sensors):
            reasons.append(f"{name} computes its run config, which may come from a table")
    parameters = inspect.signature(function).parameters
    reasons += [
        f"its resource {name} is set up by code that may add data"
        for name, maker in resources.items()
        if name in parameters and not _is_set_up_plainly(maker)
    ]
    unseen = (Unreadable(why, DECLARE_THE_COLUMNS, may_read_any_table=True) for why in reasons)
    return replace(
        code,
        unseen_input=next(unseen, None),
        connects=tuple(sorted(_plain_connects(function, code.text, resources))),
        without_index=tuple(p for p, (_, manager) in loaders.items() if _keeps_tables(manager)),
    )


def _loader(node: AssetNode, parameter: str, assets: AssetGraph) -> tuple[str, object]:
    """The key and the code of the IO manager that loads this parameter."""
    definition = node.assets_def
    if key := definition.op.ins[parameter].input_manager_key:
        return key, maker_of(definition.resource_defs.get(key))
    parent = assets.get(inputs_of(definition)[parameter])
    key = parent.io_manager_key
    return key, maker_of({**definition.resource_defs, **parent.assets_def.resource_defs}.get(key))


def _keeps_tables(manager: object) -> bool:
    makers = getattr(manager, "__mro__", [manager])
    return any(_KEEPS_TABLES.match(getattr(maker, "__module__", "")) for maker in makers)


def _is_set_up_plainly(maker: object) -> bool:
    if not isinstance(maker, type):
        return adds_no_data(maker)
    return all(adds_no_data(getattr(maker, n), maker) for n in _SETS_UP if hasattr(maker, n))


def _plain_connects(
    function: FunctionType, module: str, resources: dict[str, object]
) -> Iterator[str]:
    """The dotted names, in the asset's code, of what opens a connection and does no more."""
    used = _connecting_names(module)
    holders = {name: function.__globals__.get(name) for name in used}
    holders |= {path: holders[name] for name, path in functions.imports_in(module) if name in used}
    holders |= resources | {f"context.resources.{n}": maker for n, maker in resources.items()}
    for name, holder in holders.items():
        if name.rpartition(".")[2] in CONNECTS and callable(holder) and adds_no_data(holder):
            yield name
        owner = holder if isinstance(holder, type) else type(holder)
        for method in CONNECTS:
            found = inspect.getattr_static(holder, method, None)
            is_librarys = isinstance(holder, FunctionType) and functions.is_of_a_library(holder)
            if is_librarys or (found is not None and adds_no_data(found, owner)):
                yield f"{name}.{method}"


@lru_cache(maxsize=64)
def _connecting_names(module: str) -> frozenset[str]:
    return CONNECTS.union(re.findall(rf"\b(\w+)\.(?:{'|'.join(CONNECTS)})\(", module))
