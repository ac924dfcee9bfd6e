"""Many series at once: one for each segment or entity, as the columns of a matrix.

All the series of one test make a single signal, the score of the worst in each period.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from drift_watch.core.periods import Segment
from drift_watch.core.wording import Unit
from drift_watch.monitoring.detection.budget import NEAR_MISS
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.finding import RECENT
from drift_watch.monitoring.detection.lookback import Flags, Floats, LookbackValues
from drift_watch.monitoring.detection.signals.signal import Outlier, Signal
from drift_watch.warehouse.profiling.profile import KEY_SEPARATOR, TableProfile

HISTORY = 28  # periods that say how a series varies
FEWEST_PERIODS = 6
_LEVEL = 14
_SPREADS, _TAIL = 5.0, 1.5

Keys = Sequence[str] | None
ReadRow = Callable[[TableProfile], Sequence[float | None] | None]


class Scores(NamedTuple):
    """A test of each series in each period. A score over 1 is outside its usual range."""

    score: Floats
    observed: Floats
    expected: Floats
    affected: Floats  # the share of the table's rows or total that is wrong, if it is out


@dataclass(frozen=True)
class Panel:
    timeline: Timeline
    by: tuple[str, ...]
    keys_of: Callable[[TableProfile], Keys]
    is_hashed: bool = False

    @cached_property
    def _places(self) -> tuple[list[str], list[list[int] | None]]:
        index: dict[str, int] = {}
        listed = (self.keys_of(each.profile) for each in self.timeline.periods)
        places = [
            [index.setdefault(key, len(index)) for key in keys] if keys else None for keys in listed
        ]
        return list(index), places

    @property
    def keys(self) -> list[str]:
        return self._places[0]

    @cached_property
    def is_measured(self) -> Flags:
        return np.array([places is not None for places in self._places[1]])

    def matrix(self, read: ReadRow, missing: float = np.nan) -> Floats:
        """A row for each period. Where `read` gives nothing, each of its keys has `missing`."""
        found = np.full((len(self.timeline), len(self.keys)), np.nan)
        for position, places in enumerate(self._places[1]):
            if places is not None:
                row = read(self.timeline.periods[position].profile)
                found[position, places] = missing if row is None else np.array(row, float)
        return found

    def past(
        self,
        values: Floats,
        column: str | None,
        periods: int,
        lag: int = 0,
        season: int | None = None,
    ) -> LookbackValues:
        """Each series' values in the latest periods in which the column was healthy."""
        usable = self.timeline.is_healthy(column) & self.is_measured
        return LookbackValues(values, self.timeline.lookback(usable, periods, lag, season))

    def usual(self, values: Floats, column: str | None, lag: int) -> Floats:
        """Each series' level, and what like periods have added to it."""
        level = self.past(values, column, _LEVEL, lag)
        expected = np.where(level.count >= FEWEST_PERIODS // 2, level.median(), np.nan)
        for season in range(len(self.timeline.seasons)):
            alike = self.past(values - expected, column, 6, lag, season)
            # Only as far as nearly all of them agree, or a small series would gain noise by it.
            odd = (alike.count > 4).astype(int)
            agreed = np.clip(0, alike.smallest(odd), alike.largest(odd))
            expected = expected + np.where(alike.count >= 3, agreed, 0)
        return expected

    def margin(self, errors: Floats, column: str | None, lag: int, fewest: int) -> Floats:
        """How far each series strays. One past error is passed over, as it may be a fault."""
        past = self.past(np.abs(errors), column, 2 * HISTORY, lag)
        tail = _TAIL * past.largest((past.count > _LEVEL).astype(int))
        margin = np.fmax(_SPREADS * 1.4826 * past.median(), tail)
        few = np.maximum(past.count, 1)
        return np.where(past.count >= fewest, margin * (1 + 4 / few), np.nan)

    def segment(self, key: int) -> Segment:
        """With no values, if the keys are not kept."""
        if not self.by:
            return ()
        return ((KEY_SEPARATOR.join(self.by), "" if self.is_hashed else self.keys[key]),)

    def worst(
        self,
        column: str | None,
        scores: Scores,
        unit: Unit,
        lag: int = 0,
        is_rest_usual: Callable[[int, int], bool] = lambda _position, _key: True,
        **traits: Any,
    ) -> Iterator[Signal]:
        """The signal of the highest score in each period."""
        score = np.maximum(np.nan_to_num(scores.score, posinf=1e6), 0)
        if not (score > NEAR_MISS).any():
            return

        def outlier(position: int) -> Outlier:
            key, is_out = int(score[position].argmax()), score[position] > 1
            recent = scores.observed[max(position - RECENT, 0) : position, key]
            return Outlier(
                segment=self.segment(key),
                key=key,
                observed=float(scores.observed[position, key]),
                expected=float(scores.expected[position, key]),
                recent=tuple(recent[~np.isnan(recent)].tolist()),
                affected=min(float(np.nansum(scores.affected[position, is_out])), 1),
                others=int(is_out.sum()) - 1,
                is_alone=int((score[position] > NEAR_MISS).sum()) == 1
                and is_rest_usual(position, key),
            )

        values = np.where(self.is_measured, score.max(axis=1), np.nan)
        ones = np.ones(len(values))
        yield Signal(
            column, ones, values, 1, unit, True, lag=lag, is_score=True, outlier=outlier, **traits
        )


def common_move(errors: Floats) -> Floats:
    """What most series did together is the table's news, and not that of one of them."""
    ordered = np.sort(errors, axis=1)
    count = (~np.isnan(errors)).sum(axis=1, keepdims=True)
    low, high = (
        np.take_along_axis(ordered, np.maximum(n, 0), 1)
        for n in ((count - 1) // 2, count // 2 * (count > 0))
    )
    # Of two, the one that moved less stands for the table.
    lesser = np.where(np.abs(low) < np.abs(high), low, high)
    return np.where(count >= 2, lesser, 0)
