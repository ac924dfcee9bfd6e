"""Polars expressions: the columns that each gives in a frame, and what can change them."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from drift_watch.lineage.flows import NOTHING, merged, mixed, used
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Column, Expression, Frame, PolarsSeries, Rows, Series
from drift_watch.lineage.python.known import PLAIN_METHODS
from drift_watch.lineage.python.names import is_plain_text, line_of, name_in, names_in, texts_among
from drift_watch.lineage.python.operations import digested, is_no_text
from drift_watch.lineage.python.pandas.series import through
from drift_watch.lineage.python.polars import methods
from drift_watch.lineage.python.values import GAP, Function, Value, lost, not_understood, parts_of

_RUN_TIME_NAMES = "gives Polars a value that may name a column, and is only known at run time"


def every_column(line: int, *, is_unsure: bool = False, without: Iterable[str] = ()) -> Expression:
    """Unsure, it stands for a choice that does not name the columns, as by type or by pattern."""
    excluded = list(without)

    def on(frame: Frame, _: Call) -> list[Column]:
        gone = {name.casefold() for name in excluded if frame.spells(name)}
        columns = [
            Column(frame.spelt.get(n, n), used(flow, "select", line), False, is_unsure, True)
            for n, flow in frame.columns.items()
            if n not in gone
        ]
        return columns if frame.rest is None else [*columns, Column(None, frame.rest)]

    return Expression(on, is_many=True)


def is_pattern(name: str) -> bool:
    return name == "*" or (name.startswith("^") and name.endswith("$"))


def named(name: str, line: int) -> Expression:
    if is_pattern(name):
        return every_column(line, is_unsure=name != "*")
    place = line_of(name, line)
    return Expression(lambda f, _: [Column(name, f.column(name, place).flow, is_root=True)])


def literal(value: Value, line: int) -> Expression:
    parts = [p.as_series(line) if isinstance(p, Frame) else p for p in parts_of([value])]
    flow = digested(parts, "select", line).flow
    name = value.name if isinstance(value, PolarsSeries) else None
    is_constant = isinstance(value, str | int | float | None)
    # A series has a length of its own, and its name is known only in lower case.
    column = Column("literal" if is_constant else name, flow, is_unsure=name is not None)
    column = column._replace(length=flow)
    return Expression(lambda *_: [column])


def one(value: Value, line: int) -> Expression:
    """Where Polars takes one expression. Text names a column."""
    if isinstance(value, Expression):
        return value
    if is_plain_text(value):
        return named(name_in(value, line), line)
    if not is_no_text(value):
        raise lost(_RUN_TIME_NAMES, line)
    return literal(value, line)


def many(values: Iterable[Value], line: int, each: Callable[..., Expression] = one) -> Expression:
    """Where it takes any number of them, or a list."""
    given, parts = list(values), list[Expression]()
    for value in (value for value in given if value is not GAP):
        if isinstance(value, list):
            parts.append(many(value, line, each))
        elif texts := texts_among(value):
            parts.append(many(texts, line, each))
        elif isinstance(value, Expression | PolarsSeries | str | int | float | None):
            parts.append(each(value, line))
        else:
            raise lost(_RUN_TIME_NAMES, line)

    def on(frame: Frame, call: Call) -> list[Column]:
        columns = [column for part in parts for column in part.on(frame, call)]
        return [c._replace(is_unsure=True) for c in columns] if GAP in given else columns

    return Expression(on, is_many=any(part.is_many for part in parts))


def perhaps_a_column(value: Value, line: int) -> Expression:
    """An argument whose text may name a column, or be an option such as `closed="left"`."""
    if isinstance(value, list):
        parts = [perhaps_a_column(item, line) for item in value if item is not GAP]
        return many(parts, line)
    if not (isinstance(value, str) and is_plain_text(value)) or is_pattern(value):
        return one(value, line)

    def on(frame: Frame, call: Call) -> list[Column]:
        if value.casefold() in frame.columns:
            return named(value, line).on(frame, call)
        return [Column(None, frame.rest or NOTHING)]

    return Expression(on)


def as_value(value: Value, line: int) -> Expression:
    """An argument whose text is a value."""
    parts = list(parts_of([value]))
    inner = [part for part in parts if isinstance(part, Expression)]
    return many([*inner, literal([part for part in parts if part not in inner], line)], line)


def flow_of(columns: Iterable[Column]) -> Flow:
    return merged(column.flow for column in columns)


def with_arguments(owner: Expression, arguments: Expression) -> Expression:
    """Each of the owner's columns, as it depends on the arguments too."""

    def on(frame: Frame, call: Call) -> list[Column]:
        others = arguments.on(frame, call)
        flow, reshapes = flow_of(others), any(other.reshapes for other in others)
        # A value may depend on its place among the rows. The order is part of any result anyway.
        return [
            column._replace(
                flow=mixed(column.flow | flow) | frame.rows.order,
                reshapes=column.reshapes or reshapes,
                length=column.length | merged(other.length for other in others),
                is_root=column.is_root and not arguments.is_many,
                is_unsure=column.is_unsure or arguments.is_many,
            )
            for column in owner.on(frame, call)
        ]

    return Expression(on, owner.is_many or arguments.is_many)


