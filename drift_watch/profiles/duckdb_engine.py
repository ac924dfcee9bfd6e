"""Profiles from DuckDB: of its tables, and of pandas frames handed to it."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import duckdb

from drift_watch.errors import DriftWatchError, unknown
from drift_watch.periods import Period
from drift_watch.profiles.profile import ColumnProfile, TableProfile
from drift_watch.profiles.query import Column, Grouping, by_period, quote, summary_query

if TYPE_CHECKING:
    import pandas as pd


class DuckDBEngine:
    """A read-only connection to a file or, without one, an empty database for frames."""

    def __init__(self, file: Path | None = None) -> None:
        self._connection = duckdb.connect(file or ":memory:", read_only=file is not None)
        self._connection.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.close()

    def interrupt(self) -> None:
        self._connection.interrupt()

    def register(self, frame: "pd.DataFrame") -> "Relation":
        if any(name is not None for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self._connection.register("frame", frame)
        return Relation(self._connection, "frame")

    def find(self, name: Sequence[str]) -> "Relation | None":
        """The table or view whose qualified name ends with the parts of `name`."""
        found = self._matching(name)
        if len(found) > 1:
            choices = " or ".join(".".join(table[1:]) for table in found)
            raise DriftWatchError(f"{'.'.join(name)!r} could be {choices}. Set its `table`.")
        return Relation(self._connection, ".".join(map(quote, found[0]))) if found else None

    def column_names(self, name: Sequence[str]) -> tuple[str, ...] | None:
        found = self._matching(name)
        return self._catalog[found[0][-1].casefold()][found[0]] if len(found) == 1 else None

    def table_names(self) -> list[str]:
        return list(self._catalog)

    def _matching(self, name: Sequence[str]) -> list[tuple[str, ...]]:
        wanted = [part.casefold() for part in name]
        return [
            table
            for table in self._catalog.get(wanted[-1], {})
            if [part.casefold() for part in table[-len(wanted) :]] == wanted
        ]

    @cached_property
    def _catalog(self) -> dict[str, dict[tuple[str, ...], tuple[str, ...]]]:
        rows = self._connection.execute(
            "select table_catalog, table_schema, table_name,"
            " list(column_name order by ordinal_position)"
            " from information_schema.columns group by all order by all"
        ).fetchall()
        catalog: dict[str, dict[tuple[str, ...], tuple[str, ...]]] = {}
        for *table, columns in rows:
            catalog.setdefault(table[-1].casefold(), {})[tuple(table)] = tuple(columns)
        return catalog


class Relation:
    """A table, a view or a frame."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, sql: str) -> None:
        self._connection = connection
        self._sql = sql

    def profile_whole(self) -> TableProfile:
        return self._profile(Grouping())[0]

    def profile_periods(self, time_column: str, periods: Sequence[Period]) -> list[TableProfile]:
        """Profile all of `periods`, which are in order, in one pass."""
        return self._profile(by_period(self._time(time_column), periods)) if periods else []

    def latest_time(self, time_column: str, timezone: str, until: datetime) -> datetime | None:
        """The time of the newest row, passing over rows dated after `until`."""
        time = self._time(time_column)
        zone = UTC if time.has_offset else ZoneInfo(timezone)
        moment = f"cast({time.as_time} as timestamp)"
        query = f"select max({moment}) from {self._sql} where {moment} <= ?"
        limit = until.astimezone(zone).replace(tzinfo=None)
        latest: datetime | None = self._connection.execute(query, [limit]).fetchall()[0][0]
        return latest.replace(tzinfo=zone) if latest else None

    @cached_property
    def _columns(self) -> list[Column]:
        described = self._connection.execute(f"describe select * from {self._sql}").fetchall()
        return [Column(name, type_name) for name, type_name, *_ in described]

    def _time(self, name: str) -> Column:
        for column in self._columns:
            if column.name.casefold() == name.casefold():
                if column.kind not in ("time", "text"):
                    raise DriftWatchError(f"The time column {name!r} holds {column.type}.")
                return column
        if name.isidentifier():
            raise DriftWatchError(unknown("time column", name, (c.name for c in self._columns)))
        # Dagster's `partition_expr` may be any SQL expression.
        query = f"describe select {name} from {self._sql}"
        return _Expression(name, self._connection.execute(query).fetchall()[0][1])

    def _profile(self, grouping: Grouping) -> list[TableProfile]:
        query = summary_query(self._sql, self._columns, grouping)
        found = {number: rest for number, *rest in self._connection.execute(query).fetchall()}
        empty = [0, *({} for _ in self._columns)]
        return [self._assemble(*found.get(number, empty)) for number in range(grouping.groups)]

    def _assemble(self, rows: int, *summaries: dict[str, Any]) -> TableProfile:
        columns = {}
        for column, summary in zip(self._columns, summaries, strict=True):
            fields = {name: value for name, value in summary.items() if value is not None}
            for name in ("mean", "std"):  # their last digits depend on the order of summing
                if name in fields:
                    fields[name] = float(f"{fields[name]:.11g}")
            columns[column.name] = ColumnProfile(kind=column.kind, **fields)
        return TableProfile(rows=rows, columns=columns)


class _Expression(Column):
    @property
    def sql(self) -> str:
        return f"({self.name})"
