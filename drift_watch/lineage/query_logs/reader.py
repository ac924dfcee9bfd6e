"""What a log says about the readers of one table."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import pairwise

from drift_watch.core.records import Json, Record
from drift_watch.lineage.query_logs.comparisons import Test
from drift_watch.lineage.query_logs.identity import ReaderKind
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.policy import is_stray
from drift_watch.warehouse.privacy.values import category_by_values

Stretch = tuple[date, date]  # its first day and its last
SLACK = timedelta(7)  # a log that begins or ends within this of the window covers it
_QUIET = timedelta(5)  # from one query to the next, over a long weekend


def joined(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
    """The stretches in order, merged where only a long weekend parts them."""
    merged: list[Stretch] = []
    for first, last in sorted(stretches):
        if merged and first <= merged[-1][1] + _QUIET:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def thirteen_months_before(day: date) -> date:
    year, month = divmod(day.year * 12 + day.month - 14, 12)
    return date(year, month + 1, 1) + timedelta(day.day - 1)


def shortfalls(stretches: Sequence[Stretch], until: date) -> Iterator[str]:
    """A warning for each way in which the log falls short of the 13 months up to `until`."""
    first, last = stretches[0][0], stretches[-1][1]
    if first > thirteen_months_before(until) + SLACK:
        yield (
            f"The log begins on {first}, and so covers less than 13 months."
            " A yearly reader may be missing."
        )
    holes = [(a, b) for (_, a), (b, _) in pairwise(stretches) if b - a > SLACK]
    if sum((b - a for a, b in holes), timedelta()) < (last - first) / 2:  # or it is just sparse
        yield from (f"The log has no query between {a} and {b}." for a, b in holes[-3:])
    if last < until - SLACK:
        yield f"The log ends on {last}, so later readers are missing."


@dataclass(frozen=True, slots=True)
class Filter:
    """One comparison of a column with literals. It is light, as a log may show a million."""

    column: str
    test: Test
    values: tuple[str, ...]
    through: tuple[str, ...] = ()
    is_negated: bool = False


class Reader(Record):
    """A job, dashboard or notebook that reads the table, and what it uses of it."""

    name: str
    kind: ReaderKind
    columns: tuple[str, ...]
    filters: tuple[Filter, ...] = ()
    beyond_filters: tuple[str, ...] = ()  # the columns that it uses in other ways too
    views: tuple[str, ...] = ()
    reads: int
    days: int  # on which it read
    longest_gap: int = 0  # in days, between two reads
    first_read: date
    last_read: date
    is_unsure: bool = False  # one of its queries names the table, and could not be parsed

    @property
    def literals(self) -> dict[str, list[str]]:
        found: dict[str, set[str]] = {}
        for each in self.filters:
            found.setdefault(each.column, set()).update(each.values)
        return {column: sorted(values) for column, values in sorted(found.items())}

    def with_literals_of(self, columns: Collection[str]) -> "Reader":
        """A copy that keeps the filter values of only these columns."""
        kept = {column.casefold() for column in columns}

        def is_kept(test: Filter) -> bool:
            has_a_stray = any(is_stray(value, test.column) for value in test.values)
            return test.column.casefold() in kept and not has_a_stray

        filters = (f if is_kept(f) else replace(f, values=()) for f in self.filters)
        return self.model_copy(update={"filters": tuple(dict.fromkeys(filters))})

    def as_json(self) -> Json:
        plain = self.model_dump(mode="json", exclude={"is_unsure", "filters", "beyond_filters"})
        return plain | {"filters": self.literals}


class Unparsed(Record):
    reader: str
    text: str  # its start, with the literals blanked
    times: int
    last: date
    names_table: bool


class Inventory(Record):
    """The readers and writers of one table that a query log shows."""

    table: str
    since: date  # the window
    until: date
    stretches: tuple[Stretch, ...]  # of the window, that the log covers
    readers: tuple[Reader, ...]
    doubtful: tuple[Reader, ...] = ()  # known only by queries that could not be parsed
    writers: tuple[str, ...] = ()
    unparsed: int = 0
    examples: tuple[Unparsed, ...] = ()  # those that name the table come first
    warnings: tuple[str, ...] = ()  # about the window
    notes: tuple[str, ...] = ()  # about the files
    views: tuple[str, ...] = ()  # the latest definition of each that ever rested on the table

    def with_literals_of(self, columns: Collection[str]) -> "Inventory":
        """A copy with the filter values of only these columns, as others may be personal."""
        readers = tuple(reader.with_literals_of(columns) for reader in self.readers)
        return self.model_copy(update={"readers": readers})

    def without_personal_literals(self) -> "Inventory":
        """A copy without the filter values of columns whose name or values look personal."""
        seen: dict[str, set[str]] = {}
        for test in (each for reader in self.readers for each in reader.filters):
            seen.setdefault(test.column, set()).update(test.values)
        safe_by_name = (column for column in seen if not category_by_name(column))
        safe = [c for c in safe_by_name if not category_by_values(c, seen[c], self.until)]
        return self.with_literals_of(safe)

    def as_json(self) -> Json:
        return {
            "table": self.table,
            "from": self.since.isoformat(),
            "to": self.until.isoformat(),
            "consumers": [reader.as_json() for reader in self.readers],
            "writers": list(self.writers),
            "unparsed": self.unparsed,
            "unparsed_queries": [each.model_dump(mode="json") for each in self.examples],
            "warnings": [*self.warnings, *self.notes],
        }
