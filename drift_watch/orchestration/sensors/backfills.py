"""Asset backfills that meet a hold or a quarantined batch.

A backfill knows a partition only as materialized or failed, and learns of a failure only from a
run that failed. After a run that succeeds without an output it waits, on Dagster 1.13.0 for ever.
So there the step fails, and the backfill is resumed once the partition has been built after all.
"""

import dagster as dg

from drift_watch.orchestration.compat import BulkActionStatus

BACKFILL_TAG = "dagster/backfill"


def backfill_of(instance: dg.DagsterInstance, run: dg.DagsterRun | None) -> str | None:
    """The id of the asset backfill that the run is part of."""
    name = run.tags.get(BACKFILL_TAG) if run else None
    backfill = instance.get_backfill(name) if name else None
    return name if backfill and backfill.is_asset_backfill else None


def fail_in_backfill(instance: dg.DagsterInstance, run: dg.DagsterRun, why: str) -> None:
    """Fail the step if its run belongs to an asset backfill that is under way."""
    name = backfill_of(instance, run)
    if name and _has_status(instance, name, BulkActionStatus.REQUESTED):
        instance.add_run_tags(run.run_id, {"dagster/retry_on_asset_or_op_failure": "false"})
        raise dg.Failure(
            f"{why} The step fails so that its backfill can go on with the other partitions."
            " The backfill resumes when drift-watch has built this one.",
            allow_retries=False,
        )


def resume(instance: dg.DagsterInstance, name: str | None) -> None:
    """Restart a backfill that ended as failed, so that it builds what was left waiting."""
    backfill = instance.get_backfill(name) if name else None
    if backfill and backfill.status == BulkActionStatus.COMPLETED_FAILED:
        instance.update_backfill(backfill._replace(status=BulkActionStatus.REQUESTED))


def _has_status(instance: dg.DagsterInstance, name: str, status: BulkActionStatus) -> bool:
    backfill = instance.get_backfill(name)
    return backfill is not None and backfill.status == status
