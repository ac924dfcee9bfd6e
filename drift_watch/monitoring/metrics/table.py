"""Metrics of the table as a whole: lost or replayed rows, and columns that come, go or change."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from drift_watch.core.wording import figure, relative
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.fields import NESTED
from drift_watch.monitoring.detection.finding import Finding, Measurement
from drift_watch.monitoring.detection.signals.signal import Signal, least_share, logarithm
from drift_watch.monitoring.metrics.gravity import FAR_OUT, Gravity, gravity_of_a_level
from drift_watch.monitoring.metrics.metric import Description, Metric, MetricChange, TableFigure
from drift_watch.warehouse.profiling.profile import TableProfile

_LEAST_VOLUME = 0.18  # in logarithms: about 16% down, or 20% up
_LEAST_DUPLICATES = 0.03
_LOST_ROWS = 0.25
_REPLAY = LikelyCause("replay", "rows that were loaded more than once")


def _rows(timeline: Timeline) -> Iterator[Signal]:
    """Empty periods are left to `absences`. An incomplete one is scaled by its age."""
    rows, scale = timeline.rows, timeline.days * timeline.share_arrived
    if timeline.is_snapshots:  # the table grows, so what counts is the step from the last one
        before = timeline.latest(rows, 1, timeline.is_healthy(None)).median()
        before[0] = rows[0]
        values, least = rows - before, np.fmax(0.15 * before, 1.1 * np.sqrt(before))
    else:
        values = logarithm(rows / scale)
        least = np.maximum(_LEAST_VOLUME, 1.1 / np.sqrt(np.maximum(rows, 1)))

    def shown(value: float, position: int) -> float:
        if timeline.is_snapshots:
            return max(value + float(before[position]), 0)
        return math.exp(value) * float(scale[position])

    ones, follows_calendar = np.ones(len(rows)), not timeline.is_snapshots
    yield Signal(None, ones, values, least, "count", follows_calendar=follows_calendar, shown=shown)


def _describe_rows(change: MetricChange) -> Description:
    so_far = "" if change.now.complete else " so far"
    ratio = relative(change.measured.observed, change.measured.expected)
    text = f"{change.observed}{so_far}, which is {ratio} the expected {change.expected}"
    return Description(text)


def _gravity_of_rows(finding: Finding) -> Gravity:
    if not finding.observed:
        return "minor" if finding.is_doubtful else "severe"
    is_loss = finding.observed <= (1 - _LOST_ROWS) * finding.expected
    return "major" if is_loss and finding.size >= FAR_OUT else "minor"


def expected_rows(count: float) -> str:
    """Such as "about 40 were expected"."""
    rows = figure("count", max(count, 1))
    return f"about {rows} {'was' if rows == '1' else 'were'} expected"


def no_rows(rows: Measurement, doubt: str | None = None) -> Finding:
    """The finding for a period that is empty, and should not be."""
    text = f"none arrived, but {expected_rows(rows.expected)}"
    text += f". That may be normal, because {doubt}" if doubt else ""
    return ROWS.finding(rows, Description(text), is_doubtful=bool(doubt))


def _duplicates(timeline: Timeline) -> Iterator[Signal]:
    rows = timeline.rows
    shares = np.where(rows > 0, timeline.duplicate_shares, np.nan)
    # Where rows are alike by nature, more rows alone make for a larger share of duplicates.
    usual = timeline.latest(shares, 14, timeline.is_healthy(None)).median()
    least = least_share(_LEAST_DUPLICATES, rows) + np.nan_to_num(usual)
    yield Signal(None, rows, shares, least, rises_only=True)


def _daily_duplicates(profiles: Sequence[TableProfile]) -> float | None:
    rows = sum(profile.rows for profile in profiles)
    return sum(profile.duplicates for profile in profiles) / rows if rows else None


def changed_column(column: str, before: str | None, after: str | None) -> Finding:
    """The finding for a column with these two types. It has none where it is not there."""
    if before and after:
        change, text = "retyped", f"its type changed from {before} to {after}"
    elif after:
        change, text = "added", "the column is new"
    else:
        change, text = "removed", "the column is gone"
    changed = Measurement(column=column, metric="schema", observed=1, expected=0, low=0, high=0)
    return SCHEMA.finding(changed, Description(text), schema_change=change)


def lost_with_the_store(column: str | None, *, can_be_read: bool) -> Finding:
    """The finding that stands for one which was in a store that has been lost."""
    text = "it had an open incident when drift-watch's store was lost"
    if not can_be_read:
        text += ". Its earlier figures were lost too, so a fix cannot be confirmed."
        text += " Once the data is right, answer one-off"
    lost = Measurement(column=column, metric=LOST.name, observed=1, expected=0, low=0, high=0)
    return LOST.finding(lost, Description(text), revision=not can_be_read)


NESTED_FIELD = Metric(NESTED, "values", gravity=gravity_of_a_level, reveals="value")
LOST = Metric("lost_store", "values", gravity=lambda _: "major")
ROWS = Metric(
    "rows",
    "volume",
    _describe_rows,
    table_signals=_rows,
    gravity=_gravity_of_rows,
    daily=[TableFigure("rows", lambda profiles: sum(p.rows for p in profiles), "count")],
)
DUPLICATE_SHARE = Metric(
    "duplicate_share",
    "volume",
    lambda c: Description(c.against_usual("are duplicates"), _REPLAY),
    table_signals=_duplicates,
    daily=[TableFigure("duplicate_share", _daily_duplicates, "share")],
)
SCHEMA = Metric(
    "schema", "schema", gravity=lambda f: "minor" if f.schema_change == "added" else "severe"
)
