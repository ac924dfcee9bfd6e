"""Whether a run that Dagster shows as under way has lost its process. Its age is no evidence."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dagster as dg

from drift_watch.orchestration.compat import instance as internals

_Event = dg.DagsterEventType
_TRUST_SECONDS = 10  # a launcher may resume a run, so it is asked again
_killed_until: dict[str, float] = {}  # by run, as the question is asked many times a second


def was_killed(instance: dg.DagsterInstance, run: dg.DagsterRun, location: str | None) -> bool:
    """Whether there is evidence that the run's process is gone, as seen from this code location."""
    if time.monotonic() < _killed_until.get(run.run_id, 0):
        return True
    if run.status not in (dg.DagsterRunStatus.STARTED, dg.DagsterRunStatus.CANCELING):
        return False
    if (is_gone := internals.launcher_says_gone(instance, run)) is None:
        is_here = internals.is_on_this_machine(instance, run, location)
        is_gone = is_here and _processes_are_gone(instance, run) and not _shows_life(instance, run)
    if is_gone:
        _killed_until[run.run_id] = time.monotonic() + _TRUST_SECONDS
    return is_gone


@contextmanager
def showing_life(instance: dg.DagsterInstance | None, run: dg.DagsterRun | None) -> Iterator[None]:
    """Hold a lock while a script's run lasts. Another container sees it, though not the process."""
    with ExitStack() as locks:
        if instance and instance.is_persistent and run and internals.location_of(run) is None:
            with suppress(Exception):  # no fault of ours may fail the user's run
                folder = internals.folder_of(instance, run)
                folder.mkdir(parents=True, exist_ok=True)
                locks.enter_context(_locking(folder, is_shared=True))
        yield


def _shows_life(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    try:
        with _locking(internals.folder_of(instance, run), is_shared=False):
            return False
    except OSError as error:
        return isinstance(error, BlockingIOError)


@contextmanager
def _locking(folder: Path, *, is_shared: bool) -> Iterator[None]:
    import fcntl  # which Windows lacks

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _processes_are_gone(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Whether the run's process has ended, and those of its unfinished steps too."""

    def events(*kinds: dg.DagsterEventType) -> list[dg.DagsterEvent]:
        return [e.get_dagster_event() for e in internals.events_of(instance, run.run_id, *kinds)]

    own = [event.pid for event in events(_Event.RUN_START) if event.pid]
    if not own or any(map(_exists, own)):
        return False
    steps = events(_Event.STEP_WORKER_STARTED, _Event.STEP_START, _Event.STEP_RESTARTED)
    ended = {event.step_key for event in events(_Event.STEP_SUCCESS, _Event.STEP_FAILURE)}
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
