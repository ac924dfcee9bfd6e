"""What a model's logic does with its inputs, whatever language it is written in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from drift_watch.records import Record

Use = Literal[
    "join", "filter", "group", "deduplicate", "rank", "expand", "aggregate", "read", "select"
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


class Input(NamedTuple):
    """A column of a parent, in lower case, or with None the parent's set of rows."""

    table: str
    column: str | None

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else f"the rows of {self.table}"


class Mention(NamedTuple):
    input: Input
    use: Use
    line: int


Flow = frozenset[Mention]  # everything that can change one output, or the set of rows


@dataclass(frozen=True)
class Unreadable:
    """Cannot tell what the logic does. This is never taken to mean that it does nothing."""

    reason: str


class Reach(Record):
    """The part of a table that drift can change. If its rows can change, any column can."""

    rows: bool = False
    columns: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.rows or bool(self.columns)

    def __or__(self, other: "Reach") -> "Reach":
        columns = tuple(sorted({*self.columns, *other.columns}))
        return Reach(rows=self.rows or other.rows, columns=columns)

    def includes(self, column: str | None) -> bool:
        return self.rows or (column is not None and column.casefold() in self.columns)

    def inputs(self, table: str) -> list[Input]:
        return [Input(table, None)] if self.rows else [Input(table, c) for c in self.columns]


EVERYTHING = Reach(rows=True)


@dataclass(frozen=True)
class Logic:
    outputs: Mapping[str, Flow]
    rows: Flow
    tables: frozenset[str]  # the parents that it names

    def reach(self, drifting: Input) -> Reach:
        def is_touched(flow: Flow) -> bool:
            if drifting.column is None:
                return any(mention.input.table == drifting.table for mention in flow)
            return any(mention.input == drifting for mention in flow)

        columns = tuple(sorted(name for name, flow in self.outputs.items() if is_touched(flow)))
        return Reach(rows=is_touched(self.rows), columns=columns)

    def mentions(self, drifting: Input) -> set[Mention]:
        flows = (self.rows, *self.outputs.values())
        return {mention for flow in flows for mention in flow if mention.input == drifting}
