"""The second pass over a log: from its queries to the readers of a table."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, timedelta
from functools import lru_cache

from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.query_logs.catalog import LogCatalog, LogCatalogEntry, parse, resting_on
from drift_watch.lineage.query_logs.identity import reader_name
from drift_watch.lineage.query_logs.query_log import Query
from drift_watch.lineage.query_logs.reader import Inventory, Unparsed
from drift_watch.lineage.query_logs.shapes import QuerySplitter, blanked, with_marks
from drift_watch.lineage.query_logs.span import LogSpan
from drift_watch.lineage.query_logs.statements import (
    StatementAccess,
    is_name_lost,
    reading_of,
    reads_no_rows,
)
from drift_watch.lineage.query_logs.stretches import SLACK, shortfalls, thirteen_months_before
from drift_watch.lineage.query_logs.tally import ReaderTally
from drift_watch.lineage.sql.relation import NotUnderstoodError

MAX_READERS = 10_000
_MOST_SHAPES = 20_000  # that are remembered. Any other is parsed again
_MOST_UNPARSED = 500


class InventoryBuilder:
    """Give it each query with `add`, and then ask for the `inventory`."""

    def __init__(
        self,
        catalog: LogCatalog,
        span: LogSpan,
        dialect: str,
        until: date | None,
        days: int | None,
        routines: Sequence[LogCatalogEntry] = (),
    ) -> None:
        self._catalog, self._span, self._dialect = catalog, span, dialect
        self._until = until or span.last
        self._since = (
            self._until - timedelta(days - 1) if days else thirteen_months_before(self._until)
        )
        # A view that ever led to the table matters, under each of its definitions.
        every = [*catalog.entries, *(entry for _, entry in span.views), *routines, *span.routines]
        own = catalog.target.name[-1]
        self._names = {own, *(entry.name[-1] for entry in resting_on([own], every))}
        self._views = [(at, e) for at, e in span.views if e.name[-1] in self._names]
        self._changes = [at for at, _ in self._views]
        changing = {entry.name[-1] for _, entry in self._views}
        changing |= {entry.name[-1] for entry in resting_on(changing, every)}
        self._naming, naming_a_change = _any_of(self._names), _any_of(changing)
        self._depends_on_time = lru_cache(_MOST_SHAPES)(
            lambda shape: bool(naming_a_change.search("".join(shape)))
        )
        self.splitter = QuerySplitter(dialect)
        self._read: Callable[[tuple[str, ...], int], StatementAccess | None]
        self._read = lru_cache(_MOST_SHAPES)(self._reading)
        self._catalog_after = lru_cache(16)(self._with_views)
        self._tallies: dict[str, ReaderTally] = {}
        self._writers: set[str] = set()
        self._unparsed = 0
        self._examples: dict[bool, dict[tuple[str, str], Unparsed]] = {True: {}, False: {}}

    def add(self, query: Query) -> None:
        if not self._since <= query.at.date() <= self._until:
            return
        cut = self.splitter.cut(query.text)
        is_timed = self._changes and self._depends_on_time(cut.shape)
        epoch = bisect_right(self._changes, query.at) if is_timed else 0
        reading = self._read(cut.shape, epoch) if query.text else None  # a log may withhold it
        if reading and reading.indirect:
            given = (text for slot, text in enumerate(cut.literals) if slot in reading.indirect)
            reading = None if any(map(self._naming.search, given)) else reading
        if reading and not (reading.reads or reading.writes):
            return
        name = reader_name(query.user, query.tag, cut.comments)
        if reading is None:
            names_table = bool(self._naming.search(query.text))  # dynamic SQL does in a string
            self._note_unparsed(name, blanked(cut.shape)[:200], query.at.date(), names_table)
            if names_table:
                self._tally(name).add(query.at, cut, None)
            return
        if reading.writes and len(self._writers) < MAX_READERS:
            self._writers.add(name)
        if reading.reads:
            self._tally(name).add(query.at, cut, reading)

    def inventory(self, table: str) -> Inventory:
        found = [(t.reads, t.reader(self._catalog.target.columns)) for t in self._tallies.values()]
        found.sort(key=lambda pair: pair[1].name)
        return Inventory(
            table=table,
            since=self._since,
            until=self._until,
            stretches=tuple(
                (max(first, self._since), min(last, self._until))
                for first, last in self._span.stretches
                if first <= self._until and self._since <= last
            ),
            readers=tuple(reader for reads, reader in found if reads),
            doubtful=tuple(reader for reads, reader in found if not reads),
            writers=tuple(sorted(self._writers)),
            unparsed=self._unparsed,
            examples=(*self._examples[True].values(), *self._examples[False].values()),
            warnings=tuple(self._warnings()),
            views=tuple(
                entry.definition(self._dialect)
                for entry in self._catalog_after(len(self._changes)).entries
                if entry.query and entry.name[-1] in self._names
            ),
        )

    def _with_views(self, changes: int) -> LogCatalog:
        """Before the log first defines a view, the schema's definition stands; or else that one."""
        views = [entry for _, entry in self._views]
        entries = [*reversed(views), *self._catalog.entries, *views[:changes]]
        return LogCatalog(self._catalog.target, entries)

    def _reading(self, shape: tuple[str, ...], changes: int) -> StatementAccess | None:
        sql = with_marks(shape)
        trees = []
        for statement in self.splitter.statements(sql):
            if not reads_no_rows(statement):
                if (parsed := parse(statement, self._dialect)) is None:
                    return None
                if is_name_lost(statement, parsed, self._naming):
                    return None
                trees += parsed
        try:
            return reading_of(trees, self._catalog_after(changes), self._dialect, self._naming)
        except (NotUnderstoodError, RecursionError):
            return None

    def _tally(self, name: str) -> ReaderTally:
        if name not in self._tallies:
            if len(self._tallies) >= MAX_READERS:
                raise DriftWatchError(
                    f"There are more readers than the limit of {MAX_READERS:,}, such as {name!r}."
                    " If the tags change with every run, take that part out of query_tag."
                )
            self._tallies[name] = ReaderTally(name, self.splitter)
        return self._tallies[name]

    def _note_unparsed(self, reader: str, text: str, day: date, names_table: bool) -> None:
        self._unparsed += 1
        examples = self._examples[names_table]
        known = examples.get((reader, text))
        if known or len(examples) < _MOST_UNPARSED:
            times, last = (known.times + 1, max(known.last, day)) if known else (1, day)
            examples[reader, text] = Unparsed(
                reader=reader, text=text, times=times, last=last, names_table=names_table
            )

    def _warnings(self) -> Iterator[str]:
        yield from shortfalls(self._span.stretches, self._until)
        if self._since > max(
            thirteen_months_before(self._until) + SLACK, self._span.stretches[0][0]
        ):
            yield "The window is less than 13 months. A yearly reader may be missing."


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE)
