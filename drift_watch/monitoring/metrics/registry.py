"""Every metric. One fault shows in several, and a column's finding is of the first listed here."""

from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.metrics import (
    clock,
    entities,
    formats,
    levels,
    nulls,
    rules,
    segments,
    staleness,
    table,
    values,
)
from drift_watch.monitoring.metrics.gravity import Gravity

METRICS = {
    metric.name: metric
    for metric in (
        table.ROWS,
        entities.ENTITY_ROWS,
        segments.SEGMENT_ROWS,
        table.DUPLICATE_SHARE,
        table.SCHEMA,
        nulls.NULL_SHARE,
        nulls.NOT_FINITE_SHARE,
        segments.SEGMENT_NULLS,
        staleness.STALE,
        entities.ENTITY_KEY,
        entities.ENTITY_VALUE,
        levels.NEGATIVE_SHARE,
        levels.MEAN,
        entities.RUNNING_TOTAL,
        formats.TRUNCATED,
        formats.DATE_ORDER,
        values.NEW_VALUES,
        formats.FORMAT,
        levels.TYPICAL_SIZE,
        levels.ZERO_SHARE,
        segments.SEGMENT_LEVEL,
        levels.MAGNITUDE,
        levels.UPPER_RANGE,
        clock.CLOCK,
        values.DISTINCT_SHARE,
        values.GONE_VALUES,
        values.VALUE_MIX,
        values.UNKNOWN_KEYS,
        rules.RULE,
        levels.RELATION,
        table.NESTED_FIELD,
        values.STALLED,
        table.LOST,
    )
}


def gravity_of(finding: Finding) -> Gravity:
    """What its metric makes of it, unless it is past the `block` of a user's check."""
    return "severe" if finding.blocks else METRICS[finding.metric].gravity(finding)
