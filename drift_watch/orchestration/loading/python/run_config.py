"""The sensors and schedules whose run config may come from a table."""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

from drift_watch.orchestration.loading.python.own_code import (
    adds_no_data,
    closure_of,
    is_of_a_library,
    sources_reached_by,
)

_WHAT_IT_RUNS = ("target", "targets", "asset_selection")
_GIVE_NO_CONFIG = ("_should_execute", "_tags_fn")
_GIVES_CONFIG = re.compile(r"run_config|RunConfig|'ops'")
_REQUESTS_A_RUN = re.compile(r"RunRequest|run_request_for_partition")


def giving_config(op: str, sensors: Sequence[Any]) -> Iterator[str]:
    """The names of those that may give the op its config, and make calls that could fetch data."""
    for sensor in sensors:
        starts_runs = any(getattr(sensor, name, None) for name in _WHAT_IT_RUNS)
        held = _users_functions(vars(sensor).values()) if starts_runs else ()
        functions = [f for f in held if f not in (vars(sensor).get(n) for n in _GIVE_NO_CONFIG)]
        if not all(map(adds_no_data, functions)):
            sources = [source for each in functions for source in sources_reached_by(each)]
            if _may_configure(ast.Module([*sources], []), op):
                yield sensor.name


def _users_functions(held: Iterable[object]) -> Iterator[FunctionType]:
    """Each kind of sensor keeps the user's function in its own way, or inside Dagster's."""
    pending = [*held]
    for given in pending:
        function = getattr(given, "decorated_fn", given)
        if not isinstance(function, FunctionType):
            continue
        if is_of_a_library(function := inspect.unwrap(function)):
            inner = closure_of(function).values()
            pending += [f for f in inner if isinstance(f, FunctionType) and f not in pending]
        else:
            yield function


def _may_configure(code: ast.Module, op: str) -> bool:
    text = ast.unparse(code)
    if not _GIVES_CONFIG.search(text):
        return not _REQUESTS_A_RUN.search(text)  # so code that is not seen makes the request
    keys = [key for ops in _configs_by_op(code) for key in getattr(ops, "keys", [None])]
    return not keys or repr(op) in text or not all(isinstance(key, ast.Constant) for key in keys)


def _configs_by_op(code: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(code):
        match node:
            case ast.keyword(arg="ops", value=ops):
                yield ops
            case ast.Call(func=callee, args=[ops, *_]) if ast.unparse(callee).endswith("RunConfig"):
                yield ops
            case ast.Dict(keys=keys, values=values):
                pairs = zip(keys, values, strict=True)
                yield from (ops for key, ops in pairs if getattr(key, "value", None) == "ops")
