"""The second pass over a log: from its queries to the readers of a table."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache
from itertools import pairwise

from drift_watch.core.errors import DriftWatchError
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.query_logs import reader, shapes, statements
from drift_watch.lineage.query_logs.catalog import LogCatalog, parse, resting_on
from drift_watch.lineage.query_logs.comparisons import Touch
from drift_watch.lineage.query_logs.identity import ReaderKind, reader_name, tool_named_in
from drift_watch.lineage.query_logs.query_log import Query
from drift_watch.lineage.query_logs.reader import Filter, Inventory, Reader, Unparsed
from drift_watch.lineage.query_logs.shapes import QuerySplitter, SplitQuery
from drift_watch.lineage.query_logs.span import LogSpan
from drift_watch.lineage.query_logs.statements import StatementAccess

MOST_FILTERS = 100  # for each reader, column and test: a list of ids or dates never ends
_MOST_VALUES = 1000  # of one filter
_ON_TIME_MINUTES = 10
_ON_TIME_SHARE = 0.8
_REPEATS = 3  # of each query, for a dashboard
MAX_READERS = 10_000
_MOST_SHAPES = 20_000  # that are remembered. Any other is parsed again
_MOST_UNPARSED = 500

_Literals = Sequence[tuple[str, int | None]]  # of a comparison, each with its place in a query
_Test = tuple[_Literals, set[tuple[str, ...]]]  # with the values seen so far


class ReaderTally:
    def __init__(self, name: str, splitter: QuerySplitter) -> None:
        self._name = name
        self._splitter = splitter
        self._readings: dict[StatementAccess, list[_Test]] = {}
        self._filters: dict[Touch, set[tuple[str, ...]]] = {}
        self._days: set[date] = set()
        self._minutes: Counter[int] = Counter()
        self._hours: set[int] = set()
        self._tool = tool_named_in(name)
        self.reads = 0
        self.is_unsure = False

    def add(self, at: datetime, cut: SplitQuery, reading: StatementAccess | None) -> None:
        self._days.add(at.date())
        self._minutes[at.minute] += 1
        self._hours.add(at.hour)
        if reading is None:
            self.is_unsure = True
            return
        self.reads += 1
        if (tests := self._readings.get(reading)) is None:
            tests = self._readings[reading] = [self._test(t) for t in reading.touches if t.test]
            self._tool = self._tool or tool_named_in(" ".join(cut.comments))
        for literals, seen in tests:
            if len(seen) < MOST_FILTERS:
                seen.add(tuple(sorted(set(self._values(literals, cut)))[:_MOST_VALUES]))

    def _test(self, touch: Touch) -> _Test:
        literals = [(text, shapes.slot_of(text.removeprefix("-"))) for text in touch.literals]
        return literals, self._filters.setdefault(touch._replace(literals=()), set())

    def _values(self, literals: _Literals, cut: SplitQuery) -> Iterator[str]:
        for literal, slot in literals:
            if slot is None or slot >= len(cut.literals):  # it is a view's own
                yield literal
            else:
                sign = "-" if literal.startswith("-") else ""
                yield from (sign + value for value in self._splitter.values(cut.literals[slot]))

    def reader(self, columns: Sequence[str]) -> Reader:
        """`columns` are the table's. One that cannot be parsed may touch them all."""
        readings, days = list(self._readings), sorted(self._days)
        touches = {touch for reading in readings for touch in reading.touches}
        filters = (
            Filter(key.column, key.test or "is", values, key.through, key.is_negated)
            for key, seen in sorted(self._filters.items())
            for values in sorted(seen)
        )
        return Reader(
            name=self._name,
            kind=self._tool or self._kind_by_rhythm(readings),
            columns=tuple(sorted({t.column for t in touches} if self.reads else columns)),
            beyond_filters=tuple(sorted({t.column for t in touches if not t.test})),
            filters=tuple(filters),
            views=tuple(sorted({view for reading in readings for view in reading.views})),
            reads=self._minutes.total(),
            days=len(days),
            longest_gap=max(((b - a).days for a, b in pairwise(days)), default=0),
            first_read=days[0],
            last_read=days[-1],
            is_unsure=self.is_unsure,
        )

    def _kind_by_rhythm(self, readings: Sequence[StatementAccess]) -> ReaderKind:
        """A job keeps the clock or writes something. People repeat a dashboard's queries."""
        total, minutes = self._minutes.total(), self._minutes
        most = max(sum(minutes[(m + n) % 60] for n in range(_ON_TIME_MINUTES)) for m in range(60))
        is_regular = len(self._days) >= 3 or minutes[0] == total
        is_on_time = is_regular and most >= _ON_TIME_SHARE * total
        never_sleeps = len(self._hours) == 24 and len(minutes) <= 12
        if is_on_time or never_sleeps or (readings and all(r.has_output for r in readings)):
            return "job"
        is_repeated = len(self._days) >= 3 and total >= _REPEATS * len(readings)
        return "dashboard" if is_repeated else "notebook"


