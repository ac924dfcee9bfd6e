"""The result of a query, described by what can change each part of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple

from sqlglot import exp
from typing_extensions import TypeVar

from drift_watch.lineage.logic import Flow, Keys, Mention, Unreadable, Use

# What is followed through a query: mentions of inputs for a model, other facts for a query log.
M = TypeVar("M", default=Mention)
NOTHING: Flow = frozenset()
LIST_THE_COLUMNS = "List that table's columns in the schema or catalog, or select them by name."
UNKNOWN_COLUMNS = ("it selects * from a table whose columns are unknown", LIST_THE_COLUMNS)


class NotUnderstoodError(Exception):
    """The code uses something whose effect is uncertain. Give a reason, and any fix."""

    @property
    def unreadable(self) -> Unreadable:
        return Unreadable(*self.args)


class UnseenInputError(NotUnderstoodError):
    """It uses a relation or a function whose definition is unknown."""

    @property
    def unreadable(self) -> Unreadable:
        return replace(super().unreadable, may_read_any_table=True)


class OutputColumn(NamedTuple, Generic[M]):
    name: str  # in lower case
    flow: frozenset[M]


@dataclass(frozen=True)
class QueryResult(Generic[M]):
    fields: tuple[OutputColumn[M], ...] = ()
    rows: Flow = NOTHING
    order: Flow = NOTHING  # matters only to what takes the first rows, or keeps their order
    # Set if it may have more columns than `fields`: gives the flow of one by its name.
    unlisted: Callable[[str], frozenset[M]] | None = None
    keys: Keys = frozenset()

    def lookup(self, name: str) -> list[frozenset[M]]:
        """The flows of its columns of that name."""
        flows = [f.flow for f in self.fields if f.name == name]
        return flows or ([self.unlisted(name)] if self.unlisted else [])

    def all_fields(self) -> tuple[OutputColumn[M], ...]:
        if self.unlisted:
            raise NotUnderstoodError(*UNKNOWN_COLUMNS)
        return self.fields

    def renamed(self, names: Sequence[str]) -> "QueryResult[M]":
        if not names:
            return self
        fields = self.all_fields()
        if len(names) > len(fields):
            raise NotUnderstoodError("it names more columns than its query has")
        head = (OutputColumn(n.casefold(), f.flow) for n, f in zip(names, fields, strict=False))
        return replace(self, fields=(*head, *fields[len(names) :]), keys=frozenset())


def merged(flows: Iterable[frozenset[M]]) -> frozenset[M]:
    none: frozenset[M] = frozenset()
    return none.union(*flows)


def by_name(parts: Iterable[Mapping[str, Flow]]) -> dict[str, Flow]:
    """The flows of one name, merged."""
    flows: dict[str, Flow] = {}
    for part in parts:
        for name, flow in part.items():
            flows[name] = flows.get(name, NOTHING) | flow
    return flows


def used(flow: Flow, use: Use, line: int) -> Flow:
    """After a use on `line`. Selecting keeps the line of what made it, as does line 0."""
    if use == "select":
        return frozenset(
            m if m.line > 0 or not line else Mention(m.input, m.use, line, m.move) for m in flow
        )
    return frozenset(m if m.use == "read" else Mention(m.input, use, line or m.line) for m in flow)


def mixed(flow: Flow) -> Flow:
    """The flow into a value that is more than the input's own move."""
    return frozenset(m._replace(move=None) if m.move else m for m in flow)


def line_of(node: exp.Expr) -> int:
    if isinstance(node, exp.Column) and (line := node.this.meta.get("line")):
        return int(line)
    return next((int(part.meta["line"]) for part in node.dfs() if "line" in part.meta), 0)
