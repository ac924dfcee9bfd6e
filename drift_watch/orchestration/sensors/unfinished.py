"""Steps that began to build an asset and reported no materialization: failed, or still running.

Either may have written to its table.
"""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import dagster as dg

from drift_watch.core.periods import now
from drift_watch.monitoring.profiling import record_builds
from drift_watch.monitoring.records import TABLE_STATES, Materialization, update_state
from drift_watch.orchestration.backfills import UNTOUCHED_KEY
from drift_watch.orchestration.compat import instance as internals
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.materializations import with_its_rows
from drift_watch.orchestration.partitions import keys_in_range
from drift_watch.orchestration.reading.liveness import was_killed
from drift_watch.orchestration.runs import is_our_run

_Event, _Status = dg.DagsterEventType, dg.DagsterRunStatus
_RANGE_TAGS = ("dagster/asset_partition_range_start", "dagster/asset_partition_range_end")
_CLOCK_SKEW = timedelta(seconds=30)  # between the machine that ends a run and this one


class UnfinishedBuilds(NamedTuple):
    failed: list[Materialization]
    running: dict[str, datetime]  # by asset: the start of the oldest step
    seen_until: datetime  # every run that failed before then is in `failed`


def unfinished_builds(
    instance: dg.DagsterInstance, wrapped: ProjectContext, location: str | None, since: datetime
) -> UnfinishedBuilds:
    """Those of the runs that are under way, and of the runs that have failed since then."""
    found = UnfinishedBuilds([], {}, now() - _CLOCK_SKEW)
    under_way = dg.RunsFilter(statuses=[_Status.STARTED, _Status.CANCELING])
    failed = dg.RunsFilter(statuses=[_Status.FAILURE, _Status.CANCELED], updated_after=since)
    for record in (*instance.get_run_records(under_way), *instance.get_run_records(failed)):
        run, end = record.dagster_run, record.end_time
        if is_our_run(run):
            continue
        if end is None and (run.is_finished or was_killed(instance, run, location)):
            end = internals.last_event_time(instance, run)
        for build in _unfinished_in(instance, wrapped, run, end):
            if build.has_failed:
                found.failed.append(build)
            else:
                found.running[build.asset] = min(build.began, found.running.get(build.asset, now()))
    return found


def record_unfinished(wrapped: ProjectContext, found: UnfinishedBuilds) -> None:
    """Store the failed builds, and since when each asset has been under construction."""
    project = wrapped.project
    states = (s for s in project.store.fetch(TABLE_STATES.find) if s.asset in wrapped.nodes)
    known = {s.asset: s.building_since for s in states if wrapped.nodes[s.asset].is_materializable}
    changed = [n for n in {*known, *found.running} if known.get(n) != found.running.get(n)]
    if not (changed or found.failed):
        return
    with project.store.write() as tx:
        record_builds(tx, project, found.failed)
        for name in changed:
            update_state(tx, name, building_since=found.running.get(name))


def _unfinished_in(
    instance: dg.DagsterInstance, wrapped: ProjectContext, run: dg.DagsterRun, end: float | None
) -> Iterator[Materialization]:
    starts, related = internals.step_starts(instance, run.run_id), set(wrapped.related)
    ends: dict[str | None, float | None] = dict.fromkeys(starts, end)
    for entry in internals.events_of(
        instance, run.run_id, _Event.STEP_SUCCESS, _Event.STEP_FAILURE
    ):
        ends[entry.step_key] = entry.timestamp
        if _left_its_table_alone(entry):
            del ends[entry.step_key]
    if not ends:
        return
    done = internals.events_of(instance, run.run_id, _Event.ASSET_MATERIALIZATION)
    events = filter(None, (entry.asset_materialization for entry in done))
    built = {(event.asset_key, event.partition) for event in events}
    for entry in internals.events_of(instance, run.run_id, _Event.ASSET_MATERIALIZATION_PLANNED):
        key, planned = internals.planned_build(entry)
        if entry.step_key not in ends or (name := name_of(key)) not in related:
            continue
        partitions, ended = wrapped.nodes[name].partitions_def, ends[entry.step_key]
        for partition in [planned] if planned else _range_of(instance, run, partitions):
            if (key, partition) not in built:
                build = Materialization(
                    asset=name,
                    at=datetime.fromtimestamp(ended, UTC) if ended else now(),
                    started_at=starts.get(entry.step_key),
                    run_id=run.run_id,
                    has_failed=ended is not None,
                    partition=partition,
                )
                yield with_its_rows(wrapped, build)


def _left_its_table_alone(step_end: dg.EventLogEntry) -> bool:
    """Whether the step chose to have no such output, or was stopped by a hold or the gate."""
    event = step_end.get_dagster_event()
    if event.is_step_success:
        return True
    failure = event.step_failure_data.user_failure_data
    return failure is not None and UNTOUCHED_KEY in failure.metadata


def _range_of(
    instance: dg.DagsterInstance, run: dg.DagsterRun, partitions: dg.PartitionsDefinition | None
) -> list[str | None]:
    """The partitions of a run that builds a range of them, or else only None."""
    first, last = map(run.tags.get, _RANGE_TAGS)
    if not (first and last and partitions):
        return [None]
    return list(keys_in_range(partitions, dg.PartitionKeyRange(first, last), instance))
