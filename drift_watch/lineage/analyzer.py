"""The worker: reads one dependent model, and offers the lines that may show its exposure."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache as remembered
from typing import NamedTuple, get_args

from drift_watch.lineage.cache import Cache
from drift_watch.lineage.code import Code, Declared, Python, Sql
from drift_watch.lineage.declared import read_declared
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.logic import (
    EVERYTHING,
    READER_VERSION,
    Flow,
    Index,
    Input,
    Logic,
    Quote,
    Reach,
    TimeReach,
    Unreadable,
    Use,
)
from drift_watch.lineage.packed import PACKED, pack, unpack
from drift_watch.lineage.python.asset import NO_RESULT, names_within, read_python
from drift_watch.lineage.python.naming import reading_line
from drift_watch.lineage.recorded import (
    ANY_OTHER,
    OUTDATED,
    RecordedColumn,
    RecordedUsage,
    for_column,
)
from drift_watch.lineage.sql.model import read_sql
from drift_watch.lineage.sql.syntax.known import shadowed_function
from drift_watch.lineage.sql.tables import Parent
from drift_watch.lineage.undeclared import UndeclaredReaders

_MOST_TELLING_FIRST = {use: rank for rank, use in enumerate(get_args(Use))}


@dataclass(frozen=True)
class ColumnUsage:
    """What one model does with one drifting input."""

    code: Code
    quotes: tuple[Quote, ...]  # the candidates, best first; none if the input is not used
    reach: Reach
    span: TimeReach = TimeReach()  # noqa: RUF009 - it is frozen
    alike: Quote | None = None  # where it uses the column, if it cannot tell the moved values apart


class _Summary(NamedTuple):
    code: Code | None
    logic: Logic | Unreadable
    in_index: frozenset[str] | None  # the columns in its frame's index. None if any may be


class ColumnAnalyzer:
    def __init__(
        self,
        graph: LineageGraph,
        columns: Mapping[str, tuple[str, ...]],
        cache: Cache | None = None,
    ) -> None:
        """`columns` has the columns found in the database, which outrank the declared ones."""
        self._graph = graph
        self._columns = columns
        self._cache = cache
        self._summaries: dict[str, _Summary] = {}
        self._code = remembered(lambda model: graph[model].code())
        self._undeclared = UndeclaredReaders(graph, self._code, lambda m: self._summary(m).logic)
        self._python_outputs = remembered(self._outputs_of_python)
        self._graphs: dict[str, LineageGraph] = {}

    def read(self, model: str, drifting: Input) -> ColumnUsage | Unreadable:
        reading, column = self._read(model, drifting), drifting.column
        if isinstance(reading, Unreadable) or column is None or reading.reach.includes(column):
            return reading
        if not self._may_pass_on_as_index(model, drifting.table, column):
            return reading
        if self._summary(drifting.table).in_index is None and not reading.reach:
            return Unreadable(
                f"it keeps the index of {drifting.table}, which may hold {column}",
                f"Watch {drifting.table}, or drop that index with reset_index(drop=True).",
            )
        code, table = reading.code, self._graph[drifting.table].table
        line = reading_line(code, drifting.table, table) if isinstance(code, Python) else None
        quotes = reading.quotes or ((code.quote(line, "select"),) if line else ())
        return ColumnUsage(code, quotes, reading.reach | Reach(columns=(column,)), reading.span)

    def _may_pass_on_as_index(self, model: str, parent: str, column: str) -> bool:
        logic, stored = self._summary(model).logic, self._columns.get(model)
        if not isinstance(logic, Logic) or parent not in logic.index.passed_on:
            return False
        index = self._summary(parent).in_index
        is_stored = stored is None or column in map(str.casefold, stored)
        return is_stored and (index is None or column in index)

    def _read(self, model: str, drifting: Input) -> ColumnUsage | Unreadable:
        code, logic, _ = self._summary(model)
        if code is None:
            return logic if isinstance(logic, Unreadable) else Unreadable("it has no source")
        if isinstance(code, RecordedUsage):
            is_unseen = isinstance(logic, Unreadable) and not code.unseen_input
            entry = logic if isinstance(logic, Unreadable) and is_unseen else code.entry(drifting)
            return entry if isinstance(entry, Unreadable) else ColumnUsage(code, *entry)
        plain = drifting._replace(moves=())
        if isinstance(logic, Logic) and self._needs_own_reading(code, plain):
            logic = self._understand(model, code, plain)
        if isinstance(logic, Unreadable) or drifting.table not in logic.tables:
            return self._without_logic(code, logic, drifting)
        reading = self._reading(model, code, logic, plain)
        if not (drifting.moves and reading.quotes) or isinstance(code, Declared):
            return reading
        logic = self._understand(model, code, drifting)
        if isinstance(logic, Unreadable):
            return logic
        moved = self._reading(model, code, logic, drifting)
        return moved if moved.quotes else ColumnUsage(code, (), Reach(), alike=reading.quotes[0])

    def recorded(self, model: str) -> RecordedUsage:
        """Of a Python asset: its reading of each column that it names, and of any other."""
        (code, logic, _), uses = self._summary(model), {}
        assert isinstance(code, Python)

        def entry(parent: str, column: str) -> RecordedColumn | Unreadable:
            reading = self._read(model, Input(parent, column or None))
            if isinstance(reading, Unreadable):
                return reading
            return RecordedColumn(
                tuple(filter(code.holds, reading.quotes)), reading.reach, reading.span
            )

        is_read = isinstance(logic, Logic)
        names = names_within(code, self._parents(model), self._itself(model)) if is_read else []
        for parent in self._graph[model].parents:
            other = entry(parent, ANY_OTHER)
            entries = ((name, entry(parent, name)) for name in names)
            special = {name: e for name, e in entries if e != for_column(other, name)}
            uses[parent] = special | {"": entry(parent, ""), ANY_OTHER: other}
        recorded = RecordedUsage("", code.file, uses, self.columns_of(model), READER_VERSION)
        if isinstance(logic, Unreadable):
            return replace(recorded, index=Index(levels=None))
        return replace(recorded, calls=tuple(sorted(logic.calls)), index=logic.index)

    def graph_below(self, origin: str) -> LineageGraph:
        """The graph, with `origin` as a parent of each model that may read it unseen.

        A model that reads an unknown view is not spared just because its parents are clear, and
        one that names a table is not spared just because it does not depend on it.
        """
        if origin not in self._graphs:
            graph, unseen = self._graph, self._undeclared.of(origin)
            nodes = (
                replace(n, parents=(*n.parents, origin)) if n.name in unseen else n for n in graph
            )
            self._graphs[origin] = LineageGraph(nodes) if unseen else graph
        return self._graphs[origin]

    def code_of(self, model: str) -> Code | None:
        return self._summary(model).code

    def why_unreadable(self, model: str) -> Unreadable | None:
        logic = self._summary(model).logic
        if isinstance(logic, Unreadable):
            return logic
        unnamed = [parent for parent in self._graph[model].parents if parent not in logic.tables]
        return _not_named(", ".join(unnamed)) if unnamed else None

    def columns_of(self, name: str) -> tuple[str, ...] | None:
        if name in self._columns:
            return self._columns[name]
        logic = self._summary(name).logic
        return (logic.columns if isinstance(logic, Logic) else None) or self._graph[name].columns

    def columns_read_of(self, name: str) -> set[str]:
        """Those that its dependants are seen to use."""
        logics = (self._summary(model).logic for model in self._graph.dependants(name))
        inputs = (found for logic in logics if isinstance(logic, Logic) for found in logic.inputs)
        return {found.column for found in inputs if found.table == name and found.column}

    def sources_of(
        self, model: str, column: str, uses: tuple[Use, ...] = ("select", "aggregate")
    ) -> set[Input]:
        """The parents' columns that its values come from. Where that is unknown, its namesakes."""
        code, logic, _ = self._summary(model)
        namesakes = {Input(parent, column) for parent in self._graph[model].parents}
        flow = logic.outputs.get(column) if isinstance(logic, Logic) else None
        if isinstance(code, Python) and isinstance(logic, Logic):
            is_named = column in code.text.casefold()  # any other column keeps its name
            flow = self._python_outputs(model).get(column) if is_named else None
            if not flow and column.endswith(("_x", "_y")):  # as a merge names one that clashes
                return namesakes | {each._replace(column=column[:-2]) for each in namesakes}
            if not any(m.use in ("select", "aggregate") for m in flow or ()):
                uses += ("group",)  # pandas selects the keys by grouping on them
        if flow is None:
            return namesakes | (
                code.inputs_of(column) if isinstance(code, RecordedUsage) else set()
            )
        return {m.input for m in flow if m.input.column and m.use in uses}

    def _outputs_of_python(self, model: str) -> dict[str, Flow]:
        """Python is read for one input at a time, so this reads it for each that it may name."""
        code, parents = self._summary(model).code, self._parents(model)
        assert isinstance(code, Python)
        text = code.text.casefold()
        names = {name for name in names_within(code, parents, self._itself(model)) if name in text}
        outputs: dict[str, Flow] = {}
        for parent in self._graph[model].parents:
            stored = {column.casefold() for column in self._columns.get(parent, names)}
            for name in names & stored:
                logic = self._understand(model, code, Input(parent, name))
                for column, flow in logic.outputs.items() if isinstance(logic, Logic) else ():
                    outputs[column] = outputs.get(column, flow) | flow
        return outputs

    def _needs_own_reading(self, code: Code, drifting: Input) -> bool:
        """A summary speaks only of the columns that a parent was known to have."""
        if drifting.column is None or isinstance(code, Declared):
            return False
        if isinstance(code, Python):
            return True
        known = self.columns_of(drifting.table)
        if known is None:
            return False
        return drifting.column not in known and drifting.column not in map(str.casefold, known)

    def _without_logic(
        self, code: Code, logic: Logic | Unreadable, drifting: Input
    ) -> ColumnUsage | Unreadable:
        if isinstance(code, Python) and drifting.column is None:
            line = reading_line(code, drifting.table, self._graph[drifting.table].table)
            if line is not None:
                return ColumnUsage(code, (code.quote(line, "read"),), EVERYTHING)
        return logic if isinstance(logic, Unreadable) else _not_named(drifting.table)

    def _reading(self, model: str, code: Code, logic: Logic, drifting: Input) -> ColumnUsage:
        found = sorted(
            {(_MOST_TELLING_FIRST[m.use], abs(m.line), m.use) for m in logic.mentions(drifting)}
        )
        telling = [place for place in found if place[-1] != "select"] or found[:1]
        quotes = tuple(dict.fromkeys(code.quote(line, use) for _, line, use in telling))
        reach = logic.reach(drifting)
        stored = {name.casefold() for name in self._columns.get(model, ())}
        if stored and not stored.issuperset(reach.columns):
            # Something after the code renames its columns, so any of them may be the one.
            reach |= Reach(columns=tuple(stored))
        return ColumnUsage(code, quotes, reach, logic.span)

    def _summary(self, model: str) -> _Summary:
        if model not in self._summaries:
            # Upstream first and in a loop, so that a long chain cannot exhaust the stack.
            unread = self._graph.ancestors(model, unless=self._summaries) - self._summaries.keys()
            for name in (*self._graph.upstream_first(unread), model):
                if isinstance(code := self._code(name), Unreadable):
                    self._summaries[name] = _Summary(None, code, self._index(name, code))
                else:
                    logic = self._unless_shadowed(code, self._recalled(name, code))
                    self._summaries[name] = _Summary(code, logic, self._index(name, logic))
        return self._summaries[model]

    def _unless_shadowed(self, code: Code, logic: Logic | Unreadable) -> Logic | Unreadable:
        if isinstance(logic, Unreadable):
            return logic
        of_project = code.project_functions if isinstance(code, Sql) else ()
        shadowed = logic.calls.intersection((*self._graph.catalog.functions, *of_project))
        return shadowed_function(min(shadowed)) if shadowed else logic

    def _index(self, model: str, logic: Logic | Unreadable) -> frozenset[str] | None:
        if (profiled := self._graph.catalog.indexes.get(model)) is not None:
            return frozenset(name.casefold() for name in profiled)
        if isinstance(self._code(model), Sql) or logic == NO_RESULT:
            return frozenset()
        if isinstance(logic, Unreadable) or isinstance(self._code(model), Declared):
            return None
        parts = [logic.index.levels, *(self._summary(p).in_index for p in logic.index.passed_on)]
        return None if None in parts else frozenset(n for part in parts for n in part or ())

    def _recalled(self, model: str, code: Code) -> Logic | Unreadable:
        if self._cache is None or not isinstance(code, Sql):
            return self._understand(model, code)
        tables = [*self._parents(model), self._itself(model)]
        given = (code, [(*table[:-1], sorted(map(sorted, table.keys))) for table in tables])
        return unpack(
            self._cache.recall(
                f"logic of {model}", given, lambda: pack(self._understand(model, code)), PACKED
            )
        )

    def _understand(self, model: str, code: Code, only: Input | None = None) -> Logic | Unreadable:
        parents = [_listing(parent, only) for parent in self._parents(model)]
        try:
            if isinstance(code, Sql):
                return read_sql(code, parents, self._itself(model), only)
            if isinstance(code, Python):
                plain = (p.name for p in parents if self._summary(p.name).in_index == frozenset())
                code = replace(code, without_index=(*code.without_index, *plain))
                return read_python(code, parents, self._itself(model), only)
        except Exception as error:  # noqa: BLE001 - code that would not run can trip any parser
            return Unreadable(f"its code cannot be read ({type(error).__name__})")
        if isinstance(code, RecordedUsage):
            if code.reader_version < READER_VERSION:
                return OUTDATED
            if unseen := code.unseen_input:
                return unseen
            return Logic(
                {},
                frozenset(),
                frozenset(code.uses),
                code.columns,
                calls=frozenset(code.calls),
                index=code.index,
            )
        assert isinstance(code, Declared)
        return read_declared(code, parents)

    def _parents(self, model: str) -> list[Parent]:
        parents = []
        for name in self._graph[model].parents:
            node, logic = self._graph[name], self._summary(name).logic
            # A table that is loaded a part at a time may repeat what its query gives only once.
            keys = logic.keys if node.is_whole and isinstance(logic, Logic) else frozenset()
            parents.append(Parent(name, node.table, self.columns_of(name), keys))
        return parents

    def _itself(self, model: str) -> Parent:
        return Parent(model, self._graph[model].table, self._columns.get(model))


def _listing(parent: Parent, only: Input | None) -> Parent:
    if only and only.column and only.table == parent.name and parent.columns:
        is_listed = only.column in map(str.casefold, parent.columns)
        return parent if is_listed else parent._replace(columns=(*parent.columns, only.column))
    return parent


def _not_named(parent: str) -> Unreadable:
    return Unreadable(
        f"it depends on {parent}, but its code is not seen to read that",
        "Name that table plainly in its code, or declare the columns that it uses.",
    )
