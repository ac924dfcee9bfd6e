"""Tell a run of ours that is slow from one whose machine has died, which Dagster may not notice."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg

from drift_watch.core.periods import now
from drift_watch.orchestration.compat.instance import last_event_time, log_to_run

BEAT = timedelta(minutes=1)
SILENCE = 5 * BEAT


@dg.io_manager  # type: ignore[arg-type]
def in_memory_with_heartbeat(context: dg.InitResourceContext) -> Iterator[dg.IOManager]:
    """An IO manager is the one thing that lives as long as a run in one process does."""
    ended = threading.Event()

    def beat() -> None:
        while not ended.wait(BEAT.total_seconds()):
            with suppress(Exception):  # a beat that fails must not be the last
                if context.instance and context.run:
                    log_to_run(context.instance, context.run, "Still working.")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield dg.InMemoryIOManager()  # type: ignore[no-untyped-call]
    finally:
        ended.set()


def has_gone_silent(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Whether a started run has logged nothing, not even a heartbeat, for too long."""
    if run.status != dg.DagsterRunStatus.STARTED:
        return False
    return now() - datetime.fromtimestamp(last_event_time(instance, run), UTC) > SILENCE
