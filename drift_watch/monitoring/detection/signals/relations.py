"""Signals of columns that move together: two that keep a ratio or are null alike, or a sum.

Weather moves a temperature and its feels-like together, and a storm empties every column of a
cancelled flight. A fault moves one column alone, and shows against the other long before it
shows against its own history.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import Flags, Floats
from drift_watch.monitoring.detection.signals.columns import null_shares
from drift_watch.monitoring.detection.signals.counters import is_counter
from drift_watch.monitoring.detection.signals.signal import (
    Signal,
    from_logarithm,
    least_share,
    logarithm,
)

_TIGHT = 0.4  # a pair's difference may vary by this much of what one column does alone
_LEAST_NULLS = 0.004
_LEAST_OF_NULLS = 0.6  # on a bad day for both, they are also further apart
_LEAST_RATIO = 0.08
_LEAST_GAP = 0.005
_LEARN_FROM = 42
_RELEARN_EVERY = 14
_MOST_SUMMED_COLUMNS = 24


def relation_signals(timeline: Timeline) -> Iterator[Signal]:
    names, rows = timeline.columns, timeline.rows
    if len(names) < 2:
        return
    nulls = np.array([null_shares(timeline, name) for name in names])
    for a, b, holds in _both_ways(_pairs(nulls)):
        least = np.fmax(
            least_share(_LEAST_NULLS, rows, 2.5), _LEAST_OF_NULLS * np.fmax(nulls[a], nulls[b])
        )
        yield Signal(
            names[a],
            "null_share",
            nulls[a] - nulls[b],
            rows,
            np.where(holds, least, np.inf),
            shown=partial(_plus, nulls[b]),
            others=(names[b],),
        )
    means = np.array([timeline.series(name, lambda profile: profile.mean) for name in names])
    for position in np.flatnonzero(~np.isnan(means).all(axis=1)):
        means[position, is_counter(timeline, names[position])] = np.nan
    levels = logarithm(means)
    for a, b, holds in _both_ways(_pairs(levels)):
        yield Signal(
            names[a],
            "relation",
            levels[a] - levels[b],
            rows,
            np.where(holds, _LEAST_RATIO, np.inf),
            unit="number",
            follows_calendar=True,
            needs_whole_run=True,
            shown=from_logarithm,
            others=(names[b],),
        )
    totals = means * rows * (1 - nulls)
    for (total, a, b), holds in _sums(totals).items():
        ratio = totals[total] / np.where(totals[a] + totals[b] != 0, totals[a] + totals[b], np.nan)
        for one in (total, a, b):
            others = tuple(names[other] for other in (total, a, b) if other != one)
            least = np.where(holds, _LEAST_GAP, np.inf)
            yield Signal(names[one], "relation", ratio, rows, least, unit="number", others=others)


def _plus(series: Floats, value: float, run: int) -> float:
    return value + float(series[run])


def _both_ways(pairs: dict[tuple[int, int], Flags]) -> Iterator[tuple[int, int, Flags]]:
    for (a, b), holds in pairs.items():
        yield from ((a, b, holds), (b, a, holds))


def _lessons(runs: int) -> Iterator[tuple[slice, slice]]:
    """Stretches of runs, each with the stretch before it from which its relations are learnt."""
    for start in range(2 * _RELEARN_EVERY, runs, _RELEARN_EVERY):
        yield slice(max(start - _LEARN_FROM, 0), start), slice(start, start + _RELEARN_EVERY)


def _pairs(series: Floats) -> dict[tuple[int, int], Flags]:
    """For each column, the other that follows it most closely, and in which runs it does."""
    found: dict[tuple[int, int], Flags] = {}
    for before, during in _lessons(series.shape[1]):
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
    return found


def _sums(totals: Floats) -> dict[tuple[int, int, int], Flags]:
    """Columns that are the sum of two others."""
    found: dict[tuple[int, int, int], Flags] = {}
    for before, during in _lessons(totals.shape[1]):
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
