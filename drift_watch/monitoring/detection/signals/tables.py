"""Signals of the table as a whole: lost, missing and replayed rows."""

import math
from collections.abc import Iterator

import numpy as np

from drift_watch.monitoring.detection.calendar.lateness import share_arrived
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.lookback import LookbackValues
from drift_watch.monitoring.detection.signals.signal import Signal, least_share, logarithm

_LEAST_VOLUME = 0.18  # in logarithms: about 16% down, or 20% up
_LEAST_DUPLICATES = 0.03


def table_signals(timeline: Timeline) -> Iterator[Signal]:
    rows = timeline.rows
    duplicates = np.array([run.profile.duplicates for run in timeline.runs], float)
    shares = np.where(rows > 0, duplicates / np.maximum(rows, 1), np.nan)
    # Where rows are alike by nature, more rows alone make for a larger share of duplicates.
    usual = LookbackValues(shares, timeline.lookback(timeline.in_good_order(None), 14)).median()
    least = least_share(_LEAST_DUPLICATES, rows) + np.nan_to_num(usual)
    yield _snapshot_volume(timeline) if timeline.is_snapshots else _volume(timeline)
    yield Signal(None, "duplicate_share", shares, rows, least, rises_only=True)


def _volume(timeline: Timeline) -> Signal:
    """Empty runs are left to `absences`. One whose rows are still coming is judged by its age."""
    rows = timeline.rows
    scale = timeline.days * share_arrived(timeline)
    return Signal(
        None,
        "rows",
        logarithm(rows / scale),
        np.ones(len(rows)),
        np.maximum(_LEAST_VOLUME, 1.1 / np.sqrt(np.maximum(rows, 1))),
        unit="count",
        follows_calendar=True,
        shown=lambda value, run: math.exp(value) * float(scale[run]),
    )


def _snapshot_volume(timeline: Timeline) -> Signal:
    """A table that is read whole grows, so what counts is the step from the last sound one."""
    rows = timeline.rows
    before = LookbackValues(rows, timeline.lookback(timeline.in_good_order(None), 1)).median()
    steps = rows - before
    steps[0], before[0] = 0, rows[0]
    return Signal(
        None,
        "rows",
        steps,
        np.ones(len(rows)),
        np.fmax(0.15 * before, 1.1 * np.sqrt(before)),
        unit="count",
        shown=lambda value, run: max(value + float(before[run]), 0),
    )
