"""The sensors and schedules whose run config may come from a table."""

import ast
import inspect
import re
from collections.abc import Iterable, Iterator, Sequence
from types import FunctionType
from typing import Any

from drift_watch.orchestration.compat.definitions import request_makers
from drift_watch.orchestration.loading.python import functions
from drift_watch.orchestration.loading.python.own_code import adds_no_data

_GIVES_CONFIG = re.compile(r"run_config|RunConfig|'ops'")
_REQUESTS_A_RUN = re.compile(r"RunRequest|run_request_for_partition")


def giving_config(op: str, sensors: Sequence[Any]) -> Iterator[str]:
    """The names of the sensors and schedules that may give the op config that they fetched."""
    for sensor in sensors:
        attributes, without_config = request_makers(sensor)
        makers = [f for f in _users_functions(attributes) if f not in without_config]
        if not all(map(adds_no_data, makers)) and _may_configure(_code_run_by(makers), op):
            yield sensor.name


def _users_functions(values: Iterable[object]) -> Iterator[FunctionType]:
    """The user's functions among these values, or in the closures of Dagster's."""
    pending = [value for value in values if isinstance(value, FunctionType)]
    for function in map(inspect.unwrap, pending):
        if functions.is_of_a_library(function):
            inner = functions.closure_of(function).values()
            pending += [f for f in inner if isinstance(f, FunctionType) and f not in pending]
        else:
            yield function


def _code_run_by(makers: Iterable[FunctionType]) -> ast.Module:
    """Their source, and that of the user's functions that they call, at any depth."""
    pending, code = [*makers], ast.Module([], [])
    for function in pending:
        if source := functions.source_of(function):
            code.body.append(source)
            for call in functions.calls_in(source):
                callee = functions.resolved(call.func, function, None)
                if isinstance(callee, FunctionType) and functions.is_users(callee, function):
                    pending += [callee] if callee not in pending else []
    return code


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
