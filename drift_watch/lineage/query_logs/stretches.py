"""The days that query logs cover."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from itertools import pairwise

Stretch = tuple[date, date]  # its first day and its last
SLACK = timedelta(7)  # a log that begins or ends within this of the window covers it
_QUIET = timedelta(5)  # from one query to the next, over a long weekend


def joined(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
    """The stretches in order, merged where only a long weekend parts them."""
    merged: list[Stretch] = []
    for first, last in sorted(stretches):
        if merged and first <= merged[-1][1] + _QUIET:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def thirteen_months_before(day: date) -> date:
    year, month = divmod(day.year * 12 + day.month - 14, 12)
    return date(year, month + 1, 1) + timedelta(day.day - 1)


def shortfalls(stretches: Sequence[Stretch], until: date) -> Iterator[str]:
    """A warning for each way in which the log falls short of the 13 months up to `until`."""
    first, last = stretches[0][0], stretches[-1][1]
    if first > thirteen_months_before(until) + SLACK:
        yield (
            f"The log begins on {first}, and so covers less than 13 months."
            " A yearly reader may be missing."
        )
    holes = [(a, b) for (_, a), (b, _) in pairwise(stretches) if b - a > SLACK]
    if sum((b - a for a, b in holes), timedelta()) < (last - first) / 2:  # or it is just sparse
        yield from (f"The log has no query between {a} and {b}." for a, b in holes[-3:])
    if last < until - SLACK:
        yield f"The log ends on {last}, so later readers are missing."