def each_column(owner: Expression, change: Callable[[Column], Column]) -> Expression:
    return Expression(lambda frame, call: [*map(change, owner.on(frame, call))], owner.is_many)


def unnamed(owner: Expression) -> Expression:
    return each_column(owner, lambda column: column._replace(name=None, is_root=False))


def aliased(owner: Expression, name: Value, line: int) -> Expression:
    if not (isinstance(name, str) and is_plain_text(name)):
        return unnamed(with_arguments(owner, literal(name, line)))
    return each_column(owner, lambda column: column._replace(name=name, is_root=False))


def operated(sides: list[Value], line: int) -> Expression:
    """The result of an operator, of which one side or both are expressions."""
    first, *others = sides
    if not isinstance(first, Expression):
        return unnamed(with_arguments(literal(None, line), as_value(sides, line)))
    if first.is_selector and all(getattr(other, "is_selector", False) for other in others):
        return first  # which may be any of the columns already
    return with_arguments(first, as_value(others, line))


def tested(owner: Expression, test: Callable[[str], str | bool]) -> Expression:
    """Leave out the moves to which `test` gives the same result."""
    return each_column(owner, lambda c: c._replace(flow=through(Series(c.flow, Rows()), test).flow))


def attribute(owner: Expression, name: str, line: int) -> Expression:
    if name not in methods.NAMESPACES or owner.namespace:
        raise not_understood(f"uses .{name} of a Polars expression", line)
    return replace(owner, namespace=name, is_selector=False)


def method(owner: Expression, name: str, call: Call) -> Value:
    space, line, first = owner.namespace, call.line, next(iter(call.values), None)
    owner = replace(owner, namespace="")
    if space == "name":
        return _renamed(owner, name, call)
    if space == "when" and name == "then":  # which gives the name
        return each_column(with_arguments(one(first, line), owner), _not_root)
    if space == "struct" and name in ("field", "unnest"):
        is_one = len(call.values) == 1 and isinstance(first, str) and not is_pattern(first)
        fields = with_arguments(owner, as_value(call.values, line))
        return aliased(fields, first, line) if is_one else replace(unnamed(fields), is_many=True)
    if name == "alias":
        return aliased(owner, first, line)
    if name == "pipe":
        return call.reader.apply(first, line, owner, *call.arguments[1:], **call.keywords)
    if name == "exclude":  # wherever it stands, it is about the columns that were picked first
        return with_arguments(each_column(owner, _unsure), as_value(call.values, line))
    if name in methods.OF_TEXT and not call.values:
        return tested(owner, methods.OF_TEXT[name])
    if name == "is_in" and len(call.values) == 1 and (choices := texts_among(first)):
        return tested(owner, frozenset(choices).__contains__)
    if name not in methods.METHODS:
        raise call.refusal()
    result = with_arguments(owner, _arguments(name, space, call))
    if name == "explode" or (name in methods.RESHAPING and not space) or "explode" in call.values:
        return each_column(result, lambda column: column._replace(reshapes=True))
    if name in methods.AGGREGATES and not space:
        return each_column(result, lambda c: _aggregated(c, line))
    return result


