"""How one version of a period differs from another."""

from collections.abc import Collection, Iterator, Mapping
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from drift_watch.monitoring.records import Version
from drift_watch.warehouse.profiling.profile import ColumnProfile

# Each is the name of a metric, but for "content": values that only a digest shows to differ.
Measure = Literal["rows", "schema", "null_share", "mean", "value_mix", "clock", "content"]

_ROUNDING = 1e-9
_EXACT = ("rows", "schema")
_MOST_CLOCK_SHIFT = timedelta(hours=15)  # by a wrong time zone
_MOST_STAMP_AGE = timedelta(days=2)


class Change(NamedTuple):
    """One figure that differs between two versions."""

    column: str | None  # None for the number of rows
    measure: Measure
    before: float
    after: float
    size: float  # as a share, less what the rows that came or went could account for
    lost: str | None = None  # the value that lost most rows, or the type that it had
    gained: str | None = None
    is_rename: bool = False  # the one value is gone, and the other is new

    @property
    def key(self) -> str:
        """The same for all changes of one figure in one direction."""
        return f"{self.measure}{'+' if self.after > self.before else '-'} {self.column or ''}"


def changes_between(old: Version, new: Version, ignored: Collection[str] = ()) -> list[Change]:
    """The changes, with a column's most telling first. A column that is only new is none."""
    every = every_change(old, new, ignored)
    churn = sum(change.size for change in every if change.column is None)
    net = (c._replace(size=c.size - 2 * churn * (c.measure not in _EXACT)) for c in every)
    return [
        c for c in net if (c.size > _ROUNDING or not c.column) and c.column not in old.unmeasured
    ]


def every_change(old: Version, new: Version, ignored: Collection[str] = ()) -> list[Change]:
    """With those that the rows which came or went could account for, and in their full size."""
    before, after = old.profile.rows, new.profile.rows
    churn = abs(after - before) / max(before, 1)
    changes = [Change(None, "rows", before, after, churn)] if churn else []
    unstable = {*map(str.casefold, ignored)}
    for name in old.profile.columns if before and after else ():
        changes += () if name.casefold() in unstable else _of_column(name, old, new)
    return changes


def kind_of(column: ColumnProfile | None) -> str | None:
    return (column.type or column.kind) if column else None


def _of_column(name: str, old: Version, new: Version) -> Iterator[Change]:
    was, now = old.profile.columns[name], new.profile.columns.get(name)
    rows_were, rows = old.profile.rows, new.profile.rows
    # A frame gives a column of nulls any type.
    if now is None or (kind_of(was) != kind_of(now) and was.distinct and now.distinct):
        yield Change(name, "schema", 0, 1, 1, kind_of(was), kind_of(now))
        return
    content = None
    if old.fingerprint and new.fingerprint:
        content = new.fingerprint.changed_share(old.fingerprint, name)
    if content == 0:
        return
    nulls = was.nulls / rows_were, now.nulls / rows
    found = [Change(name, "null_share", *nulls, abs(nulls[1] - nulls[0]))]
    if was.mean is not None and now.mean is not None:
        # A mean near 0 of numbers on both sides of it is no scale.
        is_mixed = isinstance(was.min, int | float) and was.min < 0 < float(was.max or 0)
        scale = max(abs(was.mean), (was.std or 0) if is_mixed else 0) or abs(now.mean) or 1
        found.append(Change(name, "mean", was.mean, now.mean, abs(now.mean - was.mean) / scale))
    elif _lists_its_values(was) and _lists_its_values(now) and was.sensitive == now.sensitive:
        found += _moves(name, was, now)
    elif _has_moved_on(was, now, new.as_of):
        content = None
    elif was.hours and now.hours and not (was.sample or now.sample):
        moved = sum(_gains(was.hours, now.hours).values())
        found.append(Change(name, "clock", 0, moved, moved))
    found = [change for change in found if change.size > _ROUNDING]
    yield from found or ([Change(name, "content", 0, content, content)] if content else [])


def _lists_its_values(column: ColumnProfile) -> bool:
    return not column.sample and 0 < column.distinct <= len(column.values or ())


def _has_moved_on(was: ColumnProfile, now: ColumnProfile, read_at: datetime) -> bool:
    """Whether it is a time that builds or updates set, so that its latest jumps ahead."""
    bounds = (was.min, was.max, now.min, now.max)
    if not all(isinstance(time, str) for time in bounds):
        return False
    first, last, new_first, new_last = (
        datetime.fromisoformat(str(time)).replace(tzinfo=UTC) for time in bounds
    )
    ahead, age = new_last - last, read_at - new_last
    if now.distinct == 1:
        return new_last > last and age < _MOST_STAMP_AGE
    are_all_shifted = new_first - first == ahead and abs(age) > _MOST_STAMP_AGE
    return ahead > _MOST_CLOCK_SHIFT and not are_all_shifted


def _moves(name: str, was: ColumnProfile, now: ColumnProfile) -> Iterator[Change]:
    old, new = was.values or {}, now.values or {}
    gains, losses = _gains(old, new), _gains(new, old)
    if gains and losses:
        gained, lost = max(gains, key=gains.__getitem__), max(losses, key=losses.__getitem__)
        share = sum(gains.values())
        if was.sensitive:
            yield Change(name, "value_mix", 0, share, share)
        else:
            is_rename = lost not in new and gained not in old and gains[gained] > 0.8 * losses[lost]
            yield Change(name, "value_mix", 0, share, share, lost, gained, is_rename)


def _gains(old: Mapping[str, int], new: Mapping[str, int]) -> dict[str, float]:
    """The share of the rows that each label has gained."""
    before, after = sum(old.values()), sum(new.values())
    gains = {label: rows / after - old.get(label, 0) / before for label, rows in new.items()}
    return {label: gain for label, gain in gains.items() if gain > _ROUNDING}
