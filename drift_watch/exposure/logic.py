"""What a model's logic does with its inputs, whatever language it is written in."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from pydantic import Field

from drift_watch.records import Record

Use = Literal[
    "join", "filter", "group", "deduplicate", "rank", "aggregate", "expand", "read", "select"
]


@dataclass(frozen=True)
class Code:
    language: Literal["sql", "python"]
    text: str
    file: str
    first_line: int = 1

    def line(self, number: int) -> str | None:
        lines, index = self.text.split("\n"), number - self.first_line
        return lines[index].strip() if 0 <= index < len(lines) else None


class Quote(Record):
    file: str
    line: int
    text: str
    use: Use

    def is_verbatim(self, code: Code) -> bool:
        return bool(self.text) and self.text in (code.line(self.line) or "")


class Move(NamedTuple):
    """Some rows' value turned from one into the other. Both are typed SQL literals."""

    old: str
    new: str


class Input(NamedTuple):
    """A column of a parent, in lower case, or with None the parent's set of rows."""

    table: str
    column: str | None
    moves: tuple[Move, ...] = ()  # if these are all that happened to it

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else f"the rows of {self.table}"


class Mention(NamedTuple):
    input: Input
    use: Use
    line: int
    move: Move | None = None  # if this is all that the input does to the value


Keys = frozenset[frozenset[str]]  # sets of columns that are unique by construction
Flow = frozenset[Mention]  # everything that can change one output, or the set of rows


@dataclass(frozen=True)
class Unreadable:
    """Cannot tell what the logic does. This is never taken to mean that it does nothing."""

    reason: str


class Reach(Record):
    """The part of a table that drift can change. If its rows can change, any column can."""

    rows: bool = False
    columns: tuple[str, ...] = ()
    moves: dict[str, tuple[Move, ...]] = Field(default_factory=dict)  # of those that only moved

    def __bool__(self) -> bool:
        return self.rows or bool(self.columns)

    def __or__(self, other: "Reach") -> "Reach":
        columns = tuple(sorted({*self.columns, *other.columns}))
        moves = {
            column: tuple(sorted({*self.moves.get(column, ()), *other.moves.get(column, ())}))
            for column in {*self.moves, *other.moves}
            if all(column in side.moves or column not in side.columns for side in (self, other))
        }
        return Reach(rows=self.rows or other.rows, columns=columns, moves=moves)

    def includes(self, column: str | None) -> bool:
        return self.rows or (column is not None and column.casefold() in self.columns)

    def inputs(self, table: str) -> list[Input]:
        if self.rows:
            return [Input(table, None)]
        return [Input(table, column, self.moves.get(column, ())) for column in self.columns]


EVERYTHING = Reach(rows=True)


@dataclass(frozen=True)
class Logic:
    outputs: Mapping[str, Flow]
    rows: Flow
    tables: frozenset[str]  # the parents that it names
    keys: Keys = frozenset()
    lists_every_output: bool = True

    def reach(self, drifting: Input) -> Reach:
        if drifting.column is None:
            touched = [
                place
                for found, places in self._places.items()
                if found.table == drifting.table
                for place in places
            ]
        else:
            touched = self._places.get(drifting, [])
        moves: dict[str, set[Move | None]] = defaultdict(set)
        for output, mention in touched:
            if output is not None:
                moves[output].add(mention.move)
        return Reach(
            rows=any(output is None for output, _ in touched),
            columns=tuple(sorted(moves)),
            moves={
                c: tuple(sorted(filter(None, found)))
                for c, found in moves.items()
                if None not in found
            },
        )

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
