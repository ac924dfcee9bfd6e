"""What is asked of a place where data lives. Only aggregates come back from it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import Period
from drift_watch.warehouse.adapters.dialect import Dialect
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.grouping import Grouping, as_time, bound, by_period
from drift_watch.warehouse.profiling.passes import Measured, Row, in_two_scans
from drift_watch.warehouse.profiling.profile import TableProfile
from drift_watch.warehouse.profiling.profiler import profiles_from
from drift_watch.warehouse.profiling.query import ProfileQueries

TableName = tuple[str, ...]  # of a table: its last part, and any of its schema and database
_EARLIEST = datetime(1700, 1, 1, tzinfo=UTC)  # that a time in nanoseconds can be compared with
_LOOKBACKS = (timedelta(days=3), timedelta(days=45), None)


@dataclass(frozen=True)
class Limits:
    tag: str = "drift-watch"
    seconds: float = 600  # for each query


class WarehouseAdapter(ABC):
    dialect = Dialect()
    connection: Any  # the driver's own, or a Spark session

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.planned: list[str] | None = None  # if set, queries of data are listed and not run

    @abstractmethod
    def fetch(self, query: str) -> list[Row]:
        """Run it within the limits. Keys are in lower case, and arrays are lists."""

    @abstractmethod
    def tables(self, names: Sequence[TableName]) -> dict[TableName, list[Column]]:
        """By full name, at least the tables and views that `names` may mean, in any case."""

    @abstractmethod
    def describe(self, query: str) -> list[Column]:
        """The columns of its result."""

    @abstractmethod
    def write(self, *statements: str) -> None:
        """All or none, where the engine has transactions. Profiling never writes."""

    def views(self, beside: "Relation") -> dict[TableName, str]:
        """The SQL of users' views, at least in that table's database. Names are in lower case."""
        return {}

    def functions(self) -> list[tuple[str, str]]:
        """The name of each of users' own, in lower case, and its definition if that is known."""
        return []

    def stored_type(self, table: "Relation", column: str) -> str:
        """As a CREATE TABLE would have it."""
        return next(each.type for each in table.columns if each.name == column)

    def execute(self, query: str) -> list[Row]:
        tagged = f"/* {self.limits.tag} */ {query}"
        if self.planned is None:
            return self.fetch(tagged)
        self.planned.append(tagged)
        return []

    def measure(self, queries: ProfileQueries) -> Measured:
        return in_two_scans(self.execute, self.reusable, queries)

    @contextmanager
    def reusable(self, query: str) -> Iterator[str]:
        """A query of the same rows, that is worked out once however often a CTE of it is read."""
        yield query

    def computed(self, relation: "Relation", expression: str) -> Column:
        [column] = self.describe(f"select {expression} as computed from {relation.sql}")
        if column.kind == "time":  # a date, or a time with an offset, must stay one
            return Column(expression, column.type, expression)
        return Column(expression, "TIMESTAMP", self.dialect.timestamp(expression))

    @contextmanager
    def stopping(self, cancel: Callable[[], object]) -> Iterator[None]:
        """For an engine that has no time limit of its own."""
        is_late, has_ended = threading.Event(), threading.Event()

        def watch() -> None:
            wait = self.limits.seconds
            while not has_ended.wait(wait):  # again and again, as a query may be between jobs
                is_late.set()
                cancel()
                wait = 0.2

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        except Exception:
            if is_late.is_set():
                raise self.timed_out() from None
            raise
        finally:
            has_ended.set()

    def timed_out(self) -> DriftWatchError:
        return DriftWatchError(
            f"a query was stopped at its limit of {self.limits.seconds:g} s."
            " Raise `timeout_seconds`, or index or cluster the table by its time column."
        )

    def find(self, name: TableName) -> "Relation | None":
        found = _matching(name, self.tables([name]))
        if len(found) > 1:
            choices = " or ".join(".".join(table[-2:]) for table in found)
            raise DriftWatchError(f"{'.'.join(name)!r} could be {choices}. Set its `table`.")
        for table, columns in found.items():
            return Relation(self, ".".join(map(self.dialect.quote, table)), columns)
        return None

    def column_names(self, names: Sequence[TableName]) -> dict[TableName, tuple[str, ...]]:
        """Of those that mean exactly one table."""
        by_last_part: dict[str, dict[TableName, list[Column]]] = {}
        for table, columns in self.tables(names).items():
            by_last_part.setdefault(table[-1].casefold(), {})[table] = columns
        found = {n: _matching(n, by_last_part.get(n[-1].casefold(), {})) for n in names}
        return {
            name: tuple(column.name for column in columns)
            for name, tables in found.items()
            if len(tables) == 1
            for columns in tables.values()
        }


def rows_of(cursor: Any) -> list[Row]:
    """From a cursor of any DB-API driver."""
    names = [str(column[0]).lower() for column in cursor.description or ()]
    return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def _matching(
    name: TableName, tables: dict[TableName, list[Column]]
) -> dict[TableName, list[Column]]:
    """Those whose full name ends with `name`: as it is spelt, or else in any case."""

    def is_meant(table: TableName, spell: Callable[[str], str]) -> bool:
        return all(spell(a) == spell(b) for a, b in zip(table[::-1], name[::-1], strict=False))

    exact = {table: columns for table, columns in tables.items() if is_meant(table, str)}
    return exact or {t: columns for t, columns in tables.items() if is_meant(t, str.casefold)}


class Relation:
    """A table, a view, a file or a frame."""

    index: tuple[str, ...] | None = None  # the columns that pandas has, or would have, as its index

    def __init__(self, engine: WarehouseAdapter, sql: str, columns: Sequence[Column]) -> None:
        self.engine = engine
        self.sql = sql
        self.columns = columns

    def profile(self, grouping: Grouping, privacy: Privacy) -> list[TableProfile]:
        queries = ProfileQueries(self.engine.dialect, self.sql, self.columns, grouping)
        found = profiles_from(self.engine.measure(queries), self.columns, grouping.groups, privacy)
        return [profile.model_copy(update={"index": self.index}) for profile in found]

    def profile_whole(self, privacy: Privacy) -> TableProfile:
        return self.profile(Grouping(), privacy)[0]

    def profile_periods(
        self, time: Column, periods: Sequence[Period], privacy: Privacy
    ) -> list[TableProfile]:
        return self.profile(by_period(time, periods, self.engine.dialect), privacy)

    def time_column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.casefold() == name.strip('"`').casefold():
                if column.kind not in ("time", "text"):
                    raise DriftWatchError(f"The time column {name!r} holds {column.type}.")
                return column
        if name.isidentifier():
            raise DriftWatchError(unknown("time column", name, (c.name for c in self.columns)))
        return self.engine.computed(self, name)  # a `partition_expr` may be any SQL expression

    def latest_time(self, time: Column, timezone: str, until: datetime) -> datetime | None:
        """Recent rows are tried first, as most tables have some and the rest need not be read."""
        sql, zone = self.engine.dialect, ZoneInfo(timezone)
        moment = as_time(time, sql)
        latest = sql.time_text(sql.in_utc(time, f"max({moment})"))
        for lookback in _LOOKBACKS:
            start = until - lookback if lookback else _EARLIEST
            ends = (bound(time, edge.astimezone(zone), sql) for edge in (start, until))
            where = f"{moment} between {' and '.join(ends)}"
            found = self.engine.execute(f"select {latest} as latest from {self.sql} where {where}")
            if not found:  # a dry run
                break
            if text := found[0]["latest"]:
                return datetime.fromisoformat(text).replace(tzinfo=UTC if time.has_offset else zone)
        return None
