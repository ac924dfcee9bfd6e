"""The earlier period that Scope compares a period with."""

from collections.abc import Sequence

from drift_watch.monitoring.detection.finding import PeriodProfile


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
