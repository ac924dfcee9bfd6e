"""DuckDB: its tables, Parquet folders, and pandas frames that are handed to it."""

import glob
import json
import tempfile
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from zoneinfo import ZoneInfo

import duckdb

from drift_watch.warehouse.adapters.base import (
    Limits,
    Relation,
    TableName,
    WarehouseAdapter,
    rows_of,
)
from drift_watch.warehouse.adapters.dialect import UNICODE_CLASSES, Dialect
from drift_watch.warehouse.adapters.duckdb_passes import with_kept_sample
from drift_watch.warehouse.columns import Column, literal
from drift_watch.warehouse.profiling.grouping import as_time
from drift_watch.warehouse.profiling.passes import Measured, Row
from drift_watch.warehouse.profiling.query import ProfileQueries

if TYPE_CHECKING:
    import pandas as pd


class DuckDBDialect(Dialect):
    letter_classes = UNICODE_CLASSES

    def finite(self, column: Column, value: str) -> str:
        may_not_be = column.is_float or column.kind == "time"
        return f"case when isfinite({value}) then {value} end" if may_not_be else value

    def epoch_seconds(self, value: str) -> str:
        return f"epoch({value})"

    def mean(self, value: str, *, is_exact: bool = False) -> str:
        return f"avg({value})" if is_exact else f"favg({self.double(value)})"

    def total(self, value: str) -> str:
        return f"fsum({value})"

    def replace_all(self, value: str, pattern: str, by: str) -> str:
        return f"regexp_replace({value}, {self.literal(pattern)}, '{by}', 'g')"

    def largest_tallies(self, rows: str, most: int) -> str:
        top = f"min({{'rank': -n, 'label': label}}, {most})"
        entries = "[-each.rank || ':' || each.label for each in top]"
        tops = f"(select g, k, {top} as top from {rows} group by all)"
        return f"select g, k, {entries} as tally from {tops}"


class DuckDBAdapter(WarehouseAdapter):
    """A read-only connection to a file or, without one, an empty database for frames and files."""

    dialect = DuckDBDialect()
    connection: duckdb.DuckDBPyConnection

    def __init__(
        self, file: Path | None = None, limits: Limits | None = None, *, writes: bool = False
    ) -> None:
        super().__init__(limits or Limits(seconds=threading.TIMEOUT_MAX))
        self._scratch = tempfile.TemporaryDirectory()
        self.connection = duckdb.connect(file or ":memory:", read_only=bool(file) and not writes)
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

    def fetch(self, query: str) -> list[Row]:
        with self.stopping(self.interrupt):
            return rows_of(self.connection.execute(query))

    def write(self, *statements: str) -> None:
        vars(self).pop("catalog", None)
        self.connection.begin()
        try:
            for statement in statements:
                self.connection.execute(statement)
        except BaseException:
            self.connection.rollback()
            raise
        self.connection.commit()

    def measure(self, queries: ProfileQueries) -> Measured:
        return with_kept_sample(self.execute, queries)

    def tables(self, names: Sequence[TableName]) -> dict[TableName, list[Column]]:
        return self.catalog

    def views(self, beside: Relation) -> dict[TableName, str]:
        listed = self.connection.execute(
            "select database_name, schema_name, view_name, sql"
            " from duckdb_views() where not internal"
        )
        return {tuple(map(str.lower, name)): sql for *name, sql in listed.fetchall()}

    def functions(self) -> list[tuple[str, str]]:
        listed = self.connection.execute(
            "select function_name, macro_definition from duckdb_functions() where not internal"
        )
        return [(name.lower(), definition or "") for name, definition in listed.fetchall()]

    def describe(self, query: str) -> list[Column]:
        with self.stopping(self.interrupt):  # to learn its columns, a PIVOT reads the data
            return _described(self.connection, query)

    def computed(self, relation: Relation, expression: str) -> Column:
        [column] = _described(self.connection, f"select {expression} from {relation.sql}")
        return Column(expression, column.type, expression)

    def register(self, frame: "pd.DataFrame", name: str = "frame") -> "DuckDBRelation":
        index = tuple(str(level) for level in frame.index.names if level is not None)
        if index:
            frame = frame.reset_index(allow_duplicates=True)
        self.connection.register(name, frame)
        relation = DuckDBRelation(self, name)
        relation.index = index
        return relation

    def parquet_folder(self, folder: Path) -> "DuckDBRelation":
        """Folders such as `day=2026-03-14` are columns, and those of other periods are skipped."""
        files = literal(f"{glob.escape(str(folder.resolve()))}/**/*.parquet")
        options = "hive_partitioning = true, union_by_name = true"
        relation = DuckDBRelation(self, f"read_parquet({files}, {options})")
        if first := next(filter(Path.is_file, folder.rglob("*.parquet")), None):
            relation.index = self._index_of(first)
        return relation

    def _index_of(self, file: Path) -> tuple[str, ...]:
        """pandas notes it in the file. One that only numbers the rows is no column there."""
        query = "select value from parquet_kv_metadata(?) where key = 'pandas'"
        notes = self.connection.execute(query, [glob.escape(str(file))]).fetchall()
        levels = (level for (note,) in notes for level in json.loads(note).get("index_columns", ()))
        return tuple(level for level in levels if isinstance(level, str))

    def table_names(self) -> list[str]:
        return list(dict.fromkeys(table[-1].casefold() for table in self.catalog))

    @cached_property
    def catalog(self) -> dict[TableName, list[Column]]:
        catalog: dict[TableName, list[Column]] = {}
        for *table, name, kind in self.connection.execute(
            "select table_catalog, table_schema, table_name, column_name, data_type"
            " from information_schema.columns order by 1, 2, 3, ordinal_position"
        ).fetchall():
            catalog.setdefault(tuple(table), []).append(Column(name, kind))
        return catalog


class DuckDBRelation(Relation):
    """Anything that DuckDB can select from."""

    def __init__(
        self, engine: DuckDBAdapter, sql: str, columns: Sequence[Column] | None = None
    ) -> None:
        self.connection = engine.connection
        super().__init__(engine, sql, columns or _described(self.connection, f"from {sql}"))

    def time_range(
        self, time: Column, timezone: str
    ) -> tuple[datetime | None, datetime | None, int]:
        """The earliest time, the latest, and how many rows have none."""
        zone = UTC if time.has_offset else ZoneInfo(timezone)
        moment = f"cast({as_time(time, self.engine.dialect)} as timestamp)"
        known = (
            f"case when {moment} between '0001-01-01' and '9999-12-31 23:59:59' then {moment} end"
        )
        query = f"select min({known}), max({known}), count(*) - count({known}) from {self.sql}"
        [(first, last, untimed)] = self.connection.execute(query).fetchall()
        return first and first.replace(tzinfo=zone), last and last.replace(tzinfo=zone), untimed


def _described(connection: duckdb.DuckDBPyConnection, query: str) -> list[Column]:
    return [
        Column(name, kind) for name, kind, *_ in connection.execute(f"describe {query}").fetchall()
    ]
