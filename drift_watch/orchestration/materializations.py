"""Copy materializations from Dagster's event log to the store."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from functools import cache, partial

import dagster as dg

from drift_watch.core.periods import ALL_TIME
from drift_watch.incidents.records import unsettled
from drift_watch.monitoring.profiling import record_builds
from drift_watch.monitoring.records import Materialization, deployment_state, latest_build
from drift_watch.orchestration.compat.instance import step_starts
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.declared import name_of

FULL_REFRESH_KEY = "drift_watch/full_refresh"
_CODE_VERSION_TAG = "dagster/code_version"
_PAGE = 1000
_MOST_PER_TICK = 2000

Latest = Mapping[str, dg.EventLogRecord]
_StepStarts = Callable[[str], Mapping[str | None, datetime]]  # of a run


def latest_materializations(
    instance: dg.DagsterInstance, wrapped: ProjectContext, more: Iterable[dg.AssetKey] = ()
) -> Latest:
    """The latest materialization of each related asset, and of `more`, by name."""
    return _latest(instance, [*map(wrapped.key, wrapped.related), *more])


def _latest(instance: dg.DagsterInstance, keys: Iterable[dg.AssetKey]) -> Latest:
    wanted = list(dict.fromkeys(keys))
    entries = [each.asset_entry for each in instance.get_asset_records(wanted)] if wanted else []
    latest = ((entry.asset_key, entry.last_materialization_record) for entry in entries)
    return {name_of(key): record for key, record in latest if record}


def record_new_builds(
    instance: dg.DagsterInstance, wrapped: ProjectContext, latest: Latest, cursor: dict[str, int]
) -> bool:
    """Record the builds after `cursor`, advance it, and return whether it has caught up."""
    project, builds, is_caught_up = wrapped.project, list[Materialization](), True
    with project.store.read() as tx:  # a model may read the origin without depending on it
        affected = {name for incident in unsettled(tx) for name in incident.trace.affected}
    starts = cache(partial(step_starts, instance))
    apart = (affected & wrapped.nodes.keys()).difference(wrapped.related)
    for name, newest in {**latest, **_latest(instance, map(wrapped.key, apart))}.items():
        if name not in wrapped.nodes or cursor.get(name) == newest.storage_id:
            continue
        if len(builds) >= _MOST_PER_TICK:
            is_caught_up = False
            break
        if name in cursor and cursor[name] < newest.storage_id:
            after = dg.AssetRecordsFilter(wrapped.key(name), after_storage_id=cursor[name])
        else:  # a first tick or a cursor that was reset: go on from what the store has
            with project.store.read() as tx:
                known, since = latest_build(tx, name), deployment_state(tx).since
            since = max(known.at, since) if known else since
            after = dg.AssetRecordsFilter(wrapped.key(name), after_timestamp=since.timestamp())
        builds += _builds(instance, wrapped, after, starts)
        cursor[name] = newest.storage_id
    if builds:
        project.store.commit(record_builds, project, builds)
    return is_caught_up


def record_builds_since(
    instance: dg.DagsterInstance, wrapped: ProjectContext, names: Iterable[str], since: datetime
) -> None:
    """Record some assets' builds at once, ahead of the sensor or from before it started."""
    start, starts = since.timestamp(), cache(partial(step_starts, instance))
    filters = (dg.AssetRecordsFilter(wrapped.key(name), after_timestamp=start) for name in names)
    builds = [build for after in filters for build in _builds(instance, wrapped, after, starts)]
    wrapped.project.store.commit(record_builds, wrapped.project, builds)


def catch_up(instance: dg.DagsterInstance, wrapped: ProjectContext, names: Iterable[str]) -> None:
    """Record what has been built since the store last heard of these assets."""
    keys = {wrapped.key(name) for name in names if name in wrapped.nodes}
    with wrapped.project.store.read() as tx:
        known = {key: latest_build(tx, name_of(key)) for key in keys}
    latest = {
        name: record
        for name, record in _latest(instance, keys).items()
        if not (build := known[wrapped.key(name)])
        or build.at < datetime.fromtimestamp(record.timestamp, UTC)
    }
    cursor: dict[str, int] = {}
    while not record_new_builds(instance, wrapped, latest, cursor):
        pass


def with_its_rows(wrapped: ProjectContext, build: Materialization) -> Materialization:
    """The build, with the times and the segment that its partition covers."""
    rows = wrapped.project.tables[build.asset].rows_of(build.partition)
    window = rows.within(())
    update = {"window": None if window == ALL_TIME else window, "segment": rows.segment}
    return build.model_copy(update=update)


def _builds(
    instance: dg.DagsterInstance,
    wrapped: ProjectContext,
    wanted: dg.AssetRecordsFilter,
    starts: _StepStarts,
) -> Iterator[Materialization]:
    name, page = name_of(wanted.asset_key), None
    while page is None or page.has_more:
        cursor = page.cursor if page else None
        page = instance.fetch_materializations(wanted, _PAGE, cursor, ascending=True)
        for record in page.records:
            event = record.asset_materialization
            version = (event.tags or {}).get(_CODE_VERSION_TAG) if event else None
            build = Materialization(
                asset=name,
                at=datetime.fromtimestamp(record.timestamp, UTC),
                started_at=starts(record.run_id).get(record.event_log_entry.step_key),
                run_id=record.run_id or None,
                partition=record.partition_key,
                is_full_refresh=event is not None and FULL_REFRESH_KEY in event.metadata,
                # Dagster gives an asset that declares none the id of its run.
                code_version=None if version == record.run_id else version,
            )
            yield with_its_rows(wrapped, build)
