"""What Polars does with a frame, eager or lazy. A method that is not here is not understood."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from drift_watch.lineage.flows import NOTHING, merged, mixed
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import ARROW, OpaqueTable
from drift_watch.lineage.python.data import (
    Column,
    Expression,
    Frame,
    PolarsSeries,
)
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import is_plain_text, line_of, name_in, names_in, texts_among
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.pandas import frames as pandas_frames
from drift_watch.lineage.python.polars import expressions, functions
from drift_watch.lineage.python.polars.columns import as_used, given_in, uses, with_columns
from drift_watch.lineage.python.polars.expressions import as_value, every_column, flow_of, many
from drift_watch.lineage.python.polars.groups import by_time, group_by
from drift_watch.lineage.python.polars.joins import join
from drift_watch.lineage.python.values import GAP, Value, not_understood

_UNCHANGED = words("cache clone collect lazy rechunk set_sorted shrink_to_fit")
_BY_POSITION = words("clear first gather_every head last limit reverse sample slice tail")
_FOR_EACH_COLUMN = words(
    """cast count fill_nan fill_null interpolate max mean median min null_count product quantile
    shift std sum var"""
)
# They give values that are made of all the columns.
_DIGESTS = words(
    """collect_schema estimated_size is_duplicated is_unique item iter_rows n_unique row rows
    to_dict to_dicts to_numpy to_series"""
)
_ORDERING = words("descending maintain_order multithreaded nulls_last reverse")
_AS_OF = "by by_left by_right strategy tolerance allow_exact_matches check_sortedness"
_JOINING = "left_on right_on suffix coalesce allow_parallel force_parallel"


def method(frame: Frame, name: str, call: Call) -> Value:
    line = call.line
    if name in _UNCHANGED:
        call.decide_by(call.values)
        call.reader.note_use_of_data()
        return frame.copy()
    if name in _BY_POSITION:
        return frame.kept_by(digested(call.values, "rank", line).flow | frame.rows.order)
    if name in _FOR_EACH_COLUMN:
        return with_columns(frame, _changed(frame, name, call).on(frame, call), line)
    if name in _DIGESTS:
        others = flow_of(as_value(call.values, line).on(frame, call))
        result = digested([frame.as_series(line)], "aggregate", line)
        if name == "to_series":
            return PolarsSeries(result.flow | others, result.rows, is_no_text=True)
        return replace(result, flow=result.flow | others)
    if name == "pipe":
        function, *given = call.arguments
        return call.reader.apply(function, line, frame, *given, **call.keywords)
    if name not in _METHODS:
        raise call.refusal()
    work, signature = _METHODS[name]
    return work(frame, call if signature is None else call.named(signature))


def attribute(frame: Frame, name: str, line: int) -> Value:
    if name in ("height", "shape"):
        return replace(pandas_frames.size_of(frame.rows), is_no_text=True)
    if name in ("columns", "width"):
        return pandas_frames.attribute(frame, "columns", line)
    if name in ("schema", "dtypes"):
        return digested([frame.as_series(line)], "select", line)
    raise not_understood(f"uses .{name}", line)


def item(frame: Frame, key: Value, call: Call) -> Value:
    """`frame[key]`"""
    if isinstance(key, str) and is_plain_text(key) and not expressions.is_pattern(key):
        return frame.column(key, line_of(key, call.line))
    if isinstance(key, list) and key and texts_among(key):
        return _select(frame, replace(call, arguments=[key]))
    if isinstance(key, slice) and all(isinstance(n, int | None) for n in (key.start, key.stop)):
        return method(frame, "slice", replace(call, arguments=[key.step]))
    raise not_understood("picks rows or columns by position", call.line)


def _select(frame: Frame, call: Call) -> Frame:
    result = with_columns(Frame({}, frame.rows, is_polars=True), given_in(frame, call), call.line)
    result.is_whole = frame.is_whole and many(call.arguments, call.line).is_many
    return result


def _changed(frame: Frame, name: str, call: Call) -> Expression:
    """Each column, after a method that works on each apart."""
    line, first = call.line, next(iter(call.values), None)
    if name == "cast" and isinstance(first, dict):  # its keys only pick the columns
        call = replace(call, arguments=[*first.values()], keywords={})
    return cast(Expression, expressions.method(every_column(line), name, call))


def _filter(frame: Frame, call: Call) -> Frame:
    flow = flow_of(expressions.conditions(call).on(frame, call))
    return frame.kept_by(as_used(flow, "filter", call))


def _ordering(frame: Frame, call: Call) -> Flow:
    call.decide_by([value for name, value in call.keywords.items() if name in _ORDERING])
    keys = [value for name, value in call.keywords.items() if name not in _ORDERING]
    return mixed(uses(frame, [*call.arguments, *keys], "rank", call))


def _sort(frame: Frame, call: Call) -> Frame:
    return frame.but(rows=replace(frame.rows, order=frame.rows.order | _ordering(frame, call)))


def _top(frame: Frame, call: Call) -> Frame:
    keys = uses(frame, call.get("by"), "rank", call)
    return frame.kept_by(keys | frame.rows.order)


def _unique(frame: Frame, call: Call) -> Frame:
    return frame.kept_by(uses(frame, call.get("subset"), "deduplicate", call) | frame.rows.order)


def _drop(frame: Frame, call: Call) -> Frame:
    given = [part for value in call.arguments for part in texts_among(value) or [value]]
    names = [n for n in given if isinstance(n, str) and not expressions.is_pattern(n)]
    errors = "raise" if call.get("strict", True) is True else "ignore"
    result = pandas_frames.dropped(
        frame, replace(call, keywords={"columns": names, "errors": errors})
    )
    if others := [value for value in given if value not in names]:  # any column may be left
        many(others, call.line)
        result.rest = result.rest or NOTHING
    return result


def _rename(frame: Frame, call: Call) -> Frame:
    return pandas_frames.renamed(frame, replace(call, keywords={"columns": call.get("mapping")}))


def _unnest(frame: Frame, call: Call) -> Frame:
    flow = uses(frame, call.arguments or None, "select", call)
    return with_columns(frame, [Column(None, mixed(flow))], call.line)


def _numbered(frame: Frame, call: Call) -> Frame:
    name = name_in(call.get("name", "index"), call.line)
    return frame.with_column(name, frame.rows.order)


def _unpivot(frame: Frame, call: Call) -> Frame:
    line, index = call.line, many([call.get("index") or []], call.line).on(frame, call)
    values = mixed(uses(frame, call.get("on") or None, "select", call))
    names = [call.get("variable_name") or "variable", call.get("value_name") or "value"]
    variable, value = names_in(names, line)
    columns = [*index, Column(variable, NOTHING), Column(value, values)]
    return with_columns(Frame({}, frame.rows, is_polars=True), columns, line)


def _pivot(frame: Frame, call: Call) -> Frame:
    """Without `index` or `values`, it takes all the other columns for that."""
    parts = [("on", "group"), ("index", "group"), ("values", "aggregate")]
    flow = merged(uses(frame, call.get(name), use, call) for name, use in parts)  # type: ignore[arg-type]
    rows = frame.rows.changed_by(flow | frame.rows.order)
    return Frame({}, rows, rest=flow, is_polars=True)


def _to_pandas(frame: Frame, call: Call) -> Frame:
    return replace(frame.copy(), is_polars=False)


def _partitions(frame: Frame, call: Call) -> Value:
    part = frame.kept_by(uses(frame, call.get("by"), "group", call))
    call.decide_by(pandas_frames.size_of(part.rows))
    return [part, GAP]


# With no signature, a method takes any number of expressions.
_METHODS: dict[str, tuple[Callable[[Frame, Call], Value], str | None]] = {
    "bottom_k": (_top, "k * by reverse"),
    "drop": (_drop, None),
    "drop_nans": (lambda f, c: f.kept_by(uses(f, c.get("subset"), "filter", c)), "subset"),
    "drop_nulls": (lambda f, c: f.kept_by(uses(f, c.get("subset"), "filter", c)), "subset"),
    "explode": (lambda f, c: f.kept_by(uses(f, c.arguments or None, "expand", c)), None),
    "filter": (_filter, None),
    "get_column": (lambda f, c: f.column(name_in(c.get("name"), c.line), c.line), "name"),
    "group_by": (group_by, None),
    "group_by_dynamic": (
        by_time,
        "index_column * every period offset include_boundaries closed label group_by start_by",
    ),
    "hstack": (lambda f, c: functions.concatenated([f, c.get("other")], "horizontal", c), "other"),
    "is_empty": (lambda frame, _: pandas_frames.size_of(frame.rows), ""),
    "join": (join, f"other on how * {_JOINING} validate nulls_equal join_nulls maintain_order"),
    "join_asof": (
        join,
        f"other * on {_JOINING} {_AS_OF}",
    ),
    "partition_by": (_partitions, "by * maintain_order"),
    "pivot": (_pivot, "on * index values aggregate_function maintain_order sort_columns separator"),
    "remove": (_filter, None),
    "rename": (_rename, "mapping * strict"),
    "rolling": (by_time, "index_column * period offset closed group_by"),
    "select": (_select, None),
    "sort": (_sort, None),
    "to_arrow": (lambda frame, _: OpaqueTable(replace(frame.copy(), is_polars=False), ARROW), ""),
    "to_pandas": (_to_pandas, "* use_pyarrow_extension_array"),
    "top_k": (_top, "k * by reverse"),
    "unique": (_unique, "subset * keep maintain_order"),
    "unnest": (_unnest, None),
    "unpivot": (_unpivot, "on * index variable_name value_name"),
    "vstack": (lambda f, c: functions.concatenated([f, c.get("other")], "vertical", c), "other"),
    "with_columns": (
        lambda frame, call: with_columns(frame, given_in(frame, call), call.line),
        None,
    ),
    "with_row_index": (_numbered, "name offset"),
}
METHODS = frozenset({*_METHODS, *_UNCHANGED, *_BY_POSITION, *_FOR_EACH_COLUMN, *_DIGESTS})
