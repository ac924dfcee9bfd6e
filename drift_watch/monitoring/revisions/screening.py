"""Tell the revisions that are news from the ordinary ones, such as late rows or lifetime totals.

Two tests are made. One asks whether the median old period has changed, which finds a small change
to all history. The other asks whether any period has changed by much.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from drift_watch.core.periods import Period
from drift_watch.monitoring.revisions.changes import Change
from drift_watch.monitoring.revisions.usual import (
    DAYS_FOR_A_HABIT,
    DAYS_TO_LEARN,
    YOUNG_DAYS,
    UsualRevisions,
    typical_key,
)

MANY = 3  # periods
_YOUNGEST_OLD = 3  # in days, where the history is short
LEAST_EVERYWHERE = 0.005
LEAST_IN_ONE = 0.05
_MANY_LOST = 0.1
_LEAST_CONTENT = 0.1  # as its size is only an estimate
_MARGIN = 3  # times what is usual
_FEW_ROWS = 3
_POOL = 20  # rows. A period with fewer may stand still by chance, in a column that keeps changing
# What may be added in a day, at the age of one day. It falls with 1/age, as a total's growth does.
_LATE_ROWS, _GROWTH = 0.25, 3


@dataclass(eq=False)
class Reread:
    """A complete period that was read again, changed or not."""

    period: Period
    age: int  # in days, counted from the table's newest period
    rows: int  # that it had
    changes: list[Change]
    # The columns with a revision that nobody has accepted, and the days that it has lasted.
    disputed: dict[str | None, int] = field(default_factory=dict)
    news: list[Change] = field(default_factory=list)  # those of the changes that are not ordinary

    def days_disputed(self, column: str | None) -> int:
        return self.disputed.get(column) or self.disputed.get(None, 0)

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
    is_derived: bool  # from other tables, so that their late rows may raise its totals
    is_partitioned: bool  # so a period changes only if someone chose to build it again

    def __post_init__(self) -> None:
        self.advance = max(self.advance, 1)
        self._young = max(min(YOUNG_DAYS, self.oldest_age - MANY), _YOUNGEST_OLD)
        self._is_first_day = not (self.days_seen or self.is_edited)
        self._is_strict = self.is_edited or self.days_seen >= DAYS_TO_LEARN
        self._changed: Counter[str | None] = Counter()  # periods, by column
        self._in_old: set[str] = set()  # the keys of the old periods' changes

    def mark_news(self, reread: Sequence[Reread]) -> dict[str, float]:
        """Give each period its `news`, and return the typical sizes of the other changes."""
        old = [each for each in reread if each.age > self._young]
        self._in_old = {change.key for each in old for change in each.changes}
        by_key: dict[str, list[tuple[Reread, Change]]] = defaultdict(list)
        for each in reread:
            self._changed.update({change.column for change in each.changes})
            for change in each.changes:
                by_key[change.key].append((each, change))
        typical = {}
        for alike in by_key.values():
            like = alike[0][1]
            disputed_days = max(each.days_disputed(like.column) for each, _ in alike)
            screen = replace(self, advance=max(self.advance, disputed_days))
            if screen._is_widespread(old, [change for _, change in alike]):
                news = alike
            else:
                news = screen._large(alike)
                if len(old) >= MANY and not disputed_days and _is_in_most(old, like):
                    typical[typical_key(like)] = median(each.size_of(like) for each in old)
            for each, change in news:
                each.news.append(change)
        return typical

    def is_worth_evaluating(self, each: Reread, change: Change) -> bool:
        """Whether the detector should look at that column again.

        A young period has no leeway here, unless the column is seen to change in others too.
        """
        if self._is_unusual(each, change):
            return True
        is_moving = change.key in self._in_old and change.column is not None
        is_large = change.size > max(LEAST_IN_ONE, self._usual_for(each, change))
        return each.age <= self._young and is_large and not is_moving

    def is_routine(self, each: Reread, *, has_lateness: bool) -> bool:
        """Whether the period changed only as the table's commonly do. That is no correction."""

        def is_common(change: Change) -> bool:
            days = self.usual.days_with(change, each.age)
            if self.is_partitioned:
                return days >= DAYS_FOR_A_HABIT
            is_granted = self.days_seen < DAYS_TO_LEARN and _may_be_catching_up(change)
            if each.age <= self._young and (days or (is_granted and not has_lateness)):
                return True
            is_a_habit = days >= DAYS_FOR_A_HABIT or days > self.days_seen / 2
            return is_a_habit or self._changed[change.column] >= MANY

        rare = [change for change in each.changes if not is_common(change)]
        # The few rows that an ordinary update touched may have changed in other columns too.
        are_few = all(c.column and c.size * each.rows <= _FEW_ROWS for c in rare)
        return not each.news and (not rare or (are_few and len(rare) < len(each.changes)))

    def is_left_over(self, each: Reread, change: Change, *, is_mostly_undone: bool) -> bool:
        """Whether some of a revision is still there, and not just what has changed by itself."""
        was_young = each.age - each.days_disputed(change.column) <= self._young
        has_more_rows = any(c.measure == "rows" and not _is_a_loss(c) for c in each.changes)
        has_risen = change.measure in ("rows", "mean") and change.after > change.before
        is_late = was_young and has_risen and (has_more_rows or self.is_derived)
        moves = is_late or not self.days_seen or self.usual.days_with(change, each.age)
        return change.size > LEAST_EVERYWHERE and not (is_mostly_undone and moves)

    def _is_widespread(self, old: Sequence[Reread], alike: Sequence[Change]) -> bool:
        if len(old) < MANY:
            return False
        like, sizes = alike[0], [each.size_of(alike[0]) for each in old]
        least = _LEAST_CONTENT if like.measure == "content" else LEAST_EVERYWHERE
        least = max(least, _MARGIN * self.usual.typical(like) * self.advance)
        if (middle := median(sizes)) <= least:
            return False
        is_uniform = sum(abs(size - middle) <= 0.1 * middle for size in sizes) >= 0.8 * len(old)
        is_renamed = sum(change.is_rename for change in alike) >= 0.8 * len(alike)
        if is_renamed or (is_uniform and like.measure == "mean"):
            return True  # no business does the same to every period
        moves = self._is_first_day or self.usual.days_with(like, self._young + 1)
        if _is_a_loss(like) and moves:
            return sum(change.before - change.after for change in alike) > self.new_rows
        if not moves or (self._is_strict and not self.usual.keeps_changing(like)):
            return True
        return median(each.size_of(like) - self._growth(like, each.age) for each in old) > 0

    def _large(self, alike: Sequence[tuple[Reread, Change]]) -> list[tuple[Reread, Change]]:
        like = alike[0][1]
        large = [
            (each, change)
            for each, change in alike
            if change.size > LEAST_IN_ONE and like.measure != "content"
            if each.age > self._young or like.measure != "rows" or _is_a_loss(like)
            if like.measure == "mean" or change.size * each.rows > _FEW_ROWS or change.size >= 1
        ]
        unusual = {each for each, change in large if self._is_unusual(each, change)}
        if sum(each.age > self._young for each in unusual) >= MANY:  # so the others are too
            return [pair for pair in large if pair[0] in unusual or pair[0].age > self._young]
        return [
            p for p in large if (self._is_strict and p[0] in unusual) or self._has_lost_many(*p)
        ]

    def _has_lost_many(self, each: Reread, change: Change) -> bool:
        """Whether a partition came back so much shorter that it is news without any learning."""
        allowed = max(_MANY_LOST if each.age else _LATE_ROWS, self._usual_for(each, change))
        return self.is_partitioned and _is_a_loss(change) and change.size > allowed

    def _is_unusual(self, each: Reread, change: Change) -> bool:
        """Whether it is more than a period of that age changes by itself."""
        allowed = max(LEAST_EVERYWHERE, self._usual_for(each, change), self._leeway(each, change))
        return change.size > allowed

    def _usual_for(self, each: Reread, change: Change) -> float:
        return _MARGIN * self.usual.largest(change, each.age) * self.advance

    def _leeway(self, each: Reread, change: Change) -> float:
        """What one period may do while it is not known to stand still."""
        is_still = self._is_strict and not self.usual.days_with(change, each.age)
        if is_still or change.measure == "schema" or (change.column is None and change.size >= 1):
            return 0
        is_settled = self._is_strict and each.age > self._young
        may_grow = not is_settled or self.usual.keeps_changing(change)
        return min(self._growth(change, each.age), 1) * may_grow + _FEW_ROWS / each.rows

    def _growth(self, change: Change, age: int) -> float:
        """How much a period may change since the last reading, if it changes day after day."""
        if change.measure in ("schema", "content"):
            return change.measure == "content"
        is_late_rows = change.measure == "rows" and not _is_a_loss(change)
        return (_LATE_ROWS if is_late_rows else _GROWTH) * self.advance / max(age, 1)


def _is_in_most(periods: Sequence[Reread], like: Change) -> bool:
    """Whether half of them have such a change. Small ones count as if they were pooled."""
    changed = sum(each.size_of(like) > 0 for each in periods)
    pools = sum(min(each.rows / _POOL, 1) for each in periods)
    return 2 * changed >= len(periods) or (changed >= MANY and 2 * changed >= pools)


def _is_a_loss(change: Change) -> bool:
    return change.measure == "rows" and change.after < change.before


def _may_be_catching_up(change: Change) -> bool:
    """Whether it looks like late rows, a total that they raise, or a status that moves on."""
    if change.measure == "mean":
        return change.after > change.before and change.size > LEAST_EVERYWHERE
    return change.measure != "content"
