"""What is ordinary for a table: how much its periods of each age have changed from day to day."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from math import log
from statistics import median
from typing import NamedTuple

from pydantic import Field

from drift_watch.core.periods import UNDATED, Period
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.revisions.changes import Change

DAYS_TO_LEARN = 7
DAYS_FOR_A_HABIT = 3
YOUNG_DAYS = 7  # up to that age, late rows and moving statuses are taken for granted
_DAYS_KEPT = 45
_FIGURES = ("mean", "null_share", "value_mix")
_AGE_BANDS = 16  # each twice as wide as the one before
_ANY_AGE = str(_AGE_BANDS - 1)  # what holds for the oldest band holds for all
PURGE = {"oldest rows- ": 1.0}  # the lesson that its oldest days are deleted, several at once
LEAST_PROGRESS = 0.01  # of a period's rows, as less may be a few corrections
PROGRESS = ("null_share-", "value_mix+")  # the kinds of change that it makes
_LONG_WEEKEND = 3  # days
_BY_CHANCE = 0.001


class Pause(NamedTuple):
    """The latest days, if any, on which a column that is filled in or moves on did neither."""

    began: date | None
    days: int  # that have ended
    seen: int  # on so many days before, it did
    out_of: int
    step: float  # the share of a period's rows that moved, on the median one of those days
    rests: tuple[date, ...]  # every day on which it did not, in earlier pauses too

    @property
    def is_too_long(self) -> bool:
        by_chance = log(_BY_CHANCE) / log(1 - self.seen / (self.out_of + 1))
        return self.days > max(_LONG_WEEKEND, by_chance)


class UsualRevisions(Record):
    """The largest ordinary change of each kind, by the day of the table's newest period."""

    asset: str
    days: dict[date, dict[str, float]] = Field(default_factory=dict)

    def days_seen(self, before: date) -> int:
        """How many days it was followed from start to end. The first is only a part of one."""
        return max(sum(day < before for day in self.days) - 1, 0)

    @property
    def maturing(self) -> set[str]:
        """The columns whose figures have changed in the median old period, or day after day.

        A size of 0 is of small periods that count as pooled. Once, that may be a few corrections.
        """
        days: Counter[str] = Counter()
        for sizes in self.days.values():
            days.update(columns_in(sizes))
        measured = (key for sizes in self.days.values() for key, size in sizes.items() if size)
        return columns_in(measured) | {name for name in days if days[name] >= DAYS_FOR_A_HABIT}

    @property
    def is_purged(self) -> bool:
        return self._most(PURGE) > 0

    @property
    def pauses(self) -> dict[str, Pause]:
        """Of each column that moves on most days. The first day had nothing to compare with."""
        days = list(self.days)[1:]
        moved = [_progress_in(self.days[day]) for day in days]
        found = {}
        for column in sorted(set().union(*moved)):
            seen = [number for number, columns in enumerate(moved) if column in columns]
            out_of = seen[-1] + 1
            began, ended = next(iter(days[out_of:]), None), len(days[out_of:-1])
            is_a_habit = len(seen) >= DAYS_FOR_A_HABIT or ended <= _LONG_WEEKEND
            has_ended = any(ending([column]).keys() & self.days[day] for day in days[out_of:])
            if 2 * len(seen) >= out_of and is_a_habit and not has_ended:
                step = median(moved[number][column] for number in seen)
                rests = tuple(day for n, day in enumerate(days) if n not in seen)
                found[column] = Pause(began, ended, len(seen), out_of, step, rests)
        return found

    def largest(self, change: Change, age: int) -> float:
        """Of that change in one period of about that age, or an older one."""
        bands = range(max(age.bit_length() - 1, 0), _AGE_BANDS)
        return self._most(f"{band} {change.key}" for band in bands)

    def typical(self, change: Change) -> float:
        """Of that change in the median old period."""
        return self._most([typical_key(change)])

    def days_with(self, change: Change, age: int) -> int:
        """On how many days the column has changed in a period of about that age or older."""
        bands = range(max(age.bit_length() - 1, 0), _AGE_BANDS)
        return self._days_in({*map(str, bands)}, change)

    def keeps_changing(self, change: Change) -> bool:
        """Whether the column has changed in the median old period, or its owners accepted that."""
        return self._days_in({"all", _ANY_AGE}, change) > 0

    def _days_in(self, bands: set[str], change: Change) -> int:
        def is_alike(key: str) -> bool:
            band, kind, column = key.split(" ", 2)
            is_same = column == change.column if change.column else f"{kind} {column}" == change.key
            return band in bands and is_same

        return sum(any(map(is_alike, sizes)) for sizes in self.days.values())

    def _most(self, keys: Iterable[str]) -> float:
        return max((day.get(key, 0) for key in keys for day in self.days.values()), default=0)


