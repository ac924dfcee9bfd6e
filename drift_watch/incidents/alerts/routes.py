"""The `alerts` section of the config: which owner is told through which channel."""

from collections.abc import Callable, Iterator
from datetime import datetime, time, timedelta
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import pydantic

from drift_watch.core.periods import known_zone
from drift_watch.core.records import ONE_OR_MORE, Setting, as_list
from drift_watch.incidents.alerts.channels.email import Address
from drift_watch.incidents.alerts.channels.registry import CHANNELS
from drift_watch.incidents.alerts.outbox import Destination
from drift_watch.incidents.severity import SeverityLevel

Levels = Annotated[
    tuple[SeverityLevel, ...],
    pydantic.BeforeValidator(as_list, json_schema_input_type=SeverityLevel | list[SeverityLevel]),
]


def is_pager(to: Destination | None) -> bool:
    """Whether alerts sent there stay open until they are resolved."""
    return to is not None and CHANNELS[to.channel].can_resolve


class Route(Setting):
    owners: Annotated[tuple[str, ...], ONE_OR_MORE] = ()  # all of them, if empty
    severity: Levels | None = None

    @pydantic.model_validator(mode="after")
    def _leads_somewhere(self) -> Self:
        if not any(self.destinations):
            keys = (next(iter(channel.RouteKeys.model_fields)) for channel in CHANNELS.values())
            *others, last = (f"{'an' if key[0] in 'aeiou' else 'a'} {key}" for key in keys)
            raise ValueError(f"a route needs {', '.join(others)} or {last}")
        return self

    @property
    def destinations(self) -> Iterator[Destination]:
        return (to for channel in CHANNELS.values() for to in channel.destinations(self))

    def takes(self, to: Destination, level: SeverityLevel) -> bool:
        """Whether this severity goes there. A pager gets no digest unless that is asked for."""
        return level in (self.severity or (("high",) if is_pager(to) else ("high", "low")))


def _with_channel_keys(_: object, schema_of: Callable[[Any], Any]) -> Any:
    keys = (channel.RouteKeys for channel in reversed(CHANNELS.values()))
    return schema_of(pydantic.create_model("Route", __base__=(*keys, Route)))


class AlertSettings(Setting):
    routes: tuple[Annotated[Route, pydantic.GetPydanticSchema(_with_channel_keys)], ...] = ()
    shadow: bool = False
    digest_hour: int = pydantic.Field(default=8, ge=0, le=23)
    timezone: Annotated[str, pydantic.AfterValidator(known_zone)] = "UTC"
    remind_hours: float = pydantic.Field(default=24, gt=0, le=24 * 366)
    sender: Address = "drift-watch@localhost"

    def destinations(self, owner: str, level: SeverityLevel) -> list[Destination]:
        """Where this owner is told of an incident of this severity."""
        routes = (route for route in self.routes if not route.owners or owner in route.owners)
        return list(dict.fromkeys(d for r in routes for d in r.destinations if r.takes(d, level)))

    def last_digest_time(self, moment: datetime) -> datetime:
        """The latest digest hour at or before `moment`."""
        local = moment.astimezone(ZoneInfo(self.timezone))
        day = local.date() - timedelta(days=local.hour < self.digest_hour)
        return datetime.combine(day, time(self.digest_hour), local.tzinfo)
