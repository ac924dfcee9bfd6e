"""Keep out of the way of the user's runs. Even reading a DuckDB file locks its writer out."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import duckdb

from drift_watch.definitions.batches import BATCH_TAG, JOB_PREFIX, REBUILD_TAG
from drift_watch.definitions.liveness import was_killed
from drift_watch.errors import describe
from drift_watch.periods import now
from drift_watch.profiles.engine import Limits
from drift_watch.profiles.engines.duckdb import DuckDBEngine
from drift_watch.profiles.passes import Row
from drift_watch.watching.project import BusyError, NotBuiltError

_UNDER_WAY = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
    dg.DagsterRunStatus.CANCELING,
]
_ABOUT_TO_START = timedelta(minutes=1)  # a run in a script goes straight from created to its steps
_POLL_SECONDS, _KEEP_SECONDS = 0.1, 5
LOCK_WAITS = (0.2, 0.5, 1, 2, 4)


class LockedError(OSError):
    """The file cannot be opened, though no run of the user's is under way."""


class UserRun(NamedTuple):
    id: str
    job: str
    since: datetime

    def __str__(self) -> str:
        return f"run {self.id[:8]} ({self.job}, under way since {self.since:%F %R} UTC)"


def user_run_under_way(
    instance: dg.DagsterInstance, location: str | None, *, or_queued: bool = False
) -> UserRun | None:
    """The oldest run that may open the file. Any may, in any code location."""
    statuses = [*_UNDER_WAY, dg.DagsterRunStatus.QUEUED] if or_queued else _UNDER_WAY
    for record in instance.get_run_records(dg.RunsFilter(statuses=statuses), ascending=True):
        run, created = record.dagster_run, record.create_timestamp
        is_ours = run.job_name.startswith(JOB_PREFIX) or BATCH_TAG in run.tags
        is_ours &= REBUILD_TAG not in run.tags
        is_idle = (
            run.status == dg.DagsterRunStatus.NOT_STARTED and now() - created > _ABOUT_TO_START
        )
        if not (is_ours or is_idle or was_killed(instance, run, location)):
            return UserRun(run.run_id, run.job_name, created)
    return None


def location_of(run: dg.DagsterRun) -> str | None:
    origin = run.remote_job_origin
    return origin.repository_origin.code_location_origin.location_name if origin else None


class _YieldingEngine(DuckDBEngine):
    """An interrupt stops only the query that is running, and would miss a series of short ones."""

    is_displaced = False

    def fetch(self, query: str) -> list[Row]:
        if self.is_displaced:
            raise duckdb.InterruptException
        return super().fetch(query)


@contextmanager
def open_database(
    file: Path, limits: Limits, instance: dg.DagsterInstance, location: str | None
) -> Iterator[DuckDBEngine]:
    """Open the file read-only, and let go of it as soon as one of the user's runs starts."""
    is_wanted, finished = partial(user_run_under_way, instance, location), threading.Event()

    def watch(engine: _YieldingEngine) -> None:
        while not finished.wait(_POLL_SECONDS):
            with suppress(Exception):  # a failed poll must not end the watch
                if engine.is_displaced or is_wanted():
                    engine.is_displaced = True
                    engine.interrupt()

    with connect(file, limits, is_wanted) as engine:
        watcher = threading.Thread(target=watch, args=[engine], daemon=True)
        watcher.start()
        try:
            yield engine
        except duckdb.Error:
            if engine.is_displaced:
                raise BusyError from None
            raise
        finally:
            finished.set()
            watcher.join()


class KeptOpen:
    """Keeps a file loaded from one table to the next, as loading it can outlast many profiles.

    It lets go when one of the user's runs starts, and now and then for writers outside Dagster.
    """

    def __init__(self, instance: dg.DagsterInstance, location: str | None) -> None:
        self._is_wanted = partial(user_run_under_way, instance, location)
        self._engine: DuckDBEngine | None = None
        self._changing = threading.Lock()
        self._released = threading.Event()

    def beside(self, engine: DuckDBEngine, file: Path) -> None:
        with self._changing:
            if self._engine is None:
                self._engine, self._released = DuckDBEngine(file), threading.Event()
                threading.Thread(target=self._watch, args=[self._released], daemon=True).start()
            engine.catalog = self._engine.catalog  # which cannot change while it is open

    def release(self) -> None:
        with self._changing:
            if self._engine:
                self._engine.__exit__()
            self._engine = None
            self._released.set()

    def _watch(self, released: threading.Event) -> None:
        deadline = time.monotonic() + _KEEP_SECONDS
        with suppress(Exception):  # if Dagster cannot say, let go
            while not released.wait(_POLL_SECONDS):
                if time.monotonic() > deadline or self._is_wanted():
                    break
        if not released.is_set():
            self.release()


def connect(file: Path, limits: Limits, is_wanted: Callable[[], object] = bool) -> _YieldingEngine:
    """`is_wanted` is asked before each attempt, so that none slips between a run's steps."""
    if not file.exists():
        raise NotBuiltError(f"the database {file} does not exist")
    waits = iter(LOCK_WAITS)
    while not is_wanted():
        try:
            return _YieldingEngine(file, limits)
        except duckdb.Error as error:
            is_lock = isinstance(error, duckdb.IOException | duckdb.ConnectionException)
            if not is_lock or (wait := next(waits, None)) is None:
                raise LockedError(f"{file.name} cannot be opened. {describe(error)}") from None
        time.sleep(wait)
    raise BusyError
