"""What can change the result of working on several values."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from drift_watch.lineage.flows import NotUnderstoodError, by_name, merged, mixed, used
from drift_watch.lineage.logic import Use
from drift_watch.lineage.python import data
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.data import (
    Column,
    Deferred,
    Expression,
    Frame,
    Grouped,
    Opaque,
    PolarsSeries,
    Rows,
    Series,
)
from drift_watch.lineage.python.known import NO_TEXT_NAMES, ignores_index
from drift_watch.lineage.python.names import is_plain_text
from drift_watch.lineage.python.values import (
    GAP,
    UNKNOWN,
    Function,
    NoText,
    Output,
    Outside,
    Partitions,
    Plain,
    TextSet,
    Value,
    lost,
    parts_of,
)

if TYPE_CHECKING:
    from drift_watch.lineage.python.arguments import Call


def is_data(*values: Value) -> bool:
    return any(isinstance(p, Frame | Series | Grouped | OpaqueTable) for p in parts_of(values))


def series_in(values: Iterable[Value], line: int) -> list[Series]:
    """The data in them. Every value that is worked with passes here, or is refused."""
    found = []
    for part in parts_of(values):
        if isinstance(part, Series):
            found.append(part)
        elif not (isinstance(part, Outside) and part.is_pure):
            raise unusable(part, line)
    return found


def unusable(value: Value, line: int) -> NotUnderstoodError:
    if isinstance(value, Outside):
        return lost(f"uses {value.name}, which may contain data that drift-watch cannot see", line)
    kinds = {
        Frame: "an entire DataFrame",
        Series: "a column",
        Grouped: "a groupby",
        Function: "a function",
        Deferred: "pd.col()",
        Expression: "a Polars expression",
        Connection: "a connection",
    }
    kind = value.kind if isinstance(value, OpaqueTable) else kinds.get(type(value), "a value")
    return lost(f"uses {kind} in a way that drift-watch does not understand", line)


def combined(values: Iterable[Value], line: int) -> Series:
    """The result of working on them row by row."""
    parts = series_in(values, line)
    rows = data.any_rows([part.rows for part in parts] or [Rows()])
    if any(part.rows is not rows for part in parts):  # they are lined up by their index
        meeting = (rows.alignment - rows.flow) | data.lined_up(part.rows for part in parts)
        rows = rows.changed_by(used(meeting, "join", line))
    is_one = all(part.is_one or not part.rows.levels for part in parts)
    flow = mixed(merged(part.flow for part in parts))
    if any(isinstance(part, PolarsSeries) for part in parts):
        return PolarsSeries(flow, rows, is_no_text=all(part.is_no_text for part in parts))
    return Series(flow, rows, is_one=is_one)


def digested(values: Iterable[Value], use: Use, line: int) -> Series:
    """The result of doing anything at all with them, short of reading an input's index."""
    parts = series_in(values, line)
    flow = used(mixed(merged(part.flow for part in parts)), use, line)
    flow |= merged(part.rows.alignment for part in parts)
    return Series(flow, Rows(flow))


def with_its_index(values: list[Value], line: int) -> Series:
    """As `digested`, for a result that has the index of the columns that it was made from."""
    result = digested(values, "select", line)
    given = by_name(part.rows.given for part in series_in(values, line))
    return replace(result, rows=replace(result.rows, given=given))


def many_values(values: list[Value], line: int) -> Series:
    """What an aggregate gives its function: a column or a group of it, and not one value."""
    flow = digested(values, "aggregate", line).flow
    return Series(flow, Rows(flow, given=with_its_index(values, line).rows.given))


def may_read_index(functions: Value) -> bool:
    """Whether a library's function among them, given a column, may use more than its values."""
    names = (part.name for part in parts_of([functions]) if isinstance(part, Outside))
    return not all(map(ignores_index, names))


def made_from(values: list[Value], line: int) -> Value:
    """The result of an operation that depends on nothing but those values."""
    if not is_data(values):
        return Plain(tuple(values))
    result = combined(values, line)
    if any(isinstance(value, list | Plain) for value in values):  # it may be lined up by position
        return replace(result, flow=result.flow | result.rows.order)
    return result