class InventoryBuilder:
    """Give it each query with `add`, and then ask for the `inventory`."""

    def __init__(
        self, catalog: LogCatalog, span: LogSpan, dialect: str, until: date | None, days: int | None
    ) -> None:
        self._catalog, self._span, self._dialect = catalog, span, dialect
        self._until = until or span.last
        self._full_since = reader.thirteen_months_before(self._until)
        self._since = self._until - timedelta(days - 1) if days else self._full_since
        # A view that ever led to the table matters, under each of its definitions.
        every = [*catalog.entries, *(entry for _, entry in span.views), *span.routines]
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
            self._note_unparsed(name, cut, query.at.date(), names_table)
            if names_table:
                self._tally(name).add(query.at, cut, None)
            return
        if reading.writes and len(self._writers) < MAX_READERS:
            self._writers.add(name)
        if reading.reads:
            self._tally(name).add(query.at, cut, reading)

    def inventory(self, table: str) -> Inventory:
        columns, tallies = self._catalog.target.columns, sorted(self._tallies.items())
        return Inventory(
            table=table,
            since=self._since,
            until=self._until,
            stretches=tuple(
                (max(first, self._since), min(last, self._until))
                for first, last in self._span.stretches
                if first <= self._until and self._since <= last
            ),
            readers=tuple(tally.reader(columns) for _, tally in tallies if tally.reads),
            doubtful=tuple(tally.reader(columns) for _, tally in tallies if not tally.reads),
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
        trees = []
        for sql in self.splitter.statements(shapes.with_marks(shape)):
            if not statements.reads_no_rows(sql):
                parsed = parse(sql, self._dialect)
                if parsed is None or statements.is_name_lost(sql, parsed, self._naming):
                    return None
                trees += parsed
        try:
            catalog = self._catalog_after(changes)
            return statements.reading_of(trees, catalog, self._dialect, self._naming)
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

    def _note_unparsed(self, name: str, cut: SplitQuery, day: date, names_table: bool) -> None:
        self._unparsed += 1
        examples, text = self._examples[names_table], shapes.blanked(cut.shape)[:200]
        known = examples.get((name, text))
        if known or len(examples) < _MOST_UNPARSED:
            times, last = (known.times + 1, max(known.last, day)) if known else (1, day)
            examples[name, text] = Unparsed(
                reader=name, text=text, times=times, last=last, names_table=names_table
            )

    def _warnings(self) -> Iterator[str]:
        yield from reader.shortfalls(self._span.stretches, self._until)
        if self._since > max(self._full_since + reader.SLACK, self._span.stretches[0][0]):
            yield "The window is less than 13 months. A yearly reader may be missing."


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)({'|'.join(map(re.escape, names))})(?!\w)", re.IGNORECASE)
