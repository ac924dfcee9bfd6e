"""What a Python asset's IO managers, resources and run config may add to its data."""

import ast
import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from types import FunctionType
from typing import Any

import dagster as dg

from drift_watch.lineage.code import Python
from drift_watch.lineage.logic import Unreadable
from drift_watch.lineage.python.known import CONNECTS
from drift_watch.lineage.python.scopes import FACTORY
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.compat.definitions import inputs_of, maker_of
from drift_watch.orchestration.loading.declared import name_of, returned_type
from drift_watch.orchestration.loading.python import functions
from drift_watch.orchestration.loading.python.asset_constants import variables_of
from drift_watch.orchestration.loading.python.asset_ops import WiredOp, parents_given
from drift_watch.orchestration.loading.python.own_code import adds_no_data
from drift_watch.orchestration.loading.python.project_files import Module, ProjectFiles
from drift_watch.orchestration.loading.python.run_config import giving_config

_SETS_UP = ("create_resource", "setup_for_execution", "yield_for_execution")
_KEEPS_TABLES = re.compile(r"dagster_(clickhouse|duckdb|snowflake)|dagster_gcp\w*\.bigquery")
_TAKES_CONFIG = re.compile(r"\b(config|op_config|run_config)\b")


def with_resources(
    code: Python,
    ops: list[WiredOp],
    modules: list[Module],
    node: AssetNode,
    assets: AssetGraph,
    sensors: Sequence[Any],
) -> Python:
    """Return the code with what its resources do, and a reason if any of them may add data."""
    resources = _resources_of(node)
    parents = {name_of(key): assets.get(key) for key in inputs_of(node.assets_def).values()}
    loaders = [
        (parent, *_loader(node, op.definition.ins[parameter].input_manager_key, parents[parent]))
        for op in ops
        for parameter, parent in parents_given(op)
    ]
    reasons = [
        f"it gets {parent} from the IO manager {key}, whose code may add or change data"
        for parent, key, manager in loaders
        if manager is not None and not adds_no_data(manager)
    ]
    reasons += [
        f"its IO manager, {key}, may add or change data"
        for key in sorted(_manager_keys(node, ops))
        # None is Dagster's default, which adds none.
        if resources.get(key) is not None and not adds_no_data(resources[key])
    ]
    between_ops = [resources.get(key) for key in _manager_keys(node, ops) if len(ops) > 1]
    if any(map(_is_in_memory, [*between_ops, *(manager for _, _, manager in loaders)])):
        reasons.append("it gets data from the in-memory IO manager, so another op may change it")
    for op in ops:
        if _TAKES_CONFIG.search(ast.unparse(functions.source_of(op.function) or ast.Pass())):
            for name in giving_config(node.assets_def.node_def.name, sensors):
                reasons.append(f"{name} computes its run config, which may come from a table")
    parameters = {name for op in ops for name in inspect.signature(op.function).parameters}
    reasons += [
        f"its resource {name} is set up by code that may add data"
        for name, maker in resources.items()
        if name in parameters and not _is_set_up_plainly(maker)
    ]
    unseen = (Unreadable(why, DECLARE_THE_COLUMNS, may_read_any_table=True) for why in reasons)
    function = ops[code.result.op].function
    connects = {name for m in modules for name in _plain_connects(function, m, resources)}
    return replace(
        code,
        unseen_input=next(unseen, None),
        connects=tuple(sorted(connects)),
        without_index=tuple(parent for parent, _, manager in loaders if _keeps_tables(manager)),
        by_partition=tuple(p for p, _, m in loaders if _gives_partitions(node, parents[p], m)),
        in_polars=tuple(p for p, _, manager in loaders if _gives_polars(parents[p], manager)),
    )


