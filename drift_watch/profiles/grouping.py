"""SQL for which rows belong to which period."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from drift_watch.periods import Period
from drift_watch.profiles.columns import Column


@dataclass(frozen=True)
class Grouping:
    """`number` gives each row's group, counted from 0. `where` leaves out rows of no group."""

    number: str = "0"
    where: str = "true"
    groups: int = 1


def as_time(column: Column) -> str:
    return column.sql if column.kind == "time" else f"cast({column.sql} as timestamp)"


def by_period(time: Column, periods: Sequence[Period]) -> Grouping:
    """Times without an offset are taken as wall-clock times in the periods' own zone."""
    moment = as_time(time)

    def bound(edge: datetime) -> str:
        if time.has_offset:
            return f"timestamptz '{edge.astimezone(UTC).isoformat()}'"
        return f"timestamp '{edge.replace(tzinfo=None).isoformat()}'"

    spans: list[list[datetime]] = []
    for period in periods:
        if spans and spans[-1][1] == period.start:
            spans[-1][1] = period.end
        else:
            spans.append([period.start, period.end])
    where = " or ".join(f"({moment} >= {bound(a)} and {moment} < {bound(b)})" for a, b in spans)
    number = _bisect(lambda n: f"{moment} < {bound(periods[n].start)}", 0, len(periods))
    return Grouping(number, where, len(periods))


def _bisect(is_before: Callable[[int], str], low: int, high: int) -> str:
    if high - low == 1:
        return str(low)
    middle = (low + high) // 2
    earlier, later = _bisect(is_before, low, middle), _bisect(is_before, middle, high)
    return f"case when {is_before(middle)} then {earlier} else {later} end"
