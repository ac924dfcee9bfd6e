"""Where each of a table's signals leaves its expected range."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.expectation import Expectation, expect
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.detection.lookback import Flags
from drift_watch.monitoring.detection.signals.columns import ColumnSeries
from drift_watch.monitoring.detection.signals.signal import Signal
from drift_watch.monitoring.detection.tuning import Tuning
from drift_watch.monitoring.metrics.metric import Metric
from drift_watch.monitoring.metrics.registry import METRICS

CREEP_DAYS = 21  # how far back a baseline must lie for slow creep to show against it
_CREEP_PERIODS = 3
_RECENT = 28


@dataclass(frozen=True)
class Deviation:
    """One signal in one period, beside what was expected of it."""

    metric: Metric
    signal: Signal
    expectation: Expectation
    position: int  # in the timeline
    lag: int  # not 0 for slow creep
    is_as_before: bool  # the periods just before it were off in the same way

    @property
    def size(self) -> float:
        return abs(float(self.expectation.size[self.position]))

    def measurement(self) -> Measurement:
        signal, position = self.signal, self.position
        expected, margin = self.expectation.expected[position], self.expectation.margin[position]
        low, high = (signal.shown(end, position) for end in (expected - margin, expected + margin))
        if signal.unit == "share":
            low, high = 0 if signal.rises_only else max(low, 0), min(high, 1)
        recent = np.flatnonzero(~np.isnan(signal.values[:position]))[-_RECENT:]
        return Measurement(
            column=signal.column,
            metric=self.metric.name,
            unit=signal.unit,
            observed=_tidy(signal.shown(signal.values[position], position)),
            expected=_tidy(signal.shown(expected, position)),
            low=_tidy(low),
            high=_tidy(high),
            recent=tuple(_tidy(signal.shown(signal.values[n], int(n))) for n in recent),
        )


def expectations(
    timeline: Timeline, tuning: Tuning
) -> Iterator[tuple[Metric, Signal, Expectation, int]]:
    """Each signal that is not muted, against the latest periods and, with a lag, older ones."""
    creep = CREEP_DAYS * timeline.per_day
    lags = (0, creep) if len(timeline) > creep else (0,)
    for metric, signal in _signals(timeline, lags):
        if not tuning.is_muted(signal.column, metric.kind) and np.isfinite(signal.least).any():
            for lag in lags if signal.lag is None else (signal.lag,):
                yield (
                    metric,
                    signal,
                    expect(timeline, signal, lag, tuning.width(signal.column)),
                    lag,
                )


def deviations(timeline: Timeline, tuning: Tuning, least_history: int) -> Iterator[Deviation]:
    for metric, signal, expectation, lag in expectations(timeline, tuning):
        # A tally's first period has nothing to be compared with, so it has one value fewer.
        has_history = expectation.history >= least_history - bool(signal.tally)
        is_out = (np.abs(expectation.size) > 1) & has_history
        if not is_out.any():
            continue
        if lag:
            is_out &= _has_lasted(timeline, signal, expectation)
        as_before = _is_as_before(timeline, signal, expectation)
        for position in np.flatnonzero(is_out).tolist():
            yield Deviation(metric, signal, expectation, position, lag, bool(as_before[position]))


def _signals(timeline: Timeline, lags: tuple[int, ...]) -> Iterator[tuple[Metric, Signal]]:
    for name in timeline.columns:
        column = ColumnSeries(timeline, name, lags)
        yield from ((m, signal) for m in METRICS.values() for signal in m.column_signals(column))
    yield from ((m, signal) for m in METRICS.values() for signal in m.table_signals(timeline))


def _has_lasted(timeline: Timeline, signal: Signal, expectation: Expectation) -> Flags:
    before = timeline.lookback(~np.isnan(signal.values), _CREEP_PERIODS - 1)
    same_way = np.append(expectation.size, 0)[before] * np.sign(expectation.size)[:, None]
    return np.asarray((same_way > 0.7).all(axis=1))


def _is_as_before(timeline: Timeline, signal: Signal, expectation: Expectation) -> Flags:
    """Periods that were set aside do not count: their incident needs to hear of each new one."""
    usable = timeline.is_healthy(signal.column) & ~np.isnan(signal.values)
    before = timeline.lookback(usable, 3)
    error = np.nan_to_num(signal.values - expectation.expected)
    way = np.sign(expectation.size)[:, None]
    was_as_far = np.append(error, 0)[before] * way > 0.45 * np.abs(error)[:, None]
    was_nearly_out = np.append(expectation.size, 0)[before] * way > 0.6
    return np.asarray((was_as_far & was_nearly_out).any(axis=1))


def _tidy(value: float) -> float:
    return float(f"{np.nan_to_num(value):.10g}")
