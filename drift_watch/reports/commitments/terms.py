"""A commitment: an indicator, a target and a window."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta, timezone, tzinfo
from fractions import Fraction
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from drift_watch.contracts.model import Contract, Schema
from drift_watch.contracts.odcs.service_levels import columns_named
from drift_watch.core.periods import Period, known_zone
from drift_watch.core.records import Setting

Indicator = Literal["operational", "quality"]

_CLOCK = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?(Z|[-+](?:0\d|1[0-4]):[0-5]\d)?", re.ASCII)
_DELAY = re.compile(r"\+(\d{1,4}(?:\.\d+)?) ?h", re.ASCII)
_TARGET = re.compile(r"(\d{1,4})|(\d{1,3}(?:\.\d{1,6})?) ?%", re.ASCII)


class Commitment(Setting):
    table: str
    indicator: Indicator
    target: Annotated[str, BeforeValidator(str, json_schema_input_type=int | str)]
    window: int = Field(default=30, ge=1, le=1000)
    deadline: str | None = None
    days_after: int = Field(default=1, ge=0, le=366)
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not _TARGET.fullmatch(self.target) or self.spare < 0:
            raise ValueError(f"write `target` as a count up to {self.window}, or like 95%")
        if self.indicator == "quality" and self.deadline:
            raise ValueError("only an operational commitment has a `deadline`")
        is_deadline = _CLOCK.fullmatch(self.deadline or "") or _DELAY.fullmatch(self.deadline or "")
        if self.indicator == "operational" and not is_deadline:
            raise ValueError("write `deadline` like 06:00, or like +2h for hours after the period")
        return self

    @property
    def spare(self) -> int:
        """How many of the window's partitions may miss."""
        if self.target.endswith("%"):
            return math.floor(self.window * (1 - Fraction(self.target.rstrip("% ")) / 100))
        return self.window - int(self.target)

    @property
    def promise(self) -> str:
        count = f"{self.window - self.spare} of {self.window}"
        if self.deadline is None:
            return f"{count} never corrected"
        if self.deadline.startswith("+"):
            return f"{count} published within {self.deadline[1:]}"
        days = {0: "the same day", 1: "the next day"}
        day = days.get(self.days_after, f"{self.days_after} days later")
        zone = f" {self.timezone}" if re.fullmatch(r"[\d:]+", self.deadline) else ""
        return f"{count} published by {self.deadline}{zone} {day}"

    def due(self, period: Period) -> datetime:
        """When a period must be published. A time that the clocks skip is taken an hour later."""
        if delay := _DELAY.fullmatch(self.deadline or "+0h"):
            return period.end + timedelta(hours=float(delay[1]))
        clock = _CLOCK.fullmatch(self.deadline or "")
        assert clock, "it has been validated"
        zone: tzinfo = ZoneInfo(self.timezone)
        if clock[3]:
            zone = timezone(time.fromisoformat(f"00:00{clock[3]}").utcoffset() or timedelta())
        day = (period.end - timedelta(microseconds=1)).date() + timedelta(self.days_after)
        return datetime.combine(day, time(int(clock[1]), int(clock[2])), zone).astimezone(UTC)


def in_contract(contract: Contract, schema: Schema, table: str) -> Iterator[dict[str, object]]:
    """The settings of each commitment that a contract's service levels make for this table."""
    names = {name: name for name in ("target", "window", "timezone")} | {"daysAfter": "days_after"}
    for level in contract.service_levels:
        if columns_named(level, schema, contract.schemas) is None:
            continue
        given = {"table": table} | {names[k]: str(v) for k, v in level.custom.items() if k in names}
        if level.property == "timeofavailability":
            yield {"indicator": "operational", "deadline": level.value, "target": "95%", **given}
        elif level.property == "nevercorrected":
            unit = "%" if level.unit.lower() in ("percent", "%") else ""
            yield {"indicator": "quality", "target": level.value + unit, **given}
