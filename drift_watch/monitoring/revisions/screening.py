"""Tell the revisions that are news from the ordinary ones, such as late rows or lifetime totals.

Two tests are made. One asks whether the median old period has changed, which finds a small change
to all history. The other asks whether any period has changed by much.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median

from drift_watch.core.periods import Period
from drift_watch.monitoring.revisions.changes import Change
from drift_watch.monitoring.revisions.usual import (
    DAYS_TO_LEARN,
    YOUNG_DAYS,
    UsualRevisions,
    typical_key,
)

MANY = 3  # periods
_LEAST_EVERYWHERE = 0.005
_LEAST_IN_ONE = 0.05
_LEAST_CONTENT = 0.1  # as its size is only an estimate
_MARGIN = 3  # times what is usual
_FEW_ROWS = 3
_LATE_ROWS = 0.25  # of a period at the age of one day; less at any later age


@dataclass(eq=False)
class Reread:
    """A complete period that was read again, changed or not."""

    period: Period
    age: int  # in days, counted from the table's newest period
    rows: int  # that it had
    changes: list[Change]
    news: list[Change] = field(default_factory=list)  # those of the changes that are not ordinary

    def size_of(self, like: Change) -> float:
        return next((change.size for change in self.changes if change.key == like.key), 0)


@dataclass
class Screen:
    """The tests, for one reading of one table."""

    usual: UsualRevisions
    days_seen: int
    advance: int  # in days, of the newest period since the last reading
    oldest_age: int
    new_rows: int  # in periods that are not read again, to which old rows may have moved
    is_edited: bool  # its logic, or that of a model upstream, has changed since the last reading

    def __post_init__(self) -> None:
        self.advance = max(self.advance, 1)
        self._young = max(min(YOUNG_DAYS, self.oldest_age - MANY), MANY)
        self._is_strict = self.is_edited or self.days_seen >= DAYS_TO_LEARN

    def mark_news(self, reread: Sequence[Reread]) -> dict[str, float]:
        """Give each period its `news`, and return the typical sizes of the other changes."""
        old = [each for each in reread if each.age > self._young]
        by_key: dict[str, list[tuple[Reread, Change]]] = defaultdict(list)
        for each in reread:
            for change in each.changes:
                by_key[change.key].append((each, change))
        typical = {}
        for alike in by_key.values():
            like = alike[0][1]
            if self._is_widespread(old, [change for _, change in alike]):
                news = alike
            else:
                news = list(self._large(alike))
                if len(old) >= MANY and (size := median(each.size_of(like) for each in old)):
                    typical[typical_key(like)] = size
            for each, change in news:
                each.news.append(change)
        return typical

    def _is_unusual(self, each: Reread, change: Change) -> bool:
        """Whether it is more than a period of that age changes by itself."""
        usual = _MARGIN * self.usual.largest(change, each.age) * self.advance
        return change.size > max(_LEAST_EVERYWHERE, usual, self._leeway(each, change))

    def is_worth_evaluating(self, each: Reread, change: Change, reread: Sequence[Reread]) -> bool:
        """Whether the detector should look at that column again.

        A young period has no leeway here, unless the column is seen to change in others too.
        """
        if self._is_unusual(each, change):
            return True
        old = (c for other in reread if other.age > self._young for c in other.changes)
        is_moving = any(c.key == change.key for c in old) and change.column is not None
        usual = _MARGIN * self.usual.largest(change, each.age) * self.advance
        return each.age <= self._young and not is_moving and change.size > max(_LEAST_IN_ONE, usual)

    def is_routine(self, each: Reread, reread: Sequence[Reread], *, by_partition: bool) -> bool:
        """Whether the period changed only as the table's commonly do. That is no correction."""

        def is_common(change: Change) -> bool:
            days = self.usual.days_with(change, each.age)
            if days >= MANY or by_partition:  # someone chose to build that very partition again
                return days >= MANY
            if each.age <= self._young:
                return bool(days) or self.days_seen < DAYS_TO_LEARN
            own = (
                other for other in reread if any(c.column == change.column for c in other.changes)
            )
            return len(list(own)) >= MANY or days > self.days_seen / 2

        return not each.news and all(map(is_common, each.changes))

    def _is_widespread(self, old: Sequence[Reread], alike: Sequence[Change]) -> bool:
        if len(old) < MANY:
            return False
        like, sizes = alike[0], [each.size_of(alike[0]) for each in old]
        least = _LEAST_CONTENT if like.measure == "content" else _LEAST_EVERYWHERE
        least = max(least, _MARGIN * self.usual.typical(like) * self.advance)
        if (middle := median(sizes)) <= least:
            return False
        is_uniform = sum(abs(size - middle) <= 0.1 * middle for size in sizes) >= 0.8 * len(old)
        is_renamed = sum(change.is_rename for change in alike) >= 0.8 * len(alike)
        if is_renamed or (is_uniform and like.measure == "mean"):
            return True  # no business does the same to every period
        if _is_a_loss(like) and self._may_move(like, self._young + 1):
            return sum(change.before - change.after for change in alike) > self.new_rows
        return median(each.size_of(like) - self._drift(like, each.age) for each in old) > 0

    def _large(self, alike: Sequence[tuple[Reread, Change]]) -> Iterator[tuple[Reread, Change]]:
        like = alike[0][1]
        large = [
            (each, change)
            for each, change in alike
            if change.size > _LEAST_IN_ONE and self._is_unusual(each, change)
            if each.age > self._young or not (like.measure == "rows" and not _is_a_loss(like))
            if like.measure == "mean" or change.size * each.rows > _FEW_ROWS or change.size >= 1
        ]
        is_many = sum(each.age > self._young for each, _ in large) >= MANY
        yield from large if like.measure != "content" and (self._is_strict or is_many) else ()

    def _leeway(self, each: Reread, change: Change) -> float:
        """What one period may do while it is not known to stand still."""
        if not self._may_move(change, each.age, self.days_seen >= DAYS_TO_LEARN or self.is_edited):
            return 0
        if change.measure == "schema" or (change.measure == "rows" and change.size >= 1):
            return 0
        return min(self._drift(change, each.age, is_sure=True), 1) + _FEW_ROWS / each.rows

    def _may_move(self, change: Change, age: int, is_known: bool | None = None) -> bool:
        """Whether the column changes by itself at that age, or it is too soon to tell."""
        is_known = (self.days_seen > 0 or self.is_edited) if is_known is None else is_known
        return not is_known or self.usual.days_with(change, age) > 0

    def _drift(self, change: Change, age: int, *, is_sure: bool = False) -> float:
        """How much a period may change by itself. A total since its start grows by 1/age a day."""
        if change.measure == "schema" or not (is_sure or self._may_move(change, self._young + 1)):
            return 0
        if change.measure == "content":
            return 1
        is_late_rows = change.measure == "rows" and not _is_a_loss(change)
        return (_LATE_ROWS if is_late_rows else _MARGIN) * self.advance / max(age, 1)


def _is_a_loss(change: Change) -> bool:
    return change.measure == "rows" and change.after < change.before
