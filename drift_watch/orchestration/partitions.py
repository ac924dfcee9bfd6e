"""Dagster's time partitions, as periods."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise
from zoneinfo import ZoneInfo

import dagster as dg

from drift_watch.core.periods import Period, Window
from drift_watch.lineage.logic import TimeReach
from drift_watch.orchestration import compat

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
        edge = next(compat.reverse_cron_string_iterator(start, cron, self.timezone))
        periods = []
        for following in compat.cron_string_iterator(edge.timestamp() + 1, cron, self.timezone):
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
        others = ((p.key, p.on_the_clock(zone)) for p in self.periods(near) if p != period)
        return [key for key, times in others if any(a.overlaps(b) for a in own for b in times)]

    def _period(self, start: datetime, end: datetime) -> Period:
        local = start.astimezone(ZoneInfo(self.timezone))
        fmt, cron = self.partitions.fmt, self.partitions.cron_schedule
        key = compat.dst_safe_strftime(local, self.timezone, fmt, cron)
        return Period(key=key, start=start, end=end)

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
        dimensions = partitions.partitions_defs
        windows = (window_of(each.partitions_def, parts.get(each.name)) for each in dimensions)
        return next(filter(None, windows), None)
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
        edges = compat.cron_string_iterator(first, parent.cron_schedule, parent.timezone)
        length = max((b - a for a, b in pairwise(islice(edges, 8))), default=timedelta())
        back, ahead = max(-mapping.start_offset, 0), max(mapping.end_offset, 0)
        return TimeReach(length * back, length * ahead)
    return TimeReach(back=None, ahead=None)  # all partitions, the latest, or the user's own mapping
