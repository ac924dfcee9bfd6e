"""SQL that builds one partition at a time, given its key or its edges as parameters."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from datetime import datetime
from typing import Literal, NamedTuple

from sqlglot import exp

from drift_watch.core.periods import Period
from drift_watch.lineage.impact.result import NotMeasuredError

_Role = Literal["key", "start", "end"]
_Roles = dict[str, _Role]  # by parameter

_ROLES: dict[type[exp.Expr], _Role] = {exp.EQ: "key", exp.GTE: "start", exp.LT: "end"}
_MIRRORED: dict[type[exp.Expr], _Role] = {exp.EQ: "key", exp.LTE: "start", exp.GT: "end"}
# A bound named otherwise, as $month_start or $since, need not be the partition's.
_EDGE_NAME = re.compile(
    r"day|date|((partition|window)_)?(start|begin|end|stop)(_(date|day|time|ts|at))?", re.IGNORECASE
)


class PartitionParameters(NamedTuple):
    periods: tuple[Period, ...]
    time_columns: Collection[str]  # of the model and its parents, in lower case


def for_each(query: exp.Expr, partitions: PartitionParameters | None, dialect: str) -> str:
    """The rows of all those partitions. Raises unless it is plain what each parameter is."""
    query = query.copy()
    for number, mark in enumerate(query.find_all(exp.Placeholder)):
        mark.meta["name"] = mark.name if mark.this else f"?{number}"
    roles = _roles(query, partitions.time_columns) if partitions else None
    if not (partitions and roles):
        raise NotMeasuredError("its SQL takes parameters whose values are not known")
    each = [query.transform(_filled, roles, period).sql(dialect) for period in partitions.periods]
    if len(each) == 1:
        return each[0]
    return " union all ".join(f"select * from ({sql}) as part_{n}" for n, sql in enumerate(each))


def read_unbounded(query: exp.Expr) -> set[str]:
    """The tables, in lower case, of which it may read rows of other partitions."""
    times = Counter((t.name.casefold(), id(t.parent_select)) for t in query.find_all(exp.Table))
    bounded = {id(mark.parent_select) for mark in query.find_all(exp.Placeholder)}
    return {name for (name, select), n in times.items() if n > 1 or select not in bounded}


def _roles(query: exp.Expr, time_columns: Collection[str]) -> _Roles | None:
    names = _parameters_in(query)
    tests = list(_tests_of_time(query, time_columns))
    bare = {(mark.meta["name"], role) for role, mark in tests if isinstance(mark, exp.Placeholder)}
    roles: _Roles = dict(bare)
    if roles.keys() != names:
        return None
    if len(names) == 1 and any(role == "key" for _, role in bare):
        return dict.fromkeys(names, "key")
    # Without an end, the rows of one partition would come again in every earlier one.
    is_ended = any(role == "end" and _parameters_in(limit) for role, limit in tests)
    is_plain = len(bare) == len(roles) and sorted(roles.values()) in (["start"], ["end", "start"])
    return roles if is_ended and is_plain and all(map(_EDGE_NAME.fullmatch, names)) else None


def _tests_of_time(query: exp.Expr, columns: Collection[str]) -> Iterator[tuple[_Role, exp.Expr]]:
    """Each expression that a time column is compared with, and its role as a bound."""
    for test in query.find_all(*_ROLES, *_MIRRORED):
        left, right = _uncast(test.this), _uncast(test.expression)
        for time, other, roles in ((left, right, _ROLES), (right, left, _MIRRORED)):
            is_time = isinstance(time, exp.Column) and time.name.casefold() in columns
            if is_time and type(test) in roles and _must_hold(test):
                yield roles[type(test)], other


def _must_hold(test: exp.Expr) -> bool:
    if isinstance(test.parent, exp.And | exp.Paren):
        return _must_hold(test.parent)
    return isinstance(test.parent, exp.Where | exp.Join)


def _parameters_in(node: exp.Expr) -> set[str]:
    return {mark.meta["name"] for mark in node.find_all(exp.Placeholder)}


def _filled(node: exp.Expr, roles: _Roles, period: Period) -> exp.Expr:
    if not isinstance(node, exp.Placeholder):
        return node
    role = roles[node.meta["name"]]
    if role == "key":
        return exp.Literal.string(period.key)
    edge = period.start if role == "start" else period.end
    if edge.utcoffset():  # the asset may pass an instant, or a time on the local clock
        raise NotMeasuredError("its SQL takes partition bounds that are not in UTC")
    if edge.time() != datetime.min.time():  # a date or a text compares with a time in its own way
        raise NotMeasuredError("its SQL takes partition bounds that are not whole days")
    text = exp.Literal.string(f"{edge:%Y-%m-%d}")
    takes_text = isinstance(node.parent, exp.Predicate | exp.Cast)  # unlike date arithmetic
    return text if takes_text else exp.cast(text, "date")


def _uncast(node: exp.Expr) -> exp.Expr:
    return _uncast(node.this) if isinstance(node, exp.Cast | exp.Paren) else node
