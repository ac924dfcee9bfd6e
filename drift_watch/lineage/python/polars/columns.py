"""The columns that the arguments of a frame's method give, and the frame that has them."""

from drift_watch.lineage.flows import NOTHING, merged, used
from drift_watch.lineage.logic import Flow, Use
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import (
    Column,
    Frame,
)
from drift_watch.lineage.python.polars import expressions
from drift_watch.lineage.python.polars.expressions import flow_of, many
from drift_watch.lineage.python.values import Value


def given_in(frame: Frame, call: Call) -> list[Column]:
    """The columns of the expressions that are given, with a keyword as an alias."""
    line = call.line
    aliases = (
        expressions.aliased(expressions.one(v, line), n, line) for n, v in call.keywords.items()
    )
    return many([*call.arguments, *aliases], line).on(frame, call)


def uses(frame: Frame, columns: Value, use: Use, call: Call) -> Flow:
    """Of those columns or expressions, or with None of all the columns."""
    if columns is None:
        return frame.uses(None, use, call.line)
    return as_used(flow_of(many([columns], call.line).on(frame, call)), use, call)


def as_used(flow: Flow, use: Use, call: Call) -> Flow:
    """A call may span lines, and each name in it is quoted from its own."""
    lines = range(call.line, call.last_line + 1)
    return merged(used(frozenset([m]), use, m.line if m.line in lines else call.line) for m in flow)


def with_columns(frame: Frame, columns: list[Column], line: int) -> Frame:
    result, seen = frame.but(), set[str]()
    for name, own, reshapes, is_unsure, _, length in columns:
        flow = used(own, "select", line)
        if name is None:  # it may take the place of any column, or of none
            result.rest = flow | (result.rest or NOTHING)
        else:
            key = name.casefold()
            if is_unsure and key not in result.columns:
                result.rest = result.rest or NOTHING
            kept = result.columns.get(key, NOTHING) if is_unsure or key in seen else NOTHING
            result = result.with_column(name, flow | kept)
            seen.add(key)
        if reshapes:
            result = result.kept_by(used(flow, "filter", 0))
        elif not frame.columns:  # so nothing else gives it its height
            result = result.kept_by(length)
    return result
