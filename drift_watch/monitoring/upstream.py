"""Read the tables that a drifted one is built from, whether or not they are watched."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial

from drift_watch.core.errors import DriftWatchError, describe, without_values
from drift_watch.core.periods import ALL_TIME, Calendar, Period, Window, now
from drift_watch.core.segments import agree
from drift_watch.monitoring.observe import ProfileTarget, observe
from drift_watch.monitoring.project import BusyError, NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import PROFILES, ProfileResult, builds_over
from drift_watch.monitoring.results import earlier_results, store_results, why_not_evaluated
from drift_watch.monitoring.segments import current_series, known_series

MOST_TABLES = 25  # that one search reads
NO_PERIODS = "it has no partitions and no `time_column`"

UpstreamReading = list[ProfileResult] | str  # or why there is none


def periods_in(series: Iterable[Table], window: Window) -> list[Period]:
    """A table's or its segments' periods that lie mostly in the window, which may be open-ended."""
    calendars = (each.calendar for each in series if agree(each.segment, window.segment))
    return [period for each in calendars if each for period in _periods_in(each, window)]


def _periods_in(calendar: Calendar, window: Window) -> list[Period]:
    has_start, has_end = window.start > ALL_TIME.start, window.end < ALL_TIME.end
    if not (has_start or has_end):
        # The drift has no dates of its own, so the latest periods stand for it.
        return calendar.periods(Window(start=now() - timedelta(days=62), end=now()))[-2:]
    if not has_end:  # it may reach any later period, but surely reaches its own
        window = Window(start=window.start, end=window.start + timedelta(days=1))
    if not has_start:
        window = Window(start=window.end - timedelta(days=1), end=window.end)
    return [period for period in calendar.periods(window) if _mostly_overlap(period, window)]


def _mostly_overlap(a: Window, b: Window) -> bool:
    """Days in different time zones share a few hours with their neighbours; those do not count."""
    shared = min(a.end, b.end) - max(a.start, b.start)
    return 2 * shared >= min(a.end - a.start, b.end - b.start)


@dataclass(eq=False)
class Readings:
    """Evaluated profiles of any table over a window. Without a source, only stored ones."""

    project: Project
    source: ProfileSource | None = None
    keeps: bool = True  # stores what it reads
    _read: dict[tuple[str, Window], UpstreamReading] = field(default_factory=dict)
    _unkept: list[ProfileResult] = field(default_factory=list)

    def stored(self, name: str, window: Window) -> UpstreamReading:
        if (name, window) in self._read:
            return self._read[name, window]
        return self._evaluated(self.project.tables[name], window, [])

    def read(self, name: str, window: Window) -> UpstreamReading:
        """Profile and evaluate the table over this window, unless watching it has done so."""
        table, source = self.project.tables[name], self.source
        is_covered = table.built_in or (table.is_watched and self.keeps)
        if source is None or is_covered or not table.is_asset or (name, window) in self._read:
            return self.stored(name, window)
        try:
            series = current_series(self.project, source, table) if table.calendar else ()
            targets = [
                self._target(table, p) for p in periods_in(series, window) if p.start < now()
            ]
            fresh = observe(self.project, source, table, targets)
        except BusyError:
            raise
        except Exception as error:  # noqa: BLE001 - the table is then shown as not checked
            is_expected = isinstance(error, NotBuiltError | DriftWatchError)
            why = describe(DriftWatchError(error)) if is_expected else without_values(error)
            return self._read.setdefault((name, window), why.rstrip("."))
        if not self.keeps:
            self._unkept += fresh
        elif fresh:
            self.project.store.commit(store_results, table, fresh)
        return self._read.setdefault((name, window), self._evaluated(table, window, fresh))

    def before(self, result: ProfileResult) -> list[ProfileResult]:
        stored = self.project.store.fetch(earlier_results, self.project, result)
        series = (result.asset, result.period.segment)
        of_asset = (
            other for other in self._unkept if (other.asset, other.period.segment) == series
        )
        unkept = (other for other in of_asset if other.period.start < result.period.start)
        return sorted([*stored, *unkept], key=lambda other: other.period.start)

    def _evaluated(
        self, table: Table, window: Window, fresh: Sequence[ProfileResult]
    ) -> UpstreamReading:
        if table.calendar is None:
            return NO_PERIODS
        known = {result.period.key: result for result in fresh}
        with self.project.store.read() as tx:
            keys = (period.key for period in periods_in(known_series(tx, table), window))
            stored = partial(PROFILES.get, tx, asset=table.name)
            results = [known.get(key) or stored(period=key) for key in keys]
        evaluated = [result for result in results if result and result.is_evaluated]
        if evaluated or not (last := next(filter(None, results[::-1]), None)):
            return evaluated or "it has not been profiled"
        return self.project.store.fetch(why_not_evaluated, self.project, last)

    def _target(self, table: Table, period: Period) -> ProfileTarget:
        """With no build to go by, its rows may have been there since the period began."""
        builds = self.project.store.fetch(builds_over, table.name, period)
        is_known = builds and not self.project.is_silent(table.name)
        since: datetime = builds[-1].at if is_known else period.start
        return ProfileTarget(period, since, complete=period.end <= now(), is_news=True)


def has_drift(reading: UpstreamReading) -> bool:
    """Whether the table could be read, and has findings."""
    return not isinstance(reading, str) and any(result.findings for result in reading)


def read_upstream(project: Project, source: ProfileSource, result: ProfileResult) -> None:
    """Go up through the parents that drifted too or cannot be evaluated, nearest first."""
    graph, window = project.graph, result.period.rows_window
    if result.period.is_snapshot or not project.looks_upstream:
        return
    readings = Readings(project, source)
    pending, seen, left = list(graph[result.asset].parents), set[str](), MOST_TABLES
    while pending and left:
        if (name := pending.pop(0)) in seen:
            continue
        seen.add(name)
        if project.is_watched(name):
            _read_again(project, source, project.tables[name], window)
            continue
        reading = readings.read(name, window)
        left -= project.tables[name].calendar is not None
        if isinstance(reading, str) or has_drift(reading):
            pending += graph[name].parents


def _read_again(project: Project, source: ProfileSource, table: Table, window: Window) -> None:
    """In a warehouse, a watched table's old periods may have changed since they were last read."""
    if table.reread is None or table.watched_in or not project.is_silent(table.name):
        return
    with project.store.read() as tx:
        periods = periods_in(known_series(tx, table), window)
        stored = [PROFILES.get(tx, asset=table.name, period=period.key) for period in periods]
    targets = [ProfileTarget(each.period, each.read_at, each.complete) for each in stored if each]
    with suppress(NotBuiltError, DriftWatchError):  # its own profile reports that
        project.store.commit(store_results, table, observe(project, source, table, targets))
