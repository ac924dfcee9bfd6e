"""Where messages go. An address that is a secret is only ever named by its variable."""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from drift_watch.core.periods import known_zone
from drift_watch.core.records import ONE_OR_MORE, Record, Setting, Variable, as_list
from drift_watch.incidents.severity import SeverityLevel


def _address(text: str) -> str:
    if not re.fullmatch(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+", text, re.ASCII):
        raise ValueError("write one address, such as data@example.com")
    return text


Address = Annotated[str, AfterValidator(_address)]
Levels = Annotated[
    tuple[SeverityLevel, ...],
    BeforeValidator(as_list, json_schema_input_type=SeverityLevel | list[SeverityLevel]),
]


class Destination(Record):
    channel: Literal["slack", "email", "webhook"]
    target: str  # an email address, or the variable that holds a URL
    key_variable: str | None = None

    def __str__(self) -> str:
        return f"{self.channel} {self.target}{f' {self.key_variable}' if self.key_variable else ''}"


def is_pager(to: Destination | None) -> bool:
    return to is not None and to.channel == "webhook"


class Route(Setting):
    owners: Annotated[tuple[str, ...], ONE_OR_MORE] = ()  # all of them, if empty
    severity: Levels | None = None
    slack_variable: Variable | None = None
    email: Annotated[tuple[Address, ...], ONE_OR_MORE] = ()
    webhook_variable: Variable | None = None
    routing_key_variable: Variable | None = None

    @model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not (self.slack_variable or self.email or self.webhook_variable):
            raise ValueError("give it a slack_variable, an email or a webhook_variable")
        if self.routing_key_variable and not self.webhook_variable:
            raise ValueError("routing_key_variable goes with webhook_variable")
        return self

    @property
    def destinations(self) -> Iterator[Destination]:
        if self.slack_variable:
            yield Destination(channel="slack", target=self.slack_variable)
        yield from (Destination(channel="email", target=address) for address in self.email)
        if self.webhook_variable:
            key = self.routing_key_variable
            yield Destination(channel="webhook", target=self.webhook_variable, key_variable=key)

    def takes(self, destination: Destination, level: SeverityLevel) -> bool:
        """A webhook may be a pager, so it gets no digest unless that is asked for."""
        default = ("high",) if destination.channel == "webhook" else ("high", "low")
        return level in (self.severity or default)


class AlertSettings(Setting):
    routes: tuple[Route, ...] = ()
    shadow: bool = False
    digest_hour: int = Field(default=8, ge=0, le=23)
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    remind_hours: float = Field(default=24, gt=0, le=24 * 366)
    sender: Address = "drift-watch@localhost"

    def destinations(self, owner: str, level: SeverityLevel) -> list[Destination]:
        routes = (route for route in self.routes if not route.owners or owner in route.owners)
        return list(dict.fromkeys(d for r in routes for d in r.destinations if r.takes(d, level)))

    def last_digest_time(self, moment: datetime) -> datetime:
        local = moment.astimezone(ZoneInfo(self.timezone))
        day = local.date() - timedelta(days=local.hour < self.digest_hour)
        return datetime.combine(day, time(self.digest_hour), local.tzinfo)
