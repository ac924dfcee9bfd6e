"""Dagster's time partitions, as periods."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import dagster as dg

from drift_watch.core.periods import Period, Window
from drift_watch.lineage.logic import TimeReach
from drift_watch.orchestration.compat import (
    cron_string_iterator,
    dst_safe_strftime,
    reverse_cron_string_iterator,
)

_MOST_SET_BACK = timedelta(hours=2)  # by a change of clocks


@dataclass(frozen=True)
class PartitionCalendar:
    """The calendar of time partitions. Unlike Dagster, it knows a period before it is over."""

    partitions: dg.TimeWindowPartitionsDefinition

    @property
    def timezone(self) -> str:
        return self.partitions.timezone

    def periods(self, window: Window) -> list[Period]:
        """The partitions that overlap the window, in order."""
        cron, last = self.partitions.cron_schedule, self.partitions.end
        start = max(window.start.timestamp(), self.partitions.start.timestamp())
        end = min(window.end.timestamp(), last.timestamp()) if last else window.end.timestamp()
        edge = next(reverse_cron_string_iterator(start, cron, self.timezone))
        periods = []
        for following in cron_string_iterator(edge.timestamp() + 1, cron, self.timezone):
            if edge.timestamp() >= end:
                break
            period = self._period(edge, following)
            if period.end.timestamp() > start and self._exists(period):
                periods.append(period)
            edge = following
        return periods

    def named(self, key: str) -> Period | None:
        """The partition with this key, or None if the key is not one."""
        try:
            window = self.partitions.time_window_for_partition_key(key)
        except (ValueError, StopIteration):
            return None
        period = self._period(window.start, window.end)
        return period if period.key == key else None

    def sharing_clock_times(self, period: Period, zone: str) -> list[str]:
        """The other partitions in which the zone's clocks show a time that they show in this."""
        near = Window(start=period.start - _MOST_SET_BACK, end=period.end + _MOST_SET_BACK)
        own = period.on_the_clock(zone)
        return [
            other.key
            for other in self.periods(near)
            if other != period and any(a.overlaps(b) for a in own for b in other.on_the_clock(zone))
        ]

    def _period(self, start: datetime, end: datetime) -> Period:
        local = start.astimezone(ZoneInfo(self.timezone))
        fmt, cron = self.partitions.fmt, self.partitions.cron_schedule
        return Period(key=dst_safe_strftime(local, self.timezone, fmt, cron), start=start, end=end)

    def _exists(self, period: Period) -> bool:
        partitions = self.partitions
        is_excluded = partitions.exclusions and partitions.is_window_start_excluded(period.start)
        has_ended = partitions.end and period.end.timestamp() > partitions.end.timestamp()
        has_begun = period.start.timestamp() >= partitions.start.timestamp()
        return has_begun and not has_ended and not is_excluded


def window_of(partitions: dg.PartitionsDefinition | None, key: str | None) -> Window | None:
    """The times that a partition covers, if it has any."""
    if key and isinstance(partitions, dg.MultiPartitionsDefinition):
        parts = dict(zip(partitions.partition_dimension_names, key.split("|"), strict=False))
        windows = (
            window_of(d.partitions_def, parts.get(d.name)) for d in partitions.partitions_defs
        )
        return next((window for window in windows if window), None)
    if key and isinstance(partitions, dg.TimeWindowPartitionsDefinition):
        period = PartitionCalendar(partitions).named(key)
        return period.rows_window if period else None
    return None


def span_of(
    mapping: dg.PartitionMapping | None, parent: dg.PartitionsDefinition | None
) -> TimeReach:
    """How far back and ahead in its parent's partitions an asset reads."""
    if mapping is None or isinstance(mapping, dg.IdentityPartitionMapping):
        return TimeReach()
    if isinstance(mapping, dg.TimeWindowPartitionMapping):
        if not isinstance(parent, dg.TimeWindowPartitionsDefinition):
            return TimeReach()
        first = parent.start.timestamp()
        edges = cron_string_iterator(first, parent.cron_schedule, parent.timezone)
        lengths = [(b - a) for a, b in pairwise(islice(edges, 8))]
        length = max(lengths, default=timedelta())
        return TimeReach(
            length * max(-mapping.start_offset, 0), length * max(mapping.end_offset, 0)
        )
    return TimeReach(back=None, ahead=None)  # all partitions, the latest, or the user's own mapping
