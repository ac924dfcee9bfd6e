"""Signals read straight from one column's profiles: nulls, sign, level, padding and clocks."""

import math
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np

from drift_watch.core.periods import Period
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import Floats, LookbackValues
from drift_watch.monitoring.detection.signals.counters import is_counter
from drift_watch.monitoring.detection.signals.signal import (
    Signal,
    from_logarithm,
    least_share,
    logarithm,
)
from drift_watch.warehouse.profiling.profile import QUANTILES, ColumnProfile

_LEAST_SHARE = 0.025
_LEAST_PADDED = 0.05
_LEAST_TAKEOVER = 0.15
_LEAST_LEVEL = 0.1  # of the mean, and of the standard deviation
_LEAST_SIZE = 0.14  # in logarithms, so about 15%
_LEAST_HOURS = 0.9
_LEAST_EDGE_HOURS = 2.25  # a single row can move the earliest or the latest time
_SMOOTH_QUANTILES = 50  # with fewer values a quantile jumps from one to the next
_LATEST = 14


def column_signals(timeline: Timeline, column: str) -> Iterator[Signal]:
    rows, kinds = timeline.rows, {profile.kind for profile in timeline.profiles(column) if profile}
    present = rows - timeline.series(column, lambda p: p.nulls)
    least = least_share(_LEAST_SHARE, present)

    def share(count: Callable[[ColumnProfile], float | None]) -> Floats:
        return timeline.series(column, count) / np.where(present > 0, present, np.nan)

    yield Signal(
        column, "null_share", null_shares(timeline, column), rows, least_share(_LEAST_SHARE, rows)
    )
    yield _distinctness(timeline, column, present)
    if any(profile and profile.may_be_personal for profile in timeline.profiles(column)):
        yield from _without_values(timeline, column, present)
    if "number" in kinds:
        odd = share(lambda p: p.nans + p.infinities)
        negative = share(lambda p: _count(p.magnitudes, lambda band: band[0] == "-"))
        zero = share(lambda p: _count(p.magnitudes, lambda band: band == "0"))
        yield Signal(column, "not_finite_share", odd, present, least, rises_only=True)
        yield Signal(column, "negative_share", negative, present, least, follows_calendar=True)
        yield Signal(column, "zero_share", zero, present, least, follows_calendar=True)
        yield from _levels(timeline, column, present)
    if "text" in kinds:
        padded = share(lambda p: _count(p.shapes, lambda shape: shape != shape.strip()))
        yield Signal(column, "format", padded, present, least_share(_LEAST_PADDED, present))
    if "time" in kinds and not timeline.is_snapshots:
        yield from _clocks(timeline, column, present)


def null_shares(timeline: Timeline, column: str) -> Floats:
    return timeline.series(column, lambda p: p.nulls) / np.maximum(timeline.rows, 1)


def _distinctness(timeline: Timeline, column: str, present: Floats) -> Signal:
    """A column whose values seldom repeat, such as a key, and then do."""
    unrepeated = 1 - np.array([r.profile.duplicates for r in timeline.runs]) / np.maximum(
        timeline.rows, 1
    )
    rows = np.where(present * unrepeated >= 20, present * unrepeated, np.nan)
    repeats = np.maximum(1 - timeline.series(column, lambda p: p.distinct) / rows, 0)
    usable = timeline.in_good_order(column) & ~np.isnan(repeats)
    is_key = LookbackValues(repeats, timeline.lookback(usable, _LATEST)).largest() < 0.2
    least = np.where(is_key, 0.5, np.inf)
    return Signal(column, "distinct_share", repeats, present, least, rises_only=True)


def _without_values(timeline: Timeline, column: str, present: Floats) -> Iterator[Signal]:
    """What shows in a personal column: one value that takes over, or text that is cut or hashed."""
    commonest = timeline.series(column, lambda p: p.most_frequent if p.may_be_personal else None)
    shares = commonest / np.where(present > 0, present, np.nan)
    least = least_share(_LEAST_TAKEOVER, present, 5)
    yield Signal(column, "value_mix", shares, present, least, rises_only=True, needs_whole_run=True)
    lengths = logarithm(
        timeline.series(column, lambda p: p.mean_length if p.may_be_personal else None)
    )
    chance = 1 / np.sqrt(np.fmax(timeline.series(column, lambda p: p.distinct), 1))
    yield Signal(
        column,
        "format",
        lengths,
        present,
        _LEAST_LEVEL + chance / 3,
        unit="number",
        needs_whole_run=True,
        shown=from_logarithm,
    )