def _not_root(column: Column) -> Column:
    return column._replace(is_root=False)


def _unsure(column: Column) -> Column:
    return column._replace(is_unsure=True)


def _aggregated(column: Column, line: int) -> Column:
    own = (
        m._replace(use="aggregate", line=m.line or line) if m.use == "select" else m
        for m in column.flow
    )
    return column._replace(flow=frozenset(own), reshapes=False, length=NOTHING)


def conditions(call: Call) -> Expression:
    """Those of `filter` or `when`, where `a=1` compares the column `a`."""
    for text in (value for value in call.arguments if isinstance(value, str)):
        if not text.isidentifier():  # in Spark, that would be SQL
            raise lost("filters by a condition that is written as text", call.line)
    pairs = ([named(name, call.line), value] for name, value in call.keywords.items())
    return many([*call.arguments, *(operated(pair, call.line) for pair in pairs)], call.line)


def _arguments(name: str, space: str, call: Call) -> Expression:
    line = call.line
    if name in ("filter", "when"):
        return conditions(call)
    if name in methods.TAKE_LISTS:
        columns = [value for key, value in call.keywords.items() if key not in methods.OPTIONS]
        options = [value for key, value in call.keywords.items() if key in methods.OPTIONS]
        columns = [perhaps_a_column(value, line) for value in columns]
        return many([*call.arguments, *columns, as_value(options, line)], line, perhaps_a_column)
    takes_values = name in methods.TAKE_VALUES and (space, name) != ("dt", "replace")
    parts = [
        _applied(value, call)
        if isinstance(value, Function)
        else as_value(value, line)
        if takes_values or (name == "is_in" and isinstance(value, list))
        else perhaps_a_column(value, line)
        for value in call.values
    ]
    return many(parts, line)


def _applied(function: Function, made: Call) -> Expression:
    """What a function of the user's adds to the values that it is given."""

    def on(_: Frame, call: Call) -> list[Column]:
        def added() -> Flow:
            result = call.reader.repeat(function, made.line, PolarsSeries(NOTHING, Rows()))
            return flow_of(literal(result, made.line).on(_, call))

        now = added()
        # A lazy frame calls it later, when the variables that it uses may hold other data.
        call.reader.whenever_data_changes(lambda: call.decide_by(Series(added() - now, Rows())))
        return [Column(None, now)]

    return Expression(on)


def _renamed(owner: Expression, name: str, call: Call) -> Expression:
    if name not in ("keep", "prefix", "suffix", "to_lowercase", "to_uppercase", "map"):
        raise call.refusal()
    if name == "map" or not all(map(is_plain_text, call.values)):
        return unnamed(with_arguments(owner, _arguments("map_elements", "", call)))
    text = "".join(names_in(call.values, call.line))

    def renamed(column: Column) -> Column:
        if column.name is None or not column.is_root:  # releases differ on which name they take
            return column._replace(name=None, is_root=False)
        new = text + column.name if name == "prefix" else column.name + text
        return column._replace(name=str(methods.OF_TEXT.get(name, str)(new)), is_root=False)

    return each_column(owner, renamed)


def of_series(series: PolarsSeries, name: str, call: Call) -> Value:
    """A method of a series, or of one value that was taken from it."""
    line, first = call.line, next(iter(call.values), None)
    if name in ("alias", "rename"):
        call.decide_by(first)
        return replace(
            series, name=name_in(first, line).casefold() if is_plain_text(first) else None
        )
    is_of_value = name in ("to_list", "to_numpy", "to_pandas", "is_empty", "item")
    is_of_value |= name in PLAIN_METHODS and not series.is_no_text
    if (
        name == "append"
        or "in_place" in call.keywords
        or not (is_of_value or name in methods.METHODS)
    ):
        raise call.refusal()
    frame = Frame({}, series.rows, rest=series.flow, is_polars=True)
    others = Series(flow_of(_arguments("map_elements", "", call).on(frame, call)), Rows())
    is_one = name in methods.AGGREGATES
    result = digested([series, others], "aggregate" if is_one else "select", line)
    if is_of_value:
        return result
    return PolarsSeries(result.flow, result.rows, is_no_text=series.is_no_text and not is_one)
