"""What can change the result of working on several values."""

from collections.abc import Iterable
from dataclasses import replace

from drift_watch.lineage.flows import NotUnderstoodError, by_name, merged, mixed, used
from drift_watch.lineage.logic import Use
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.known import ignores_index
from drift_watch.lineage.python.pandas import data
from drift_watch.lineage.python.pandas.data import Deferred, Frame, Grouped, Rows, Series
from drift_watch.lineage.python.pandas.names import is_plain_text
from drift_watch.lineage.python.values import Function, Outside, Plain, Value, lost, parts_of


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
    return Series(mixed(merged(part.flow for part in parts)), rows, is_one=is_one)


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
    if len(frames) == 2:
        result = data.one_of(frames)
        result.aliases = list(dict.fromkeys(a for f in frames for a in (f, *f.aliases)))
        for frame in result.aliases:
            frame.aliases.append(result)
        return result
    given = other if one is None else one if other is None else None
    if isinstance(given, Frame | Series | OpaqueTable | Connection):
        return given
    match one, other:
        case OpaqueTable() as left, OpaqueTable() as right if left.connection is right.connection:
            frame = data.stacked([left.contents, right.contents])
            return replace(left, frame=frame, queries=max(left.queries, right.queries))
        case Series(), Series():
            return combined([one, other], line)
    return Plain((one, other))
