"""What Materialize does to a profile.

A run of nothing but our assets reads the table, as the profile job does. In a run of the user's,
or in a backfill, the step opens no database and cannot fail: the table is read afterwards.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

import dagster as dg

from drift_watch.core.errors import describe
from drift_watch.core.state import tasks
from drift_watch.core.state.timeout import with_timeout
from drift_watch.monitoring.profiling import unreadable
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import PROFILES
from drift_watch.orchestration.checks.steps import STORE_WAIT_SECONDS, asset_step
from drift_watch.orchestration.compat.instance import built_partitions
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.profile_assets import (
    materializations,
    partitions_of_profile,
    profile_specs,
    report_again,
)
from drift_watch.orchestration.jobs.reading import request_by_hand
from drift_watch.orchestration.partitions import keys_in_range
from drift_watch.orchestration.runs import may_fail, tasks_of
from drift_watch.orchestration.scheduler import Scheduler

T = TypeVar("T")
_LATER = "The table is read once your runs have ended, if it has changed."
_Events = dict[tuple[dg.AssetKey, str | None], dg.AssetMaterialization]


def profile_steps(wrapped: ProjectContext) -> Iterator[dg.AssetsDefinition]:
    """One step for all the profiles that are partitioned alike."""
    alike: dict[dg.PartitionsDefinition | None, list[Table]] = {}
    for table in wrapped.project.watched:
        alike.setdefault(partitions_of_profile(wrapped, table), []).append(table)
    for number, (partitions, tables) in enumerate(alike.items(), start=1):
        yield _step(wrapped, f"drift_watch_profiles_{number}", partitions, tables)


def _step(
    wrapped: ProjectContext,
    name: str,
    partitions: dg.PartitionsDefinition | None,
    tables: Sequence[Table],
) -> dg.AssetsDefinition:
    specs = [(spec, table) for table in tables for spec in profile_specs(wrapped, table)]
    table_of = {spec.key: table for spec, table in specs}

    def profiles(context: dg.OpExecutionContext) -> None:
        """Profiles the selected tables or, in a run of your own assets, leaves that for later."""
        selected = sorted(context.selected_asset_keys)
        chosen = list({table_of[key].name: table_of[key] for key in selected}.values())
        keys, status = _keys(context, partitions), _LATER
        if is_ours := may_fail(context.run):
            status = _read(context, wrapped, chosen, keys)

        def safely(use_the_store: Callable[[], T]) -> T | None:
            if is_ours:
                return use_the_store()
            try:
                return with_timeout(use_the_store, STORE_WAIT_SECONDS)
            except Exception as error:  # noqa: BLE001 - no fault of ours may fail the user's run
                context.log.warning(f"The stored profiles are not shown: {describe(error)}")
                return None

        known = safely(partial(_stored, wrapped, chosen, keys)) or {}
        for asset in selected:
            for key in keys:
                empty = dg.AssetMaterialization(asset, None, {"status": status}, key)
                context.log_event(known.get((asset, key), empty))
        if partitions is None:  # its figures carry their period's time, so they come apart
            safely(partial(report_again, context.instance, wrapped, [t.name for t in chosen]))

    return asset_step(name, [spec for spec, _ in specs], profiles)


def _keys(
    context: dg.OpExecutionContext, partitions: dg.PartitionsDefinition | None
) -> list[str | None]:
    if partitions is None or not (context.has_partition_key or context.has_partition_key_range):
        return [None]
    return list(keys_in_range(partitions, context.partition_key_range, context.instance))


def _read(
    context: dg.OpExecutionContext,
    wrapped: ProjectContext,
    tables: Sequence[Table],
    keys: Sequence[str | None],
) -> str:
    """Read what is due, and those of the partitions that were built. Says how that went."""
    requests = [tasks.Task(kind="profile", asset=table.name) for table in tables]
    for table in tables if any(keys) else ():
        built = built_partitions(context.instance, wrapped.key(table.name))
        own = (key for key in keys if key in built)
        requests += (tasks.Task(kind="profile", asset=table.name, partition=key) for key in own)
    scheduler, store = Scheduler(wrapped, context), wrapped.project.store
    names = {table.name for table in tables}
    request_by_hand(scheduler, requests, context.run.run_id, only=names)
    errors = scheduler.run(context, tasks_of(context, store, "profile"))
    errors += (f"{n}: {why}" for n, why in store.fetch(unreadable).items() if n in names)
    if errors:
        raise dg.Failure("\n".join(errors))
    if any(task.asset in names for task in store.fetch(tasks.find, "profile")):
        return _LATER
    return "The table has no rows for this partition." if any(keys) else "The table was read."


def _stored(
    wrapped: ProjectContext, tables: Sequence[Table], keys: Sequence[str | None]
) -> _Events:
    """The figures that those partitions have, so that their plots get no gap."""
    events = _Events()
    for table in tables if any(keys) else ():
        with wrapped.project.store.read() as tx:
            found = [PROFILES.get(tx, asset=table.name, period=key) for key in keys]
        for _, event in materializations(wrapped, table, [each for each in found if each]):
            events[event.asset_key, event.partition] = event
    return events
