"""Signals from a column's tallies of values, shapes, magnitudes and hours.

Each is a share of the rows, and has a history of its own. So a column that gets new values every
day, such as an invoice number, teaches the detector to expect them. The figure beside each signal
is the least share that matters, however quiet that history is.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.finding import Metric
from drift_watch.monitoring.detection.lookback import Flags, Floats
from drift_watch.monitoring.detection.signals.counters import is_counter
from drift_watch.monitoring.detection.signals.movement import Counts, Movement, movement
from drift_watch.monitoring.detection.signals.signal import Signal, TallyKind, least_share
from drift_watch.monitoring.detection.signals.tally_labels import (
    character_classes,
    hour_steps,
    magnitude_steps,
    spelling_of,
)
from drift_watch.warehouse.profiling.profile import ColumnKind, ColumnProfile

_ENOUGH_ROWS = 200  # with fewer, which numbers or hours occur is down to chance
_RUNS_TO_LEARN = 7
_MOST_CODES = 12  # so few different numbers are codes, not measures

Lagged = Iterator[tuple[Signal, int]]


class TallySignals:
    def __init__(self, timeline: Timeline, column: str, lags: tuple[int, ...]) -> None:
        self._timeline = timeline
        self._column = column
        self._lags = lags
        self._present = timeline.rows - timeline.series(column, lambda p: p.nulls)
        self._rows = np.fmin(self._present, timeline.series(column, lambda p: p.sample))
        self._too_few = _off(self._rows < _ENOUGH_ROWS)

    def __iter__(self) -> Lagged:
        if any(texts := self._profiles("text", "boolean")):
            yield from self._text_values(texts)
            yield from self._text_shapes(texts)
        if any(numbers := self._profiles("number")):
            counter = _off(is_counter(self._timeline, self._column))
            yield from self._number_values(numbers, counter + self._too_few)
            yield from self._number_shapes(numbers, counter)
        if any(times := self._profiles("time")) and not self._timeline.is_hourly:
            yield from self._hours(times)

    def _text_values(self, texts: Sequence[ColumnProfile | None]) -> Lagged:
        for hashed in (False, True):  # hashes are held against hashes, and values against values
            values = [p.values if p and p.sensitive == hashed else None for p in texts]
            for moved, lag in self._movements(values, kin=None if hashed else spelling_of):
                yield self._at_once("new_values", "values", moved.new, 0.02, moved.unseen), lag
                yield self._at_once("new_values", "values", moved.respelt, 0.005), lag
                yield self._when_whole("gone_values", "values", moved.gone, 0.008), lag
                yield self._when_whole("value_mix", "values", moved.mix, 0.12 + moved.chance), lag

    def _text_shapes(self, texts: Sequence[ColumnProfile | None]) -> Lagged:
        classes = [character_classes(p.shapes) if p and p.shapes else None for p in texts]
        for moved, lag in self._movements(classes):
            yield self._at_once("format", "shapes", np.minimum(moved.new, 1), 0.02), lag
        # Where every value is listed, its shape has nothing to add, unless the values' history is
        # short because the runs before kept only hashes.
        is_hashed = [bool(p and p.sensitive) for p in texts]
        listed = _off(
            [
                bool(p and len(p.values or ()) == p.distinct)
                and not any(is_hashed[max(run - _RUNS_TO_LEARN, 0) : run + 1])
                for run, p in enumerate(texts)
            ]
        )
        for moved, lag in self._movements([p.shapes if p else None for p in texts]):
            yield self._at_once("format", "shapes", moved.new, 0.03, moved.unseen + listed), lag
            yield self._when_whole("format", "shapes", moved.mix, 0.12 + moved.chance + listed), lag

    def _number_values(self, numbers: Sequence[ColumnProfile | None], off: Floats) -> Lagged:
        is_code = [bool(p and p.distinct <= _MOST_CODES) for p in numbers]
        for moved, lag in self._movements([p.values if p else None for p in numbers]):
            least = np.where(is_code, 0.02, 0.15) + moved.unseen
            yield self._when_whole("new_values", "values", moved.new, least + off), lag
            yield self._when_whole("gone_values", "values", moved.gone, 0.05 + off), lag
            yield self._when_whole("value_mix", "values", moved.mix, 0.2 + moved.chance + off), lag

    def _number_shapes(self, numbers: Sequence[ColumnProfile | None], counter: Floats) -> Lagged:
        # Any number may happen to be round, so only finer fractions than usual are news.
        fractions = [
            {shape: n for shape, n in p.shapes.items() if shape != "9.99"}
            if p and p.shapes
            else None
            for p in numbers
        ]
        for moved, lag in self._movements(fractions):
            yield self._at_once("format", "shapes", moved.new, 0.02), lag
        magnitudes = [p.magnitudes if p else None for p in numbers]
        for moved, lag in self._movements(magnitudes, neighbours=magnitude_steps):
            yield (
                self._at_once("magnitude", "magnitudes", moved.new, 0.02, moved.unseen + counter),
                lag,
            )
            least = 0.03 + counter + self._too_few
            yield self._when_whole("magnitude", "magnitudes", moved.surge, least), lag

    def _hours(self, times: Sequence[ColumnProfile | None]) -> Lagged:
        hours = [p.hours if p else None for p in times]
        for moved, lag in self._movements(hours, neighbours=hour_steps):
            yield self._at_once("clock", "hours", moved.new, 0.1, moved.unseen), lag
            yield self._when_whole("clock", "hours", moved.gone, 0.1 + self._too_few), lag
            yield (
                self._when_whole("clock", "hours", moved.mix, 0.2 + moved.chance + self._too_few),
                lag,
            )

    def _profiles(self, *kinds: ColumnKind) -> list[ColumnProfile | None]:
        return [p if p and p.kind in kinds else None for p in self._timeline.profiles(self._column)]

    def _movements(
        self,
        tallies: Sequence[dict[str, int] | None],
        neighbours: Callable[[str], Sequence[str]] | None = None,
        kin: Callable[[str], str] | None = None,
    ) -> Iterator[tuple[Movement, int]]:
        if any(tallies):
            counts, timeline = Counts(tallies, self._present, self._rows), self._timeline
            usable = timeline.in_good_order(self._column)
            found = movement(counts, usable, timeline.memory, self._lags, neighbours, kin)
            yield from zip(found, self._lags, strict=True)

    def _at_once(
        self,
        metric: Metric,
        tally: TallyKind,
        shares: Floats,
        least: float,
        more: Floats | float = 0,
    ) -> Signal:
        """Something that should not be there, which no late row or holiday would excuse."""
        floor = least_share(least, self._rows) + more
        return Signal(self._column, metric, shares, self._rows, floor, rises_only=True, tally=tally)

    def _when_whole(
        self, metric: Metric, tally: TallyKind, shares: Floats, least: Floats | float
    ) -> Signal:
        return Signal(
            self._column,
            metric,
            shares,
            self._rows,
            least,
            rises_only=True,
            follows_calendar=True,
            needs_whole_run=True,
            tally=tally,
        )


def _off(where: Flags | Sequence[bool]) -> Floats:
    """Added to a least share, this switches the signal off for those runs."""
    return np.where(where, np.inf, 0)
