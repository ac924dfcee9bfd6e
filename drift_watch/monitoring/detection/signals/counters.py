"""Numbers that are meant to move on: identifiers that count up, and parts of the date."""

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import Flags, Floats

_LATEST = 14
_MOSTLY = 0.8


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
    latest = timeline.lookback(~np.isnan(last_mean + mean), _LATEST)
    known = (latest >= 0).sum(axis=1)
    has_counted = np.append(counts, False)[latest].sum(axis=1) >= _MOSTLY * known
    # With only one period before it, all there is to go by is whether it looks like a key.
    looks_so = counts & ((distinct >= _MOSTLY * rows) | (low >= last_high) & (distinct > 0))
    flags: Flags = np.where(known > 0, has_counted, looks_so) | _is_date_part(timeline, low, high)
    return flags


def _is_date_part(timeline: Timeline, low: Floats, high: Floats) -> Flags:
    """The period's own year or month in every row, as a table laid out by date has."""
    starts = timeline.starts
    parts = ([start.year for start in starts], [start.month for start in starts])
    matches = [(low == high) & (low == np.array(part)) for part in parts]
    before = timeline.lookback(~np.isnan(low), 1)[:, 0]
    years, months = (match & np.append(match, False)[before] for match in matches)
    flags: Flags = years | months
    return flags
