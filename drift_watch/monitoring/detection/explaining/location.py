"""Say where a finding about the whole table is, if it is mostly in one segment.

As in Adtributor (Bhagwan and others, NSDI 2014), the segment must account for most of the change,
and for far more of it than its share of the rows would.
"""

from typing import NamedTuple

import numpy as np

from drift_watch.core.periods import Segment
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.detection.lookback import Floats
from drift_watch.monitoring.detection.signals.segments import Segments, segments_of

_MOST = 0.67
_SURPRISE = 1.5
_OF_SIZES = ("mean", "typical_size", "upper_range", "magnitude")


class Location(NamedTuple):
    segment: Segment
    is_all: bool  # the rest of the table is as usual


class _Change(NamedTuple):
    parts: Floats  # what each segment adds
    whole: float
    shares: Floats  # of the rows


def located(timeline: Timeline, position: int, measured: Measurement, lag: int) -> Location | None:
    """The segment that explains most of the change. Of two that do as well, the smaller."""
    found = []
    for segments in segments_of(timeline):
        if (change := _change(segments, position, measured, lag)) is None:
            continue
        explained = np.nan_to_num(change.parts / change.whole, posinf=0, neginf=0)
        key = int(explained.argmax())
        if max(_MOST, _SURPRISE * change.shares[key]) <= explained[key] <= 1 / _MOST:
            is_all = segments.is_rest_usual(measured.column, lag, position, key)
            location = Location(segments.panel.segment(key), is_all)
            found.append((not location.is_all, change.shares[key], location))
    # A few odd values hardly move a segment's typical size, so only the rest can place them.
    found = [each for each in found if each[2].is_all or measured.metric != "magnitude"]
    return min(found)[2] if found else None


def _change(segments: Segments, position: int, measured: Measurement, lag: int) -> _Change | None:
    panel, timeline, column = segments.panel, segments.timeline, measured.column
    whole = measured.observed - measured.expected
    if measured.metric == "rows" and timeline.complete[position] and panel.keys:
        shares = panel.usual(segments.rows / timeline.rows[:, None], None, lag)[position]
        return _Change(segments.rows[position] - shares * measured.expected, whole, shares)
    if column is None or not panel.is_measured[position]:
        return None
    shares = segments.shares[position]
    if measured.metric in ("null_share", "zero_share"):
        is_nulls = measured.metric == "null_share"
        errors = segments.share_errors("nulls" if is_nulls else "zeros", column, lag)
        return _Change(errors[position] * shares, whole, shares)
    if measured.metric in _OF_SIZES:
        errors = segments.size_errors(column, lag)[1][position]
        if measured.metric == "mean":  # zeros have no size, but they lower a mean
            zeros = segments.share_errors("zeros", column, lag)[position]
            errors = np.where(np.isnan(errors) & (zeros > 0), 0, errors) - zeros
        # Sizes move by chance too, so the change is that of all the segments, whichever way.
        parts = np.abs(errors) * shares
        if np.nansum(shares[~np.isnan(parts)]) >= _MOST:
            return _Change(parts, np.nansum(parts), shares)
    return None