def _levels(timeline: Timeline, column: str, present: Floats) -> Iterator[Signal]:
    level = partial(
        Signal, column, rows=present, unit="number", follows_calendar=True, needs_whole_run=True
    )
    off = np.where(is_counter(timeline, column), np.inf, 0)
    root = np.sqrt(np.maximum(present, 1))
    mean, std = timeline.series(column, lambda p: p.mean), timeline.series(column, lambda p: p.std)
    before = timeline.lookback(timeline.in_good_order(column) & ~np.isnan(mean), _LATEST)
    usual_mean, usual_std = (
        np.abs(LookbackValues(mean, before).median()),
        LookbackValues(std, before).median(),
    )
    # A few huge values move the mean and the spread together, and say nothing of the level.
    outliers = 3 * std / root * (std > 2 * usual_std)
    least = np.fmax(_LEAST_LEVEL * np.fmax(usual_mean, usual_std), np.fmax(outliers, 1e-9))
    chance = np.fmax(usual_std, std) / root * (1 + 5 / root**2)  # a few rows understate the spread
    yield level("mean", mean, least=least + off, chance=chance)

    typical = logarithm(timeline.series(column, _typical_size))
    yield level(
        "typical_size", typical, least=_LEAST_SIZE + off, chance=2 / root, shown=from_logarithm
    )
    upper = logarithm(timeline.series(column, _upper_range))
    yield level(
        "upper_range", upper, least=_LEAST_SIZE + off, chance=3 / root, shown=from_logarithm
    )


def _typical_size(profile: ColumnProfile) -> float | None:
    """Not of numbers that lie on both sides of zero, where a tiny move changes it many times."""
    negative = _count(profile.magnitudes, lambda band: band[0] == "-") or 0
    share = negative / max(sum((profile.magnitudes or {}).values()), 1)
    return None if 0.1 < share < 0.9 else profile.geometric_mean


def _upper_range(profile: ColumnProfile) -> float | None:
    is_smooth = profile.distinct >= _SMOOTH_QUANTILES
    return profile.quantiles[QUANTILES.index(0.95)] if profile.quantiles and is_smooth else None


def _clocks(timeline: Timeline, column: str, present: Floats) -> Iterator[Signal]:
    """Where in its period the average time lies, and the middle of the earliest and the latest."""
    zone = timeline.zones.get(column.casefold())
    hours = np.full((3, len(timeline)), np.nan)
    for n, (run, profile) in enumerate(zip(timeline.runs, timeline.profiles(column), strict=True)):
        if profile and profile.mean_time:
            times = (profile.min, profile.mean_time, profile.max)  # a sensitive one has only a mean
            hours[:, n] = [_hours_into(run.period, str(time), zone) for time in times]
    earliest, mean, latest = hours
    span = latest - earliest
    # A column of birthdays, say, is spread too widely for an hour to mean anything.
    vague = 0.03 * LookbackValues(span, timeline.lookback(~np.isnan(span), _LATEST)).median()
    # Times that do not move on with the periods, such as those birthdays, have no clock to shift.
    since_start = np.array([run.period.start.timestamp() / 3600 for run in timeline.runs])
    steps = timeline.lookback(~np.isnan(mean), _LATEST)
    drift = (
        np.abs(np.diff(mean, prepend=np.nan)),
        np.abs(np.diff(mean + since_start, prepend=np.nan)),
    )
    off = np.where(
        LookbackValues(drift[0], steps).median() > LookbackValues(drift[1], steps).median(),
        np.inf,
        0,
    )
    for values, least in ((mean, _LEAST_HOURS), ((earliest + latest) / 2, _LEAST_EDGE_HOURS)):
        yield Signal(
            column,
            "clock",
            values,
            present,
            np.fmax(least, vague) + off,
            unit="hours",
            follows_calendar=True,
            needs_whole_run=True,
            chance=span / 3 / np.sqrt(np.maximum(present, 1)),
        )


def _hours_into(period: Period, time: str, zone: str | None) -> float:
    """From the period's middle, as months differ in length."""
    try:
        moment = datetime.fromisoformat(time)
    except ValueError:
        return math.nan
    middle = period.start + (period.end - period.start) / 2
    middle = middle.astimezone(ZoneInfo(zone)) if zone else middle
    return (moment - (middle if moment.tzinfo else middle.replace(tzinfo=None))) / timedelta(
        hours=1
    )


def _count(tally: dict[str, int] | None, is_counted: Callable[[str], bool]) -> int | None:
    return None if tally is None else sum(n for label, n in tally.items() if is_counted(label))
