"""Steps that fit a change of meaning, and cannot prove one: prices can also just go up."""

import math
from collections.abc import Sequence
from datetime import date
from statistics import median

from drift_watch.core.records import Record
from drift_watch.monitoring.meaning.claim import Claim, other_units
from drift_watch.warehouse.profiling.profile import QUANTILES, ColumnProfile

_TAX_FACTORS = (1.03, 1.35)
_UNIT_SLACK = 1.7  # a day's level may be this far from the usual, on top of the unit's factor
_FEWEST_PERIODS = 5  # to know the usual swing by
_CLOCK_CHANGES = (("03-08", "04-14"), ("09-24", "11-14"))
_LOW, _MIDDLE, _HIGH = map(QUANTILES.index, (0.05, 0.5, 0.95))


class LevelStep(Record):
    """How far a column is from its usual self. What is within the usual swing is absent."""

    factor: float | None = None  # of its typical size
    edge_factor: float | None = None  # of its smallest or largest numbers
    hours: int | None = None  # of its times of day


def step_of(now: ColumnProfile, rows: int, before: Sequence[ColumnProfile], day: date) -> LevelStep:
    hours = _hours_moved(now, before[-7:])
    if hours in (-1, 1) and any(a <= f"{day:%m-%d}" <= b for a, b in _CLOCK_CHANGES):
        hours = None  # people keep local time, so in UTC they move when the clocks do
    factor, edge_factor = _factor(now, rows, before), _edge_factor(now, before)
    return LevelStep(factor=factor, edge_factor=edge_factor, hours=hours)


def fit(claim: Claim, step: LevelStep) -> str | None:
    """The step in words, if a change of this claim would bring it. A finding gives any factor."""
    if claim.kind == "utc" and step.hours:
        side = "later" if step.hours > 0 else "earlier"
        return f"its times of day are {abs(step.hours)} h {side}, as if in another time zone"
    if claim.kind in ("without_tax", "with_tax") and step.factor:
        is_added = claim.kind == "without_tax"
        if _TAX_FACTORS[0] <= (step.factor if is_added else 1 / step.factor) <= _TAX_FACTORS[1]:
            side, change = ("higher", "added") if is_added else ("lower", "left out")
            return f"its values are {side} than usual, as if tax were {change}"
    for unit, ratio in other_units(claim.words[0]).items() if claim.kind == "unit" else ():
        for which, factor in (("its", step.factor), ("some of its", step.edge_factor)):
            if factor and 1 / _UNIT_SLACK <= factor / ratio <= _UNIT_SLACK:
                size = "larger" if factor > 1 else "smaller"
                return f"{which} values are much {size} than usual, as if in {unit}"
    return None


def _factor(now: ColumnProfile, rows: int, earlier: Sequence[ColumnProfile]) -> float | None:
    sizes = [math.log(c.geometric_mean) for c in earlier if c.geometric_mean]
    if not (sizes and now.geometric_mean):
        return None
    usual = median(sizes)
    moved = math.log(now.geometric_mean) - usual
    if len(sizes) >= _FEWEST_PERIODS:
        swing = 1.48 * median(abs(size - usual) for size in sizes)
    else:
        swing = min((now.std or 0) / abs(now.mean or math.inf), 1.5) * math.sqrt(2 / rows)
    # One factor on every row moves the middle value too, which a few large rows do not.
    middles = [abs(c.quantiles[_MIDDLE]) for c in earlier if c.quantiles]
    if now.quantiles and middles and abs(now.quantiles[_MIDDLE]) == median(middles) != 0:
        return None
    return float(f"{math.exp(moved):.4g}") if abs(moved) > max(4 * swing, 0.01) else None


def _edge_factor(now: ColumnProfile, earlier: Sequence[ColumnProfile]) -> float | None:
    """For a unit that changed in some rows only."""
    for edge in (_HIGH, _LOW):
        usual = [c.quantiles[edge] for c in earlier if c.quantiles]
        value = now.quantiles[edge] if now.quantiles else 0
        if usual and min(value, *usual) > 0 and not min(usual) / 10 <= value <= 10 * max(usual):
            return float(f"{value / median(usual):.4g}")
    return None


def _hours_moved(now: ColumnProfile, earlier: Sequence[ColumnProfile]) -> int | None:
    days = [_by_hour(column) for column in earlier if column.hours]
    if not (days and now.hours):
        return None
    usual, today = [sum(shares) / len(days) for shares in zip(*days, strict=True)], _by_hour(now)
    misfit = {
        hours: sum(abs(today[(hour + hours) % 24] - usual[hour]) for hour in range(24))
        for hours in range(-11, 13)
    }
    best = min(misfit, key=misfit.__getitem__)
    by_chance = 4 / math.sqrt(sum(now.hours.values()))
    return best if misfit[0] > max(2 * misfit[best], by_chance) else None


def _by_hour(column: ColumnProfile) -> list[float]:
    counts = column.hours or {}
    return [counts.get(str(hour), 0) / sum(counts.values()) for hour in range(24)]