def methods_of(op: WiredOp, node: AssetNode, files: ProjectFiles) -> dict[str, FunctionType]:
    """Its resources' methods that its code names, and its factory's functions. Adds their files."""
    parameters, known = inspect.signature(op.function).parameters, dict[str, FunctionType]()
    for name, kind in _resources_of(node).items():
        # `create_resource` can give the op an object of another class.
        maker = getattr(kind, "create_resource", object)
        if name in parameters and isinstance(kind, type) and functions.is_of_a_library(maker):
            for member in set(dir(kind)) - CONNECTS:
                method = inspect.getattr_static(kind, member, None)
                if isinstance(method, FunctionType) and functions.is_users(method, op.function):
                    known[f"{name}.{member}"] = inspect.unwrap(method)
    methods: dict[str, FunctionType] = {}
    for name, given in functions.closure_of(op.function).items():
        is_plain = isinstance(given, FunctionType) and not hasattr(given, "__wrapped__")
        if is_plain and isinstance(given, FunctionType) and files.is_of_the_project(given):
            files.add(given)
            methods[FACTORY + name] = given
    while named := [n for n in sorted(known) if n.rpartition(".")[2] in files.attributes]:
        for name in named:  # one may call another
            if functions.module_text(method := known.pop(name)):
                files.add(method)
                methods[name] = method
    return methods


def _resources_of(node: AssetNode) -> dict[str, object]:
    return {name: maker_of(each) for name, each in node.assets_def.resource_defs.items()}


def _manager_keys(node: AssetNode, ops: list[WiredOp]) -> set[str]:
    """Of the IO managers that store the asset, and that pass values between its ops."""
    keys = {node.io_manager_key} if returned_type(node) else set()
    for op in (op.definition for op in ops if len(ops) > 1):
        keys |= {out.io_manager_key for out in op.output_defs if not out.dagster_type.is_nothing}
        keys |= {each.input_manager_key for each in op.input_defs if each.input_manager_key}
    return keys


def _loader(node: AssetNode, key: str | None, parent: AssetNode) -> tuple[str, object]:
    """The key and the code of the IO manager that loads a parent. `key` is the input's own."""
    definition = node.assets_def
    if key:
        return key, maker_of(definition.resource_defs.get(key))
    key = parent.io_manager_key
    return key, maker_of({**definition.resource_defs, **parent.assets_def.resource_defs}.get(key))


def _gives_partitions(node: AssetNode, parent: AssetNode, manager: object) -> bool:
    """Whether an IO manager that keeps a file for each partition may load several."""
    keeps_files = not isinstance(manager, type) or issubclass(manager, dg.UPathIOManager)
    keeps_files |= functions.is_of_a_library(manager)
    if parent.partitions_def is None or _keeps_tables(manager) or not keeps_files:
        return False
    mapping, is_alike = (
        node.partition_mappings.get(parent.key),
        node.partitions_def == parent.partitions_def,
    )
    if isinstance(mapping, dg.TimeWindowPartitionMapping):
        return not is_alike or mapping.start_offset != mapping.end_offset
    is_same = is_alike and isinstance(mapping, dg.IdentityPartitionMapping | None)
    return not (is_same or isinstance(mapping, dg.LastPartitionMapping))


def _gives_polars(parent: AssetNode, manager: object) -> bool:
    """To a parameter that has no annotation."""
    makers = [*getattr(manager, "__mro__", [manager])]
    makers += [] if _keeps_tables(manager) else [returned_type(parent)]
    return any(functions.package_of(maker).endswith("polars") for maker in makers)


def _keeps_tables(manager: object) -> bool:
    makers = getattr(manager, "__mro__", [manager])
    return any(_KEEPS_TABLES.match(getattr(maker, "__module__", "")) for maker in makers)


def _is_in_memory(manager: object) -> bool:
    makers = getattr(manager, "__mro__", [manager])
    return any(getattr(m, "__module__", "") == dg.InMemoryIOManager.__module__ for m in makers)


def _is_set_up_plainly(maker: object) -> bool:
    if not isinstance(maker, type):
        return adds_no_data(maker)
    return all(adds_no_data(getattr(maker, n), maker) for n in _SETS_UP if hasattr(maker, n))


def _plain_connects(
    function: FunctionType, module: Module, resources: dict[str, object]
) -> Iterator[str]:
    """The dotted names, in the asset's code, of what opens a connection and does no more."""
    used, variables = _connecting_names(module.text), variables_of(module, function)
    prefix = "" if variables is function.__globals__ else f"{module.name}."
    holders = {prefix + name: variables.get(name) for name in used}
    imports = functions.imports_in(module.text, module.package)
    holders |= {path: variables.get(name) for name, path in imports if name in used}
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
