"""Which columns of a project are personal, going by what is known without reading them.

That is their markings, what their profiles showed before, and the lineage.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property, partial

from sqlglot.errors import SqlglotError

from drift_watch.exposure.code import Sql
from drift_watch.exposure.literals.in_sql import renamed_in_sql
from drift_watch.exposure.logic import Input, Unreadable
from drift_watch.exposure.sql.relation import NotUnderstoodError
from drift_watch.exposure.worker import Worker
from drift_watch.profiles.personal.names import category_by_name
from drift_watch.profiles.personal.reasons import Reason
from drift_watch.profiles.privacy import Privacy, marking_of
from drift_watch.profiles.profile import TableProfile
from drift_watch.watching.compiled import as_built, latest_versions
from drift_watch.watching.project import Project
from drift_watch.watching.records import TABLE_STATES, load_cache, stored_columns

_Sources = dict[str, str]  # by column: the marked column that it has values of


class PersonalColumns:
    def __init__(self, project: Project, worker: Worker | None = None) -> None:
        self._project = project
        self._given_worker = worker
        with project.store.read() as tx:
            self._recognised = {
                Input(state.asset, column.casefold()): reason
                for state in TABLE_STATES.find(tx)
                for column, reason in state.personal.items()
                if reason.is_recognised and state.asset in project.graph
            }
        self._from_marked: dict[str, _Sources | None] = {}
        self._from_below: dict[str, dict[str | None, Reason]] = {}
        self._aliases: dict[str, list[tuple[str, str]]] = {}
        self._reasons: dict[Input, Reason | None] = {}

    def privacy_of(self, table: str, earlier: Iterable[TableProfile] = ()) -> Privacy:
        """What to profile the table with, given its earlier profiles."""
        # Text that is usually all distinct stays hidden on the day that a replay repeats it.
        votes: Counter[str] = Counter()
        for profile in earlier:
            for name, column in profile.columns.items():
                if column.kind == "text" and column.distinct >= 20 and not column.personal:
                    votes[name] += 1 if column.sensitive else -1
        unkept = {name for name, balance in votes.items() if balance > 0}
        marked = self._project.tables[table].sensitive
        return Privacy(marked, known=partial(self.reason, table), unkept=unkept)

    def reason(self, table: str, column: str) -> Reason | None:
        """Why the column is personal, if it is. Its name counts, whatever its type may be."""
        wanted = Input(table, column.casefold())
        if wanted not in self._reasons:
            is_overruled = self._marking(wanted) is False
            found = (
                (self._own(wanted, column) or self._inherited(wanted)) if not is_overruled else None
            )
            self._reasons[wanted] = found
        return self._reasons[wanted]

    def _marking(self, column: Input) -> bool | None:
        return marking_of(self._project.tables[column.table].sensitive, column.column or "")

    def _own(self, column: Input, name: str) -> Reason | None:
        if self._marking(column):
            return Reason(by="marking")
        if column.column in self._project.tables[column.table].tagged:
            return self._recognised.get(column) or Reason(by="marking")
        category = category_by_name(name)
        return self._recognised.get(column) or (category and Reason(by="name", category=category))

    def _inherited(self, column: Input) -> Reason | None:
        table = column.table
        if table not in self._from_marked:
            self._from_marked[table] = self._reached_by_markings(table)
            self._from_below[table] = dict(self._copied_to_personal(table))
        marked = self._from_marked[table]
        if marked is None or column.column in marked:
            return Reason(by="lineage", source=marked[column.column or ""] if marked else None)
        for source in self._above(column):
            if own := self._own(source, source.column or ""):
                return Reason(by="lineage", category=own.category, source=str(source))
        return self._from_below[table].get(column.column) or self._renamed(column)

    def _renamed(self, column: Input) -> Reason | None:
        """SQL may take it from a table that is no asset, where only the name is known."""
        code = self._project.graph[column.table].code()
        if not isinstance(code, Sql) or not self._worker.why_unreadable(column.table):
            return None
        if column.table not in self._aliases:
            self._aliases[column.table] = []
            with suppress(SqlglotError, NotUnderstoodError, RecursionError):
                self._aliases[column.table] += renamed_in_sql(code.text, code.dialect)
        for alias, source in self._aliases[column.table]:
            if alias == column.column and (category := category_by_name(source)):
                return Reason(by="lineage", category=category, source=source)
        return None

    def _above(self, column: Input) -> Iterator[Input]:
        """The columns upstream whose values it has, nearest first."""
        pending, seen = [column], {column}
        for each in pending:
            fresh = sorted(self._sources(each) - seen)
            seen.update(fresh)
            wanted = [source for source in fresh if self._marking(source) is not False]
            pending += wanted
            yield from wanted

    def _sources(self, column: Input) -> set[Input]:
        if not self._project.graph[column.table].parents:
            return set()
        return self._worker.sources_of(column.table, column.column or "", uses=("select",))

    def _copied_to_personal(self, table: str) -> Iterator[tuple[str | None, Reason]]:
        """Its columns of which a personal column downstream is made, and of nothing else."""
        below = self._project.graph.descendants(table)
        for personal, reason in self._recognised.items():
            column = personal
            while column.table in below and len(sources := self._sources(column)) == 1:
                [column] = sources
            if column.table == table != personal.table and self._marking(personal) is not False:
                yield (
                    column.column,
                    Reason(by="lineage", category=reason.category, source=str(personal)),
                )

    def _reached_by_markings(self, name: str) -> _Sources | None:
        """None if any column may be reached, as some logic on the way cannot be read."""
        graph, tables = self._project.graph, self._project.tables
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
                is_sure = column in marked[model] and not self._worker.why_unreadable(model)
                for source in self._worker.sources_of(model, column):
                    if source.column and source.table in marked:
                        (marked if is_sure else guessed)[source.table].setdefault(
                            source.column, origin
                        )
        found: dict[str, _Sources | None] = {}
        for model in (*upstream, name):
            found[model] = self._passed_on(model, dict(marked[model]), found)
        return None if (reached := found[name]) is None else guessed[name] | reached

    def _passed_on(
        self, model: str, columns: _Sources, found: dict[str, _Sources | None]
    ) -> _Sources | None:
        for parent in self._project.graph[model].parents:
            if (inherited := found[parent]) is None:
                return None
            for column, origin in inherited.items():
                reading = self._worker.read(model, Input(parent, column))
                if isinstance(reading, Unreadable):
                    return None
                columns = dict.fromkeys(reading.reach.columns, origin) | columns
        return columns

    @cached_property
    def _worker(self) -> Worker:
        if self._given_worker:
            return self._given_worker
        with self._project.store.read() as tx:
            graph = as_built(tx, self._project.graph, latest_versions(tx))
            return Worker(graph, stored_columns(tx), load_cache(tx))
