"""Signals of columns that move together: two that keep a ratio or are null alike, or a sum.

Weather moves a temperature and its feels-like together, and a storm empties every column of a
cancelled flight. A fault moves one column alone, and shows against the other long before it
shows against its own history.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import Flags, Floats
from drift_watch.monitoring.detection.signals import signal
from drift_watch.monitoring.detection.signals.columns import is_counter

_TIGHT = 0.4  # a pair's difference may vary by this much of what one column does alone
_LEAST_NULLS = 0.004
_LEAST_OF_NULLS = 0.6  # on a bad day for both, they are also further apart
_LEAST_RATIO = 0.08
_LEAST_GAP = 0.005
_LEARN_FROM = 42
_RELEARN_EVERY = 14
_MOST_SUMMED_COLUMNS = 24


def null_alike(timeline: Timeline) -> Iterator[signal.Signal]:
    """The gap between the null shares of two columns that are usually null together."""
    rows, nulls = timeline.rows, [timeline.null_shares(name) for name in timeline.columns]
    for a, b, is_related in _pairs(np.array(nulls)) if nulls else ():
        least = signal.least_share(_LEAST_NULLS, rows, 2.5)
        least = np.fmax(least, _LEAST_OF_NULLS * np.fmax(nulls[a], nulls[b]))
        gap = _related(timeline, [a, b], nulls[a] - nulls[b], least, is_related)
        yield replace(gap, unit="share", shown=partial(_plus, nulls[b]))


def ratios_and_sums(timeline: Timeline) -> Iterator[signal.Signal]:
    """The ratio of two means that move together, and of a total to its two parts."""
    names = timeline.columns
    if len(names) < 2:
        return
    means = np.array([timeline.series(name, lambda profile: profile.mean) for name in names])
    for position in np.flatnonzero(~np.isnan(means).all(axis=1)):
        means[position, is_counter(timeline, names[position])] = np.nan
    levels = signal.logarithm(means)
    for a, b, is_related in _pairs(levels):
        pair = _related(
            timeline, [a, b], levels[a] - levels[b], _LEAST_RATIO, is_related & ~timeline.is_keyed
        )
        yield replace(pair, follows_calendar=True, needs_complete=True, shown=signal.exponential)
    totals = means * timeline.rows * (1 - np.array([timeline.null_shares(name) for name in names]))
    for (total, a, b), is_related in _sums(totals).items():
        ratio = totals[total] / np.where(totals[a] + totals[b] != 0, totals[a] + totals[b], np.nan)
        for one in (total, a, b):
            others = [other for other in (total, a, b) if other != one]
            yield _related(timeline, [one, *others], ratio, _LEAST_GAP, is_related)


def _related(
    timeline: Timeline, columns: list[int], values: Floats, least: Floats | float, on: Flags
) -> signal.Signal:
    column, *names = (timeline.columns[n] for n in columns)
    least = np.where(on, least, np.inf)
    return signal.Signal(column, timeline.rows, values, least, "number", others=tuple(names))


def _plus(series: Floats, value: float, position: int) -> float:
    return value + float(series[position])


def _learning_windows(periods: int) -> Iterator[tuple[slice, slice]]:
    """Stretches of periods, each with the stretch before it from which its relations are learnt."""
    for start in range(2 * _RELEARN_EVERY, periods, _RELEARN_EVERY):
        yield slice(max(start - _LEARN_FROM, 0), start), slice(start, start + _RELEARN_EVERY)


def _pairs(series: Floats) -> Iterator[tuple[int, int, Flags]]:
    """For each column, the other that follows it most closely, and in which periods it does."""
    found: dict[tuple[int, int], Flags] = {}
    for before, during in _learning_windows(series.shape[1]):
        known = series[:, before][:, ~np.isnan(series[:, before]).all(axis=0)]
        steps = np.diff(known, axis=1)
        enough = np.flatnonzero((~np.isnan(steps)).sum(axis=1) >= _RELEARN_EVERY)
        if len(enough) < 2:
            continue
        steps = np.nan_to_num(steps[enough])
        alone = np.quantile(np.abs(steps), 0.7, axis=1)
        moving = np.flatnonzero(alone > 0)
        for a in moving:
            apart = np.quantile(np.abs(steps[moving] - steps[a]), 0.7, axis=1)
            apart[moving == a] = np.inf
            if apart.min() <= _TIGHT * alone[a]:
                first, second = sorted((int(enough[a]), int(enough[moving[apart.argmin()]])))
                found.setdefault((first, second), np.zeros(series.shape[1], bool))[during] = True
    for (one, other), periods in found.items():
        yield from ((one, other, periods), (other, one, periods))


def _sums(totals: Floats) -> dict[tuple[int, int, int], Flags]:
    """Columns that are the sum of two others."""
    found: dict[tuple[int, int, int], Flags] = {}
    for before, during in _learning_windows(totals.shape[1]):
        past = totals[:, before]
        numeric = np.flatnonzero((np.nan_to_num(past) != 0).sum(axis=1) >= _RELEARN_EVERY)
        numeric = numeric[:_MOST_SUMMED_COLUMNS]
        for a, b in combinations(numeric, 2):
            both = past[a] + past[b]
            is_equal = np.abs(past[numeric] - both) <= 1e-6 * np.abs(both)
            for total in numeric[is_equal.sum(axis=1) >= 0.7 * (~np.isnan(both)).sum()]:
                if total not in (a, b):
                    key = (int(total), int(a), int(b))
                    found.setdefault(key, np.zeros(totals.shape[1], bool))[during] = True
    return found