USUAL = Repository(tables.usual_revisions, UsualRevisions)


def day_of(period: Period, read_at: datetime) -> date:
    """The day under which a reading's lessons are kept, if that is its newest period."""
    return max(period.start, min(read_at, period.end - timedelta(days=1))).date()


def typical_key(change: Change) -> str:
    return f"all {change.key}"


def columns_in(keys: Iterable[str]) -> set[str]:
    """The columns of the typical changes among these, but for ids and stamps."""
    parts = (key.split(" ", 2) for key in keys)
    return {column for band, kind, column in parts if band == "all" and kind[:-1] in _FIGURES}


def _progress_in(lessons: Mapping[str, float]) -> dict[str, float]:
    """The columns that lost nulls or moved between values, each with the most in one period."""
    parts = ((size, key.split(" ", 2)) for key, size in lessons.items() if size > LEAST_PROGRESS)
    return {column: size for size, (_, kind, column) in sorted(parts) if kind in PROGRESS}


def lessons_of(changes: Iterable[Change], age: int) -> Iterator[tuple[str, float]]:
    """What one period's ordinary changes teach."""
    return ((f"{age.bit_length()} {change.key}", change.size) for change in changes)


def usual_of(tx: Transaction, asset: str) -> UsualRevisions:
    return USUAL.get(tx, asset=asset) or UsualRevisions(asset=asset)


def learn_from(tx: Transaction, asset: str, results: Sequence[ProfileResult]) -> None:
    """Add what a reading has shown. New rows with no change to the old ones show something too."""
    dated = (result for result in results if result.period != UNDATED)
    filled = [day_of(result.period, result.read_at) for result in dated if result.profile.rows]
    if days := [*filled, *usual_of(tx, asset).days]:
        _learn(tx, asset, max(days), (result.lessons for result in results))


def moving(columns: Iterable[str]) -> dict[str, float]:
    """The lesson that these columns change in old periods by themselves, though not by how much."""
    return {f"{_ANY_AGE} content+ {name}": 0 for name in columns}


def ending(columns: Iterable[str]) -> dict[str, float]:
    """The lesson that these columns were meant to stop moving."""
    return {f"ended content+ {name}": 0 for name in columns}


def teach(tx: Transaction, asset: str, lessons: Mapping[str, float]) -> None:
    """Add what a person's answer has shown."""
    if days := usual_of(tx, asset).days:
        _learn(tx, asset, max(days), [lessons])


def forget(tx: Transaction, asset: str, lessons: Mapping[str, float]) -> None:
    if days := usual_of(tx, asset).days:
        kept = {day: {k: v for k, v in days[day].items() if k not in lessons} for day in days}
        USUAL.put(tx, UsualRevisions(asset=asset, days=kept))


def _learn(tx: Transaction, asset: str, day: date, lessons: Iterable[Mapping[str, float]]) -> None:
    usual = usual_of(tx, asset)
    sizes = dict(usual.days.get(day, {}))
    for key, size in (item for each in lessons for item in each.items()):
        sizes[key] = max(float(f"{size:.3g}"), sizes.get(key, 0))
    if usual.days.get(day) != sizes:
        days = dict(sorted((usual.days | {day: sizes}).items())[-_DAYS_KEPT:])
        USUAL.put(tx, UsualRevisions(asset=asset, days=days))
