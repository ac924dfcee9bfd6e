"""What a person can do with a batch in the quarantine. It runs here, in the caller's process."""

import warnings
from collections.abc import Callable

import dagster as dg

from drift_watch.contracts.gate import batches
from drift_watch.contracts.gate.batches import Act, Batch
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.tasks import Task, enqueue
from drift_watch.orchestration.backfills import BACKFILL_TAG, backfill_of
from drift_watch.orchestration.compat.instance import restart_failed_backfill
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.gate.frame_gate import FrameGate
from drift_watch.orchestration.gate.gate_site import GateSite
from drift_watch.orchestration.gate.gate_step import TAKEN_UP, quarantine_badge
from drift_watch.orchestration.gate.table_gate import TableGate
from drift_watch.orchestration.loading.contracts import CHECK
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.local_daemon import QUIET
from drift_watch.orchestration.user_definitions.guards import left_unbuilt

_WHY_NOT = {
    "published": "has been published",
    "discarded": "has been discarded",
    "replaced": "was replaced by a later one, and can only be discarded",
    "writing": "was only partly written. Run the asset again, or discard it",
}


def act_on(
    wrapped: ProjectContext,
    instance: dg.DagsterInstance,
    number: int,
    act: Act,
    warn: Callable[[str], object] = warnings.warn,
) -> Batch:
    """Retry, release or discard a batch, and return it. `warn` is told of later failures."""
    store = wrapped.project.store
    with store.write() as tx:
        batch = batches.load(tx, number)
        is_possible = batch.is_kept if act.verb == "discard" else _is_unreported_table(batch)
        if batch.state in _WHY_NOT and not is_possible:
            raise DriftWatchError(f"Batch {number} {_WHY_NOT[batch.state]}.")
        if act.verb != "discard" and batch.asset not in wrapped.terms:
            raise DriftWatchError(f"These definitions have no gated asset {batch.asset}.")
        batch.acts = (*batch.acts, act)
        batches.save(tx, batch)
    if act.verb == "discard":
        _discard(wrapped, instance, batch)
        return batch
    first = instance.get_run_by_id(batch.run_id)
    failures = _take_up(wrapped, instance, batch, first)
    batch = store.fetch(batches.load, number)
    is_done = batch.state == "published" and batch.is_reported
    if first and is_done:
        _continue_backfill(wrapped, instance, batch, first)
    if failures and is_done:
        warn(f"{_where_it_stands(batch)} {failures}")
    elif failures:
        raise DriftWatchError(f"{_where_it_stands(batch)} {failures}")
    return batch


def _is_unreported_table(batch: Batch) -> bool:
    """Its rows are published, and taking it up again only tells Dagster so."""
    return batch.state == "published" and not batch.is_reported and batch.shape is None


def _where_it_stands(batch: Batch) -> str:
    """After a step of its run has failed."""
    retry = f"`drift-watch quarantine retry {batch.id}`"
    if _is_unreported_table(batch):
        return f"Batch {batch.id} was published, but Dagster may not know. Run {retry} to tell it."
    if batch.state == "published":
        return f"Batch {batch.id} was published, but its run then failed."
    if batch.state == "publishing":
        return f"Batch {batch.id} may have been published. Run {retry} to find out and finish."
    if batch.state in ("replaced", "discarded"):
        return f"Batch {batch.id} was not published: it {_WHY_NOT[batch.state]}."
    return f"Batch {batch.id} is still in the quarantine."


def _discard(wrapped: ProjectContext, instance: dg.DagsterInstance, batch: Batch) -> None:
    site = GateSite(wrapped, instance, batch.asset, batch.partition)
    (FrameGate if batch.shape else TableGate)(site, batch).discard()
    badge = quarantine_badge(wrapped.project.store, batch.asset)
    text, notes = badge or (f"No batch is quarantined. Batch {batch.id} was discarded.", {})
    if batch.asset in wrapped.terms:
        key = wrapped.key(batch.asset)
        result = dg.AssetCheckEvaluation(key, CHECK, badge is None, notes, description=text)
        instance.report_runless_asset_event(result)


def _take_up(
    wrapped: ProjectContext, instance: dg.DagsterInstance, batch: Batch, first: dg.DagsterRun | None
) -> str:
    """Use the asset's own step, so that Dagster and the IO manager act. Returns what failed."""
    node, backfill = wrapped.nodes[batch.asset], backfill_of(instance, first)
    op = node.assets_def.op.name
    settings = (first.run_config if first else {}).get("ops") or {}
    own = {op: settings[op]} if isinstance(settings, dict) and op in settings else {}
    token = TAKEN_UP.set(batch)
    try:
        result = wrapped.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            {**QUIET, "ops": own},
            instance=instance,
            partition_key=batch.partition,
            asset_selection=[node.key],
            tags={BACKFILL_TAG: backfill} if backfill else {},
            raise_on_error=False,
        )
    except dg.DagsterError as error:
        return f"Its asset cannot be run from here. {error}"
    finally:
        TAKEN_UP.reset(token)
    failures = []
    for event in result.get_step_failure_events():
        error_info = event.step_failure_data.error
        cause = error_info and (error_info.cause or error_info).message.strip().splitlines()[0]
        failures.append(f"The step {event.step_key} failed: {cause}")
    return " ".join(failures) or ("" if result.success else f"Run {result.run_id[:8]} failed.")


def _continue_backfill(
    wrapped: ProjectContext, instance: dg.DagsterInstance, batch: Batch, first: dg.DagsterRun
) -> None:
    """A backfill asks for no partition twice, so the steps that its run skipped are for us."""
    backfill, record = backfill_of(instance, first), instance.get_run_record_by_id(first.run_id)
    if not (backfill and record):
        return
    selected = {name_of(key) for key in first.asset_selection or ()} & wrapped.nodes.keys()
    created = record.create_timestamp.timestamp()

    def partition_of(name: str) -> str | None:
        return first.tags.get("dagster/partition") if wrapped.nodes[name].is_partitioned else None

    def is_built(name: str) -> bool:
        partitions = list(filter(None, [partition_of(name)])) or None
        since = dg.AssetRecordsFilter(wrapped.key(name), partitions, after_timestamp=created)
        return bool(instance.fetch_materializations(since, limit=1).records)

    skipped = left_unbuilt(wrapped, selected, [batch.asset])
    missing = [name for name in selected - skipped if not is_built(name)]
    with wrapped.project.store.write() as tx:
        for name in skipped - left_unbuilt(wrapped, selected, missing) - {batch.asset}:
            key = partition_of(name)
            enqueue(tx, Task(kind="rebuild", asset=name, partition=key, evidence=backfill))
    restart_failed_backfill(instance, backfill)
