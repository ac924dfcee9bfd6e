"""Calls to what is not the asset's own. One that is not known here makes the asset assumed."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import cast

from drift_watch.lineage.flows import NOTHING
from drift_watch.lineage.python import arrow, known, opaque, operations
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.data import Deferred, Frame, Labels, Rows, Series
from drift_watch.lineage.python.names import is_plain_text, name_in, texts_among
from drift_watch.lineage.python.operations import combined, digested, is_data
from drift_watch.lineage.python.pandas import frames, joins, series
from drift_watch.lineage.python.polars import frames as polars_frames
from drift_watch.lineage.python.polars import functions as polars
from drift_watch.lineage.python.polars import methods
from drift_watch.lineage.python.values import (
    GAP,
    PARTITION_HOLES,
    AssetKey,
    Fixed,
    Function,
    NoText,
    Output,
    Outside,
    Plain,
    Value,
    parts_of,
)

SUPPRESSION = Outside("contextlib.suppress()")
# Each gives back its `value`, or as good as.
_WRAPPERS = {
    "dagster.Output": "value output_name",
    "dagster.MaterializeResult": "* value asset_key",
    **dict.fromkeys(known.words("sqlalchemy.text sqlalchemy.sql.text contextlib.closing"), "value"),
    **dict.fromkeys(known.words("textwrap.dedent inspect.cleandoc"), "value"),
    "typing.cast": "other value",
}
_KEEP_THE_INDEX = known.words("Series cut qcut get_dummies", "pandas.")
_KEEP_THE_INDEX |= known.words("cumsum cumprod", "numpy.")
_SHARE_CELLS = known.words("numpy.asarray pandas.Series pandas.Index pandas.Categorical")
LOGGER = Outside("logger")
MAKE_LOGGERS = known.words("logging.getLogger dagster.get_dagster_logger")
METADATA = known.words("metadata tags data_version check_results")  # of Dagster's results
_LOGS = re.compile(
    r"(?i)(.*\.)?_*(log|logger|logging)\.(debug|info|warn|warning|error|exception|critical)"
    r"|builtins\.print|warnings\.warn|context\.(add_output_metadata|add_asset_metadata|log_event)"
)
_ONLY_READ = known.words("info memory_usage select_dtypes query describe glimpse alias to_list")
_ONLY_READ |= polars_frames.METHODS | methods.METHODS - {"append"}
_ONLY_READ |= known.PLAIN_METHODS | frames.METHODS | series.METHODS
# The ways to write the edge of a partition that keep its meaning in SQL.
_SAME_TIME: tuple[tuple[str, list[str]], ...] = (
    ("isoformat", []),
    ("date", []),
    ("strftime", ["%Y-%m-%d"]),
    ("strftime", ["%Y-%m-%d %H:%M:%S"]),
)
_CONTAINERS = (ast.JoinedStr, ast.FormattedValue, ast.Dict, ast.List, ast.Tuple, ast.BinOp)


def call_of(callee: Outside, call: Call) -> Value:
    name = callee.name if callee.is_library else ""
    first = next(iter(call.arguments), None)
    if name in _WRAPPERS:
        return _unwrapped(call.named(_WRAPPERS[name]))
    if name == "dagster.AssetKey" and len(call.values) == 1 and not is_data(first):
        return AssetKey(tuple(call.values))
    if name.startswith("polars.") and (made := polars.call_of(name.removeprefix("polars."), call)):
        return made
    if name in arrow.CONSTRUCTORS:
        return arrow.constructed(call)
    edge, _, method = name.rpartition(".")
    if edge in PARTITION_HOLES and "window" in edge and (method, call.values) in _SAME_TIME:
        return Outside(edge, is_library=True)
    if known.only_uses_arguments(name):
        call.reader.database.note_file(method, call.values)
        is_of_pandas = name.startswith("pandas.")
        return opaque.computed(call.values, call, call.refusal() if is_of_pandas else None)
    if name == "builtins.len" and isinstance(first, list | dict):
        return operations.made_from([operations.count_of(first)], call.line)
    is_of_frames = isinstance(first, list) and any(isinstance(p, Frame) for p in parts_of(first))
    if name == "builtins.sorted" and is_of_frames and not call.keywords:  # by the partitions' keys
        return [*cast(list[Value], first), GAP]
    if name.startswith("pandas.") and (made := _pandas(name.removeprefix("pandas."), call)):
        return made
    if name in MAKE_LOGGERS:
        return LOGGER
    if name == "contextlib.suppress":
        return SUPPRESSION
    if name == "builtins.len" and isinstance(first, Frame | OpaqueTable | Labels):
        return frames.size_of(first.contents.rows if isinstance(first, OpaqueTable) else first.rows)
    if name in ("builtins.list", "builtins.tuple") and isinstance(first, list):
        return list(first) if name == "builtins.list" else Fixed(first)
    if name == "builtins.dict" and not call.arguments:
        return dict(call.keywords)
    if callee.is_pure or name == "pathlib.Path":
        return _pure(name, call)
    if callee.is_library and known.only_computes(name):
        raise call.refusal()
    has_access = not callee.is_library or any(
        isinstance(part, Connection) or (isinstance(part, Outside) and not part.is_pure)
        for part in parts_of(call.values)
    )
    raise call.unseen(may_read_any_table=has_access or not is_data(call.values))


def _unwrapped(call: Call) -> Value:
    """Its value and, in a step that has several outputs, which of them that is."""
    value, name, key = call.get("value"), call.get("output_name"), call.get("asset_key")
    if all(len(op.outputs) == 1 for op in call.reader.database.code.ops):
        return value
    key = key.parts[0] if isinstance(key, AssetKey) else key
    if parts := texts_among([key]) or texts_among(key):
        return Output(value, "/".join(map(str, parts)), is_of_asset=True)
    return Output(value, str(name), is_of_asset=False) if is_plain_text(name) else value


def _pure(name: str, call: Call) -> Value:
    line, parts = call.line, list(parts_of(call.values))
    if name == "builtins.isinstance":  # the classes are only named
        return NoText(tuple(p for p in parts_of(call.arguments[:1]) if isinstance(p, Series)))
    if any(isinstance(part, Frame | OpaqueTable) for part in parts):
        return opaque.computed(call.values, call, call.refusal("an entire DataFrame"))
    if name.startswith("numpy."):
        _refuse_output(name.removeprefix("numpy."), call)
    values = call.values
    if any(isinstance(part, Function) for part in parts):
        given = [part for part in parts if not isinstance(part, Function)]
        each = digested(given, "select", line) if is_data(given) else Series(NOTHING, Rows())
        values = [call.results(values, each)]
    if not is_data(values):
        return Plain(tuple(values))
    if name in known.ROW_BY_ROW_FUNCTIONS and (name, len(values)) != ("numpy.where", 1):
        return combined(values, line)
    columns = operations.series_in(values, line)
    reads_index = name == "builtins.dict" or operations.may_read_index(values)
    labels = [Labels.of(column.rows, line) for column in columns if reads_index]
    bases = (column.base for column in columns if name in _SHARE_CELLS)
    result = digested([values, labels], "select", line)
    adds_columns = name == "builtins.sum" and not isinstance(values[0], Series)
    if name in _KEEP_THE_INDEX or adds_columns:
        result = operations.with_its_index(values, line)
    return replace(result, base=next(filter(None, bases), None))


def _refuse_output(function: str, call: Call) -> None:
    """NumPy writes into an array that is given after the operands, or as `out`."""
    import numpy as np

    most = {"round": 2, "nan_to_num": 1, "dot": 2}.get(function, 3)
    if len(call.arguments) > getattr(getattr(np, function, None), "nin", most):
        raise call.refusal("an output argument")
    if others := call.keywords.keys() - known.NUMPY_KEYWORDS:
        raise call.refusal(f"the argument {min(others)}")


def _pandas(name: str, call: Call) -> Value:
    line = call.line
    if name == "merge":
        call = call.named(f"left {joins.MERGE}")
        return joins.merge(joins.frame_of(call.get("left"), line), call)
    if name == "concat":
        return joins.concat(call.named("objs * axis ignore_index sort join"))
    if name == "DataFrame":
        return joins.constructed(call.named("data index columns dtype"))
    if name == "col":
        column = name_in(call.named("name").get("name"), line)
        return Deferred(lambda frame: frame.column(column, line))
    if name == "Grouper":
        return name_in(call.named("key * freq sort closed label").get("key"), line)
    if name == "NamedAgg":
        call = call.named("column aggfunc")
        return [call.get("column"), call.get("aggfunc")]
    return None


def is_log(callee: Value) -> bool:
    return isinstance(callee, Outside) and _LOGS.fullmatch(callee.name) is not None


def to_follow(node: ast.expr, variables: Mapping[str, Value]) -> Iterator[ast.expr]:
    """The parts of what is logged that may do more than read."""
    if isinstance(node, ast.Starred):
        node = node.value
    if _only_reads(node, variables):
        return
    if not isinstance(node, _CONTAINERS):
        yield node
        return
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.expr):
            yield from to_follow(part, variables)


def _only_reads(node: ast.AST, variables: Mapping[str, Value]) -> bool:
    if (outside := _outside(node, variables)) is not None:
        is_expression = outside.name.removeprefix("polars.") in polars.FUNCTIONS
        return (
            outside.is_pure
            or outside.name == "builtins.type"
            or (is_expression and outside.is_library)
        )
    if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await):
        return False
    if isinstance(node, ast.Name):
        parts = parts_of([variables.get(node.id)])
        return not any(isinstance(part, Function | Connection) for part in parts)
    if isinstance(node, ast.Call):
        is_method = isinstance(node.func, ast.Attribute) and node.func.attr in _ONLY_READ
        may_write = {keyword.arg for keyword in node.keywords} & {
            "inplace",
            "in_place",
            "out",
            "buf",
            None,
        }
        if may_write or not (is_method or _outside(node.func, variables)):
            return False
    return all(_only_reads(part, variables) for part in ast.iter_child_nodes(node))


def _outside(node: ast.AST, variables: Mapping[str, Value]) -> Outside | None:
    if isinstance(node, ast.Attribute) and (owner := _outside(node.value, variables)):
        return Outside(f"{owner.name}.{node.attr}", owner.is_library)
    value = variables.get(node.id) if isinstance(node, ast.Name) else None
    return value if isinstance(value, Outside) else None
