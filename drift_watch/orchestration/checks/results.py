"""The results that the user's checks gave in their own runs, each for the build that it checked."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache, partial
from math import inf

import dagster as dg

from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.orchestration.compat.instance import (
    check_history,
    check_result,
    events_of,
    last_planned_run,
)
from drift_watch.orchestration.reading.liveness import was_killed

_Event = dg.DagsterEventType
_MOST_RESULTS = 100  # of one check, the latest, among which one from a later run is looked for
_ROUNDING = 1e-3  # seconds, of a stored time


class CheckResults:
    """Finds the results of the user's checks in Dagster's log. It caches: use it for one tick."""

    def __init__(self, instance: dg.DagsterInstance, location: str | None) -> None:
        self._instance = instance
        self._location = location
        self._run = cache(instance.get_run_record_by_id)
        self._events = cache(partial(events_of, instance))
        self._history = cache(partial(check_history, instance))

    def build_of(
        self, asset: dg.AssetKey, recheck: Recheck, view_until: datetime | None = None
    ) -> dg.EventLogRecord | None:
        """The materialization that `recheck` is about.

        A view is affected as soon as its parent is. Its build is the first since then, if that
        came before `view_until`, when it was known to be affected still.
        """
        if (built_at := recheck.built_at) is None:
            return None
        for build in self._builds_after(asset, recheck.partition, built_at.timestamp() - _ROUNDING):
            if built_at <= datetime.fromtimestamp(build.timestamp, UTC) <= (view_until or built_at):
                return build
        return None

    def may_still_come(self, build: dg.EventLogRecord) -> bool:
        """Whether the run that made this build is still alive, and so may yet check it."""
        record = self._run(build.run_id) if build.run_id else None
        if record is None or record.dagster_run.is_finished:
            return False
        return not was_killed(self._instance, record.dagster_run, self._location)

    def of(
        self, build: dg.EventLogRecord, recheck: Recheck, *, is_view: bool = False
    ) -> dict[str, RecheckOutcome]:
        """By check, the latest result for this build. A view's rows change with no build of it."""
        entries = [*self._events(build.run_id, _Event.ASSET_CHECK_EVALUATION)]
        entries += () if is_view else self._from_later_runs(build, recheck)
        until, found = self._overwritten_at(build), {}
        for entry in sorted(entries, key=lambda entry: entry.timestamp):
            result = check_result(entry)
            is_wanted = result.asset_key == build.asset_key and result.check_name in recheck.checks
            if is_wanted and entry.timestamp < until and self._checked(entry, build):
                found[result.check_name] = RecheckOutcome(
                    result="passed" if result.passed else "failed",
                    detail=f"in run {entry.run_id[:8]}, not rerun",
                )
        return found

    def _builds_after(
        self, asset: dg.AssetKey, partition: str | None, after: float
    ) -> list[dg.EventLogRecord]:
        partitions = [partition] if partition else None
        wanted = dg.AssetRecordsFilter(asset, asset_partitions=partitions, after_timestamp=after)
        return [*self._instance.fetch_materializations(wanted, limit=3, ascending=True).records]

    def _overwritten_at(self, build: dg.EventLogRecord) -> float:
        """When the next attempt to build it began. One that failed may have written too."""
        asset, partition = _asset_of(build), build.partition_key
        later = self._builds_after(asset, partition, build.timestamp)
        if rebuild := next((each for each in later if each.run_id != build.run_id), None):
            return self._step_start(rebuild.event_log_entry)
        planned = last_planned_run(self._instance, asset, partition)
        run = self._run(planned) if planned and planned != build.run_id else None
        is_later = run and (run.end_time or inf) > build.timestamp
        return (run.start_time or inf) if run and is_later else inf

    def _from_later_runs(
        self, build: dg.EventLogRecord, recheck: Recheck
    ) -> Iterator[dg.EventLogEntry]:
        for name in recheck.checks:
            for entry in self._history(dg.AssetCheckKey(_asset_of(build), name), _MOST_RESULTS):
                if entry.run_id != build.run_id and entry.timestamp > build.timestamp:
                    yield entry

    def _checked(self, entry: dg.EventLogEntry, build: dg.EventLogRecord) -> bool:
        """Whether this result is of this build. Dagster's own link ignores partitions."""
        result, built = check_result(entry), build.event_log_entry
        if entry.run_id and entry.run_id == built.run_id:
            is_in_step = entry.step_key == built.step_key
            is_after = is_in_step or self._step_start(entry) > built.timestamp
            return is_after and result.partition in (None, build.partition_key)
        record = self._run(entry.run_id) if entry.run_id else None
        if record is None:
            return False
        planned = self._events(entry.run_id, _Event.ASSET_MATERIALIZATION_PLANNED)
        if any(each.get_dagster_event().asset_key == result.asset_key for each in planned):
            return False  # it checked what that run wrote
        partition = result.partition or record.dagster_run.tags.get("dagster/partition")
        is_same_partition = build.partition_key in (None, partition)
        return is_same_partition and self._step_start(entry) > built.timestamp

    def _step_start(self, entry: dg.EventLogEntry) -> float:
        starts = self._events(entry.run_id, _Event.STEP_START) if entry.run_id else ()
        return next((e.timestamp for e in starts if e.step_key == entry.step_key), entry.timestamp)


def _asset_of(build: dg.EventLogRecord) -> dg.AssetKey:
    assert build.asset_key is not None
    return build.asset_key
