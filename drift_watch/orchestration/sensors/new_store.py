"""Go on from where a lost store left off, by the badges that Dagster still has."""

from collections.abc import Iterator
from datetime import UTC, datetime

import dagster as dg

from drift_watch.core.periods import Segment, Window, now
from drift_watch.core.state import tasks
from drift_watch.incidents.lost_store import Trail, reopen
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import (
    DEPLOYMENT_STATES,
    Materialization,
    builds_since,
    deployment_state,
    update_state,
)
from drift_watch.orchestration.checks.badges import DRIFT, TRAILS_KEY, UNDATED_KEY, Readers
from drift_watch.orchestration.compat.instance import check_history, check_result, latest_checks
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.materializations import record_builds_since

_MOST_RESULTS = 50  # of one check that are looked through, as warnings say nothing


def take_over(
    instance: dg.DagsterInstance, wrapped: ProjectContext, project: Project, readers: Readers
) -> None:
    """In a new store: open the unsettled incidents again, and evaluate what was never evaluated."""
    # What a branch finds in Dagster may be production's.
    if project.store.production or not project.store.fetch(deployment_state).is_new:
        return
    last = {
        key: each for key in latest_checks(instance, readers) if (each := _verdict(instance, key))
    }
    found = (check_result(entry).metadata.get(TRAILS_KEY) for entry in last.values())
    lists = (each.value for each in found if isinstance(each, dg.JsonMetadataValue))
    trails = dict.fromkeys(Trail.model_validate(trail) for each in lists for trail in each or ())
    drift = {
        table.name: entry
        for table in project.watched
        if (entry := last.get(dg.AssetCheckKey(wrapped.key(table.name), DRIFT)))
    }
    evaluated = {name: datetime.fromtimestamp(e.timestamp, UTC) for name, e in drift.items()}
    for trail in trails:  # a badge that it failed may have had other periods waiting behind it
        if trail.table in evaluated:
            evaluated[trail.table] = min(evaluated[trail.table], trail.since)
    starts = (*evaluated.items(), *((trail.table, trail.since) for trail in trails))
    left = set(wrapped.nodes)
    for name, at in sorted(
        starts, key=lambda start: start[1]
    ):  # each asset once, from its earliest
        if below := left & {name, *project.graph.descendants(name)}:
            record_builds_since(instance, wrapped, below, at)
            left -= below
    with project.store.write() as tx:
        DEPLOYMENT_STATES.put(tx, deployment_state(tx).model_copy(update={"is_new": False}))
        for name, entry in drift.items():
            if undated := check_result(entry).metadata.get(UNDATED_KEY):
                update_state(tx, name, undated_before=undated.value)
        for trail in trails:
            reopen(tx, project, trail)
        for name, at in evaluated.items():
            built = builds_since(tx, [name], at)
            for key, segment in _unevaluated(project, project.tables[name], at, built):
                task = tasks.Task(kind="profile", asset=name, partition=key, segment=segment)
                tasks.enqueue(tx, task.model_copy(update={"cause_at": at}))


def _verdict(instance: dg.DagsterInstance, key: dg.AssetCheckKey) -> dg.EventLogEntry | None:
    """The check's latest pass or failure."""
    for entry in check_history(instance, key, _MOST_RESULTS):
        result = check_result(entry)
        if result.passed or result.severity == dg.AssetCheckSeverity.ERROR:
            return entry
    return None


def _unevaluated(
    project: Project, table: Table, since: datetime, built: list[Materialization]
) -> Iterator[tuple[str | None, Segment]]:
    """The periods that may have been loaded since the table was last evaluated."""
    is_by_time = table.is_partitioned or (table.dimensions and table.dimensions.time)
    if is_by_time and not project.is_silent(table.name):
        yield from ((build.partition, build.segment) for build in built if build.partition)
    elif table.calendar and (built or project.is_silent(table.name)):
        start = max(since - table.due, now() - project.history)
        yield from (
            (period.key, ()) for period in table.calendar.periods(Window(start=start, end=now()))
        )
