"""Whether the user's code around an asset, such as an IO manager, is seen to add no data."""

import ast
import inspect
import re
from collections.abc import Iterator
from types import FunctionType

from drift_watch.lineage.python.known import CONNECTS, PLAIN_METHODS, is_pure, words
from drift_watch.orchestration.loading.python import functions
from drift_watch.orchestration.loading.python.functions import calls_in, last_name, source_of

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
_SETTING = re.compile(r"(?i)\s*(set|pragma|install|load)\b(?!.*(search_path|schema))[^;]*;?\s*")


def adds_no_data(thing: object, owner: type | None = None, seen: tuple[object, ...] = ()) -> bool:
    """Whether a class, a function or a method of `owner` makes only calls that fetch no data."""
    thing = inspect.unwrap(getattr(thing, "__func__", thing))  # type: ignore[arg-type]
    if thing in seen or functions.is_of_a_library(thing):
        return True
    if isinstance(thing, type):
        return all(adds_no_data(method, thing, (*seen, thing)) for method in _own_methods(thing))
    if not isinstance(thing, FunctionType) or (source := source_of(thing)) is None:
        return False
    if thing.__name__ in _LOADERS and not _only_reads_its_file(source):
        return False
    allowed = {*_HARMLESS, *(_READS if thing.__name__ in _LOADERS else _WRITES)}
    for call in calls_in(*source.body):
        callee, name = functions.resolved(call.func, thing, owner), last_name(call.func)
        if functions.is_users(callee, thing):
            is_harmless = adds_no_data(callee, owner, (*seen, thing))
        elif name == "execute":
            statement = functions.text_of(call.args[0], {}) if call.args else ""
            is_harmless = bool(_SETTING.fullmatch(statement))
        else:
            is_dagsters = isinstance(callee, type) and callee.__module__.startswith("dagster")
            spellings = (ast.unparse(call.func), f"builtins.{ast.unparse(call.func)}")
            is_harmless = name in allowed or is_dagsters or any(map(is_pure, spellings))
        if not is_harmless:
            return False
    return True


def _own_methods(kind: type) -> Iterator[object]:
    for base in (base for base in kind.__mro__ if not functions.is_of_a_library(base)):
        for name, member in vars(base).items():
            method = getattr(member, "fget", None) or getattr(member, "__func__", member)
            # Python and its libraries add methods of their own to a class, which have no source.
            if isinstance(method, FunctionType) and (source_of(method) or name[:2] != "__"):
                yield method


def _only_reads_its_file(method: ast.FunctionDef) -> bool:
    """Whether it returns, unchanged, what one call reads from a path that it has worked out."""
    nodes = list(ast.walk(method))
    reads = [call for call in calls_in(method) if last_name(call.func) in _READS]
    if [node.value for node in nodes if isinstance(node, ast.Return)] != reads or len(reads) > 1:
        return False
    local = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    local |= {parameter.arg for parameter in method.args.args[1:]}
    return all(
        not read.keywords and local & {n.id for n in ast.walk(read) if isinstance(n, ast.Name)}
        for read in reads
    )
