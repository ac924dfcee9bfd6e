"""Profiles of the user's assets: tables in their DuckDB file, or frames from their IO manager."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import TYPE_CHECKING

import dagster as dg

from drift_watch.definitions import declared
from drift_watch.definitions.wrapped import Wrapped
from drift_watch.definitions.yielding import location_of, open_database, user_run_under_way
from drift_watch.errors import DriftWatchError, unknown
from drift_watch.periods import Period
from drift_watch.profiles.duckdb_engine import DuckDBEngine, Relation
from drift_watch.profiles.grouping import by_period
from drift_watch.profiles.privacy import Privacy
from drift_watch.profiles.profile import TableProfile
from drift_watch.watching.project import BusyError, NotBuiltError, Table

if TYPE_CHECKING:
    import pandas as pd


class AssetSource:
    def __init__(self, wrapped: Wrapped, context: dg.OpExecutionContext) -> None:
        self._wrapped = wrapped
        self._instance = context.instance
        self._location = location_of(context.run)

    def profile(
        self, table: Table, periods: Sequence[Period], privacy: Privacy
    ) -> list[TableProfile]:
        if table.is_partitioned and self._is_frame(table):
            built = self._built_partitions(table)
            nothing = TableProfile(rows=0, columns={})
            return [
                self._of_frame(table, p.key, privacy) if p.key in built else nothing
                for p in periods
            ]
        with self._relation(table) as relation:
            if table.calendar is None:
                return [relation.profile_whole(privacy)]
            time = relation.time_column(_time_column(table))
            return relation.profile(by_period(time, periods), privacy)

    def latest_time(self, table: Table, until: datetime) -> datetime | None:
        if table.calendar is None:
            return None
        if table.is_partitioned and self._is_frame(table):
            periods = map(table.calendar.named, self._built_partitions(table))
            return max((p.start for p in periods if p and p.start <= until), default=None)
        with self._relation(table) as relation:
            time = relation.time_column(_time_column(table))
            return relation.time_range(time, table.calendar.timezone, until)[1]

    def columns(self, tables: Sequence[Table]) -> dict[str, tuple[str, ...]]:
        database = self._wrapped.database
        if not (database and database.exists()):
            return {}
        with self._database() as engine:
            found = {t.name: engine.column_names(self._name_in(engine, t)) for t in tables}
        return {name: columns for name, columns in found.items() if columns}

    def _database(self) -> AbstractContextManager[DuckDBEngine]:
        if self._wrapped.database is None:
            raise DriftWatchError("it is not a pandas frame, and the config names no `database`")
        return open_database(self._wrapped.database, self._instance, self._location)

    @contextmanager
    def _relation(self, table: Table) -> Iterator[Relation]:
        if self._is_frame(table):
            with DuckDBEngine() as engine:
                yield engine.register(self._load(table, None))
            return
        with self._database() as engine:
            name = self._name_in(engine, table)
            if (relation := engine.find(name)) is None:
                raise NotBuiltError(unknown("table", ".".join(name), engine.table_names()))
            yield relation

    def _declared_name(self, table: Table) -> tuple[str, ...] | None:
        settings = self._wrapped.config.settings.tables.get(table.name)
        return declared.table_name(
            self._wrapped.nodes[table.name], settings.table if settings else None
        )

    def _name_in(self, engine: DuckDBEngine, table: Table) -> tuple[str, ...]:
        """As declared, or else from the asset's key, whose prefix may or may not be a schema."""
        from_key = self._wrapped.project.graph[table.name].table
        return self._declared_name(table) or (
            from_key if engine.column_names(from_key) else from_key[-1:]
        )

    def _is_frame(self, table: Table) -> bool:
        returned = declared.returned_type(self._wrapped.nodes[table.name])
        database = self._wrapped.database
        if returned is None or (database and self._declared_name(table)):
            return False
        is_pandas = returned.__module__.startswith("pandas")
        if database is None or (is_pandas and not table.time_column):
            return True
        if not (is_pandas or database.exists()):
            return False
        # An IO manager may have written it to the database, where it is cheaper to read.
        return table.name not in self.columns([table]) and (is_pandas or self._is_built(table))

    def _of_frame(self, table: Table, partition: str, privacy: Privacy) -> TableProfile:
        with DuckDBEngine() as engine:
            return engine.register(self._load(table, partition)).profile_whole(privacy)

    def _load(self, table: Table, partition: str | None) -> "pd.DataFrame":
        import pandas as pd

        node = self._wrapped.nodes[table.name]
        if node.is_materializable and not self._is_built(table):
            raise NotBuiltError("it has not been built yet")
        if node.is_partitioned and partition is None:
            raise DriftWatchError(
                "a pandas asset can be profiled only if its partitions are by time"
            )
        if self._wrapped.database and user_run_under_way(self._instance, self._location):
            raise BusyError  # the IO manager may open the same file
        with self._wrapped.definitions.get_asset_value_loader(self._instance) as loader:
            value = loader.load_asset_value(
                node.key, python_type=pd.DataFrame, partition_key=partition
            )
        if not isinstance(value, pd.DataFrame):
            where = (
                f"a table in {self._wrapped.database}"
                if self._wrapped.database
                else "in a `database`"
            )
            raise DriftWatchError(f"{table.name} is neither {where} nor a pandas frame")
        return value

    def _is_built(self, table: Table) -> bool:
        key = self._wrapped.key(table.name)
        return self._instance.get_latest_materialization_event(key) is not None

    def _built_partitions(self, table: Table) -> set[str]:
        return self._instance.get_materialized_partitions(self._wrapped.key(table.name))


def _time_column(table: Table) -> str:
    if table.time_column is None:
        raise DriftWatchError(
            "nothing says which column it is partitioned by. Give the asset `partition_expr`"
            " metadata, or set its `time_column`"
        )
    return table.time_column
