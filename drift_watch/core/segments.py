"""Segments: the parts into which partitions by region, customer or the like cut a table."""

from dataclasses import dataclass

from drift_watch.core.periods import ALL_TIME, Calendar, Period, Segment, Window


@dataclass(frozen=True)
class Dimensions:
    """The dimensions of an asset's partitions, if any of them is not time."""

    names: tuple[str, ...]  # of those that are not time, in the order of a partition's key
    columns: tuple[str | None, ...]  # for each of those, the SQL that the asset declares
    time: Calendar | None = None
    time_at: int = 0  # its place in a key
    static_keys: tuple[tuple[str, frozenset[str]], ...] = ()  # by dimension

    def may_have(self, segment: Segment) -> bool:
        """Whether the static dimensions have its keys. Only Dagster knows those of dynamic ones."""
        return all(dict(segment).get(name) in keys for name, keys in self.static_keys)

    def segment_of(self, partition: str) -> Segment:
        """The segment that a partition is in. None is found in a key of earlier partitions."""
        if self.time:
            return self.segment_in(partition)
        keys = partition.split("|", len(self.names) - 1)
        return tuple(zip(self.names, keys, strict=True)) if len(keys) == len(self.names) else ()

    def segment_in(self, period_key: str) -> Segment:
        """The segment that a period's key names, if it names one."""
        parts = period_key.split("|", len(self.names))
        if len(parts) <= len(self.names):
            return ()
        del parts[self.time_at]
        return tuple(zip(self.names, parts, strict=True))

    def rows_of(self, partition: str) -> Window:
        """The times and the segment of a partition's rows."""
        segment = self.segment_of(partition)
        period = self.time and SegmentCalendar(self.time, segment, self.time_at).named(partition)
        return period.rows_window if period else ALL_TIME.within(segment)


@dataclass(frozen=True)
class SegmentCalendar:
    """One segment's periods. Where time is a dimension, their keys are those of the partitions."""

    time: Calendar
    segment: Segment
    time_at: int = 0

    @property
    def timezone(self) -> str:
        return self.time.timezone

    def periods(self, window: Window) -> list[Period]:
        return [p.in_segment(self.segment, self.time_at) for p in self.time.periods(window)]

    def named(self, key: str) -> Period | None:
        """The period with this key. The key of its time alone will do too."""
        parts = key.split("|", len(self.segment))
        if self.segment and parts[len(self.segment) :]:
            key = parts.pop(self.time_at)
            if parts != [own for _, own in self.segment]:
                return None
        period = self.time.named(key)
        return period and period.in_segment(self.segment, self.time_at)


def agree(a: Segment, b: Segment) -> bool:
    """Whether a row can be in both."""
    return ALL_TIME.within(a).overlaps(ALL_TIME.within(b))
