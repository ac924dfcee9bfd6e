"""Documented patterns: changes that the team expects, with days, a direction and a size."""

import calendar
import re
from datetime import date, timedelta
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, NonNegativeFloat, model_validator

from drift_watch.core.errors import unknown
from drift_watch.core.periods import Period
from drift_watch.core.records import Setting
from drift_watch.monitoring.detection.calendar.public_holidays import holidays_in
from drift_watch.monitoring.metrics.registry import METRICS

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)

_LEAP_YEAR = 2000


def _day(given: object) -> object:
    """A date, or for a yearly season a month and a day."""
    text = str(given)
    try:
        date.fromisoformat(f"{_LEAP_YEAR}-{text}" if re.fullmatch(r"\d\d-\d\d", text) else text)
    except ValueError:
        raise ValueError("write a date as 2026-11-27, or as 11-27 for every year") from None
    return text if len(text) == 5 else date.fromisoformat(text).isoformat()


def _weekday(given: object) -> object:
    names = {name.lower(): short for name, short in zip(calendar.day_name, WEEKDAYS, strict=True)}
    text = str(given).lower()
    if text not in (*WEEKDAYS, *names):
        raise ValueError(unknown("weekday", str(given), WEEKDAYS))
    return names.get(text, text)


def _as_list(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


DayRule = Annotated[str, BeforeValidator(_day)]
MonthDay = Annotated[int, Field(ge=-31, le=31)]  # -1 is the last


class Pattern(Setting):
    """An expected change. It applies on the days that meet all of its conditions."""

    name: str
    first: DayRule | None = Field(default=None, alias="from")
    last: DayRule | None = Field(default=None, alias="to")
    weekdays: Annotated[
        tuple[Annotated[Weekday, BeforeValidator(_weekday)], ...],
        BeforeValidator(_as_list, json_schema_input_type=str | list[str]),
    ] = ()
    month_days: Annotated[
        tuple[MonthDay, ...],
        BeforeValidator(_as_list, json_schema_input_type=MonthDay | list[MonthDay]),
    ] = ()
    holidays: bool | tuple[str, ...] = False  # any of the country's, or those of these names
    column: str | None = None
    metric: Literal["rows", "mean", "null_share"] = "rows"
    direction: Literal["up", "down"]
    percent: tuple[NonNegativeFloat, NonNegativeFloat]

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        first, last = self.first or "", self.last or self.first or ""
        mistakes = {
            "say when it applies, with `from`, `weekdays`, `month_days` or `holidays`": not (
                first or self.weekdays or self.month_days or self.holidays
            ),
            "give `from` and `to` both with a year, or both without": len(first) != len(last),
            "`to` is before `from`": len(first) > 5 and last < first,
            "`month_days` cannot include 0; use -1 for the last day": 0 in self.month_days,
            "write `percent` as [minimum, maximum]": self.percent[0] > self.percent[1],
            f"{self.metric} cannot fall by more than 100 percent": (
                self.direction == "down" and self.metric != "mean" and self.percent[1] > 100
            ),
            "`rows` takes no `column`; `mean` and `null_share` need one": (
                (self.metric == "rows") != (self.column is None)
            ),
        }
        if mistake := next((message for message, is_made in mistakes.items() if is_made), None):
            raise ValueError(mistake)
        return self

    def as_config(self) -> dict[str, Any]:
        config = self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return config | {"percent": [round(bound) for bound in self.percent]}

    def applies_to(self, column: str | None, metric: str) -> bool:
        """Whether it is about this metric. One on `mean` is about every metric of level."""
        is_level = self.metric == "mean" and METRICS[metric].kind == "level"
        return self.column == column and (metric == self.metric or is_level)

    def covers(self, period: Period, country: str | None) -> bool:
        first = period.start.date()
        last = max(period.start, period.end - timedelta(microseconds=1)).date()
        days = (first + timedelta(n) for n in range((last - first).days + 1))
        return any(self._covers_day(day, country) for day in days)

    def accounts_for(self, before: float, after: float) -> bool:
        if before == 0:
            return after == 0
        rise = 100 * (after - before) / abs(before)
        change = round(rise if self.direction == "up" else -rise, 9)
        return self.percent[0] <= change <= self.percent[1]

    def _covers_day(self, day: date, country: str | None) -> bool:
        from_end = day.day - calendar.monthrange(day.year, day.month)[1] - 1
        return (
            self._is_within_dates(day)
            and (not self.weekdays or WEEKDAYS[day.weekday()] in self.weekdays)
            and (not self.month_days or not {day.day, from_end}.isdisjoint(self.month_days))
            and (not self.holidays or self._is_holiday(day, country))
        )

    def _is_within_dates(self, day: date) -> bool:
        if not self.first:
            return True
        first, last = self.first, self.last or self.first
        today = day.isoformat()[-len(first) :]
        return first <= today <= last if first <= last else today >= first or today <= last

    def _is_holiday(self, day: date, country: str | None) -> bool:
        name = holidays_in(country, day.year).get(day, "").casefold() if country else ""
        if isinstance(self.holidays, bool):
            return bool(name)
        return any(wanted.casefold() in name for wanted in self.holidays)
