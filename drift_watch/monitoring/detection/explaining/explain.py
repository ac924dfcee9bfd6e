"""Turn one period's deviations into findings, each with its sentence and its likely cause."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.deviations import Deviation
from drift_watch.monitoring.detection.explaining import causes
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.metrics.metric import Description, MetricChange

_MOST_FOR_SWAPS = 12


def explained(timeline: Timeline, deviations: Sequence[Deviation]) -> Iterator[Finding]:
    """A cause that the whole column shows outranks the one that the metric suggests."""
    swaps = _swaps(timeline, deviations)
    for deviation in deviations:
        metric, column = deviation.metric, deviation.signal.column
        now, measured = timeline.periods[deviation.position], deviation.measurement()
        baseline = timeline.baseline(deviation.position, column, deviation.lag)
        assert metric.describe, "a metric with signals has words for them"
        text, cause, value = metric.describe(
            MetricChange(measured, deviation.signal, now, baseline)
        )
        if column is not None:
            cause = (
                swaps.get(column)
                or causes.default_for_null(now, column, baseline)
                or causes.unit_change(now.profile.columns[column], baseline)
                or cause
            )
        since = baseline[-1][0].period.key if deviation.lag else None
        text += f", having crept there since {since}" if deviation.lag else ""
        description = Description(text, cause, value)
        yield metric.finding(measured, description, deviation.size, creep_from=since)


def _swaps(timeline: Timeline, deviations: Sequence[Deviation]) -> dict[str, causes.LikelyCause]:
    columns = list(dict.fromkeys(d.signal.column for d in deviations if d.signal.column))
    if not 2 <= len(columns) <= _MOST_FOR_SWAPS:
        return {}
    position = deviations[0].position
    baselines = {column: timeline.baseline(position, column) for column in columns}
    return {
        column: causes.LikelyCause("swap", f"a swap with {other}", other)
        for a, b in combinations(columns, 2)
        if causes.is_swap(timeline.periods[position], a, b, baselines)
        for column, other in ((a, b), (b, a))
    }
