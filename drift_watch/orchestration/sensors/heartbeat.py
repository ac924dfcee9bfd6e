"""Tell a run of ours that is slow from one whose machine has died, which Dagster may not notice."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import dagster as dg

from drift_watch.core.periods import now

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
                    context.instance.report_engine_event("Still working.", context.run)

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield dg.InMemoryIOManager()  # type: ignore[no-untyped-call]
    finally:
        ended.set()


def has_gone_silent(instance: dg.DagsterInstance, run: dg.DagsterRun) -> bool:
    """Whether a started run has logged nothing, not even a heartbeat, for too long."""
    if run.status != dg.DagsterRunStatus.STARTED:
        return False
    latest = instance.get_records_for_run(run.run_id, limit=1, ascending=False).records
    return all(now() - datetime.fromtimestamp(each.timestamp, UTC) > SILENCE for each in latest)