def either(one: Value, other: Value, line: int) -> Value:
    """What a variable holds where two paths meet."""
    is_constant = is_plain_text(one) or isinstance(one, int | Outside | None)
    if one is other or (is_constant and one == other):
        return one
    frames = [value for value in (one, other) if isinstance(value, Frame)]
    if len(frames) == 2 and frames[0].is_polars == frames[1].is_polars:
        result = data.one_of(frames)
        result.aliases = list(dict.fromkeys(a for f in frames for a in (f, *f.aliases)))
        for frame in result.aliases:
            frame.aliases.append(result)
        return result
    given = other if one is None else one if other is None else None
    if isinstance(given, Frame | Series | OpaqueTable | Connection | Expression):
        return given
    match one, other:
        case OpaqueTable() as left, OpaqueTable() as right if left.connection is right.connection:
            frame = data.stacked([left.contents, right.contents])
            return replace(left, frame=frame, queries=max(left.queries, right.queries))
        case Series() as left, Series() as right:
            both = combined([left, right], line)
            kinds = [kind for kind in (Opaque, PolarsSeries) if kind in (type(left), type(right))]
            return kinds[0](both.flow, both.rows) if kinds else both
        case Expression() as left, Expression() as right if left.namespace == right.namespace:
            return _either_expression(left, right)
        case Output() as left, Output() as right if left.name == right.name:
            return replace(left, value=either(left.value, right.value, line))
    return (NoText if is_no_text(one) and is_no_text(other) else Plain)((one, other))


def count_of(value: Value) -> Value:
    """What decides how many items a list or a dict has. Any other value stands for itself."""
    if isinstance(value, Grouped):
        return Series(merged(value.keys.values()), value.frame.rows)
    if not isinstance(value, list | dict):
        return value
    # A list that was extended by a column or by something from outside has that among its items.
    return Plain(
        tuple(i for i in value if GAP in value and isinstance(i, Series | Outside | Plain))
    )


def any_items(items: Value, line: int) -> list[Value]:
    """Values of which each item is one, where their number is not known."""
    if isinstance(items, list | dict):
        return [item for item in items if item is not GAP] or [UNKNOWN]
    if isinstance(items, Grouped) and items.chosen is None:
        key = digested([count_of(items)], "group", 0)
        return [[key, items.frame.kept_by(key.flow)]]
    if isinstance(items, Series):
        return [items if isinstance(items, Opaque) else replace(_as_one(items, line), is_one=True)]
    return [made_from([items], line)]


def _as_one(items: Series, line: int) -> Series:
    result = combined([items], line)
    return Series(result.flow, result.rows)


def any_partition(partitions: Partitions, line: int) -> Value:
    """One of their frames. Its rows do not line up with those of another."""
    frame = partitions[UNKNOWN]
    assert isinstance(frame, Frame)
    return either(frame, frame.but(rows=replace(frame.rows)), line)


def _either_expression(one: Expression, other: Expression) -> Expression:
    def on(frame: Frame, call: "Call") -> list[Column]:
        left, right = one.on(frame, call), other.on(frame, call)
        if len(left) == 1 == len(right) and left[0].name == right[0].name:
            [a], [b] = left, right
            flow, is_unsure = mixed(a.flow | b.flow), a.is_unsure or b.is_unsure
            return [
                Column(
                    a.name, flow, a.reshapes or b.reshapes, is_unsure, length=a.length | b.length
                )
            ]
        return [column._replace(is_unsure=True) for column in (*left, *right)]

    return Expression(on, one.is_many or other.is_many, namespace=one.namespace)


def is_no_text(value: Value) -> bool:
    """Whether it is seen not to be a string."""
    if isinstance(value, Outside):
        return value.is_library and bool(NO_TEXT_NAMES.fullmatch(value.name))
    if isinstance(value, Series):
        return value.is_no_text
    return isinstance(value, NoText | TextSet | int | float | list | dict | None)
