"""Metrics of one segment of a table, such as one store's rows or one region's unit."""

from collections.abc import Iterator

from drift_watch.core.wording import relative
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.signals.columns import is_counter
from drift_watch.monitoring.detection.signals.segments import segments_of
from drift_watch.monitoring.detection.signals.signal import Signal, off_if
from drift_watch.monitoring.metrics.metric import Description, Metric, MetricChange
from drift_watch.monitoring.metrics.table import expected_rows
from drift_watch.warehouse.privacy.names import names_a_code


def _rows(timeline: Timeline) -> Iterator[Signal]:
    for segments in segments_of(timeline):
        for lag in timeline.lags:
            yield from segments.row_signals(lag)


def _nulls(timeline: Timeline) -> Iterator[Signal]:
    for segments in segments_of(timeline):
        for lag in timeline.lags:
            yield from segments.share_signals("nulls", lag)


def _levels(timeline: Timeline) -> Iterator[Signal]:
    for segments in segments_of(timeline):
        yield from segments.share_signals("zeros", 0)
        for column in segments.columns_with("sizes"):
            if not names_a_code(column):
                yield from segments.size_signals(column, 0, off_if(is_counter(timeline, column)))


def _describe_rows(change: MetricChange) -> Description:
    if not change.measured.observed:
        expected = expected_rows(change.measured.expected)
        return Description(f"none arrived where {change.where}, but {expected}")
    ratio = relative(change.measured.observed, change.measured.expected)
    due = f"the {change.expected} expected from the rest of the table"
    return Description(f"{change.observed} where {change.where}, which is {ratio} {due}")


def _describe_nulls(change: MetricChange) -> Description:
    return Description(change.against_usual(f"of rows are null where {change.where}"))


def _describe_level(change: MetricChange) -> Description:
    if change.measured.unit == "share":
        return Description(change.against_usual(f"of values are 0 where {change.where}"))
    ratio = relative(change.measured.observed, change.measured.expected)
    size = f"the typical value is {change.observed}, {ratio} the usual {change.expected}"
    return Description(f"where {change.where}, {size}")


SEGMENT_ROWS = Metric("segment_rows", "volume", _describe_rows, table_signals=_rows)
SEGMENT_NULLS = Metric("segment_nulls", "nulls", _describe_nulls, table_signals=_nulls)
SEGMENT_LEVEL = Metric(
    "segment_level", "level", _describe_level, table_signals=_levels, reveals="value"
)
