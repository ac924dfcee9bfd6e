"""Profiles of the user's assets: tables in their warehouse, Parquet folders, or pandas frames."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import dagster as dg

from drift_watch.core.errors import DriftWatchError, masking_rows, unknown
from drift_watch.core.periods import Period
from drift_watch.monitoring.project import BusyError, IsKnown, NotBuiltError, Table
from drift_watch.orchestration.compat.instance import latest_checks
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.loading.dbt.targets import refuse_other_target
from drift_watch.orchestration.loading.python.io_managers import StoredTable
from drift_watch.orchestration.reading import duckdb_locking
from drift_watch.orchestration.reading.duckdb_locking import KeptOpen, LockedError, open_database
from drift_watch.warehouse.adapters.base import Relation, TableName, WarehouseAdapter
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.fingerprint import Fingerprint, fingerprints
from drift_watch.warehouse.profiling.grouping import Grouping, by_period, in_its_period
from drift_watch.warehouse.profiling.profile import TableProfile

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")


@dataclass(eq=False, repr=False)
class AssetSource:
    """Each thread that uses it has one connection to the warehouse, until it is closed."""

    _wrapped: ProjectContext
    _instance: dg.DagsterInstance
    _location: str | None
    yields: bool = True  # whether it lets go of a DuckDB file for a user's run; not inside one

    def __post_init__(self) -> None:
        self._warehouse = self._wrapped.warehouse
        self._connections = ExitStack()
        self._kept_open = KeptOpen(self._instance, self._location)
        self._connections.callback(self._kept_open.release)
        self._adapters: dict[int, WarehouseAdapter] = {}
        self._lock: LockedError | None = None
        self._connecting = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def read(
        self, table: Table, periods: Sequence[Period], privacy: Privacy, is_known: IsKnown
    ) -> list[tuple[Fingerprint, TableProfile | None]]:
        """A fingerprint of each period, and a profile of each that is not known."""

        def of_all(rows: Relation, period: Period) -> tuple[Fingerprint, TableProfile | None]:
            [found] = fingerprints(rows, Grouping(), table.unstable_columns)
            return found, None if is_known(period, found) else rows.profile_all(privacy)

        if table.is_partitioned and self.is_frame(table):
            unbuilt = Fingerprint(), TableProfile(rows=0, columns={})
            return [each or unbuilt for each in self._of_frames(table, periods, of_all)]
        with self.relation(table) as relation:
            if table.calendar is None:
                return [of_all(relation, periods[0])]
            time = table.time_in(relation)
            grouping = by_period(time, periods, relation.adapter.dialect)
            found = fingerprints(relation, grouping, table.unstable_columns)
            new = [p for p, each in zip(periods, found, strict=True) if not is_known(p, each)]
            profiles = relation.profile_periods(time, new, privacy) if new else []
        by_period_key = {period.key: each for period, each in zip(new, profiles, strict=True)}
        return [(each, by_period_key.get(p.key)) for p, each in zip(periods, found, strict=True)]

    def failed_checks(self, table: Table, since: datetime) -> list[str]:
        if table.name not in self._wrapped.nodes:
            return []
        asset = self._wrapped.key(table.name)
        keys = (dg.AssetCheckKey(asset, name) for name in (*table.checks, *table.inline_checks))
        latest = latest_checks(self._instance, keys).items()
        recent = ((key, each.result) for key, each in latest if each.at >= since.timestamp())
        return sorted(key.name for key, result in recent if result and not result.passed)

    def latest_time(self, table: Table, until: datetime) -> datetime | None:
        if table.calendar is None:
            return None
        if table.is_partitioned and self.is_frame(table):
            periods = map(table.calendar.named, self._built_partitions(table))
            return max((p.start for p in periods if p and p.start <= until), default=None)
        with self.relation(table) as relation:
            time = table.time_in(relation)
            latest = relation.latest_time(time, time.zone or table.calendar.timezone, until)
            return latest and in_its_period(time, latest, table.calendar, until)

    def columns(self, tables: Sequence[Table]) -> dict[str, tuple[str, ...]]:
        """The names of the columns, for those of the tables that are in the warehouse."""
        file = self._warehouse.file
        tables = [t for t in tables if t.name in self._wrapped.nodes and not self._is_elsewhere(t)]
        if not tables or not self._warehouse.exists or (file and not file.exists()):
            return {}
        with self._adapter() as adapter:
            found = adapter.column_names([name for t in tables for name in self._names(t)])
        listed = {t.name: next(filter(None, map(found.get, self._names(t))), None) for t in tables}
        return {name: columns for name, columns in listed.items() if columns}

    @contextmanager
    def relation(self, table: Table) -> Iterator[Relation]:
        """Open the asset's rows for SQL, wherever they are kept."""
        if path := self._path(table):
            with self._folder(path) as relation, masking_rows():
                yield relation
        elif self.is_frame(table):
            with self._frame(table, None) as relation:
                yield relation
        else:
            refuse_other_target(self._wrapped, self._instance, table.name)
            stored = self._stored(table) if self._is_elsewhere(table) else None
            with self._file(stored.file) if stored else self._adapter() as adapter, masking_rows():
                yield self._find(adapter, table)

    def is_in_warehouse(self, table: Table) -> bool:
        is_here = table.name in self._wrapped.nodes and self._warehouse.exists
        return is_here and not self._is_elsewhere(table) and not self.is_frame(table)

    def is_frame(self, table: Table) -> bool:
        """Whether it must be loaded through its IO manager, as it is in no table or folder."""
        node, warehouse = self._wrapped.nodes[table.name], self._warehouse
        returned = declared.returned_type(node)
        is_named = warehouse.exists and _declared_name(self._wrapped, table.name)
        if returned is None or self._path(table) or self._stored(table) or is_named:
            return False
        is_pandas = returned.__module__.startswith("pandas")
        is_untimed_frame = is_pandas and not table.time_column
        if not warehouse.exists or (is_untimed_frame and warehouse.may_load(node)):
            return True
        if not is_pandas and warehouse.file and not warehouse.file.exists():
            return False
        # An IO manager may have written it to the warehouse, where it is cheaper to read.
        return table.name not in self.columns([table]) and (is_pandas or self._is_built(table))

    @contextmanager
    def _adapter(self) -> Iterator[WarehouseAdapter]:
        warehouse = self._warehouse
        if not warehouse.exists:
            problem = "it is not a pandas frame, and the config names no `database` or `warehouse`"
            raise DriftWatchError(problem)
        if warehouse.file:
            with self._file(warehouse.file) as adapter:
                yield adapter
            return
        thread = threading.get_ident()
        with self._connecting:
            if thread not in self._adapters:
                connection = warehouse.connected(self._instance)
                self._adapters[thread] = self._connections.enter_context(connection)
        try:
            yield self._adapters[thread]
        except Exception:
            del self._adapters[thread]  # it may have been cut off; the next table gets another
            raise

    @contextmanager
    def _file(self, file: Path) -> Iterator[WarehouseAdapter]:
        """A lock is waited for once, and not again for each table."""
        if self._lock:
            raise self._lock
        limits = self._warehouse.limits
        try:
            if not self.yields:
                with duckdb_locking.connect(file, limits) as locking:
                    yield locking
                return
            is_kept = file == self._warehouse.file
            if is_kept:
                self._kept_open.release_if_changed(file)
            with open_database(file, limits, self._instance, self._location) as adapter:
                if is_kept:
                    self._kept_open.beside(adapter, file)
                yield adapter
        except LockedError as error:
            self._lock = error
            raise

    @contextmanager
    def _folder(self, path: str) -> Iterator[Relation]:
        """Read by the warehouse if it can, as Spark does any path, and else by DuckDB."""
        folder = self._wrapped.config.folder / path
        if self._wrapped.config.settings.warehouse.resource and not self._warehouse.file:
            with self._adapter() as adapter:
                if adapter.SUPPORTS_PARQUET_FOLDERS:
                    yield adapter.parquet_folder(path if ":/" in path else str(folder))
                    return
        if next(folder.rglob("*.parquet"), None) is None:
            raise NotBuiltError(f"there is no .parquet file under {folder}")
        with DuckDBAdapter(limits=self._warehouse.limits) as files:
            yield files.parquet_folder(folder)

    def _find(self, adapter: WarehouseAdapter, table: Table) -> Relation:
        names = self._names(table)
        if relation := next(filter(None, map(adapter.find, names)), None):
            return relation
        raise NotBuiltError(unknown("table", ".".join(names[-1]), adapter.table_names()))

    def _path(self, table: Table) -> str | None:
        settings = self._wrapped.config.settings.tables.get(table.name)
        return settings.path if settings else None

    def _names(self, table: Table) -> list[TableName]:
        stored = self._stored(table)
        return [*([stored.name] if stored else []), *names_of(self._wrapped, table.name)]

    def _stored(self, table: Table) -> StoredTable | None:
        """Where a DuckDB IO manager keeps it, unless the user has named its table."""
        if self._warehouse.exists and _declared_name(self._wrapped, table.name):
            return None
        return self._warehouse.stored_table(self._wrapped.nodes[table.name])

    def _is_elsewhere(self, table: Table) -> bool:
        """In a folder, or in a DuckDB file that is not the warehouse."""
        stored, own = self._stored(table), self._warehouse.file
        return bool(self._path(table) or (stored and stored.file != (own and own.resolve())))

    def _of_frames(
        self, table: Table, periods: Sequence[Period], measure: Callable[[Relation, Period], T]
    ) -> Iterator[T | None]:
        """What `measure` gives for each period's frame, or None if that was not built."""
        built = self._built_partitions(table)
        for period in periods:
            with self._frame(table, period.key) if period.key in built else nullcontext() as rows:
                yield measure(rows, period) if rows else None

    @contextmanager
    def _frame(self, table: Table, partition: str | None) -> Iterator[Relation]:
        with DuckDBAdapter() as adapter, masking_rows():
            yield adapter.register(self._load(table, partition))

    def _load(self, table: Table, partition: str | None) -> "pd.DataFrame":
        import pandas as pd

        node = self._wrapped.nodes[table.name]
        if node.is_materializable and not self._is_built(table):
            raise NotBuiltError("it has not been built yet")
        if node.is_partitioned and partition is None:
            problem = "a pandas asset can be profiled only if its partitions are by time"
            raise DriftWatchError(problem)
        if not self._warehouse.may_load(node):
            raise DriftWatchError(
                "its table was not found, and its IO manager is not run, as that could lock your"
                " runs out of the DuckDB file. Set `database` and its `table`, or its `path`. If"
                " the IO manager never opens that file, set `load_frames: true`"
            )
        if self.yields and self._warehouse.awaited_run(self._instance, self._location):
            raise BusyError  # the IO manager may open the same file
        self._kept_open.release()
        with self._wrapped.definitions.get_asset_value_loader(self._instance) as loader:
            value = loader.load_asset_value(
                node.key, python_type=pd.DataFrame, partition_key=partition
            )
        if not isinstance(value, pd.DataFrame):
            where = self._warehouse.file or "a `database` or `warehouse`"
            raise DriftWatchError(f"{table.name} is neither a table in {where} nor a pandas frame")
        return value

    def _is_built(self, table: Table) -> bool:
        key = self._wrapped.key(table.name)
        return self._instance.get_latest_materialization_event(key) is not None

    def _built_partitions(self, table: Table) -> set[str]:
        return self._instance.get_materialized_partitions(self._wrapped.key(table.name))


def names_of(wrapped: ProjectContext, asset: str) -> list[TableName]:
    """As declared, or else from the asset's key, whose prefix may or may not be a schema."""
    from_key, name = wrapped.project.graph[asset].table, _declared_name(wrapped, asset)
    return [name] if name else list(dict.fromkeys([from_key, from_key[-1:]]))


def _declared_name(wrapped: ProjectContext, asset: str) -> TableName | None:
    settings = wrapped.config.settings.tables.get(asset)
    configured = settings.table if settings else None
    if not configured and (of_dbt := wrapped.dbt.nodes.get(asset)):
        return of_dbt.table
    return declared.table_name(wrapped.nodes[asset], configured)
