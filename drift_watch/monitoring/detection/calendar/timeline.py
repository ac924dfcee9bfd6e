"""A table's periods as arrays, with what the calendar says about each."""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from drift_watch.monitoring.detection import grouping, lookback
from drift_watch.monitoring.detection.calendar import closures, date_parts, public_holidays
from drift_watch.monitoring.detection.finding import PeriodProfile, Tuning
from drift_watch.monitoring.detection.lookback import Flags, Floats, LookbackValues, Positions
from drift_watch.warehouse.profiling.profile import ColumnProfile

T = TypeVar("T")
CREEP_DAYS = 21  # how far back a baseline must lie for slow creep to show against it
MONTH_DAY = -1  # as a season to look back over
_LEAST_CURVES, _LATEST_CURVES = 3, 14  # of arriving rows, to know how many to expect by now


class Timeline:
    def __init__(
        self, periods: Sequence[PeriodProfile], tuning: Tuning, *, is_pair: bool = False
    ) -> None:
        self.zones = tuning.zones
        self.is_pair = is_pair  # two periods to compare, not a history
        self.periods = periods
        self.rows: Floats = np.array([each.profile.rows for each in periods], float)
        duplicates = np.array([each.profile.duplicates for each in periods])
        self.duplicate_shares: Floats = duplicates / np.maximum(self.rows, 1)
        self.complete: Flags = np.array([each.complete for each in periods])
        # Times without an offset put both passes of a repeated hour in the second period, so
        # neither has a row count of its own.
        zone = tuning.clock_zone
        is_merged = np.array([not p.profile.rows and p.period.is_repeated(zone) for p in periods])
        self.complete &= ~(is_merged | np.append(False, is_merged[:-1]))
        self.columns = list(dict.fromkeys(name for p in periods for name in p.profile.columns))
        self.starts = [each.period.start for each in periods]
        self._length = periods[-1].period.end - periods[-1].period.start
        self.is_snapshots = periods[-1].period.is_snapshot
        self.is_hourly = not self.is_snapshots and self._length < timedelta(hours=20)
        self.is_daily = periods[-1].period.is_daily
        # Windows are given in days, or in periods if the periods are longer than that.
        self.per_day = min(round(timedelta(1) / self._length), 24) if self.is_hourly else 1
        # The level is the median of two weeks, or of a few periods if each is a week or more.
        self.level_periods = min(14 * self.per_day, 168) if self._length < timedelta(6) else 3
        self.memory = min(56 * self.per_day, 336)  # how many periods a label is remembered for
        days = [start.date() for start in self.starts]
        country = tuning.country if self.is_daily or self.is_hourly else None
        closed = public_holidays.closed_days(public_holidays.holidays_among(country, days))
        unusual = public_holidays.unusual_days(closed)
        self.is_closed: Flags = np.array([day in closed for day in days])
        self.is_near_holiday: Flags = np.array([day in unusual for day in days])
        creep = CREEP_DAYS * self.per_day
        self.lags = (0, creep) if len(periods) > creep else (0,)  # of the baselines
        self._shared: dict[str, Any] = {}
        self._profiles: dict[str, list[ColumnProfile | None]] = {}
        self._is_healthy: dict[str | None, Flags] = {}
        self._lookbacks: dict[tuple[bytes, int, int, int | None], Positions] = {}
        self.may_be_closed = self.is_closed
        if self.is_daily and not country:
            rows = np.where(self.complete, self.rows, np.nan)
            usual = LookbackValues(rows, self.lookback(self.complete, 8, 0, 0)).median()
            self.is_closed, self.may_be_closed = closures.closures(days, rows, usual)
            self.is_near_holiday = self.is_closed

    def __len__(self) -> int:
        return len(self.periods)

    def shared(self, name: str, work_out: Callable[[], T]) -> T:
        """What several metrics need, worked out once."""
        if name not in self._shared:
            self._shared[name] = work_out()
        found: T = self._shared[name]
        return found

    def restates_the_date(self, column: str) -> Flags:
        def flags() -> Flags:
            periods = [each.period for each in self.periods]
            return date_parts.restates_the_date(column, periods, self.profiles(column))

        return self.shared(f"date in {column}", flags) & (not self.is_snapshots)

    def profiles(self, column: str) -> list[ColumnProfile | None]:
        if column not in self._profiles:
            tables = (each.profile for each in self.periods)
            self._profiles[column] = [t.columns.get(column) if t.rows else None for t in tables]
        return self._profiles[column]

    def series(self, column: str, read: Callable[[ColumnProfile], float | None]) -> Floats:
        """NaN where the period has no such figure."""
        return np.array([read(p) if p else None for p in self.profiles(column)], float)

    def null_shares(self, column: str) -> Floats:
        return self.series(column, lambda p: p.nulls) / np.maximum(self.rows, 1)

    def is_healthy(self, column: str | None) -> Flags:
        """Which periods are complete, and had no drift in this column."""
        if column not in self._is_healthy:
            is_kept = np.array([column not in each.set_aside for each in self.periods])
            self._is_healthy[column] = self.complete & is_kept
        return self._is_healthy[column]

    def history_of(self, column: str | None) -> Positions:
        """For each period, how many before it can serve as the column's baseline."""
        usable = self._serves(column)
        return np.cumsum(usable) - usable

    def baseline(
        self, position: int, column: str | None, lag: int = 0
    ) -> list[tuple[PeriodProfile, ColumnProfile]]:
        """The latest periods before `position` that can serve, each with the column's profile."""
        earlier = np.flatnonzero(self._serves(column)[: max(position - lag, 0)])[-self.memory :]
        absent = ColumnProfile(kind="other")
        chosen = (self.periods[n] for n in earlier)
        return [(each, each.profile.columns.get(column or "", absent)) for each in chosen]

    def _serves(self, column: str | None) -> Flags:
        if column is None:
            return self.is_healthy(None)
        has_it: Flags = np.array([profile is not None for profile in self.profiles(column)])
        return self.is_healthy(column) & has_it

    def latest(self, values: Floats, count: int, usable: Flags) -> LookbackValues:
        """For each period, the values of the last `count` usable ones before it."""
        return LookbackValues(values, self.lookback(usable, count))

    def lookback(
        self, usable: Flags, width: int, lag: int = 0, season: int | None = None
    ) -> Positions:
        key = (usable.tobytes(), width, lag, season)
        if key not in self._lookbacks:
            if len(self._lookbacks) > 32:  # columns are taken in turn, so old ones are done with
                self._lookbacks.clear()
            groups = None if season is None else [*self.seasons, self.month_day][season]
            self._lookbacks[key] = lookback.positions_before(usable, width, lag, groups)
        return self._lookbacks[key]

    @cached_property
    def is_keyed(self) -> Flags:
        """Which periods have one row for each key. Those rows are no sample of anything."""
        return np.array([each.profile.entities is not None for each in self.periods])

    @cached_property
    def group_size(self) -> Floats:
        """For each period, how many rows tend to come together, such as the lines of one order."""
        gaps = [grouping.dispersion(self.profiles(column), self.rows) for column in self.columns]
        pasts = (self.latest(x, self.memory, self.complete & np.isfinite(x)) for x in gaps)
        return grouping.group_size(pasts, len(self))

    @cached_property
    def seasons(self) -> list[Positions]:
        """Ways in which periods are alike: by hour of the day, and by weekday."""
        weekday = np.array([start.weekday() for start in self.starts])
        if self.is_hourly:
            hour = np.array([start.hour for start in self.starts])
            return [hour, 24 * weekday + hour]
        return [weekday] if self.is_daily else []

    @cached_property
    def month_day(self) -> Positions:
        """0 on the last day or last weekday of a month, and else the day of the month."""
        codes = []
        for start in self.starts:
            to_next_weekday = {4: 3, 5: 2}.get(start.weekday(), 1)
            is_last = (start + timedelta(1)).month != start.month
            next_weekday = start + timedelta(to_next_weekday)
            is_last_weekday = start.weekday() < 5 and next_weekday.month != start.month
            codes.append(0 if is_last or is_last_weekday else start.day)
        return np.array(codes)

    @cached_property
    def days(self) -> Floats:
        """The length of each period in days, to tell February from a loss of rows."""
        if self.is_snapshots or self._length < timedelta(8):
            return np.ones(len(self))
        return np.array([(p.period.end - p.period.start) / timedelta(1) for p in self.periods])

    @cached_property
    def share_arrived(self) -> Floats:
        """The share of its rows that each period should have by now, going by earlier ones."""
        shares = np.where(self.complete, 1.0, np.nan)
        for position in np.flatnonzero(~self.complete).tolist():
            arrivals = self.periods[position].arrivals
            if arrivals and arrivals[-1].hours >= 0:
                known = (_share_at(other, arrivals[-1].hours) for other in self.periods[:position])
                curves = [share for share in known if share][-_LATEST_CURVES:]
                if len(curves) >= _LEAST_CURVES:
                    shares[position] = np.median(curves)
        return shares


def _share_at(current: PeriodProfile, hours: float) -> float | None:
    """The share of its rows that were in at that age, if it was read at about that age."""
    is_healthy = current.complete and None not in current.set_aside
    if not (is_healthy and current.arrivals and current.profile.rows):
        return None
    nearest = min(current.arrivals, key=lambda arrival: abs(arrival.hours - hours))
    period_hours = (current.period.end - current.period.start).total_seconds() / 3600
    is_near = abs(nearest.hours - hours) <= max(min(period_hours, 24) / 4, hours / 8)
    return nearest.rows / current.profile.rows if is_near else None
