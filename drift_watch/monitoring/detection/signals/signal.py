"""A signal is one number for each run, on a scale where equal steps are equally surprising."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drift_watch.core.wording import Unit
from drift_watch.monitoring.detection.finding import Metric
from drift_watch.monitoring.detection.lookback import Floats

TallyKind = Literal["values", "shapes", "magnitudes", "hours"]


def _as_it_is(value: float, _run: int) -> float:
    return value


@dataclass(frozen=True)
class Signal:
    column: str | None
    metric: Metric
    values: Floats  # NaN where the run has none
    rows: Floats  # that each value rests on
    least: Floats | float  # a smaller shift does not matter, however steady the history
    unit: Unit = "share"
    rises_only: bool = False
    follows_calendar: bool = False  # holidays move it
    needs_whole_run: bool = False  # rows still to come could move it
    chance: Floats | float = 0  # its standard error, where that is not a share's
    shown: Callable[[float, int], float] = _as_it_is  # from this scale to the metric's own
    tally: TallyKind | None = None
    others: tuple[str, ...] = ()  # the columns that it relates this one to


def least_share(share: float, rows: Floats, fewest_rows: float = 1.5) -> Floats:
    """A share, or in a small run the share of a few rows."""
    return np.maximum(share, fewest_rows / np.maximum(rows, 1))


def from_logarithm(value: float, _run: int) -> float:
    return math.exp(min(value, 700))


def logarithm(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, np.nan))
