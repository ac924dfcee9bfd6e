"""Whether the user's code around an asset, such as an IO manager, is seen to add no data."""

import ast
import builtins
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from types import FunctionType

from drift_watch.lineage.python.known import CONNECTS, PLAIN_METHODS, is_pure, words

# Users' own packages are often called `dagster_something` too, so Dagster's are listed.
_LIBRARY = re.compile(
    r"dagster(_(aws|azure|clickhouse|databricks|deltalake|duckdb|gcp|iceberg|mysql|polars|postgres"
    r"|pyspark|snowflake)(_(pandas|polars|pyspark))?)?|abc|builtins|contextlib|dagster_shared"
    r"|duckdb|_duckdb|psycopg2?|pydantic|snowflake|sqlalchemy|_?sqlite3|typing"
)
_READS = words("load read_csv read_feather read_parquet read_pickle")
_LOADERS = words("load_input load_from_path")
_WRITES = words("dump to_csv to_feather to_parquet to_pickle")
# By their last name: calls that neither fetch data nor change it.
_HARMLESS = CONNECTS.union(
    PLAIN_METHODS,
    words(
        """add_input_metadata add_output_metadata close closing commit debug dispose error exists
        get_asset_identifier get_identifier get_logger get_value info install_extension
        load_extension open Path rollback super UPath warning __init__"""
    ),
)
_SETTING = re.compile(
    r"\s*(set|pragma|install|load)\b(?!.*(search_path|schema))[^;]*;?\s*", re.IGNORECASE
)


def is_of_a_library(thing: object) -> bool:
    module = thing.__name__ if inspect.ismodule(thing) else getattr(thing, "__module__", None)
    return bool(_LIBRARY.fullmatch((module or "").partition(".")[0]))


def adds_no_data(thing: object, owner: type | None = None, seen: tuple[object, ...] = ()) -> bool:
    """Of a class, or of a function, which may be a method of `owner`."""
    thing = inspect.unwrap(getattr(thing, "__func__", thing))  # type: ignore[arg-type]
    if thing in seen or is_of_a_library(thing):
        return True
    if isinstance(thing, type):
        return all(adds_no_data(method, thing, (*seen, thing)) for method in _own_methods(thing))
    if not isinstance(thing, FunctionType) or (source := source_of(thing)) is None:
        return False
    if thing.__name__ in _LOADERS and not _only_reads_its_file(source):
        return False
    allowed = {*_HARMLESS, *(_READS if thing.__name__ in _LOADERS else _WRITES)}
    for call in (n for part in source.body for n in ast.walk(part) if isinstance(n, ast.Call)):
        callee, name = resolved(call.func, thing, owner), last_name(call.func)
        if is_users(callee, thing):
            is_harmless = adds_no_data(callee, owner, (*seen, thing))
        elif name == "execute":
            is_harmless = bool(call.args and _SETTING.fullmatch(_text_of(call.args[0])))
        else:
            is_harmless = name in allowed or _is_plain(callee, ast.unparse(call.func))
        if not is_harmless:
            return False
    return True


@lru_cache(maxsize=256)
def source_of(function: FunctionType) -> ast.FunctionDef | None:
    try:
        node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    except (OSError, SyntaxError, TypeError):
        return None
    return node if isinstance(node, ast.FunctionDef) else None


def sources_reached_by(function: FunctionType) -> Iterator[ast.FunctionDef]:
    """Its own, and those of the user's functions that it calls, at any depth."""
    pending = [function]
    for each in pending:
        if source := source_of(each):
            yield source
            for call in (node for node in ast.walk(source) if isinstance(node, ast.Call)):
                callee = resolved(call.func, each, None)
                if isinstance(callee, FunctionType) and is_users(callee, each):
                    pending += [callee] if callee not in pending else []


def closure_of(function: FunctionType) -> dict[str, object]:
    """The variables that it takes from the functions around it."""
    names = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # one that was never set
            names[name] = cell.cell_contents
    return names


def _own_methods(kind: type) -> Iterator[object]:
    for base in (base for base in kind.__mro__ if not is_of_a_library(base)):
        for name, member in vars(base).items():
            method = getattr(member, "fget", None) or getattr(member, "__func__", member)
            # Python and its libraries add methods of their own to a class, which have no source.
            if isinstance(method, FunctionType) and (source_of(method) or name[:2] != "__"):
                yield method


def _only_reads_its_file(method: ast.FunctionDef) -> bool:
    """It returns what one call reads, as it is, from a path that it has worked out."""
    nodes = list(ast.walk(method))
    reads = [n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) in _READS]
    if [node.value for node in nodes if isinstance(node, ast.Return)] != reads or len(reads) > 1:
        return False
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local |= {parameter.arg for parameter in method.args.args[1:]}
    return all(
        not read.keywords and local & {n.id for n in ast.walk(read) if isinstance(n, ast.Name)}
        for read in reads
    )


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


def is_users(callee: object, caller: FunctionType) -> bool:
    """Whether it is written in the caller's package, or anywhere but among the libraries."""
    callee = getattr(callee, "__func__", callee)
    if not isinstance(callee, FunctionType | type):
        return False
    package = callee.__module__.partition(".")[0]
    is_known = package in {*sys.stdlib_module_names, "pandas", "upath"} or is_of_a_library(callee)
    return package == caller.__module__.partition(".")[0] or not is_known


def _is_plain(callee: object, written: str) -> bool:
    is_dagsters_class = isinstance(callee, type) and callee.__module__.startswith("dagster")
    return is_dagsters_class or is_pure(written) or is_pure(f"builtins.{written}")


def last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _text_of(node: ast.expr) -> str:
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return "".join(str(part.value) if isinstance(part, ast.Constant) else "?" for part in parts)
