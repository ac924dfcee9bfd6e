"""Which earlier runs a run is held against."""

from collections.abc import Sequence

from drift_watch.drift.finding import Run

MIN_HISTORY = 7
_MIN_SAME_WEEKDAYS = 3
_SAME_WEEKDAYS = 8
_LATEST = 28


def in_good_order(earlier: Sequence[Run], column: str | None) -> list[Run]:
    """The runs that may serve as the baseline of one column, or of the table."""
    return [
        run
        for run in earlier
        if run.complete
        and column not in run.set_aside
        and (column is None or (run.profile.rows and column in run.profile.columns))
    ]


def comparable(run: Run, baseline: Sequence[Run]) -> list[Run]:
    """The latest runs of the same weekday, if the data is daily and there are enough."""
    if run.period.is_daily:
        weekday = run.period.start.weekday()
        same = [other for other in baseline if other.period.start.weekday() == weekday]
        if len(same) >= _MIN_SAME_WEEKDAYS:
            return same[-_SAME_WEEKDAYS:]
    return list(baseline[-_LATEST:])


def latest_comparable(run: Run, earlier: Sequence[Run], column: str | None) -> Run:
    """The run that Scope holds `run` against."""
    return comparable(run, in_good_order(earlier, column) or earlier)[-1]
