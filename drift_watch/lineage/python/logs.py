"""Logs and metadata. What goes into them does not count, but working that out could change data."""

import ast
import re
from collections.abc import Iterator, Mapping

from drift_watch.lineage.python.known import PLAIN_METHODS, words
from drift_watch.lineage.python.pandas import frames, series
from drift_watch.lineage.python.pandas.data import Connection
from drift_watch.lineage.python.values import Function, Outside, Value, parts_of

LOGGER = Outside("logger")
MAKE_LOGGERS = words("logging.getLogger dagster.get_dagster_logger")
METADATA = words("metadata tags data_version check_results")  # of Dagster's results
_LOGS = re.compile(
    r"(.*\.)?_*(log|logger|logging)\.(debug|info|warn|warning|error|exception|critical)"
    r"|builtins\.print|warnings\.warn|context\.(add_output_metadata|add_asset_metadata|log_event)",
    re.IGNORECASE,
)
_ONLY_READ = (
    PLAIN_METHODS | frames.METHODS | series.METHODS | words("info memory_usage select_dtypes query")
)
_JUST_HOLD = (ast.JoinedStr, ast.FormattedValue, ast.Dict, ast.List, ast.Tuple, ast.BinOp)


def is_log(callee: Value) -> bool:
    return isinstance(callee, Outside) and _LOGS.fullmatch(callee.name) is not None


def to_follow(node: ast.expr, variables: Mapping[str, Value]) -> Iterator[ast.expr]:
    """The parts of what is logged that may do more than read."""
    if isinstance(node, ast.Starred):
        node = node.value
    if _only_reads(node, variables):
        return
    if not isinstance(node, _JUST_HOLD):
        yield node
        return
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.expr):
            yield from to_follow(part, variables)


def _only_reads(node: ast.AST, variables: Mapping[str, Value]) -> bool:
    if (outside := _outside(node, variables)) is not None:
        return outside.is_pure or outside.name == "builtins.type"
    if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
        return False
    if isinstance(node, ast.Name):
        held = parts_of([variables.get(node.id)])
        return not any(isinstance(part, Function | Connection) for part in held)
    if isinstance(node, ast.Call):
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr in _ONLY_READ
        may_write = {keyword.arg for keyword in node.keywords} & {"inplace", "out", "buf", None}
        if may_write or not (is_method or _outside(node.func, variables)):
            return False
    return all(_only_reads(part, variables) for part in ast.iter_child_nodes(node))


def _outside(node: ast.AST, variables: Mapping[str, Value]) -> Outside | None:
    if isinstance(node, ast.Attribute) and (owner := _outside(node.value, variables)):
        return Outside(f"{owner.name}.{node.attr}", owner.is_library)
    value = variables.get(node.id) if isinstance(node, ast.Name) else None
    return value if isinstance(value, Outside) else None
