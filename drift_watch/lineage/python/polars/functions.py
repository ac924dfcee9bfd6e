"""The functions of the `polars` module, other than those that read a file or a database."""

from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, merged, used
from drift_watch.lineage.python import data
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.data import Column, Expression, Frame, PolarsSeries, Rows
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import is_plain_text, names_in, texts_among
from drift_watch.lineage.python.operations import digested, unusable
from drift_watch.lineage.python.pandas import joins
from drift_watch.lineage.python.polars import expressions, methods
from drift_watch.lineage.python.polars.expressions import as_value, every_column, flow_of, many
from drift_watch.lineage.python.values import GAP, Outside, Value, parts_of

_BY_NAME = words("vertical vertical_relaxed diagonal diagonal_relaxed")
_MAKE_FRAMES = words("DataFrame LazyFrame from_arrow from_dict from_dicts from_pandas from_records")
_OPTIONS = words("ddof eager ignore_nulls interval separator time_unit time_zone")
FUNCTIONS = methods.SHORTHANDS | methods.OF_COLUMNS | words("col exclude len lit when")


def call_of(name: str, call: Call) -> Value:
    """`name` is without `polars.`. None for a function that is not known."""
    line, given = call.line, call.values
    if name in _MAKE_FRAMES:
        return _constructed(call)
    if name == "concat":
        call = call.named("items * how rechunk parallel strict")
        return concatenated(call.get("items"), call.get("how", "vertical"), call)
    if name == "Series":
        flow = digested(given, "select", line).flow
        is_named = bool(call.arguments) and is_plain_text(given[0])
        own = names_in(given[0], line)[0].casefold() if is_named else None
        return PolarsSeries(flow, Rows(flow), own, is_no_text=True)
    if name == "col":
        return _picked(given, line)
    if name == "lit":
        typed = as_value(given[1:], line)
        return expressions.with_arguments(expressions.literal(given[0], line), typed)
    if name == "when":
        return replace(expressions.conditions(call), namespace="when")
    if name == "exclude" or (name == "all" and not given):
        return without(given, line)
    if name.startswith("selectors.") or name == "nth" or (name in ("first", "last") and not given):
        call.decide_by([p for p in parts_of(given) if not getattr(p, "is_selector", False)])
        return replace(every_column(line, is_unsure=True), is_selector=name.startswith("sel"))
    if name in ("len", "count", "element") and not given:
        return Expression(lambda *_: [Column(None if name == "element" else name, NOTHING)])
    if name in methods.SHORTHANDS and call.arguments and all(map(is_plain_text, call.arguments)):
        return expressions.method(_picked(call.arguments, line), name, replace(call, arguments=[]))
    if name in methods.OF_COLUMNS | methods.RANGES and not call.get("eager"):
        return _of_columns(name, call)
    return None


def without(excluded: list[Value], line: int) -> Expression:
    """`pl.exclude`, or `pl.all` and its `exclude`."""
    flat = [part for value in excluded for part in texts_among(value) or [value]]
    names = [n for n in flat if isinstance(n, str) and is_plain_text(n)]
    names = [name for name in names if not expressions.is_pattern(name)]
    columns = every_column(line, is_unsure=len(names) < len(flat), without=names)
    others = [part for part in parts_of(flat) if not getattr(part, "is_selector", False)]
    if others:
        return expressions.with_arguments(columns, as_value(others, line))
    return replace(columns, excluded=tuple(flat))


def _picked(given: list[Value], line: int) -> Expression:
    """`pl.col`, which takes names or types."""
    parts = list(parts_of(given))
    if parts and all(isinstance(p, Outside) and p.name.startswith("polars.") for p in parts):
        return every_column(line, is_unsure=True)
    if given == ["*"]:
        return without([], line)
    is_one = len(given) == 1 and isinstance(given[0], str)
    columns = many(given, line, lambda name, _: expressions.named(names_in(name, line)[0], line))
    return columns if is_one else replace(columns, is_many=True)


def _of_columns(name: str, call: Call) -> Expression:
    line = call.line
    keys = () if name == "struct" else _OPTIONS  # its keywords name its fields
    options = [value for key, value in call.keywords.items() if key in keys]
    others = [value for key, value in call.keywords.items() if key not in keys]
    given = list(call.arguments)
    if name in ("format", "repeat"):  # the first is a value, though a format can name columns
        if name == "format" and not (
            is_plain_text(given[0]) and "{" not in str(given[0]).replace("{}", "")
        ):
            raise call.refusal("a format that may name columns")
        options.append(given.pop(0))
    if name in methods.RANGES or name in ("date", "datetime", "duration", "time", "format"):
        given, others = [expressions.perhaps_a_column(v, line) for v in (*given, *others)], []
    parts = many([*given, *others, as_value(options, line)], line, expressions.perhaps_a_column)

    def on(frame: Frame, call: Call) -> list[Column]:
        columns = parts.on(frame, call)
        reshapes = name in methods.RANGES or any(column.reshapes for column in columns)
        return [Column(None, flow_of(columns), reshapes, length=merged(c.length for c in columns))]

    return expressions.with_arguments(Expression(on, parts.is_many), many([], line))


def _constructed(call: Call) -> Frame:
    harmless = words("infer_schema_length nan_to_null rechunk schema_overrides strict")
    call.decide_by([value for name, value in call.keywords.items() if name in harmless])
    keywords = {name: value for name, value in call.keywords.items() if name not in harmless}
    call = replace(call, keywords=keywords).named("data schema * orient")
    given, line = call.get("data"), call.line
    if isinstance(given, Frame | OpaqueTable):
        if call.keywords.keys() != {"data"}:
            raise call.refusal("a schema, which may rename the columns")
        frame = given.contents if isinstance(given, OpaqueTable) else given
        return frame.in_polars()
    if isinstance(given, dict) and GAP not in given and call.keywords.keys() == {"data"}:
        frame = joins.constructed(call)
        # Its series are lined up by position.
        return frame.kept_by(frame.rows.order).in_polars()
    flow = digested(call.values, "select", line).flow
    return Frame({}, Rows(flow), rest=flow).in_polars()


def concatenated(items: Value, how: Value, call: Call) -> Frame:
    if not isinstance(items, list) or how not in (*_BY_NAME, "horizontal"):
        raise call.refusal("something other than a list of frames to stack")
    frames = [item for item in items if isinstance(item, Frame)]
    for item in (item for item in items if item is not GAP and not isinstance(item, Frame)):
        raise unusable(item, call.line)
    result = data.one_of(frames) if GAP in items and frames else data.stacked(frames or [_EMPTY])
    if how == "horizontal":
        result = result.kept_by(used(result.rows.alignment, "join", call.line))
    return result.in_polars()


_EMPTY = Frame({}, Rows(), rest=NOTHING)
