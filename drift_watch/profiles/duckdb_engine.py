"""Profiles from DuckDB: of its tables, and of pandas frames handed to it."""

import tempfile
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zoneinfo import ZoneInfo

import duckdb

from drift_watch.errors import DriftWatchError, unknown
from drift_watch.profiles.columns import Column, literal, quote
from drift_watch.profiles.grouping import Grouping, as_time
from drift_watch.profiles.privacy import Privacy
from drift_watch.profiles.profile import TableProfile
from drift_watch.profiles.profiler import Row, profile_groups

if TYPE_CHECKING:
    import pandas as pd


class DuckDBEngine:
    """A read-only connection to a file or, without one, an empty database for frames."""

    def __init__(self, file: Path | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self.connection = duckdb.connect(file or ":memory:", read_only=file is not None)
        self.connection.execute(
            "set TimeZone = 'UTC'; set enable_progress_bar = false;"
            " set autoinstall_known_extensions = false"  # nothing is downloaded
        )
        if file is None:  # or large work would spill into the working directory
            self.connection.execute(f"set temp_directory = {literal(self._scratch.name)}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        self._scratch.cleanup()

    def interrupt(self) -> None:
        self.connection.interrupt()

    def register(self, frame: "pd.DataFrame") -> "Relation":
        if any(name is not None for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        self.connection.register("frame", frame)
        return Relation(self.connection, "frame")

    def find(self, name: Sequence[str]) -> "Relation | None":
        """The table or view whose qualified name ends with the parts of `name`."""
        found = self._matching(name)
        if len(found) > 1:
            choices = " or ".join(".".join(table[1:]) for table in found)
            raise DriftWatchError(f"{'.'.join(name)!r} could be {choices}. Set its `table`.")
        return Relation(self.connection, ".".join(map(quote, found[0]))) if found else None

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
        rows = self.connection.execute(
            "select table_catalog, table_schema, table_name,"
            " list(column_name order by ordinal_position)"
            " from information_schema.columns group by all order by all"
        ).fetchall()
        catalog: dict[str, dict[tuple[str, ...], tuple[str, ...]]] = {}
        for *table, columns in rows:
            catalog.setdefault(table[-1].casefold(), {})[tuple(table)] = tuple(columns)
        return catalog


class Relation:
    """A table, a view, a file or a frame."""

    def __init__(
        self,
        connection: duckdb.DuckDBPyConnection,
        sql: str,
        columns: Sequence[Column] | None = None,
    ) -> None:
        self.connection = connection
        self.sql = sql
        self.columns = columns or [Column(name, kind) for name, kind, *_ in self._describe("*")]

    def profile(self, grouping: Grouping, privacy: Privacy) -> list[TableProfile]:
        return profile_groups(self._execute, self.sql, self.columns, grouping, privacy)

    def profile_whole(self, privacy: Privacy) -> TableProfile:
        return self.profile(Grouping(), privacy)[0]

    def time_column(self, name: str) -> Column:
        for column in self.columns:
            if column.name.casefold() == name.casefold():
                if column.kind not in ("time", "text"):
                    raise DriftWatchError(f"The time column {name!r} holds {column.type}.")
                return column
        if name.isidentifier():
            raise DriftWatchError(unknown("time column", name, (c.name for c in self.columns)))
        return self.computed(name, name)  # Dagster's `partition_expr` may be any SQL expression

    def computed(self, name: str, expression: str) -> Column:
        return Column(name, self._describe(expression)[0][1], expression)

    def time_range(
        self, time: Column, timezone: str, until: datetime | None = None
    ) -> tuple[datetime | None, datetime | None, int]:
        """The earliest time, the latest up to `until`, and how many rows have none."""
        zone = UTC if time.has_offset else ZoneInfo(timezone)
        moment = f"cast({as_time(time)} as timestamp)"
        limit = f"{until.astimezone(zone):%Y-%m-%d %H:%M:%S.%f}" if until else "9999-12-31 23:59:59"
        known = f"case when {moment} between '0001-01-01' and '{limit}' then {moment} end"
        query = f"select min({known}), max({known}), count(*) - count({known}) from {self.sql}"
        [(first, last, untimed)] = self.connection.execute(query).fetchall()
        return first and first.replace(tzinfo=zone), last and last.replace(tzinfo=zone), untimed

    def _describe(self, selected: str) -> list[Any]:
        return self.connection.execute(f"describe select {selected} from {self.sql}").fetchall()

    def _execute(self, query: str) -> list[Row]:
        result = self.connection.execute(query)
        names = [name for name, *_ in result.description or ()]
        return [dict(zip(names, row, strict=True)) for row in result.fetchall()]
