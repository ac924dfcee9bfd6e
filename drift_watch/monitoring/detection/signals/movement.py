"""How each period's tally of values, shapes, magnitudes or hours differs from earlier ones.

Each difference is a share of the rows, and has a history of its own. So a column that gets new
values every day, such as an invoice number, teaches the detector to expect them.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drift_watch.monitoring.detection.lookback import Flags, Floats, Positions
from drift_watch.monitoring.detection.signals.signal import Signal, TallyKind, least_share
from drift_watch.monitoring.detection.signals.tally_labels import is_placeholder

RARE = 0.04  # of the remembered periods: a label seen in no more is as good as new
_ALWAYS = 0.96
_STEADY = 3.0  # a label is missed only if its usual share is this many deviations above nothing
_SURGE = 8
_GONE_ROWS = 6
_SHORT_HISTORY = 7
_BLOCK = 256  # periods at a time, to bound the memory that many labels take

Tallies = Sequence[dict[str, int] | None]
Neighbours = Callable[[str], Sequence[str]]


class Counts(NamedTuple):
    column: str
    kind: TallyKind
    tallies: Tallies
    present: Floats  # the rows that each tally speaks for
    counted: Floats  # and those that it was counted from
    neighbours: Neighbours | None = None  # a label beside a known one is not new, as ranges wander
    kin: Callable[[str], str] | None = None  # gives the same for all spellings of a label


class Movement(NamedTuple):
    """Each array is a share of a period's rows."""

    counts: Counts
    lag: int
    new: Floats  # whose label is unknown or rare
    newest: Floats  # that have the commonest such label, which counts a row with several once
    respelt: Floats  # whose new label is kin to a known one, or stands for a null
    surge: Floats  # whose label is many times as frequent as usual
    gone: Floats  # usually had by the labels that are always there, and now are not
    mix: Floats  # that would have to change label to give the usual mix
    # While the history is too short to show it, what chance alone does to `mix` and to `new`.
    chance: Floats
    unseen: Floats

    def at_once(self, shares: Floats, least: float, more: Floats | float = 0) -> Signal:
        """The signal of what should not be there, which no late row or holiday would excuse."""
        counts, floor = self.counts, least_share(least, self.counts.counted) + more
        signal = Signal(counts.column, counts.counted, shares, floor, rises_only=True)
        return replace(signal, tally=counts.kind, lag=self.lag)

    def when_complete(self, shares: Floats, least: Floats | float) -> Signal:
        """The signal of what counts only once all of a period's rows are in."""
        signal = self.at_once(shares, 0)
        least = np.maximum(least, signal.least)  # one row is chance, whatever its share
        return replace(signal, least=least, follows_calendar=True, needs_complete=True)


def movement(counts: Counts, usable: Flags, memory: int, lags: Sequence[int]) -> list[Movement]:
    """One for each lag."""
    has_tally = np.array([tally is not None for tally in counts.tallies]) & (counts.present > 0)
    arrays = Movement._fields[Movement._fields.index("new") :]
    result = np.full((len(lags), len(arrays), len(has_tally)), np.nan)
    remembered, evaluated = np.flatnonzero(usable & has_tally), np.flatnonzero(has_tally)
    for first in range(0, len(evaluated), _BLOCK):
        block = evaluated[first : first + _BLOCK]
        ends = [np.searchsorted(remembered, block - lag) for lag in lags]
        offset = max(min(end[0] for end in ends) - memory, 0)
        past = remembered[offset : max(end[-1] for end in ends)]
        periods = np.union1d(past, block)
        tallies = [counts.tallies[position] or {} for position in periods]
        labels, shares = _shares(tallies, counts.present[periods])
        history = _History(shares[np.searchsorted(periods, past)], labels, counts, past)
        now = shares[np.searchsorted(periods, block)]
        for n, end in enumerate(ends):
            start = np.maximum(end - memory, 0) - offset
            result[n][:, block] = history.compared(now, start, end - offset, counts.counted[block])
    return [Movement(counts, lag, *shares) for lag, shares in zip(lags, result, strict=True)]


def _shares(tallies: Sequence[dict[str, int]], present: Floats) -> tuple[dict[str, int], Floats]:
    labels: dict[str, int] = {}
    columns = [labels.setdefault(label, len(labels)) for tally in tallies for label in tally]
    rows = np.repeat(np.arange(len(tallies)), [len(tally) for tally in tallies])
    matrix = np.zeros((len(tallies), len(labels)))
    matrix[rows, columns] = [count for tally in tallies for count in tally.values()]
    return labels, matrix / present[:, None]


