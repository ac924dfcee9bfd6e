"""Public holidays, and the days around them on which business is not as usual either."""

from collections import Counter
from collections.abc import Iterable
from datetime import date, timedelta
from functools import cache
from itertools import pairwise

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import now

_MOST_REGIONS = 20  # past this, asking each region takes too long


@cache
def holidays_in(country: str, year: int) -> dict[date, str]:
    """`country` is an ISO 3166 code, such as GB-SCT. Without a region, most regions decide."""
    import holidays  # slow to import

    code, _, region = country.upper().partition("-")
    try:
        national = holidays.country_holidays(code, subdiv=region or None, years=year)
    except NotImplementedError:
        supported = holidays.list_supported_countries()
        valid = [f"{code}-{r}" for r in supported[code]] if code in supported else list(supported)
        raise DriftWatchError(unknown("country", country, valid)) from None
    found, regions = dict(national), national.subdivisions
    if not region and len(regions) <= _MOST_REGIONS:
        calendars = [holidays.country_holidays(code, subdiv=r, years=year) for r in regions]
        votes = Counter(day for calendar in calendars for day in calendar)
        for day, name in (item for calendar in calendars for item in calendar.items()):
            if 2 * votes[day] > len(regions):
                found.setdefault(day, name)
    return found


def check_country(country: str) -> str:
    """The same code, or an error if no holidays are known for it."""
    holidays_in(country, now().year)
    return country


def holidays_among(country: str | None, days: Iterable[date]) -> dict[date, str]:
    """The holidays of those days' years, and of the years on either side."""
    years = {day.year + step for day in days for step in (-1, 0, 1)} if country else set()
    return {day: name for year in years for day, name in holidays_in(country, year).items()}


def closed_days(holidays: Iterable[date]) -> set[date]:
    """Holidays, and the days between two that are a week apart at most, as at Christmas."""
    days = set(holidays)
    for first, second in pairwise(sorted(days)):
        if (gap := (second - first).days) <= 7:
            days.update(first + timedelta(n) for n in range(gap))
    return days


def unusual_days(closed: Iterable[date]) -> set[date]:
    """Closed days, the day on either side, and a weekend that they adjoin."""
    around = {day + timedelta(step) for day in closed for step in (-1, 0, 1)}
    on_weekends = (day for day in around if day.weekday() > 4)
    return around | {day + timedelta(1 if day.weekday() == 5 else -1) for day in on_weekends}
