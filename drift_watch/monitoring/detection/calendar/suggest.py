"""Patterns that a table's row counts have shown, for a person to look over and document."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, timedelta
from statistics import median
from typing import Any

from drift_watch.monitoring.detection.calendar.patterns import WEEKDAYS, Pattern
from drift_watch.monitoring.detection.calendar.public_holidays import holidays_among
from drift_watch.monitoring.detection.finding import PeriodProfile

_LEAST_CHANGE = 0.15
_ROOM = 0.1  # on either side of what was seen
_SPREADS = 5
_YEAR = 365.25


def suggested_patterns(periods: Sequence[PeriodProfile], country: str | None) -> list[Pattern]:
    """The weekdays, month ends, holidays and seasons on which a daily row count stands out."""
    daily = (each for each in periods if each.complete and each.period.is_daily)
    rows = {each.period.start.date(): each.profile.rows for each in daily}
    holidays = holidays_among(country, rows)
    ordinary = {day: count for day, count in rows.items() if day not in holidays}
    # As Scope will measure them: against the same weekday.
    changes = _changes(rows, ordinary, [7 * weeks for weeks in range(-4, 5) if weeks])
    found = list(_weekdays(_changes(ordinary, ordinary, range(-3, 4))))
    for name, month_day in (("Month end", -1), ("Month start", 1)):
        days = [d for d in changes if d not in holidays and (d + timedelta(month_day < 0)).day == 1]
        seen = [changes[day] for day in days]
        if len(days) >= 3 and (pattern := _pattern(name, seen, month_days=[month_day])):
            found.append(pattern)
            changes = {day: change for day, change in changes.items() if day not in days}
    by_name = defaultdict(list)
    for day in sorted(changes.keys() & holidays.keys()):
        by_name[holidays[day].partition(" (")[0]].append(changes.pop(day))
    found += filter(None, (_pattern(name, seen, holidays=[name]) for name, seen in by_name.items()))
    return [*found, *_dated(changes)]


def _changes(
    rows: dict[date, int], ordinary: dict[date, int], offsets: Iterable[int]
) -> dict[date, float]:
    changes, steps = {}, [timedelta(offset) for offset in offsets]
    for day, count in rows.items():
        around = [ordinary[day + step] for step in steps if day + step in ordinary]
        if len(around) >= 3 and median(around):
            changes[day] = count / median(around) - 1
    return changes


def _weekdays(changes: dict[date, float]) -> Iterator[Pattern]:
    for number, weekday in enumerate(WEEKDAYS):
        seen = sorted(change for day, change in changes.items() if day.weekday() == number)
        usual = seen[len(seen) // 5 : len(seen) - len(seen) // 5]
        name = f"Every {weekday.title()}"
        if len(seen) >= 4 and (pattern := _pattern(name, usual, weekdays=[weekday])):
            yield pattern


def _dated(changes: dict[date, float]) -> Iterator[Pattern]:
    """Stretches of odd days. One that came again a year later is a season."""
    if not changes:
        return
    least = max(2 * _LEAST_CHANGE, _SPREADS * 1.4826 * median(map(abs, changes.values())))
    stretches: list[list[date]] = []
    for day in sorted(day for day, change in changes.items() if abs(change) > least):
        last = stretches[-1][-1] if stretches else None
        if last and (day - last).days <= 2 and changes[last] * changes[day] > 0:
            stretches[-1].append(day)
        else:
            stretches.append([day])
    while stretches:
        days = stretches.pop(0)
        same_way = (other for other in stretches if changes[other[0]] * changes[days[0]] > 0)
        again = [other for other in same_way if _is_a_year_apart(days, other)]
        stretches = [other for other in stretches if other not in again]
        every = [day for stretch in (days, *again) for day in stretch]
        name = "A yearly season; name it" if again else "Seen once; name it if it was expected"
        when = {"from": str(days[0]), "to": str(days[-1])}
        if again:
            moved = [d - timedelta(round(_YEAR * round((d - days[0]).days / _YEAR))) for d in every]
            when = {"from": f"{min(moved):%m-%d}", "to": f"{max(moved):%m-%d}"}
        if pattern := _pattern(name, [changes[d] for d in every], **when):
            yield pattern


def _is_a_year_apart(first: list[date], second: list[date]) -> bool:
    gap = (second[0] - first[0]).days
    return gap > 300 and abs(gap - _YEAR * round(gap / _YEAR)) <= 7


def _pattern(name: str, changes: Sequence[float], **when: Any) -> Pattern | None:
    """Only if every one of the changes is large, and they all go the same way."""
    sizes = sorted(map(abs, changes))
    if sizes[0] < _LEAST_CHANGE or min(changes) * max(changes) < 0:
        return None
    least, most = 5 * math.floor(20 * (sizes[0] - _ROOM)), 5 * math.ceil(20 * (sizes[-1] + _ROOM))
    direction, most = ("up", most) if changes[0] > 0 else ("down", min(most, 100))
    size = {"direction": direction, "percent": (least, most)}
    return Pattern.model_validate({"name": name, **when, **size})
