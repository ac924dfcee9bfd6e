"""Say where a finding about the whole table is, if it is mostly in one segment.

As in Adtributor (Bhagwan and others, NSDI 2014), the segment must account for most of the change,
and for far more of it than its share of the rows would.
"""

from typing import NamedTuple

import numpy as np

from drift_watch.core.periods import Segment
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.detection.lookback import Flags, Floats
from drift_watch.monitoring.detection.signals.segments import Segments, segments_of

_MOST = 0.67
_SURPRISE = 1.5
_LEFT_OVER = 0.05  # of a change in a share
_USUAL_SIZE = 0.05  # in logarithms
_OF_SIZES = ("mean", "typical_size", "upper_range", "magnitude")


class Location(NamedTuple):
    segment: Segment
    is_all: bool  # the rest of the table is as usual


class _Change(NamedTuple):
    parts: Floats  # what each segment adds
    whole: float
    shares: Floats  # of the rows
    is_rest_usual: Flags  # without each segment


def located(timeline: Timeline, position: int, measured: Measurement, lag: int) -> Location | None:
    """The segment that explains most of the change. Of two that do as well, the smaller."""
    found = []
    for segments in segments_of(timeline):
        if (change := _change(segments, position, measured, lag)) is None:
            continue
        explained = np.nan_to_num(change.parts / change.whole, posinf=0, neginf=0)
        key = int(explained.argmax())
        if max(_MOST, _SURPRISE * change.shares[key]) <= explained[key] <= 1 / _MOST:
            location = Location(segments.panel.segment(key), bool(change.is_rest_usual[key]))
            found.append((not location.is_all, change.shares[key], location))
    # A few odd values hardly move a segment's typical size, so only the rest can place them.
    found = [each for each in found if each[2].is_all or measured.metric != "magnitude"]
    return min(found)[2] if found else None


def _change(segments: Segments, position: int, measured: Measurement, lag: int) -> _Change | None:
    panel, timeline, column = segments.panel, segments.timeline, measured.column
    whole, margin = measured.observed - measured.expected, measured.high - measured.expected
    if measured.metric == "rows" and timeline.complete[position] and panel.keys:
        shares = panel.usual(segments.rows / timeline.rows[:, None], None, lag)[position]
        parts = segments.rows[position] - shares * measured.expected
        return _Change(parts, whole, shares, np.abs(whole - parts) <= margin * (1 - shares) / 3)
    if column is None or not panel.is_measured[position]:
        return None
    shares = segments.shares[position]
    if measured.metric in ("null_share", "zero_share"):
        hits = segments.figure("nulls" if measured.metric == "null_share" else "zeros", column)
        rates = hits / segments.sampled
        parts = (rates - panel.usual(rates, column, lag))[position] * shares
        left_over = min(_LEFT_OVER * abs(whole), margin / 3)
        return _Change(parts, whole, shares, np.abs(whole - parts) <= left_over)
    if measured.metric in _OF_SIZES:
        parts = segments.size_errors(column, lag)[1][position] * shares
        # Sizes move by chance too, so the change is that of all the segments, whichever way.
        covered = np.nansum(shares[~np.isnan(parts)])
        rest = np.abs(np.nansum(parts) - parts) / (covered - shares)
        change = _Change(
            np.abs(parts), np.nansum(np.abs(parts)), shares, (rest <= _USUAL_SIZE) & (covered > 0.9)
        )
        return change if covered >= _MOST else None
    return None
