"""A run whose rows are still coming is held against earlier runs at the same age."""

import numpy as np

from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.monitoring.detection.lookback import Floats

_LEAST_CURVES = 3
_LATEST_CURVES = 14


def share_arrived(timeline: Timeline) -> Floats:
    """The share of its rows that a run should have by now: 1 if whole, NaN if unknown."""
    shares = np.where(timeline.complete, 1.0, np.nan)
    for position in np.flatnonzero(~timeline.complete).tolist():
        run = timeline.runs[position]
        if not run.arrivals or run.arrivals[-1].hours < 0:
            continue
        known = (_share_at(other, run.arrivals[-1].hours) for other in timeline.runs[:position])
        curves = [share for share in known if share][-_LATEST_CURVES:]
        if len(curves) >= _LEAST_CURVES:
            shares[position] = np.median(curves)
    return shares


def _share_at(run: PeriodProfile, hours: float) -> float | None:
    """By the reading nearest that age, if there was one near enough."""
    if not (run.complete and run.arrivals and run.profile.rows) or None in run.set_aside:
        return None
    nearest = min(run.arrivals, key=lambda arrival: abs(arrival.hours - hours))
    period_hours = (run.period.end - run.period.start).total_seconds() / 3600
    is_near = abs(nearest.hours - hours) <= max(min(period_hours, 24) / 4, hours / 8)
    return nearest.rows / run.profile.rows if is_near else None
