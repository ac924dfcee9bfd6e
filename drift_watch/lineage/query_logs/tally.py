"""Add up one reader's queries, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import pairwise

from drift_watch.lineage.query_logs.comparisons import Touch
from drift_watch.lineage.query_logs.identity import ReaderKind, tool_named_in
from drift_watch.lineage.query_logs.reader import Filter, Reader
from drift_watch.lineage.query_logs.shapes import QuerySplitter, SplitQuery, slot_of
from drift_watch.lineage.query_logs.statements import StatementAccess

MOST_FILTERS = 100  # for each reader, column and test: a list of ids or dates never ends
_MOST_VALUES = 1000  # of one filter
_ON_TIME_MINUTES = 10
_ON_TIME_SHARE = 0.8
_REPEATS = 3  # of each query, for a dashboard

# A comparison in a shape: its literals, their places in a query, and the values seen so far.
_Test = tuple[Sequence[str], Sequence[int | None], set[tuple[str, ...]]]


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
        for literals, slots, seen in tests:
            if len(seen) < MOST_FILTERS:
                seen.add(tuple(sorted(set(self._values(literals, slots, cut)))[:_MOST_VALUES]))

    def _test(self, touch: Touch) -> _Test:
        slots = [slot_of(literal.removeprefix("-")) for literal in touch.literals]
        return touch.literals, slots, self._filters.setdefault(touch._replace(literals=()), set())

    def _values(
        self, given: Sequence[str], slots: Sequence[int | None], cut: SplitQuery
    ) -> Iterator[str]:
        for literal, slot in zip(given, slots, strict=True):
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
        is_on_time = most >= _ON_TIME_SHARE * total and (
            len(self._days) >= 3 or minutes[0] == total
        )
        never_sleeps = len(self._hours) == 24 and len(minutes) <= 12
        if is_on_time or never_sleeps or (readings and all(r.has_output for r in readings)):
            return "job"
        is_repeated = len(self._days) >= 3 and total >= _REPEATS * len(readings)
        return "dashboard" if is_repeated else "notebook"
