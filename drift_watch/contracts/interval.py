"""The numbers that a rule allows."""

import math
from dataclasses import dataclass, replace
from decimal import Decimal


@dataclass(frozen=True)
class Interval:
    low: float = -math.inf
    high: float = math.inf
    is_low_open: bool = False
    is_high_open: bool = False
    is_negated: bool = False

    def __contains__(self, value: float | Decimal) -> bool:
        above = value > self.low if self.is_low_open else value >= self.low
        below = value < self.high if self.is_high_open else value <= self.high
        return (above and below) != self.is_negated

    def lies_within(self, other: "Interval") -> bool:
        if self.is_negated or other.is_negated:
            return self == other
        low = (self.low, self.is_low_open) >= (other.low, other.is_low_open)
        return low and (self.high, not self.is_high_open) <= (other.high, not other.is_high_open)

    def without_low(self) -> "Interval":
        return replace(self, low=-math.inf, is_low_open=False)

    def without_high(self) -> "Interval":
        return replace(self, high=math.inf, is_high_open=False)

    def __str__(self) -> str:
        low, high = f"{self.low:,.15g}", f"{self.high:,.15g}"
        ends = []
        if self.low > -math.inf:
            ends.append(f"over {low}" if self.is_low_open else f"at least {low}")
        if self.high < math.inf:
            ends.append(f"under {high}" if self.is_high_open else f"at most {high}")
        words = " and ".join(ends)
        if self.low == self.high:
            words = low
        elif len(ends) == 2 and not (self.is_low_open or self.is_high_open):
            words = f"{low} to {high}"
        return f"not {words}" if self.is_negated else words


NO_ROWS = Interval(high=0)  # as a tolerance: no row may break the rule
