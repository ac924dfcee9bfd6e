"""Keep out of the way of the user's runs. Even a reader of a DuckDB file takes a lock."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

import dagster as dg
import duckdb
import tenacity

from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.monitoring.project import BusyError, NotBuiltError
from drift_watch.orchestration.reading import unlocked_reading as unlocked
from drift_watch.orchestration.reading.liveness import was_killed
from drift_watch.orchestration.runs import is_our_run
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.columns import literal
from drift_watch.warehouse.profiling.passes import Row

E = TypeVar("E", bound=DuckDBAdapter)
_State = dg.DagsterRunStatus
_UNDER_WAY = [_State.NOT_STARTED, _State.STARTING, _State.STARTED, _State.CANCELING]
_ABOUT_TO_START = timedelta(minutes=1)  # a run in a script goes straight from created to its steps
_POLL_SECONDS, _KEEP_SECONDS = 0.1, 5
LOCK_WAITS = (0.2, 0.5, 1, 2, 4)  # seconds, before each new attempt to open a locked file


class LockedError(OSError):
    """The file cannot be opened, though no run of the user's is under way."""


class UserRun(NamedTuple):
    id: str
    job: str
    since: datetime

    def __str__(self) -> str:
        return f"run {self.id[:8]} ({self.job}, running since {self.since:%F %R} UTC)"


def user_run_under_way(
    instance: dg.DagsterInstance, location: str | None, *, or_queued: bool = False
) -> UserRun | None:
    """The user's oldest live run, in any code location, as any of them may open the file."""
    statuses = [*_UNDER_WAY, _State.QUEUED] if or_queued else _UNDER_WAY
    for record in instance.get_run_records(dg.RunsFilter(statuses=statuses), ascending=True):
        run, created = record.dagster_run, record.create_timestamp
        is_idle = run.status == _State.NOT_STARTED and now() - created > _ABOUT_TO_START
        if not (is_our_run(run) or is_idle or was_killed(instance, run, location)):
            return UserRun(run.run_id, run.job_name, created)
    return None


class _YieldingAdapter(DuckDBAdapter):
    """Keeps no lock, and stops once the file has been written to or is wanted."""

    is_displaced = False

    def __init__(self, file: Path, limits: Limits) -> None:
        self._file = file
        if unlocked.is_open_here(file):  # DuckDB shares what is loaded, or refuses a writer's file
            super().__init__(file, limits)
            self.version = unlocked.version_of(file)
        else:
            self.version = unlocked.version_of(file)
            with unlocked.unlocking(file):
                super().__init__(file, limits)
        self.is_displaced = self.has_changed
        spill = f"{file}.{os.getpid()}.tmp"  # the default is the writer's too
        [(current,)] = self.connection.sql("select current_setting('temp_directory')").fetchall()
        if not current.endswith(f".{os.getpid()}.tmp"):  # it cannot be set once it is in use
            self.connection.execute(f"set temp_directory = {literal(spill)}")

    @property
    def has_changed(self) -> bool:
        return unlocked.version_of(self._file) != self.version

    def fetch(self, query: str) -> list[Row]:
        """Refuse once displaced, as an interrupt stops only the query that is running."""
        if self.is_displaced:
            raise duckdb.InterruptException
        rows = super().fetch(query)
        if self.has_changed:
            raise BusyError
        return rows


@contextmanager
def open_database(
    file: Path, limits: Limits, instance: dg.DagsterInstance, location: str | None
) -> Iterator[_YieldingAdapter]:
    """Open the file read-only. Raises `BusyError` if a user's run starts, or anything writes."""
    is_wanted = partial(user_run_under_way, instance, location)

    def give_way() -> None:
        if adapter.is_displaced or adapter.has_changed or is_wanted():
            adapter.is_displaced = True
            adapter.interrupt()

    with _when_free(_YieldingAdapter, file, limits, is_wanted) as adapter:
        try:
            with unlocked.repeating(give_way, _POLL_SECONDS):
                yield adapter
        except Exception as error:
            if adapter.has_changed or (adapter.is_displaced and isinstance(error, duckdb.Error)):
                raise BusyError from None
            raise
        if adapter.has_changed:
            raise BusyError


class KeptOpen:
    """Keeps a file loaded from one table to the next, as loading it can outlast many profiles.

    It lets go when one of the user's runs starts, and now and then, as Windows keeps its lock.
    """

    def __init__(self, instance: dg.DagsterInstance, location: str | None) -> None:
        self._is_wanted = partial(user_run_under_way, instance, location)
        self._adapter: DuckDBAdapter | None = None
        self._version: object = None
        self._changing = threading.Lock()
        self._released = threading.Event()

    def beside(self, adapter: _YieldingAdapter, file: Path) -> None:
        """Keep the file open beside this adapter, and share the catalog already read."""
        with self._changing:
            if self._adapter is None:
                self._adapter, self._released = DuckDBAdapter(file), threading.Event()
                self._version = adapter.version
                threading.Thread(target=self._watch, args=[self._released], daemon=True).start()
            adapter.version = self._version  # it reads what was loaded then
            adapter.catalog = self._adapter.catalog

    def release_if_changed(self, file: Path) -> None:
        if self._adapter and unlocked.version_of(file) != self._version:
            self.release()

    def release(self) -> None:
        with self._changing:
            if self._adapter:
                self._adapter.__exit__()
            self._adapter = None
            self._released.set()

    def _watch(self, released: threading.Event) -> None:
        deadline = time.monotonic() + _KEEP_SECONDS
        with suppress(Exception):  # if Dagster cannot say, let go
            while not released.wait(_POLL_SECONDS):
                if time.monotonic() > deadline or self._is_wanted():
                    break
        if not released.is_set():
            self.release()


def connect(file: Path, limits: Limits) -> DuckDBAdapter:
    """Open the file and keep its lock, for a step of the user's run, which cannot read later."""
    return _when_free(DuckDBAdapter, file, limits, bool)


def _when_free(adapter: type[E], file: Path, limits: Limits, is_wanted: Callable[[], object]) -> E:
    """Open the file, retrying while it is locked. Raises `BusyError` once a run wants it."""
    if not file.exists():
        raise NotBuiltError(f"the database {file} does not exist")

    def attempt() -> E:
        if is_wanted():
            raise BusyError
        return adapter(file, limits)

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type((duckdb.IOException, duckdb.ConnectionException)),
        wait=tenacity.wait_chain(*map(tenacity.wait_fixed, LOCK_WAITS), tenacity.wait_none()),
        stop=tenacity.stop_after_attempt(len(LOCK_WAITS) + 1),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except duckdb.Error as error:
        raise LockedError(f"{file.name} cannot be opened. {describe(error)}") from None
