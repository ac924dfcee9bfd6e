"""Read the source of a loaded Python function, and look up the names in it, without running it."""

import ast
import builtins
import inspect
import linecache
import re
import sys
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from pathlib import PurePath
from types import FunctionType
from typing import Any

from drift_watch.lineage.python.imports import imported
from drift_watch.lineage.python.modules import parsed_module

UNKNOWN = "…"  # in text, a part that is worked out in the run
# Users' own packages are often called `dagster_something` too, so Dagster's are listed.
_LIBRARY = re.compile(
    r"dagster(_(aws|azure|clickhouse|databricks|deltalake|duckdb|gcp|iceberg|mysql|polars|postgres"
    r"|pyspark|snowflake)(_(pandas|polars|pyspark))?)?|abc|builtins|contextlib|dagster_shared"
    r"|duckdb|_duckdb|psycopg2?|pydantic|snowflake|sqlalchemy|_?sqlite3|typing"
)


def package_of(thing: object) -> str:
    """The top-level package of a module, a class or a function."""
    module = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    return str(module).partition(".")[0]


def is_of_a_library(thing: object) -> bool:
    """Whether it comes from Dagster, a database driver or another library known to add no data."""
    return bool(_LIBRARY.fullmatch(package_of(thing)))


def is_users(callee: object, caller: FunctionType) -> bool:
    """Whether it is written in the caller's package, or anywhere but among the libraries."""
    callee = getattr(callee, "__func__", callee)
    if not isinstance(callee, FunctionType | type):
        return False
    package = package_of(callee)
    is_known = package in {*sys.stdlib_module_names, "pandas", "upath"} or is_of_a_library(callee)
    return package == package_of(caller) or not is_known


def module_text(function: FunctionType) -> str:
    """The source of the function's file. Empty if there is none."""
    return "".join(linecache.getlines(function.__code__.co_filename, function.__globals__))


def imports_in(module: str, package: str = "") -> Iterator[tuple[str, str]]:
    """Each name that a module's source imports at its top level, with the dotted path imported."""
    with suppress(SyntaxError, ValueError, RecursionError):  # the lineage analyzer reports these
        for node in parsed_module(module).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                yield from imported(node, package).items()


@lru_cache(maxsize=256)
def source_of(function: FunctionType) -> ast.FunctionDef | None:
    """The parsed `def` of a function, or of the one that it wraps. None if there is none."""
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError, TypeError):
        return None
    return node if isinstance(node, ast.FunctionDef) else None


def body_of(function: FunctionType) -> ast.AST:
    """The code that this very function runs. With no source, its names and constants stand in."""
    code = function.__code__
    with suppress(SyntaxError):
        for node in ast.walk(parsed_module(module_text(function))):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                first = min(each.lineno for each in (node, *node.decorator_list))
                if (node.name, first) == (code.co_name, code.co_firstlineno):
                    return ast.Module(node.body, [])
    stand_ins: list[Any] = [ast.Attribute(ast.Name(name), name) for name in code.co_names]
    for value in code.co_consts:
        is_tuple = isinstance(value, tuple)
        stand_ins.append(ast.List([*map(ast.Constant, value)]) if is_tuple else ast.Constant(value))
    return ast.Module(stand_ins, [])


def calls_in(*code: ast.AST) -> list[ast.Call]:
    return [node for part in code for node in ast.walk(part) if isinstance(node, ast.Call)]


def closure_of(function: FunctionType) -> dict[str, object]:
    """The variables that it takes from the functions around it."""
    names = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # one that was never set
            names[name] = cell.cell_contents
    return names


def resolved(node: ast.expr, function: FunctionType, owner: type | None) -> object:
    """What a dotted name stands for, or None if only running the code would tell."""
    if isinstance(node, ast.Attribute):
        if ast.unparse(node.value) == "super()" and owner:
            methods = (vars(base).get(node.attr) for base in owner.__mro__)
            return next((m for m in methods if m and inspect.unwrap(m) is not function), None)
        holder = resolved(node.value, function, owner)
        return None if holder is None else inspect.getattr_static(holder, node.attr, None)
    if not isinstance(node, ast.Name):
        return None
    if node.id in ("self", "cls"):
        return owner
    return {**vars(builtins), **function.__globals__, **closure_of(function)}.get(node.id)


def last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def text_of(node: ast.AST, names: Mapping[str, object]) -> str:
    """The text of an expression, given the values of `names`, with UNKNOWN for the rest."""
    match node:
        case ast.Constant(value=str(text)):
            return text
        case ast.Name(id=name) if isinstance(value := names.get(name), str | PurePath):
            return str(value) if not isinstance(value, Enum) else UNKNOWN
        case ast.JoinedStr(values=parts):
            return "".join(text_of(part, names) for part in parts)
        case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
            return text_of(inner, names)
    return UNKNOWN
