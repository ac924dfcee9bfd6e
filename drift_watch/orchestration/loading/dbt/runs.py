"""Save the SQL that each dbt run compiled. A deployed manifest has none."""

import json
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, TypeVar

import dagster as dg

from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.periods import now
from drift_watch.core.state.timeout import with_timeout
from drift_watch.monitoring.compiled_sql import CompiledSql, digest_of, save_compiled
from drift_watch.orchestration.compat.definitions import dbt_invocation
from drift_watch.orchestration.context import wrapped_around
from drift_watch.orchestration.loading.dbt import targets
from drift_watch.orchestration.materializations import FULL_REFRESH_KEY
from drift_watch.warehouse.adapters.dbt_profile import dbt_option

E = TypeVar("E")
_Context = dg.AssetExecutionContext | dg.OpExecutionContext
_SAVING_SECONDS = 60
_TRUE = ("1", "true", "t", "yes", "y", "on")  # to dbt


def save_dbt_run(context: _Context, events: Iterable[E]) -> Iterator[E]:
    """Yield the events of a dbt run, and then save its compiled SQL to drift-watch's store.

    `events` is `dbt.cli(..., context=context).stream()`, with anything chained to it. If the SQL
    cannot be saved, that is logged and the run goes on.
    """
    if (invocation := dbt_invocation(events)) is None:
        context.log.warning("save_dbt_run saves nothing unless it is given dbt's own .stream().")
        yield from events
        return
    began = now()
    is_full_refresh = bool(re.search(r"\s(--full-refresh|-f)(\s|$)", invocation.dbt_command))
    is_full_refresh |= (dbt_option("FULL_REFRESH") or "").strip().lower() in _TRUE
    marks: dict[str, str] = {}
    try:
        marks = _target_marks(context, invocation)
    except Exception as error:  # noqa: BLE001 - no fault of ours may fail the user's run
        context.log.warning(f"drift-watch could not tell this run's target. {describe(error)}")
    try:
        for event in events:
            yield _marked(event, invocation.manifest, is_full_refresh, marks)
    finally:  # a run that failed has built some models too
        try:
            with_timeout(lambda: _save(invocation, began, bool(marks)), _SAVING_SECONDS)
        except Exception as error:  # noqa: BLE001 - no fault of ours may fail the user's run
            context.log.warning(f"drift-watch could not save this run's SQL. {describe(error)}")


def _target_marks(context: _Context, invocation: Any) -> dict[str, str]:
    """Metadata for the run's events, if its target is not the one that is read, or was in doubt."""
    if (wrapped := wrapped_around(set(invocation.manifest.get("nodes", ())))) is None:
        return {}
    if elsewhere := targets.other_target(wrapped, invocation.project_dir, invocation.process.args):
        return {targets.OTHER_TARGET_KEY: elsewhere}
    doubt = targets.ruled_out_target(wrapped, invocation.project_dir, context.selected_asset_keys)
    return {targets.RULED_OUT_KEY: doubt} if doubt else {}


def _marked(event: Any, manifest: Any, is_full_refresh: bool, marks: dict[str, str]) -> Any:
    if not isinstance(event, dg.Output | dg.AssetMaterialization):
        return event
    if marks:
        texts = {key: dg.MetadataValue.text(mark) for key, mark in marks.items()}
        event = event.with_metadata({**event.metadata, **texts})
    if not is_full_refresh or targets.OTHER_TARGET_KEY in marks:  # which refreshed another table
        return event
    unique_id = event.metadata.get("unique_id")
    config = manifest["nodes"].get(unique_id and unique_id.value, {}).get("config", {})
    if config.get("materialized") != "incremental" or config.get("full_refresh") is False:
        return event
    return event.with_metadata({**event.metadata, FULL_REFRESH_KEY: dg.MetadataValue.bool(True)})


def _save(invocation: Any, began: datetime, tells_target: bool) -> None:
    folder = invocation.project_dir / dbt_option("TARGET_PATH", invocation.target_path)
    nodes = json.loads((folder / "manifest.json").read_bytes())["nodes"]
    results = json.loads((folder / "run_results.json").read_bytes())["results"]
    built = {r["unique_id"] for r in results if r["status"] in ("success", "partial success")}
    built = {unique_id for unique_id in built if unique_id.startswith(("model.", "snapshot."))}
    if not built:  # it only ran tests
        return
    if (wrapped := wrapped_around(built)) is None:
        raise DriftWatchError("None of its models is an asset that with_drift_watch has wrapped.")
    if tells_target:
        targets.request_profiles(wrapped)
    compiled = [
        CompiledSql(
            asset=wrapped.dbt.names[unique_id],
            at=began,
            sql=node["compiled_code"],
            file=node.get("compiled_path") or node["original_file_path"],
            template=node["raw_code"],
            deployed=digest_of(wrapped.dbt.resources[wrapped.dbt.names[unique_id]].raw_code),
        )
        for unique_id, node in nodes.items()
        if unique_id in wrapped.dbt.names and node.get("compiled_code")
        if unique_id in built or node["config"]["materialized"] == "ephemeral"
    ]
    if compiled:
        wrapped.project.store.commit(save_compiled, compiled)
