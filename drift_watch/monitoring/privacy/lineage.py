"""Which columns are personal by their markings, their names and the lineage."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sqlglot.errors import SqlglotError

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Sql
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.literals.in_sql import renamed_in_sql
from drift_watch.lineage.logic import Input, Unreadable, Use
from drift_watch.monitoring.project import Table
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.policy import marking_of
from drift_watch.warehouse.privacy.reasons import Reason

_Sources = dict[str, str]  # by column: the marked column that it has values of
_COPIES: tuple[Use, ...] = ("select",)
_AGGREGATES: tuple[Use, ...] = ("select", "aggregate", "group")  # `string_agg` gives values too
_PICKS = "((arg_?|cum)?(max|min)(_by)?|(first|last|nth|any)(_value)?|lag|lead|shift|[bf]fill)"


class Obstacle(NamedTuple):
    model: str
    marked: str  # the column that it cannot be followed for
    why: Unreadable


@dataclass(eq=False)
class PersonalLineage:
    graph: LineageGraph
    tables: Mapping[str, Table]
    recognised: Mapping[Input, Reason]  # what profiles have shown
    make_analyzer: Callable[[], ColumnAnalyzer]  # called only if it is needed

    def __post_init__(self) -> None:
        self._from_marked: dict[str, _Sources | None] = {}
        self._from_below: dict[str, dict[str | None, Reason]] = {}
        self._aliases: dict[str, list[tuple[str, str]]] = {}
        self._obstacles: dict[str, Obstacle] = {}
        self._reasons: dict[Input, Reason | None] = {}

    def reason(self, table: str, column: str) -> Reason | None:
        """Why the column is personal, if it is. Its name counts, whatever its type may be."""
        wanted = Input(table, column.casefold())
        if self._marking(wanted) is False:
            return None
        if wanted not in self._reasons:
            self._reasons[wanted] = self._own(wanted, column) or self._inherited(wanted)
        return self._reasons[wanted]

    def is_personal_in(self, model: str, name: str) -> bool:
        """Whether the name, in that model's code, can mean a personal column."""
        is_marked = marking_of(self.tables[model].sensitive, name)
        return is_marked or any(self.reason(table, name) for table in self.graph[model].parents)

    def obstacle(self, table: str) -> Obstacle | None:
        """What keeps a marked column from being followed to this table, if anything does."""
        self._reached_by_markings(table)
        on_the_way = self.graph.upstream_first({table, *self.graph.ancestors(table)})
        return next((self._obstacles[name] for name in on_the_way if name in self._obstacles), None)

    def _marking(self, column: Input) -> bool | None:
        return marking_of(self.tables[column.table].sensitive, column.column or "")

    def _own(self, column: Input, name: str) -> Reason | None:
        if self._marking(column):
            return Reason(by="marking")
        if column.column in self.tables[column.table].tagged:
            return self.recognised.get(column) or Reason(by="marking")
        category = category_by_name(name)
        return self.recognised.get(column) or (category and Reason(by="name", category=category))

    def _inherited(self, column: Input) -> Reason | None:
        table = column.table
        if table not in self._from_marked:
            self._from_marked[table] = self._reached_by_markings(table)
            self._from_below[table] = dict(self._copied_to_personal(table))
        marked = self._from_marked[table]
        if marked is None or column.column in marked:
            return Reason(by="lineage", source=marked[column.column or ""] if marked else None)
        copied = self._from_above(column, _COPIES) or self._from_below[table].get(column.column)
        return copied or self._renamed(column) or self._from_above(column, _AGGREGATES)

    def _from_above(self, column: Input, uses: tuple[Use, ...]) -> Reason | None:
        for source in self._above(column, uses):
            if own := self._own(source, source.column or ""):
                reason = Reason(by="lineage", category=own.category, source=str(source))
                return reason.model_copy(update={"is_aggregated": uses != _COPIES})
        return None

    def _renamed(self, column: Input) -> Reason | None:
        """SQL may take it from a table that is no asset, where only the name is known."""
        if column.table not in self._aliases:
            self._aliases[column.table], code = [], self.graph[column.table].code()
            if isinstance(code, Sql) and self._analyzer.why_unreadable(column.table):
                with suppress(SqlglotError, NotUnderstoodError, RecursionError):
                    self._aliases[column.table] += renamed_in_sql(code.text, code.dialect)
        for alias, source in self._aliases[column.table]:
            if alias == column.column and (category := category_by_name(source)):
                return Reason(by="lineage", category=category, source=source)
        return None

    def _above(self, column: Input, uses: tuple[Use, ...]) -> Iterator[Input]:
        """The columns upstream whose values it has, nearest first."""
        pending, seen = [column], {column}
        for each in pending:
            fresh = sorted({*self._sources(each, uses), *self._picked_for(each)} - seen)
            seen.update(fresh)
            wanted = [source for source in fresh if self._marking(source) is not False]
            pending += wanted
            yield from wanted

    def _picked_for(self, column: Input) -> Iterator[Input]:
        """The sources that its code gives to such as `max` or `lag`, which keep even a number."""
        for source in self._sources(column, ("aggregate",)):
            if (code := self._analyzer.code_of(column.table)) is None:
                continue
            name = _any_name_of(source.column or "", code.text)
            in_sql = rf'\b{_PICKS}\s*\(\s*[\w."\'`]*\b{name}\b'
            in_pandas = rf"\b{name}\b\W+((agg|transform)\W+)?{_PICKS}\b"
            pattern = in_sql if isinstance(code, Sql) else f"{in_sql}|{in_pandas}"
            if re.search(pattern, code.text, re.IGNORECASE):
                yield source

    def _sources(self, column: Input, uses: tuple[Use, ...] = _COPIES) -> set[Input]:
        if not self.graph[column.table].parents:
            return set()
        return self._analyzer.sources_of(column.table, column.column or "", uses)

    def _copied_to_personal(self, table: str) -> Iterator[tuple[str | None, Reason]]:
        """Its columns of which a personal column downstream is made, and of nothing else."""
        below = self.graph.descendants(table)
        for personal, reason in self.recognised.items():
            column = personal
            while column.table in below and len(sources := self._sources(column)) == 1:
                [column] = sources
            if column.table == table != personal.table and self._marking(personal) is not False:
                copied = Reason(by="lineage", category=reason.category, source=str(personal))
                yield column.column, copied

    def _reached_by_markings(self, name: str) -> _Sources | None:
        """None if any column may be reached, as some logic on the way cannot be read."""
        graph, tables = self.graph, self.tables
        upstream = graph.upstream_first(graph.ancestors(name))
        below = graph.upstream_first({name, *upstream, *graph.descendants(name, *upstream)})
        marked = {
            table: {c.casefold(): f"{table}.{c}" for c, so in tables[table].sensitive.items() if so}
            for table in below
        }
        if not any(marked.values()):
            return {}
        guessed: dict[str, _Sources] = {table: {} for table in below}  # by the name alone
        for model in reversed(below):  # what a marked column is made from holds the same values
            for column, origin in (guessed[model] | marked[model]).items():
                is_sure = column in marked[model] and not self._analyzer.why_unreadable(model)
                known = marked if is_sure else guessed
                for source in self._analyzer.sources_of(model, column):
                    if source.column and source.table in marked:
                        known[source.table].setdefault(source.column, origin)
        found: dict[str, _Sources | None] = {}
        for model in (*upstream, name):
            found[model] = self._passed_on(model, dict(marked[model]), found)
        return None if (reached := found[name]) is None else guessed[name] | reached

    def _passed_on(
        self, model: str, columns: _Sources, found: dict[str, _Sources | None]
    ) -> _Sources | None:
        for parent in self.graph[model].parents:
            if (inherited := found[parent]) is None:
                return None
            for column, origin in inherited.items():
                usage = self._analyzer.read(model, Input(parent, column))
                if isinstance(usage, Unreadable):
                    self._obstacles[model] = Obstacle(model, origin, usage)
                    return None
                columns = dict.fromkeys(usage.reach.columns, origin) | columns
        return columns

    @cached_property
    def _analyzer(self) -> ColumnAnalyzer:
        return self.make_analyzer()


def _any_name_of(column: str, code: str) -> str:
    """A pattern for its name, and for each that `as` or a `rename` in the code gives it."""
    names = [re.escape(column)]
    for name in names:
        aliases = re.findall(rf"""\b{name}["'`]?(?:\s+as\s|:)\s*["'`]?(\w+)""", code, re.IGNORECASE)
        names += sorted(set(aliases) - set(names))
    return f"(?:{'|'.join(names)})"
