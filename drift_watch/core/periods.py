"""Periods: the stretches of time into which a table is cut, partitioned or not."""

from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from typing import Literal, Protocol, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AwareDatetime, field_validator

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.records import Record

Grain = Literal["hour", "day", "week", "month"]
Segment = tuple[tuple[str, str], ...]  # a dimension and its key, such as (("region", "LGA"),)

_EARLIEST = datetime(1000, 1, 1, tzinfo=UTC)
_LATEST = datetime(9000, 1, 1, tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    """Parse an ISO date or time into UTC. Without an offset, it is taken to be UTC."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.strip())
        moment = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        if _EARLIEST < moment < _LATEST:
            return moment
    raise DriftWatchError(f"{text!r} is not a date. Write it like 2026-03-20.")


def key_of(segment: Segment) -> str:
    """The segment as the key of a partition has it."""
    return "|".join(key for _, key in segment)


def known_zone(name: str) -> str:
    """Return the name if it is a time zone, or raise ValueError with the nearest that is."""
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(unknown("time zone", name, available_timezones())) from None
    return name


class Window(Record):
    """From `start` up to, but not including, `end`. Both keep their local offset."""

    start: AwareDatetime
    end: AwareDatetime
    segment: Segment = ()  # to which its rows are confined

    @field_validator("start", "end")
    @classmethod
    def _fix_offset(cls, moment: datetime) -> datetime:
        # Python compares times of one zone by wall clock, which is wrong when clocks change.
        return moment.astimezone(timezone(moment.utcoffset() or timedelta()))

    def overlaps(self, other: "Window") -> bool:
        """Whether a row can be in both."""
        if not (self.start < other.end and other.start < self.end):
            return False
        return not any(a == b and x != y for a, x in self.segment for b, y in other.segment)

    def within(self, segment: Segment) -> "Window":
        """The same times, in that segment alone or, with none, in all."""
        return Window(start=self.start, end=self.end, segment=segment)

    def touches(self, other: "Window") -> bool:
        return self.start <= other.end and other.start <= self.end

    def on_the_clock(self, zone: str) -> list["Window"]:
        """The window in the zone's wall-clock times, written as if they were UTC.

        It comes in two parts if the clocks go back by more than it lasts.
        """

        def offset(second: int) -> timedelta:
            return datetime.fromtimestamp(second, ZoneInfo(zone)).utcoffset() or timedelta()

        def shown(second: int, by: timedelta) -> datetime:
            return datetime.fromtimestamp(second, UTC) + by

        first, last = int(self.start.timestamp()), int(self.end.timestamp())
        before, after = offset(first), offset(last)
        start, end = shown(first, before), shown(last, after)
        if before <= after:
            return [Window(start=start, end=end)]
        change = first + bisect_left(range(first, last), True, key=lambda s: offset(s) != before)
        left, resumed = shown(change, before), shown(change, after)
        if change == last:
            return [Window(start=start, end=left)]
        if start <= end:
            return [Window(start=min(start, resumed), end=max(left, end))]
        return [Window(start=start, end=left), Window(start=resumed, end=end)]


ALL_TIME = Window(start=_EARLIEST, end=_LATEST)


class Period(Window):
    """A partition, a range of a time column, or a snapshot of a table that has neither."""

    key: str

    @classmethod
    def snapshot(cls, taken: datetime) -> Self:
        return cls(key=f"{taken:%Y-%m-%dT%H:%M:%S.%f}Z", start=taken, end=taken)

    def in_segment(self, segment: Segment, time_at: int = 0) -> Self:
        """This period of one segment. `time_at` is the place of its time in the new key."""
        parts = [key for _, key in segment]
        parts.insert(time_at, self.key)
        return self.model_copy(update={"key": "|".join(parts), "segment": segment})

    @property
    def is_snapshot(self) -> bool:
        return self.start == self.end

    @property
    def is_daily(self) -> bool:
        return timedelta(hours=22) <= self.end - self.start <= timedelta(hours=26)

    def is_repeated(self, zone: str | None) -> bool:
        """Whether the clocks go back by its full length, as in the repeated hour in autumn."""
        start, end = (e.astimezone(ZoneInfo(zone)) if zone else e for e in (self.start, self.end))
        return self.start < self.end and end.replace(tzinfo=None) <= start.replace(tzinfo=None)

    @property
    def lasts_a_day(self) -> bool:
        """Whether it lasts a day or longer."""
        return self.is_daily or self.end - self.start > timedelta(days=1)

    @property
    def rows_window(self) -> Window:
        """The times that its rows can have: for a snapshot, any time."""
        return (ALL_TIME if self.is_snapshot else self).within(self.segment)


# The rows whose time is null or implausible. Only what reads all time can read them.
UNDATED = Period(key="undated rows", start=_EARLIEST, end=_EARLIEST + timedelta(days=1))


class Calendar(Protocol):
    """How a table's time is cut into periods."""

    @property
    def timezone(self) -> str: ...

    def periods(self, window: Window) -> list[Period]:
        """The periods that overlap `window`, in order, finished or not."""

    def named(self, key: str) -> Period | None: ...


@dataclass(frozen=True)
class GrainCalendar:
    """Hours, days, weeks from Monday, or months, in one time zone."""

    grain: Grain = "day"
    timezone: str = "UTC"

    def periods(self, window: Window) -> list[Period]:
        periods = []
        start = self._floor(window.start.astimezone(ZoneInfo(self.timezone)))
        while start.timestamp() < window.end.timestamp():
            end = self._next(start)
            periods.append(Period(key=self._key(start), start=start, end=end))
            start = end
        return periods

    def named(self, key: str) -> Period | None:
        try:
            day = datetime.fromisoformat(key[:10]).replace(tzinfo=ZoneInfo(self.timezone))
        except ValueError:
            return None
        candidates = self.periods(Window(start=day, end=day + timedelta(days=1)))
        return next((period for period in candidates if period.key == key), None)

    def _floor(self, moment: datetime) -> datetime:
        hour = moment.replace(minute=0, second=0, microsecond=0)
        if self.grain == "hour":
            return hour
        day = hour.replace(hour=0, fold=0)
        if self.grain == "week":
            return day - timedelta(days=day.weekday())
        return day.replace(day=1) if self.grain == "month" else day

    def _next(self, start: datetime) -> datetime:
        if self.grain == "hour":
            return (start.astimezone(UTC) + timedelta(hours=1)).astimezone(start.tzinfo)
        return self._floor(start + timedelta({"day": 1, "week": 7, "month": 32}[self.grain]))

    def _key(self, start: datetime) -> str:
        if self.grain != "hour":
            return start.date().isoformat()
        repeated = f"{start:%z}" if start.fold else ""  # the hour that comes twice in autumn
        return f"{start:%Y-%m-%d-%H:%M}{repeated}"
