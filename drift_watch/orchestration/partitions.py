"""Dagster's partitions, as periods and segments."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice, pairwise, product
from zoneinfo import ZoneInfo

import dagster as dg

from drift_watch.core.periods import Period, Segment, Window
from drift_watch.core.segments import Dimensions
from drift_watch.lineage.logic import TimeReach
from drift_watch.orchestration import compat
from drift_watch.orchestration.loading.declared import metadata

_ByTime, _Static = dg.TimeWindowPartitionsDefinition, dg.StaticPartitionsDefinition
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


def dimensions_of(partitions: dg.PartitionsDefinition | None, expr: object) -> Dimensions | None:
    """The dimensions, unless there is only time. `expr` is the asset's `partition_expr`."""
    parts = _parts(partitions, expr)
    timed = (n for n, each in enumerate(parts.values()) if isinstance(each, _ByTime))
    time_at, definitions = next(timed, None), list(parts.values())
    names = tuple(name for number, name in enumerate(parts) if number != time_at)
    if not names:
        return None
    declared = expr if isinstance(expr, dict) else dict.fromkeys(names, len(parts) == 1 and expr)
    columns = tuple(sql if isinstance(sql := declared.get(name), str) else None for name in names)
    time = definitions[time_at or 0]
    calendar = PartitionCalendar(time) if isinstance(time, _ByTime) else None
    static = ((name, each) for name, each in parts.items() if isinstance(each, _Static))
    keys = tuple((name, frozenset(each.get_partition_keys())) for name, each in static)
    return Dimensions(names, columns, calendar, time_at or 0, keys)


def segments_of(
    partitions: dg.PartitionsDefinition, dimensions: Dimensions, instance: dg.DagsterInstance
) -> list[Segment]:
    """Every segment that the partitions have now. Dynamic ones come in the order of their age."""
    definitions = list(_parts(partitions, None).values())
    if dimensions.time:
        del definitions[dimensions.time_at]
    keys = (each.get_partition_keys(dynamic_partitions_store=instance) for each in definitions)
    return [tuple(zip(dimensions.names, each, strict=True)) for each in product(*keys)]


def keys_in_range(
    partitions: dg.PartitionsDefinition, keys: dg.PartitionKeyRange, instance: dg.DagsterInstance
) -> Sequence[str]:
    """The partitions that a run of that range builds."""
    with dg.partition_loading_context(dynamic_partitions_store=instance):
        return partitions.get_partition_keys_in_range(keys)


def kept_dimensions(
    graph: compat.AssetGraph, parent: dg.AssetKey, key: dg.AssetKey
) -> dict[str, str]:
    """The parent's dimensions of which a partition reads only its own key, with their new names."""
    above, own = (
        _parts(n.partitions_def, metadata(n, "partition_expr"))
        for n in map(graph.get, (parent, key))
    )
    if all(isinstance(each, _ByTime) for each in above.values()) or not own:
        return {}
    mapping, pairs = graph.get_partition_mapping(key, parent), []
    if isinstance(mapping, dg.IdentityPartitionMapping) and len(above) == len(own):
        pairs = list(zip(above, own, strict=True))
    elif isinstance(mapping, dg.MultiToSingleDimensionPartitionMapping):
        named = mapping.partition_dimension_name
        pairs = [(a, b) for a, b in product(above, own) if above[a] == own[b]]
        pairs = [pair for pair in pairs if named in (None, *pair)]
    elif isinstance(mapping, dg.MultiPartitionMapping):
        mapped = mapping.downstream_mappings_by_upstream_dimension.items()
        identity = dg.IdentityPartitionMapping
        pairs = [
            (a, b.dimension_name) for a, b in mapped if isinstance(b.partition_mapping, identity)
        ]
    # Dagster takes any two definitions for the same, if the asset does not load its parent.
    return {a: b for a, b in pairs if _has_keys_of(own[b], above[a])}


def _has_keys_of(own: dg.PartitionsDefinition, parent: dg.PartitionsDefinition) -> bool:
    if isinstance(own, _Static) and isinstance(parent, _Static):
        return {*own.get_partition_keys()} <= {*parent.get_partition_keys()}
    return own == parent and not isinstance(parent, _ByTime)


def _parts(
    partitions: dg.PartitionsDefinition | None, expr: object
) -> dict[str, dg.PartitionsDefinition]:
    """Each dimension by name. A lone one has no name in Dagster, so its column's will do."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        return {each.name: each.partitions_def for each in partitions.partitions_defs}
    column = expr if isinstance(expr, str) and expr.isidentifier() else None
    return (
        {column or getattr(partitions, "name", None) or "partition": partitions}
        if partitions
        else {}
    )


def span_of(
    mapping: dg.PartitionMapping | None,
    parent: dg.PartitionsDefinition | None,
    own: dg.PartitionsDefinition | None,
) -> TimeReach:
    """How far back and ahead in its parent's partitions an asset reads."""
    if mapping is None or isinstance(mapping, dg.IdentityPartitionMapping):
        return TimeReach()
    if isinstance(mapping, dg.MultiToSingleDimensionPartitionMapping | dg.StaticPartitionMapping):
        times = (each for each in _parts(parent, None).values() if isinstance(each, _ByTime))
        if all(time in _parts(own, None).values() for time in times):
            return TimeReach()
    if isinstance(mapping, dg.MultiPartitionMapping):
        mapped = mapping.downstream_mappings_by_upstream_dimension
        for name, time in _parts(parent, None).items():
            if isinstance(time, _ByTime) and name in mapped:
                return span_of(mapped[name].partition_mapping, time, own)
    if isinstance(mapping, dg.TimeWindowPartitionMapping):
        if not isinstance(parent, dg.TimeWindowPartitionsDefinition):
            return TimeReach()
        first = parent.start.timestamp()
        edges = compat.cron_string_iterator(first, parent.cron_schedule, parent.timezone)
        length = max((b - a for a, b in pairwise(islice(edges, 8))), default=timedelta())
        back, ahead = max(-mapping.start_offset, 0), max(mapping.end_offset, 0)
        return TimeReach(length * back, length * ahead)
    return TimeReach(back=None, ahead=None)  # all partitions, the latest, or the user's own mapping
