"""The days on which a business shuts, as far as its own history shows them."""

from collections.abc import Sequence
from datetime import date
from functools import cache
from typing import NamedTuple

import numpy as np

from drift_watch.monitoring.detection.lookback import Flags, Floats, Positions

_MARKETS = ("ECB", "NYSE")
_COUNTRIES = ("US", "GB-ENG", "CA", "AU", "DE", "FR", "ES", "IT", "NL", "SE", "BR", "MX", "JP")
_QUIET = 0.5  # of the usual rows
_SELDOM = 0.03  # of working days


class Closures(NamedTuple):
    known: Flags  # its calendar has been borne out, or it was shut on that date a year before
    possible: Flags  # nothing has spoken for its calendar yet, or against


def closures(days: Sequence[date], rows: Floats, usual: Floats) -> Closures:
    """Each day is judged by the days before it. `usual` is the row count of its weekday."""
    is_working, none = usual > 0, np.zeros(len(days), bool)
    is_quiet = is_working & (rows < _QUIET * usual)
    if not is_quiet.any():
        return Closures(none, none)
    a_year_on = {
        (days[n].year + 1, days[n].month, days[n].day) for n in np.flatnonzero(is_quiet).tolist()
    }
    again = np.array([(day.year, day.month, day.day) in a_year_on for day in days])
    # Where quiet days are common, one of so many calendars is bound to fit a few by chance.
    is_seldom = _before(is_quiet) <= 2 + _SELDOM * _before(is_working)
    known, possible = none.copy(), none.copy()
    for calendar in (*_MARKETS, *_COUNTRIES):
        is_holiday = np.array([day in _holidays(calendar, day.year) for day in days])
        shut, open_ = (_before(is_holiday & is_working & each) for each in (is_quiet, ~is_quiet))
        is_borne_out = shut >= np.where(is_seldom, 1, 4) + 2 * open_
        known |= is_holiday & (is_borne_out | (again & is_seldom))
        possible |= is_holiday & (shut >= open_)
    return Closures(known & is_working, possible & is_quiet)


def _before(flags: Flags) -> Positions:
    return np.cumsum(flags) - flags


@cache
def _holidays(calendar: str, year: int) -> frozenset[date]:
    import holidays  # slow to import

    if calendar in _MARKETS:
        return frozenset(holidays.financial_holidays(calendar, years=year))
    country, _, region = calendar.partition("-")
    return frozenset(holidays.country_holidays(country, subdiv=region or None, years=year))
