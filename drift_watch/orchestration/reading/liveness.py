"""Whether a run that Dagster shows as under way has lost its process. Its age is no evidence."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg

from drift_watch.orchestration.compat import (
    GRPC_INFO_TAG,
    InMemoryRunStorage,
    SqliteRunStorage,
    WorkerStatus,
)

_Event = dg.DagsterEventType
_STEP_ENDINGS = {_Event.STEP_SUCCESS, _Event.STEP_FAILURE}
_TRUST_SECONDS = 10  # a launcher may resume a run, so it is asked again
_killed_until: dict[str, float] = {}  # by run, as the question is asked many times a second


def was_killed(instance: dg.DagsterInstance, run: dg.DagsterRun, location: str | None) -> bool:
    """False unless there is evidence. `location` is the code location that is asking."""
    if time.monotonic() < _killed_until.get(run.run_id, 0):
        return True
    if run.status not in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING):
        return False
    is_gone = _launcher_says_gone(instance, run)
    if is_gone is None:
        is_here = _is_on_this_machine(instance, run, location)
        is_gone = is_here and _processes_are_gone(instance, run) and not _shows_life(instance, run)
    if is_gone:
        _killed_until[run.run_id] = time.monotonic() + _TRUST_SECONDS
    return is_gone


@contextmanager
def showing_life(instance: dg.DagsterInstance | None, run: dg.DagsterRun | None) -> Iterator[None]:
    """For a script's run. Its process cannot be seen from another container, but its lock can."""
    with ExitStack() as held:
        if instance and instance.is_persistent and run and run.remote_job_origin is None:
            with suppress(Exception):  # no fault of ours may fail the user's run
                _folder_of(instance, run).mkdir(parents=True, exist_ok=True)
                held.enter_context(_locking(_folder_of(instance, run), is_shared=True))
        yield


def _shows_life(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    try:
        with _locking(_folder_of(instance, run), is_shared=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


def _folder_of(instance: dg.DagsterInstance, run: dg.DagsterRun) -> Path:
    return Path(instance.storage_directory(), run.run_id)


@contextmanager
def _locking(folder: Path, *, is_shared: bool) -> Iterator[None]:
    import fcntl  # which Windows lacks

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _launcher_says_gone(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool | None:
    """None if it has no health check, or has never heard of the run."""
    try:
        if not instance.run_launcher.supports_check_run_worker_health:
            return None
        health = instance.run_launcher.check_run_worker_health(run)
    except Exception:  # noqa: BLE001 - its package or its credentials may be the daemon's alone
        return None
    if health.status == WorkerStatus.NOT_FOUND and run.remote_job_origin is None:
        return None
    return not health.transient and health.status not in (
        WorkerStatus.RUNNING,
        WorkerStatus.UNKNOWN,
    )


def _is_on_this_machine(
    instance: dg.DagsterInstance, run: dg.DagsterRun, location: str | None
) -> bool:
    """Dagster records a run's process ids, but not whose they are."""
    origin, server = run.remote_job_origin, run.tags.get(GRPC_INFO_TAG)
    if origin and server:  # the run is a child of that code server
        is_local = json.loads(server).get("host") in ("localhost", socket.gethostname())
        return is_local or origin.repository_origin.code_location_origin.location_name == location
    has_local_storage = isinstance(instance.run_storage, SqliteRunStorage | InMemoryRunStorage)
    return origin is None and has_local_storage


def _processes_are_gone(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """The run's own, and those of its unfinished steps, which can outlive it."""

    def events(*kinds: dg.DagsterEventType) -> list[dg.DagsterEvent]:
        return [e.get_dagster_event() for e in instance.all_logs(run.run_id, of_type=set(kinds))]

    own = [event.pid for event in events(_Event.RUN_START) if event.pid]
    if not own or any(map(_exists, own)):
        return False
    steps = events(_Event.STEP_WORKER_STARTED, _Event.STEP_START, _Event.STEP_RESTARTED)
    ended = {event.step_key for event in events(*_STEP_ENDINGS)}
    return not any(_exists(e.pid) for e in steps if e.pid and e.step_key not in ended)


def _exists(pid: int) -> bool:
    if os.name != "posix":  # on Windows, signal 0 is Ctrl+C
        return True
    try:
        with suppress(PermissionError):  # it is another user's
            os.kill(pid, 0)
    except ProcessLookupError:
        return False
    try:  # one that was killed lingers until its parent collects it
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    except OSError:
        return True
