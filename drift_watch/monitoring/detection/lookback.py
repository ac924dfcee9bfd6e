"""Statistics of the periods before each period, for a whole history at once.

A lookback is a matrix with a row for each period: the positions of the earlier periods that it
is compared with. Nothing here can see a period itself or any later one.
"""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Positions = NDArray[np.intp]

NONE = -1


def positions_before(usable: Flags, width: int, lag: int, groups: Positions | None) -> Positions:
    """The latest `width` usable periods of each one's own group, passing over the last `lag`."""
    at = np.arange(len(usable))
    group = np.zeros_like(at) if groups is None else groups
    # Sorted by this key, each group's periods stand together and in order.
    key = group * 2 * len(at) + at
    members = at[usable][np.argsort(key[usable])]
    keys = key[members]
    first = np.searchsorted(keys, key - at)
    end = np.searchsorted(keys, key - np.minimum(lag, at))
    slots = end[:, None] - np.arange(width, 0, -1)
    return np.where(slots >= first[:, None], np.append(members, NONE)[np.maximum(slots, 0)], NONE)


def picked(values: Floats, positions: Positions) -> Floats:
    """The values at those positions, with NaN for `NONE`. Each may be a row of several series."""
    return np.asarray(np.concatenate([values, np.full((1, *values.shape[1:]), np.nan)])[positions])


class LookbackValues:
    """The values that a lookback picks out, sorted for each period and each series."""

    def __init__(self, values: Floats, positions: Positions | None = None) -> None:
        """Without `positions`, the values are already laid out as a lookback."""
        chosen = values if positions is None else picked(values, positions)
        self._sorted = np.sort(chosen, axis=1)  # NaN goes last
        self.count: Positions = chosen.shape[1] - np.isnan(self._sorted).sum(axis=1)

    def median(self) -> Floats:
        return (self._at((self.count - 1) // 2) + self._at(self.count // 2)) / 2

    def largest(self, passing_over: Positions | int = 0) -> Floats:
        return self._at(self.count - 1 - passing_over)

    def smallest(self, passing_over: Positions | int = 0) -> Floats:
        return self._at(np.zeros_like(self.count) + passing_over)

    def total(self) -> Floats:
        return np.asarray(np.nansum(self._sorted, axis=1))

    def _at(self, ranks: Positions) -> Floats:
        places: tuple[Positions, ...] = np.indices(ranks.shape, sparse=True)
        return np.asarray(self._sorted[places[0], np.maximum(ranks, 0), *places[1:]])
