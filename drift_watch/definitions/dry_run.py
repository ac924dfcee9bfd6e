"""The queries that profiling a table would run."""

from datetime import timedelta

from drift_watch.definitions.source import AssetSource
from drift_watch.errors import DriftWatchError
from drift_watch.periods import Window, now
from drift_watch.profiles.privacy import Privacy
from drift_watch.watching.project import Table


def planned_queries(source: AssetSource, table: Table, period: str | None) -> list[str]:
    """For one period, by default the one under way. Only the catalog is read."""
    if source.is_frame(table):
        return []
    with source.relation(table) as relation:
        planned = relation.engine.planned = []
        if table.calendar is None or table.time_column is None:
            relation.profile_whole(Privacy())
            return planned
        recent = table.calendar.periods(Window(start=now() - timedelta(days=3660), end=now()))
        chosen = table.calendar.named(period) if period else recent[-1]
        if chosen is None:
            raise DriftWatchError(
                f"{table.name} has no period {period!r}. One is {recent[-1].key}."
            )
        time = table.time_in(relation)
        relation.latest_time(time, time.zone or table.calendar.timezone, now())
        relation.profile_periods(time, [chosen], Privacy())
        return planned
