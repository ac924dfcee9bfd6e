"""What the shop's services send, day by day. The same day always gives the same rows."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

SEED = 20260314
FIRST_DAY = date(2025, 9, 1)
SALE_DAY, EUR_DAY, TAX_DAY = date(2026, 3, 13), date(2026, 3, 14), date(2026, 3, 15)

_ORDERS_BY_WEEKDAY = (2400, 2350, 2380, 2450, 2600, 2900, 2750)
_UNDERSTOOD_EVENTS = {
    date(2025, 11, 28): 2.8,  # Black Friday
    date(2025, 12, 1): 2.2,  # Cyber Monday
    date(2025, 12, 24): 0.65,
    date(2025, 12, 25): 0.4,
    date(2026, 1, 1): 0.55,
    date(2026, 1, 13): 1.7,  # the winter sale
    date(2026, 1, 25): 1.05,  # a newsletter
    date(2026, 2, 7): 1.45,  # a television advert
    SALE_DAY: 2.0,
}
_PAST_INCIDENTS = {
    date(2026, 1, 9): 0.95,  # the payment provider was down for an hour
    date(2026, 1, 19): 0.82,  # the export was cut short
    date(2026, 2, 5): 0.75,  # the app could not check out
    date(2026, 2, 22): 0.6,  # one of the two shards was not read
}
_CURRENCIES = {"USD": 0.47, "EUR": 0.31, "GBP": 0.14, "CAD": 0.08}
_COUNTRIES = {"USD": ["US"], "EUR": ["DE", "FR", "NL"], "GBP": ["GB"], "CAD": ["CA"]}
_USD_PER_UNIT = {"USD": 1.0, "EUR": 1.08, "GBP": 1.27, "CAD": 0.73}
_TAX_RATE = 0.19
CUSTOMERS = 40_000


def _random(day: date, feed: int) -> np.random.RandomState:
    # NumPy promises that this generator's output never changes.
    return np.random.RandomState([SEED, day.toordinal(), feed])


def _pick(random: np.random.RandomState, shares: dict[str, float], rows: int) -> pd.Series:
    return pd.Series(random.choice(list(shares), rows, p=list(shares.values())))


def _times(random: np.random.RandomState, day: date, rows: int) -> pd.DatetimeIndex:
    seconds = np.sort((random.beta(3.2, 2.2, rows) * 86_399).astype(int))
    return pd.Timestamp(day) + pd.to_timedelta(seconds, unit="s")


def orders(day: date, *, mended: bool = False) -> pd.DataFrame:
    """Return one day's orders. With `mended`, they come without that day's fault."""
    random = _random(day, 1)
    usual = _ORDERS_BY_WEEKDAY[day.weekday()] * (1 if day == EUR_DAY else random.normal(1, 0.015))
    rows = round(usual * (_UNDERSTOOD_EVENTS | _PAST_INCIDENTS).get(day, 1))
    steps = np.cumsum(list(_CURRENCIES.values())) * rows  # so that the shares hold exactly
    currency = pd.Series(np.take(list(_CURRENCIES), steps.searchsorted(random.permutation(rows))))
    draws = random.randint(0, 6, rows)
    country = [_COUNTRIES[c][n % len(_COUNTRIES[c])] for c, n in zip(currency, draws, strict=True)]
    amount = random.lognormal(8.4, 0.55, rows)
    if day == EUR_DAY and not mended:
        currency = currency.replace("EUR", "eur")
    if day >= TAX_DAY and not mended:
        amount *= 1 + _TAX_RATE
    return pd.DataFrame(
        {
            "order_id": (day - FIRST_DAY).days * 10_000 + np.arange(rows),
            "created_at": _times(random, day, rows),
            "customer_id": random.randint(0, CUSTOMERS, rows),
            "currency": currency,
            "amount_cents": amount.round().astype("int64"),
            "status": _pick(random, {"paid": 0.93, "refunded": 0.04, "cancelled": 0.03}, rows),
            "channel": _pick(random, {"web": 0.55, "app": 0.35, "marketplace": 0.1}, rows),
            "country": country,
            "items": 1 + random.poisson(1.1, rows),
            "hours_to_ship": random.gamma(6, 4, rows).round(1),
        }
    )


def exchange_rates(day: date) -> pd.DataFrame:
    wobble = _random(day, 2).normal(1, 0.003, len(_USD_PER_UNIT))
    currencies, usual = list(_USD_PER_UNIT), np.array(list(_USD_PER_UNIT.values()))
    rates = np.where(np.array(currencies) == "USD", 1.0, usual * wobble)
    return pd.DataFrame({"day": pd.Timestamp(day), "currency": currencies, "usd_per_unit": rates})


def support_tickets(day: date) -> pd.DataFrame:
    random = _random(day, 3)
    rows = random.poisson(150)
    return pd.DataFrame(
        {
            "opened_at": _times(random, day, rows),
            "topic": _pick(random, {"delivery": 0.5, "refund": 0.3, "account": 0.2}, rows),
            "minutes_to_reply": random.gamma(4, 12, rows).round(),
        }
    )


def customers() -> pd.DataFrame:
    tiers = _pick(_random(FIRST_DAY, 4), {"basic": 0.8, "plus": 0.17, "business": 0.03}, CUSTOMERS)
    return pd.DataFrame({"customer_id": np.arange(CUSTOMERS), "tier": tiers})


def days(until: date) -> list[date]:
    return [FIRST_DAY + timedelta(n) for n in range((until - FIRST_DAY).days)]
