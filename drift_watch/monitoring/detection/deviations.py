"""Where each of a table's signals leaves its expected range."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.expectation import Expectation, expect
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.detection.lookback import Flags
from drift_watch.monitoring.detection.signals.columns import column_signals
from drift_watch.monitoring.detection.signals.relations import relation_signals
from drift_watch.monitoring.detection.signals.signal import Signal
from drift_watch.monitoring.detection.signals.tables import table_signals
from drift_watch.monitoring.detection.signals.tallies import TallySignals
from drift_watch.monitoring.detection.tuning import Tuning

CREEP_DAYS = 21  # how far back a baseline must lie for slow creep to show against it
_CREEP_RUNS = 3
_RECENT = 28


@dataclass(frozen=True)
class Deviation:
    signal: Signal
    expectation: Expectation
    run: int
    lag: int  # not 0 for slow creep
    is_as_before: bool  # the runs just before it were off in the same way

    @property
    def size(self) -> float:
        return abs(float(self.expectation.size[self.run]))

    def measurement(self) -> Measurement:
        signal, run = self.signal, self.run
        expected, margin = self.expectation.expected[run], self.expectation.margin[run]
        low, high = signal.shown(expected - margin, run), signal.shown(expected + margin, run)
        if signal.unit == "share":
            low, high = 0 if signal.rises_only else max(low, 0), min(high, 1)
        recent = np.flatnonzero(~np.isnan(signal.values[:run]))[-_RECENT:]
        return Measurement(
            column=signal.column,
            metric=signal.metric,
            unit=signal.unit,
            observed=_tidy(signal.shown(signal.values[run], run)),
            expected=_tidy(signal.shown(expected, run)),
            low=_tidy(low),
            high=_tidy(high),
            recent=tuple(_tidy(signal.shown(signal.values[n], int(n))) for n in recent),
        )


def expectations(timeline: Timeline, tuning: Tuning) -> Iterator[tuple[Signal, Expectation, int]]:
    creep = CREEP_DAYS * timeline.per_day
    for signal, lag in _signals(timeline, (0, creep) if len(timeline) > creep else (0,)):
        if not tuning.is_muted(signal.column, signal.metric) and np.isfinite(signal.least).any():
            yield signal, expect(timeline, signal, lag, tuning.width(signal.column)), lag


def deviations(timeline: Timeline, tuning: Tuning, least_history: int) -> Iterator[Deviation]:
    for signal, expectation, lag in expectations(timeline, tuning):
        # A tally's first run has nothing to be held against, so it has one value fewer.
        is_out = (np.abs(expectation.size) > 1) & (
            expectation.history >= least_history - bool(signal.tally)
        )
        if not is_out.any():
            continue
        if lag:
            is_out &= _has_lasted(timeline, signal, expectation)
        as_before = _is_as_before(timeline, signal, expectation)
        for run in np.flatnonzero(is_out):
            yield Deviation(signal, expectation, int(run), lag, bool(as_before[run]))


def _signals(timeline: Timeline, lags: tuple[int, ...]) -> Iterator[tuple[Signal, int]]:
    yield from ((signal, lag) for signal in table_signals(timeline) for lag in lags)
    for column in timeline.columns:
        yield from ((signal, lag) for signal in column_signals(timeline, column) for lag in lags)
        yield from TallySignals(timeline, column, lags)
    yield from ((signal, lag) for signal in relation_signals(timeline) for lag in lags)


def _has_lasted(timeline: Timeline, signal: Signal, expectation: Expectation) -> Flags:
    before = timeline.lookback(~np.isnan(signal.values), _CREEP_RUNS - 1)
    same_way = np.append(expectation.size, 0)[before] * np.sign(expectation.size)[:, None]
    return np.asarray((same_way > 0.7).all(axis=1))


def _is_as_before(timeline: Timeline, signal: Signal, expectation: Expectation) -> Flags:
    """Runs that were set aside do not count: their incident needs to hear of each new one."""
    usable = timeline.in_good_order(signal.column) & ~np.isnan(signal.values)
    before = timeline.lookback(usable, 3)
    error, way = (
        np.nan_to_num(signal.values - expectation.expected),
        np.sign(expectation.size)[:, None],
    )
    was_as_far = np.append(error, 0)[before] * way > 0.45 * np.abs(error)[:, None]
    was_nearly_out = np.append(expectation.size, 0)[before] * way > 0.6
    return np.asarray((was_as_far & was_nearly_out).any(axis=1))


def _tidy(value: float) -> float:
    return float(f"{np.nan_to_num(value):.10g}")
