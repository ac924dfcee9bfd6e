"""Each signal's expected range, from its earlier values, and where it leaves that range."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import CREEP_DAYS, MONTH_TURN, Timeline
from drift_watch.monitoring.detection.finding import RECENT, Measurement, Tuning
from drift_watch.monitoring.detection.lookback import Flags, Floats, LookbackValues, Positions
from drift_watch.monitoring.detection.signals.columns import ColumnSeries
from drift_watch.monitoring.detection.signals.signal import Signal
from drift_watch.monitoring.metrics.metric import Metric
from drift_watch.monitoring.metrics.registry import METRICS

_LEVEL_DAYS = 14
_SEASONS = 8  # like periods, such as Mondays, that say how they differ from the level
_ERROR_PERIODS = 84
_SPREADS = 6.0  # robust standard deviations of past errors
_TAIL = 2.0  # times the largest past errors, but for one in _TAIL_SKIP
_TAIL_SKIP = 25
_SHORT_HISTORY = 16
_BREADTHS = 2.0  # times the gap between the highest and the lowest of past values
_GROSS = 3.0  # margins: an error this large was a fault, and must not widen later margins
_CHANCE = 4.0  # standard errors
_HOLIDAY = 2.0  # times the margin beside a holiday, and three times that on the day
_CREEP_PERIODS = 3


@dataclass(frozen=True)
class Expectation:
    expected: Floats
    margin: Floats
    size: Floats  # the error in margins, with its sign; 0 where it cannot be evaluated
    history: Positions  # how many periods it rests on


def expect(timeline: Timeline, signal: Signal, lag: int, width: float) -> Expectation:
    """With a lag, the latest periods are passed over, so that slow creep cannot become the norm."""
    values = signal.values
    usable = timeline.is_healthy(signal.column) & ~np.isnan(values)
    history = (timeline.lookback(usable, _LEVEL_DAYS, lag) >= 0).sum(axis=1)
    if signal.follows_calendar:
        usable = usable & ~timeline.is_near_holiday

    def window(of: Floats, periods: int, season: int | None = None) -> LookbackValues:
        return LookbackValues(of, timeline.lookback(usable, periods, lag, season))

    expected = window(values, timeline.level_periods).median()
    seasons: list[int | None] = [*range(len(timeline.seasons))] or [None]
    # How like periods have differed from the level takes in any trend too.
    for step, season in enumerate(seasons):
        alike = window(values - expected, _SEASONS, season)
        enough = _SEASONS // 2 if season is None else 2 + step
        expected = expected + np.where(alike.count >= enough, alike.median(), 0)
    if signal.unit == "share" and not signal.others:
        expected = np.clip(np.nan_to_num(expected) if signal.tally else expected, 0, 1)
    error = values - expected
    floor = np.fmax(signal.least, _CHANCE * _chance(signal, expected, history))
    # A period with fewer rows than usual is noisier.
    usual_rows = window(signal.rows, _LEVEL_DAYS).median()
    smallness = np.sqrt(np.fmax(1, usual_rows / np.maximum(signal.rows, 1)))

    # Weekday offsets that rest on a few periods add errors of their own to a flat row count.
    ceiling = np.full(len(values), np.inf)
    if signal.unit == "count" and signal.follows_calendar:
        highest, lowest = window(values, _ERROR_PERIODS), window(-values, _ERROR_PERIODS)
        breadth = highest.largest() + lowest.largest()
        ceiling = np.where(highest.count >= _SHORT_HISTORY, _BREADTHS * breadth, np.inf)
    ease = np.select([timeline.is_closed, timeline.is_near_holiday], [3 * _HOLIDAY, _HOLIDAY], 1)

    def margin_from(errors: Floats) -> Floats:
        past = window(np.abs(errors), _ERROR_PERIODS)
        typical = past.median()
        tail = _TAIL * past.largest(past.count // _TAIL_SKIP)
        # In a total, such as a row count, one sale or outage must not hide the next.
        tail = tail * ((signal.rows > 1) | (past.count < _SHORT_HISTORY))
        usual = np.minimum(np.fmax(_SPREADS * 1.4826 * typical, tail), ceiling)
        margin = np.fmax(usual * smallness * (1 + 2 / np.maximum(past.count, 1)), floor)
        # A count that never varies is a machine's, and a machine takes no holidays.
        is_eased = signal.follows_calendar & ((typical > 0) | (signal.unit != "count"))
        return np.asarray(np.where(is_eased, ease * margin, margin))

    margin = margin_from(error)
    if (is_gross := np.abs(error) > _GROSS * margin).any():
        margin = margin_from(np.where(is_gross & (history >= _LEVEL_DAYS), np.nan, error))
    if signal.follows_calendar:
        margin = np.fmax(margin, _month_turn_margin(timeline, error, usable, lag))
    margin = np.maximum(width * margin, 1e-12)
    size = np.nan_to_num(error / margin, posinf=0, neginf=0)
    if signal.rises_only:
        size = np.maximum(size, 0)
    if lag:  # until it is known how far the signal moves in so long, a trend would pass for creep
        size = size * (window(error, _LEVEL_DAYS).count >= _LEVEL_DAYS // 2)
    if signal.follows_calendar and timeline.is_hourly and not timeline.is_pair:
        size = size * (timeline.history_of(signal.column) >= 3 * timeline.per_day)  # to know a day
    if signal.needs_complete:
        size = size * timeline.complete
    return Expectation(expected, margin, size, history)


def _chance(signal: Signal, expected: Floats, history: Positions) -> Floats:
    """The standard error of the period's value, with that of the baseline's."""
    if signal.unit == "share" and not signal.others:
        error = np.sqrt(expected * (1 - expected) / np.maximum(signal.rows, 1))
    else:  # rows are seldom independent, so once there is a history it knows better
        error = signal.chance * (history < _LEVEL_DAYS // 2)
    return np.asarray(error * np.sqrt(1 + 1 / np.maximum(history, 1)))


def _month_turn_margin(timeline: Timeline, error: Floats, usable: Flags, lag: int) -> Floats:
    """At a month's turn, allow for what the last few turns did in the same direction."""
    positions = timeline.lookback(usable, 4 * timeline.per_day, lag, MONTH_TURN)
    up, down = (LookbackValues(way, positions).largest() for way in (error, -error))
    return np.where(timeline.month_turn > 0, 1.5 * np.where(error > 0, up, down), 0)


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
        recent = np.flatnonzero(~np.isnan(signal.values[:position]))[-RECENT:]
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
                width = tuning.width(signal.column)
                yield metric, signal, expect(timeline, signal, lag, width), lag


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
