"""A difference as a report's owner would say it."""

import re
from collections.abc import Collection, Sequence
from datetime import timedelta

from drift_watch.core.periods import Period
from drift_watch.core.wording import share
from drift_watch.lineage.impact.result import Difference, Figures

# The total of a key or of a part of a date means nothing.
_NOT_A_MEASURE = re.compile(
    r"(^|[_ ])(id|key|no|number|code|rank|year|month|week|day|hour)$", re.IGNORECASE
)
_MOST_MEASURES = 4


def changed_measures(difference: Difference) -> dict[str, Figures]:
    """The measures that changed and are worth saying."""
    return {
        name: figures
        for name, figures in difference.measures.items()
        if not _NOT_A_MEASURE.search(name)
        and abs(figures.now - figures.repaired) > 1e-9 * abs(figures.repaired)
    }


def largest_error(difference: Difference) -> float:
    """The largest error in any total, as a share of its repaired value."""
    figures = (difference.rows, *changed_measures(difference).values())
    return max(abs(f.now - f.repaired) / (abs(f.repaired or f.now) or 1) for f in figures)


def in_words(difference: Difference, counts: Collection[str]) -> str:
    """The difference in words, such as "revenue 31% low, 1,840 orders missing"."""
    measures = sorted(changed_measures(difference).items(), key=lambda item: item[0] in counts)
    parts = [
        _counted(name, figures) if name in counts else f"{name} {how_far(figures)}"
        for name, figures in measures[:_MOST_MEASURES]
    ]
    if difference.rows.now != difference.rows.repaired:
        parts.append(_counted("rows", difference.rows))
    if len(measures) > _MOST_MEASURES:
        parts.append(f"and {len(measures) - _MOST_MEASURES} more totals differ")
    return ", ".join(parts) or "values differ, in as many rows"


def how_far(figures: Figures) -> str:
    now, repaired = figures.now, figures.repaired
    if now * repaired < 0 or not repaired:
        return f"{amount(now)} instead of {amount(repaired)}"
    ratio = now / repaired
    if ratio >= 3:
        return f"{ratio:,.0f} times too high" if ratio >= 10 else f"{ratio:.1f} times too high"
    error = "under 0.1%" if abs(ratio - 1) < 0.001 else share(abs(ratio - 1))
    return f"{error} {'low' if now < repaired else 'high'}"


def amount(value: float) -> str:
    """A number, rounded for reading."""
    return f"{value:,.0f}" if abs(value) >= 1000 or value == round(value) else f"{value:.4g}"


def when(periods: Sequence[Period]) -> str:
    """The periods in words, such as "3 March"."""
    first, last = _named(periods[0]), _named(periods[-1])
    return first if len(periods) == 1 else f"{len(periods)} periods from {first} to {last}"


def _named(period: Period) -> str:
    start = period.start
    if period.is_daily:
        return f"{start.day} {start:%B}"
    is_month = start.day == 1 and timedelta(27) < period.end - start < timedelta(32)
    return f"{start:%B %Y}" if is_month else period.key


def _counted(name: str, figures: Figures) -> str:
    gap = figures.repaired - figures.now
    noun = "row" if (name, abs(gap)) == ("rows", 1) else name
    return f"{abs(gap):,.0f} {noun} {'missing' if gap > 0 else 'too many'}"
