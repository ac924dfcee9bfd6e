"""Asset backfills that meet a hold or a quarantined batch.

A backfill knows a partition only as materialized or failed, and learns of a failure only from a
run that failed. After a run that succeeds without an output it waits, on Dagster 1.13.0 for ever.
So there the step fails, and the backfill is resumed once the partition has been built after all.
"""

import dagster as dg

from drift_watch.orchestration.compat import instance as internals

BACKFILL_TAG = "dagster/backfill"
UNTOUCHED_KEY = "drift_watch/untouched"  # in the metadata of a failure that wrote nothing


def backfill_of(instance: dg.DagsterInstance, run: dg.DagsterRun | None) -> str | None:
    """The id of the asset backfill that the run is part of."""
    name = run.tags.get(BACKFILL_TAG) if run else None
    return name if name and internals.is_asset_backfill(instance, name) else None


def fail_in_backfill(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Fail the step if its run belongs to an asset backfill that is under way."""
    name = run.tags.get(BACKFILL_TAG)
    if name and internals.is_asset_backfill(instance, name, under_way=True):
        internals.forbid_retries(instance, run)
        raise dg.Failure(
            f"{why} The step fails so that its backfill can go on with the other partitions."
            " The backfill resumes when drift-watch has built this one.",
            metadata={UNTOUCHED_KEY: True},
            allow_retries=False,
        )
