"""What a model's logic does with its inputs, whatever language it is written in."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field

from drift_watch.core.records import Record

_Operation = Literal["join", "filter", "group", "deduplicate", "rank", "aggregate", "expand"]
Use = Literal[_Operation, "load", "declared", "read", "select"]
# Why a model is assumed to be exposed. Logic tests this, and never the sentence beside it.
AssumptionCode = Literal[
    "unreadable", "sql_not_saved", "undecided", "triage_failed", "lineage_changed"
]
DECLARED = " (declared)"  # ends the name of a file that has no lines to quote
_TYPED_TEXT = re.compile(r"'(.*)'::(?:varchar|text)\b.*", re.IGNORECASE | re.DOTALL)


class Quote(Record):
    """A line of code, given as evidence of how a model uses a column."""

    file: str
    line: int
    text: str
    use: Use
    compiled: bool = False  # the line is one of compiled SQL
    source: str | None = None  # and stands at this file and line of the template
    by_model: bool = False  # a language model chose the line and named its use, not a parser

    @property
    def place(self) -> str:
        if self.file.endswith(DECLARED):
            return self.file
        return self.source or f"{self.file}:{self.line}{' (compiled SQL)' if self.compiled else ''}"

    def as_json(self) -> dict[str, object]:
        return self.model_dump(exclude_defaults=True)


@dataclass(frozen=True)
class TimeReach:
    """How far outside its own partition a model reads a parent. None is without limit."""

    back: timedelta | None = timedelta()
    ahead: timedelta | None = timedelta()

    def __or__(self, other: "TimeReach") -> "TimeReach":
        return self._combined(other, max)

    def __add__(self, other: "TimeReach") -> "TimeReach":
        return self._combined(other, operator.add)

    def _combined(self, other: "TimeReach", how: Callable[..., timedelta]) -> "TimeReach":
        pairs = ((self.back, other.back), (self.ahead, other.ahead))
        return TimeReach(*(None if None in pair else how(*pair) for pair in pairs))


class Move(NamedTuple):
    """Some rows' value turned from one into the other. Both are typed SQL literals."""

    old: str
    new: str

    @classmethod
    def of(cls, old: str, new: str, kind: str = "varchar") -> "Move":
        return cls(typed_value(old, kind), typed_value(new, kind))

    @property
    def texts(self) -> tuple[str, str] | None:
        old, new = map(_TYPED_TEXT.fullmatch, self)
        return (old[1].replace("''", "'"), new[1].replace("''", "'")) if old and new else None


def typed_value(text: str | None, kind: str) -> str:
    return f"null::{kind}" if text is None else "'" + text.replace("'", "''") + f"'::{kind}"


class Within(NamedTuple):
    """The segment to which drift is confined: the rows in which a column has one value."""

    column: str  # in lower case
    value: str


class Input(NamedTuple):
    """A column of a parent, in lower case, or with None the parent's set of rows."""

    table: str
    column: str | None
    moves: tuple[Move, ...] = ()  # if these are all that happened to it
    within: Within | None = None

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else f"the rows of {self.table}"


class Mention(NamedTuple):
    input: Input
    use: Use
    line: int  # negative for a star's, which gives way to any line that names the column
    move: Move | None = None  # if this is all that the input does to the value


Keys = frozenset[frozenset[str]]  # sets of columns that are unique by construction
Flow = frozenset[Mention]  # everything that can change one output, or the set of rows


@dataclass(frozen=True)
class Unreadable:
    """Why a model cannot be analyzed, and the fix. It never means that nothing is used."""

    reason: str
    mend: str = "Write that part another way, or declare the columns that it uses."
    may_read_any_table: bool = False  # as through a view or a function, and not only its parents
    tables: tuple[str, ...] = ()  # that it is seen to name, where there is no code to show it
    code: AssumptionCode = "unreadable"


class Reach(Record):
    """The part of a table that drift can change. If its rows can change, any column can."""

    rows: bool = False
    columns: tuple[str, ...] = ()
    moves: dict[str, tuple[Move, ...]] = Field(default_factory=dict)  # of those that only moved
    within: Within | None = None

    def __bool__(self) -> bool:
        return self.rows or bool(self.columns)

    def __or__(self, other: "Reach") -> "Reach":
        columns = tuple(sorted({*self.columns, *other.columns}))
        moves = {
            column: tuple(sorted({*self.moves.get(column, ()), *other.moves.get(column, ())}))
            for column in {*self.moves, *other.moves}
            if all(column in side.moves or column not in side.columns for side in (self, other))
        }
        segments = {side.within for side in (self, other) if side}
        within = segments.pop() if len(segments) == 1 else None
        return Reach(rows=self.rows or other.rows, columns=columns, moves=moves, within=within)

    def includes(self, column: str | None) -> bool:
        """Whether drift can change this column."""
        return self.rows or (column is not None and column.casefold() in self.columns)

    def inputs(self, table: str) -> list[Input]:
        """This reach in `table`, as the drifting inputs of the table's dependants."""
        if self.rows:
            return [Input(table, None, (), self.within)]
        return [Input(table, c, self.moves.get(c, ()), self.within) for c in self.columns]


EVERYTHING = Reach(rows=True)


class Index(NamedTuple):
    """The index of the pandas frame that a model returns."""

    levels: tuple[str, ...] | None = ()  # that it sets itself. None if they are unknown
    passed_on: tuple[str, ...] = ()  # the parents whose own index it keeps


@dataclass(frozen=True)
class Logic:
    """Which inputs can change each of a model's outputs, and which its set of rows."""

    outputs: Mapping[str, Flow]
    rows: Flow
    tables: frozenset[str]  # the parents of which this tells every use
    columns: tuple[str, ...] | None = None  # of its result, if they are all known
    keys: Keys = frozenset()
    span: TimeReach = TimeReach()
    calls: frozenset[str] = frozenset()  # the SQL functions that were taken to be built in
    index: Index = Index()  # noqa: RUF009 - it is a tuple

    @property
    def inputs(self) -> Collection[Input]:
        return self._places.keys()

    def reach(self, drifting: Input) -> Reach:
        inputs = [drifting]
        if drifting.column is None:
            inputs = [found for found in self.inputs if found.table == drifting.table]
        touched = [place for found in inputs for place in self._places.get(found, ())]
        moves: dict[str, set[Move | None]] = defaultdict(set)
        for output, mention in touched:
            if output is not None:
                moves[output].add(mention.move)
        moved = {c: tuple(sorted(filter(None, m))) for c, m in moves.items() if None not in m}
        rows = any(output is None for output, _ in touched)
        return Reach(rows=rows, columns=tuple(sorted(moves)), moves=moved)

    def mentions(self, drifting: Input) -> set[Mention]:
        return {mention for _, mention in self._places.get(drifting, ())}

    @cached_property
    def _places(self) -> dict[Input, list[tuple[str | None, Mention]]]:
        """For each input, the outputs that it can change. None is the set of rows."""
        places: dict[Input, list[tuple[str | None, Mention]]] = {}
        for output, flow in ((None, self.rows), *self.outputs.items()):
            for mention in flow:
                places.setdefault(mention.input, []).append((output, mention))
        return places
