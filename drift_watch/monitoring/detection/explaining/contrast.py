"""Compare a period with earlier ones: which to compare with, and which values came or went."""

from collections import defaultdict
from collections.abc import Sequence

from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.monitoring.detection.signals.movement import RARE
from drift_watch.monitoring.detection.signals.signal import TallyKind
from drift_watch.warehouse.profiling.profile import ColumnProfile

BaselineProfiles = Sequence[tuple[PeriodProfile, ColumnProfile]]


class Contrast:
    """Shares are of all the period's rows."""

    def __init__(
        self, current: PeriodProfile, column: str, baseline: BaselineProfiles, tally: TallyKind
    ) -> None:
        profile = current.profile.columns[column]
        self.now = _shares(current, profile, tally)
        if tally == "values":  # which cannot be compared with hashes
            baseline = [(each, p) for each, p in baseline if p.sensitive == profile.sensitive]
        earlier = [_shares(each, p, tally) for each, p in baseline]
        self.usual: dict[str, float] = defaultdict(float)
        self.seen_in: dict[str, float] = defaultdict(float)
        for shares in earlier:
            for label, share in shares.items():
                self.usual[label] += share / len(earlier)
                self.seen_in[label] += 1 / len(earlier)

    def new(self) -> list[str]:
        """Labels that are unknown or rare, the most frequent first."""
        rare = (label for label in self.now if self.seen_in.get(label, 0) <= RARE)
        return sorted(rare, key=lambda label: -self.now[label])

    def gone(self) -> list[str]:
        regular = (label for label, seen in self.seen_in.items() if seen > 0.9)
        return sorted((label for label in regular if label not in self.now), key=self.change)

    def change(self, label: str) -> float:
        return self.now.get(label, 0) - self.usual.get(label, 0)

    def most_risen(self) -> str:
        """The most frequent new label or, if none is new, the one that gained most."""
        return (self.new() or self.by_change()[::-1])[0]

    def by_change(self) -> list[str]:
        """From the label that lost most to the one that gained most."""
        return sorted(sorted({*self.now, *self.usual}), key=self.change)


def _shares(current: PeriodProfile, profile: ColumnProfile, tally: TallyKind) -> dict[str, float]:
    counts: dict[str, int] = getattr(profile, tally) or {}
    return {label: count / current.profile.rows for label, count in counts.items()}


def latest_comparable(
    current: PeriodProfile, earlier: Sequence[PeriodProfile], column: str | None
) -> PeriodProfile:
    """The latest healthy period, of the same weekday and hour if there is one."""
    healthy = [
        other
        for other in earlier
        if other.complete
        and column not in other.set_aside
        and (column is None or (other.profile.rows and column in other.profile.columns))
    ] or list(earlier)
    start = current.period.start
    same_hour = [other for other in healthy if other.period.start.hour == start.hour]
    same_day = [other for other in same_hour if other.period.start.weekday() == start.weekday()]
    is_short = not current.period.is_snapshot and (current.period.end - start).days < 2
    return ((same_day or same_hour or healthy) if is_short else healthy)[-1]
