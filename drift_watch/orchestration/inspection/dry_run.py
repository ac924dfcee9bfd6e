"""The queries that profiling a table would run."""

from datetime import timedelta

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Window, now
from drift_watch.monitoring.project import Table
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.privacy.policy import Privacy


def planned_queries(source: AssetSource, table: Table, period: str | None) -> list[str]:
    """The SQL that would profile one period, by default the current one. It reads no rows."""
    if source.is_frame(table):
        return []
    with source.relation(table) as relation:
        planned = relation.adapter.planned = []
        if table.calendar is None or table.time_column is None:
            relation.profile_all(Privacy())
            return planned
        recent = table.calendar.periods(Window(start=now() - timedelta(days=3660), end=now()))
        chosen = table.calendar.named(period) if period else recent[-1]
        if chosen is None:
            example = recent[-1].key
            raise DriftWatchError(f"{table.name} has no period {period!r}. One is {example}.")
        time = table.time_in(relation)
        relation.latest_time(time, time.zone or table.calendar.timezone, now())
        relation.profile_periods(time, [chosen], Privacy())
        return planned
