"""Every metric. One fault shows in several, and a column's finding is of the first listed here."""

from drift_watch.monitoring.metrics import clock, formats, levels, nulls, table, values

METRICS = {
    metric.name: metric
    for metric in (
        table.ROWS,
        table.DUPLICATE_SHARE,
        table.SCHEMA,
        nulls.NULL_SHARE,
        nulls.NOT_FINITE_SHARE,
        levels.NEGATIVE_SHARE,
        levels.MEAN,
        values.NEW_VALUES,
        formats.FORMAT,
        levels.TYPICAL_SIZE,
        levels.ZERO_SHARE,
        levels.MAGNITUDE,
        levels.UPPER_RANGE,
        clock.CLOCK,
        values.DISTINCT_SHARE,
        values.GONE_VALUES,
        values.VALUE_MIX,
        levels.RELATION,
    )
}
