"""The worker: reads one dependent model, and offers the lines that may show its exposure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import get_args

from drift_watch.exposure.graph import Graph
from drift_watch.exposure.logic import (
    EVERYTHING,
    Code,
    Input,
    Keys,
    Logic,
    Quote,
    Reach,
    Unreadable,
    Use,
)
from drift_watch.exposure.python import reading_line
from drift_watch.exposure.sql.model import Parent, read_sql

_MOST_TELLING_FIRST = get_args(Use)


@dataclass(frozen=True)
class Reading:
    """What one model does with one drifting input."""

    code: Code
    quotes: tuple[Quote, ...]  # the candidates, best first; none if the input is not used
    reach: Reach
    treats_alike: bool = False  # it uses the column, but cannot tell the moved values apart


class Worker:
    def __init__(
        self, graph: Graph, columns: Mapping[str, tuple[str, ...]], dialect: str = "duckdb"
    ) -> None:
        """`columns` has the columns found in the database, which outrank the declared ones."""
        self._graph = graph
        self._columns = columns
        self._dialect = dialect
        self._read: dict[str, tuple[Code, Logic | Unreadable] | Unreadable] = {}

    def read(self, model: str, drifting: Input) -> Reading | Unreadable:
        known = self._summary(model)
        if isinstance(known, Unreadable):
            return known
        code, logic = known
        if (
            isinstance(logic, Logic)
            and drifting.moves
            and logic.mentions(drifting._replace(moves=()))
        ):
            narrowed = self._understand(model, code, drifting)
            reading = (
                narrowed
                if isinstance(narrowed, Unreadable)
                else self._from_logic(model, code, narrowed, drifting)
            )
            return (
                reading
                if isinstance(reading, Unreadable)
                else replace(reading, treats_alike=not reading.quotes)
            )
        if isinstance(logic, Logic):
            return self._from_logic(model, code, logic, drifting)
        if code.language == "python" and drifting.column is None:
            line = reading_line(code, self._graph[drifting.table].table[-1])
            if line is not None:
                return Reading(code, (_quote(code, line, "read"),), EVERYTHING)
        return logic

    def _from_logic(
        self, model: str, code: Code, logic: Logic, drifting: Input
    ) -> Reading | Unreadable:
        if drifting.table not in logic.tables:
            return Unreadable(f"it depends on {drifting.table}, but its SQL does not name it")
        found = sorted(
            logic.mentions(drifting), key=lambda m: (_MOST_TELLING_FIRST.index(m.use), m.line)
        )
        telling = [mention for mention in found if mention.use != "select"]
        quotes = tuple(_quote(code, m.line, m.use) for m in telling or found[:1])
        reach = logic.reach(drifting)
        stored = {name.casefold() for name in self._columns.get(model, ())}
        if stored and not stored.issuperset(reach.columns):
            # Something after the SQL renames its columns, so any of them may be the one.
            reach |= Reach(columns=tuple(stored))
        return Reading(code, quotes, reach)

    def _summary(self, model: str) -> tuple[Code, Logic | Unreadable] | Unreadable:
        if model not in self._read:
            # Upstream first and in a loop, so that a long chain cannot exhaust the stack.
            unread = self._graph.ancestors(model, unless=self._read) - self._read.keys()
            for name in (*self._graph.upstream_first(unread), model):
                code = self._graph[name].code()
                self._read[name] = (
                    code if isinstance(code, Unreadable) else (code, self._understand(name, code))
                )
        return self._read[model]

    def _understand(self, model: str, code: Code, moved: Input | None = None) -> Logic | Unreadable:
        if code.language == "python":
            return Unreadable("its logic is Python, which is not read column by column")
        parents = [
            Parent(name, self._graph[name].table, self.columns_of(name), self._keys_of(name))
            for name in self._graph[model].parents
        ]
        return read_sql(code.text, parents, self._dialect, self._columns.get(model), moved)

    def why_unreadable(self, model: str) -> str | None:
        known = self._summary(model)
        logic = known if isinstance(known, Unreadable) else known[1]
        return logic.reason if isinstance(logic, Unreadable) else None

    def columns_of(self, name: str) -> tuple[str, ...] | None:
        if name in self._columns:
            return self._columns[name]
        logic = self._logic_of(name)
        return (
            tuple(logic.outputs)
            if logic and logic.lists_every_output
            else self._graph[name].columns
        )

    def _keys_of(self, name: str) -> Keys:
        """A table that is loaded a part at a time may repeat what its query gives only once."""
        logic = self._logic_of(name) if self._graph[name].is_whole else None
        return logic.keys if logic else frozenset()

    def _logic_of(self, name: str) -> Logic | None:
        known = self._summary(name)
        return (
            known[1] if not isinstance(known, Unreadable) and isinstance(known[1], Logic) else None
        )


def _quote(code: Code, line: int, use: Use) -> Quote:
    return Quote(file=code.file, line=line, text=(code.line(line) or "")[:300], use=use)
