"""Documented patterns: changes that the team expects, with dates, a direction and a size."""

from datetime import date, timedelta
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, model_validator

from drift_watch.periods import Period
from drift_watch.records import Setting


class Pattern(Setting):
    name: str
    first: date = Field(alias="from")
    last: date | None = Field(default=None, alias="to")
    column: str | None = None
    metric: Literal["rows", "mean", "null_share"] = "rows"
    direction: Literal["up", "down"]
    percent: tuple[NonNegativeFloat, NonNegativeFloat]

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if self.last and self.last < self.first:
            raise ValueError("`to` is before `from`")
        if self.percent[0] > self.percent[1]:
            raise ValueError("write `percent` as [least, most]")
        if self.direction == "down" and self.metric != "mean" and self.percent[1] > 100:
            raise ValueError(f"{self.metric} cannot fall by more than 100 percent")
        if (self.metric == "rows") != (self.column is None):
            raise ValueError("`rows` takes no `column`; `mean` and `null_share` need one")
        return self

    def speaks_of(self, period: Period, column: str | None, metric: str) -> bool:
        last_moment = max(period.start, period.end - timedelta(microseconds=1))
        return (
            (self.column, self.metric) == (column, metric)
            and period.start.date() <= (self.last or self.first)
            and self.first <= last_moment.date()
        )

    def accounts_for(self, before: float, after: float) -> bool:
        if before == 0:
            return after == 0
        rise = 100 * (after - before) / abs(before)
        change = round(rise if self.direction == "up" else -rise, 9)
        return self.percent[0] <= change <= self.percent[1]
