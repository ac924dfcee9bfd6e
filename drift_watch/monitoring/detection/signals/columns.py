"""One column through a table's periods: what a metric makes its signals from."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import Flags, Floats
from drift_watch.monitoring.detection.signals.movement import Counts, Movement, Tallies, movement
from drift_watch.monitoring.detection.signals.signal import Signal, TallyKind, least_share, off_if
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of
from drift_watch.warehouse.profiling.profile import ColumnKind, ColumnProfile

LATEST = 14  # periods that say what is usual
LEAST_SHARE = 0.025
_ENOUGH_ROWS = 200  # with fewer, which numbers or hours occur is down to chance
_MOSTLY = 0.8

ReadFigure = Callable[[ColumnProfile], float | None]


class ColumnSeries:
    """Each array has one number for each period, or NaN. What metrics share is worked out once."""

    def __init__(self, timeline: Timeline, name: str) -> None:
        self.timeline = timeline
        self.name = name
        self.kinds = {p.kind for p in timeline.profiles(name) if p}
        self.may_be_personal = any(p and p.may_be_personal for p in timeline.profiles(name))
        self.series = partial(timeline.series, name)
        self.present = timeline.rows - self.series(lambda p: p.nulls)  # rows that are not null
        self.root_of_rows = np.sqrt(np.maximum(self.present, 1))
        self._counted = np.fmin(self.present, self.series(lambda p: p.sample))
        self.off_if_few = off_if(self._counted < _ENOUGH_ROWS)
        self.signal = partial(Signal, name, self.present)
        # A level moves on holidays, and until all of the period's rows are in.
        self.level = partial(self.signal, unit="number", follows_calendar=True, needs_complete=True)

    def profiles(self, *kinds: ColumnKind) -> list[ColumnProfile | None]:
        return [p if p and p.kind in kinds else None for p in self.timeline.profiles(self.name)]

    def shares(self, count: ReadFigure) -> Floats:
        """A count, as a share of the rows that are not null."""
        return self.series(count) / np.where(self.present > 0, self.present, np.nan)

    def share_of(
        self,
        kind: ColumnKind,
        count: ReadFigure,
        least: Floats | float = LEAST_SHARE,
        **traits: Any,
    ) -> Iterator[Signal]:
        """The signal of such a share, if the column is of that kind. `traits` are the signal's."""
        if kind in self.kinds:
            yield self.signal(self.shares(count), least_share(least, self.present), **traits)

    @cached_property
    def off_if_counter(self) -> Floats:
        return off_if(is_counter(self.timeline, self.name))

    @cached_property
    def text_values(self) -> list[Movement]:
        """Values are compared with values, and hashes with hashes."""
        texts = self.profiles("text", "boolean")
        values = [p.values if p and not p.sensitive else None for p in texts]
        hashes = [p.values if p and p.sensitive else None for p in texts]
        return self.movements("values", values, kin=spelling_of) + self.movements("values", hashes)

    @cached_property
    def number_values(self) -> list[Movement]:
        return self.movements("values", [p.values if p else None for p in self.profiles("number")])

    def movements(self, kind: TallyKind, tallies: Tallies, **related: Any) -> list[Movement]:
        """How each period's tally differs from earlier ones, for each lag. See `Counts`."""
        if not any(tallies):
            return []
        counts = Counts(self.name, kind, tallies, self.present, self._counted, **related)
        usable = self.timeline.is_healthy(self.name)
        return movement(counts, usable, self.timeline.memory, self.timeline.lags)


def rows_with(tally: dict[str, int] | None, is_counted: Callable[[str], bool]) -> int | None:
    return None if tally is None else sum(n for label, n in tally.items() if is_counted(label))


def is_counter(timeline: Timeline, column: str) -> Flags:
    """Whether it is one, as of each period. Such a column's level means nothing."""
    mean, rows = timeline.series(column, lambda p: p.mean), timeline.rows
    low = timeline.series(column, lambda p: p.min if isinstance(p.min, int | float) else None)
    high = timeline.series(column, lambda p: p.max if isinstance(p.max, int | float) else None)
    distinct = timeline.series(column, lambda p: p.distinct if isinstance(p.min, int) else 0)
    last_mean, last_high = (timeline.latest(x, 1, ~np.isnan(mean)).median() for x in (mean, high))
    # Snapshots hold the old rows too, so there only the top moves on.
    is_above = high > last_high if timeline.is_snapshots else low >= last_high
    has_moved_on = is_above & (mean > last_mean)
    is_one_new_value = (low == high) & (mean != last_mean) & (distinct > 0)  # of whole numbers
    counts = (has_moved_on | is_one_new_value) & (rows > 1)
    latest = timeline.lookback(~np.isnan(last_mean + mean), LATEST)
    known = (latest >= 0).sum(axis=1)
    has_counted = np.append(counts, False)[latest].sum(axis=1) >= _MOSTLY * known
    # With only one period before it, all there is to go by is whether it looks like a key.
    looks_so = counts & ((distinct >= _MOSTLY * rows) | (low >= last_high) & (distinct > 0))
    return np.asarray(np.where(known > 0, has_counted, looks_so))
