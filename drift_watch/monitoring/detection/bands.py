"""A day against the mean and standard deviation of the same weekday before it.

The backtest and the checks that it recommends both use this, so they cannot disagree.
"""

import math
from collections import defaultdict, deque
from collections.abc import Container, Iterator, Mapping
from datetime import date
from typing import NamedTuple

BASELINE_DAYS = 8


class Band(NamedTuple):
    """A day's value, and the mean and standard deviation of its baseline."""

    day: date
    value: float
    mean: float
    deviation: float
    distance: float  # of the value from the mean

    def limits(self, k: float) -> tuple[float, float]:
        return self.mean - k * self.deviation, self.mean + k * self.deviation

    def is_outside(self, k: float) -> bool:
        """Whether it is over k deviations from the mean. With no variance, any other value is."""
        return self.distance > k * self.deviation


def bands(history: Mapping[date, float], left_out: Container[date] = ()) -> Iterator[Band]:
    """The band of each day that has a full baseline, which skips missing and left-out days."""
    earlier: dict[int, deque[float]] = defaultdict(lambda: deque(maxlen=BASELINE_DAYS))
    for day, value in sorted(history.items()):
        baseline = earlier[day.weekday()]
        if len(baseline) == BASELINE_DAYS:
            # From one of them, so that equal values have a deviation of exactly 0.
            origin = baseline[0]
            offset = math.fsum((x - origin) / BASELINE_DAYS for x in baseline)
            spread = math.hypot(*(x - origin - offset for x in baseline))
            deviation = spread / math.sqrt(BASELINE_DAYS - 1)
            yield Band(day, value, origin + offset, deviation, abs(value - origin - offset))
        if day not in left_out:
            baseline.append(value)