class _History:
    def __init__(
        self, shares: Floats, labels: dict[str, int], counts: Counts, past: Positions
    ) -> None:
        self._rows = _running(counts.counted[past][:, None])
        self._sums, self._squares = _running(shares), _running(shares**2)
        self._seen = _running(shares > 0)
        self._near = _pairs(labels, counts.neighbours) if counts.neighbours else None
        # Zeros have a metric of their own.
        self._is_judged = np.array([(counts.kind, k) != ("magnitudes", "0") for k in labels], bool)
        self._kin = None
        self._blank = np.array([bool(counts.kin) and is_placeholder(k) for k in labels], bool)
        if kin := counts.kin:
            families: dict[str, list[str]] = {}
            for label in labels:
                families.setdefault(kin(label), []).append(label)
            self._kin = _pairs(labels, lambda label: families[kin(label)][:8])

    def compared(self, now: Floats, start: Positions, end: Positions, rows: Floats) -> Floats:
        periods, size = np.maximum(end - start, 1)[:, None], rows[:, None]
        totals = (self._sums, self._squares, self._seen, self._rows)
        usual, squares, seen, usual_size = ((t[end] - t[start]) / periods for t in totals)
        is_new = (_best_among(seen, self._near) <= RARE) & self._is_judged
        # Where earlier periods listed only frequent labels, a rare one may have been there too.
        is_new &= (usual.sum(axis=1, keepdims=True) > 0.9) | (now * size > 2.5)
        # Chance would not leave it out of so many rows.
        is_gone = (
            (now == 0)
            & (seen >= _ALWAYS)
            & (-np.log1p(-np.minimum(usual, 0.99)) * size >= _GONE_ROWS)
        )
        is_gone &= usual**2 > _STEADY**2 * (squares - usual**2)
        # A period with many values lists only the frequent ones, so a missing one may be rare.
        is_gone &= (now.sum(axis=1, keepdims=True) > 0.999) | (usual > 0.02)
        is_surge = (now > _SURGE * _best_among(usual, self._near)) & (now * size > 2.5)
        is_surge &= self._is_judged
        is_short = periods[:, 0] < _SHORT_HISTORY
        is_covered = np.minimum(now.sum(axis=1), usual.sum(axis=1)) > 0.9
        sparse = 1 - (usual * (usual * size > 1.5)).sum(axis=1)
        # Only so many labels are listed, so those of an id are a larger share of a small period.
        passing = (usual * (seen * periods < 1.5)).sum(axis=1) * (usual.sum(axis=1) <= 0.9)
        crowded = np.clip(passing * usual_size[:, 0] / rows, passing, 1) - passing
        found = np.array(
            [
                np.maximum((now * is_new).sum(axis=1) - crowded, 0),
                (now * is_new).max(axis=1, initial=0),
                (now * (is_new & ((_best_among(seen, self._kin) > RARE) | self._blank))).sum(
                    axis=1
                ),
                (now * is_surge).sum(axis=1),
                (usual * is_gone).sum(axis=1),
                np.where(is_covered, np.abs(now - usual).sum(axis=1) / 2, np.nan),
                is_short * np.sqrt(np.maximum(usual, 0) / size).sum(axis=1),
                is_short * (2 * np.maximum(sparse, 0) + 3 / (rows * periods[:, 0])),
            ]
        )
        found[:, end == start] = np.nan
        return found


def _running(matrix: Floats | Flags) -> Floats:
    return np.vstack([np.zeros((1, matrix.shape[1])), np.cumsum(matrix, axis=0)])


def _pairs(labels: dict[str, int], related: Neighbours) -> list[tuple[int, int]]:
    pairs = ((label, other) for label in labels for other in related(label) if other != label)
    return [(labels[label], labels[other]) for label, other in pairs if other in labels]


def _best_among(matrix: Floats, pairs: list[tuple[int, int]] | None) -> Floats:
    """For each label, the largest of its own value and those of the labels related to it."""
    best = matrix.copy() if pairs else matrix
    for position, other in pairs or ():
        best[:, position] = np.maximum(best[:, position], matrix[:, other])
    return best
