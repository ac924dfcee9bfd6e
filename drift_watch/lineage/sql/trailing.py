"""How far a row reaches into other periods: through a window over time, or a join to a range."""

import re
from collections.abc import Iterator
from datetime import timedelta

from sqlglot import exp

from drift_watch.lineage.logic import TimeReach

_TIME = re.compile(r"(?i)date|time|day|week|month|year|hour|period|(^|_)(at|on|ts|dt|ds)$")
_DAYS = {"second": 1 / 86400, "minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7}
_DAYS |= {"month": 31, "quarter": 92, "year": 366}
_RANGES = (exp.Between, exp.GT, exp.GTE, exp.LT, exp.LTE)
_SHIFTS = (exp.DateAdd, exp.DateSub, exp.TsOrDsAdd, exp.TimestampAdd, exp.TimestampSub)
_DIFFERENCES = (exp.DateDiff, exp.TimestampDiff)
_NO_TIME = timedelta()


def span_of(statement: exp.Expr) -> TimeReach:
    span = TimeReach()
    for node in statement.find_all(exp.Window, exp.Placeholder, *_RANGES):
        if isinstance(node, exp.Placeholder):
            return TimeReach()  # it is given the period to read
        if not isinstance(node, exp.Window):
            span |= _of_range(node)
        elif node.arg_key != "windows":
            span |= _of_window(node)
    return span


def _clause_of(window: exp.Window, name: str) -> exp.Expr | None:
    """Its own, or that of the window that it names."""
    select = window.find_ancestor(exp.Select)
    named = {w.name.casefold(): w for w in (select.args.get("windows") if select else None) or []}
    while not window.args.get(name) and (base := named.pop(window.alias.casefold(), None)):
        window = base
    return window.args.get(name)


def _of_window(window: exp.Window) -> TimeReach:
    """A count of rows says nothing of time, since days may be missing, so it has no limit."""
    order, frame = _clause_of(window, "order"), _clause_of(window, "spec")
    function = window.this
    if not order or not _times_in(order) or function.find(exp.RowNumber, exp.Rank, exp.DenseRank):
        return TimeReach()
    back: timedelta | None = None
    ahead: timedelta | None = _NO_TIME
    if function.find(exp.Lead):
        back, ahead = _NO_TIME, None
    elif frame:
        is_by_time = frame.text("kind").upper() == "RANGE"
        back, ahead = (
            (_length(frame.args[end]) if is_by_time else None)
            if frame.text(f"{end}_side").upper() == side
            else _NO_TIME
            for end, side in (("start", "PRECEDING"), ("end", "FOLLOWING"))
        )
    is_reversed = order.expressions[0].args.get("desc")
    return TimeReach(ahead, back) if is_reversed else TimeReach(back, ahead)


def _of_range(test: exp.Expr) -> TimeReach:
    times, join = _times_in(test), test.find_ancestor(exp.Join, exp.Select)
    tables, names = {c.table for c in times}, {c.name.casefold() for c in times}
    if len(tables) < 2 and not (isinstance(join, exp.Join) and tables == {""} and len(names) > 1):
        return TimeReach()
    span = TimeReach()
    for length in _offsets(test):
        span |= TimeReach(length, _NO_TIME if _is_trailing(test) else length)
    is_as_of = isinstance(join, exp.Join) and join.method == "ASOF"
    return TimeReach(back=None) if span == TimeReach() and (len(names) == 1 or is_as_of) else span


def _is_trailing(test: exp.Expr) -> bool:
    """Whether it only ever takes time away. Otherwise it may look either way."""
    shifts = test.find_all(exp.Add, *_SHIFTS, *_DIFFERENCES)
    return all(
        isinstance(shift, exp.DateSub | exp.TimestampSub)
        or (isinstance(shift, _SHIFTS) and shift.expression.sql().lstrip("'").startswith("-"))
        for shift in shifts
    )


def _offsets(test: exp.Expr) -> Iterator[timedelta | None]:
    for node in test.walk():
        if isinstance(node, exp.Interval):
            yield _length(node)
        elif isinstance(node, _SHIFTS) and not isinstance(node.expression, exp.Interval):
            yield _length(node.expression, node.text("unit"))
        elif isinstance(node, exp.Add | exp.Sub) and node.expression.is_number:
            yield _length(node.expression)
    if difference := test.find(*_DIFFERENCES):
        limits = (side for side in test.iter_expressions() if side.is_number)
        yield from (_length(limit, difference.text("unit")) for limit in limits)


def _length(amount: exp.Expr | str, unit: str = "") -> timedelta | None:
    if isinstance(amount, str):  # UNBOUNDED
        return None
    if isinstance(amount, exp.Interval):
        return _length(amount.this, amount.text("unit"))
    days = _DAYS.get(unit.lower().removesuffix("s") or "day")
    number = re.fullmatch(r"\W*(\d{1,4})\W*", amount.sql())
    return timedelta(days=days * int(number[1])) if days and number else None


def _times_in(node: exp.Expr) -> list[exp.Column]:
    """Types are seldom known here, so this goes by names."""
    return [column for column in node.find_all(exp.Column) if _TIME.search(column.name)]
