"""A revision as a finding. Its figures are one period's, and its sentence speaks of them all."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from statistics import fmean

from drift_watch.core.periods import Period
from drift_watch.core.wording import Unit, figure, quoted, relative, share
from drift_watch.monitoring.detection.finding import Finding, Measurement
from drift_watch.monitoring.metrics.metric import Description
from drift_watch.monitoring.metrics.registry import METRICS
from drift_watch.monitoring.revisions.changes import Change

_EXACT = 10  # the size of a finding that has no expected range to be outside of
_UNITS: dict[str, Unit] = {"rows": "count", "mean": "number", "schema": "number"}
_HOURS_IN = {"hour": (1, 1), "day": (22, 26), "week": (166, 170), "month": (670, 746)}


def finding_of(change: Change, text: str, metric: str | None = None) -> Finding:
    """The finding for one period's change. `text` follows the column's name."""
    if metric is None and change.measure in ("value_mix", "content"):
        metric = "new_values" if change.is_rename else "value_mix"
    figures = dict.fromkeys(("expected", "low", "high"), change.before) | {"observed": change.after}
    measured = Measurement(
        column=change.column,
        metric=metric or change.measure,
        unit=_UNITS.get(change.measure, "share"),
        **figures,
    )
    is_schema = change.measure == "schema"
    more = {"schema_change": "retyped" if change.gained else "removed"} if is_schema else {}
    description = Description(text, value=None if is_schema else change.gained)
    return METRICS[measured.metric].finding(measured, description, _EXACT, revision=True, **more)


def period_noun(periods: Sequence[Period]) -> str:
    """What to call one of a table's periods, given those that have rows."""
    if len(periods) > 1 and all(each.is_daily and each.start.day == 1 for each in periods):
        return "month"  # a monthly table that dates each month by its first day
    hours = (periods[0].end - periods[0].start) / timedelta(hours=1)
    return next((noun for noun, (low, high) in _HOURS_IN.items() if low <= hours <= high), "period")


def extent(noun: str, revised: int, compared: int) -> str:
    """Such as "all 120 days", or "3 of 120 days"."""
    if revised == 1:
        return f"this {noun}"
    if revised < compared:
        return f"{revised:,} of {compared:,} {noun}s"
    return f"both {noun}s" if revised == 2 else f"all {revised:,} {noun}s"


def in_words(alike: Sequence[Change], where: str) -> str:
    """What changes of one kind amount to, in the periods or the table that `where` names."""
    like = alike[0]
    before, after = fmean(c.before for c in alike), fmean(c.after for c in alike)
    match like.measure:
        case "rows" if after < before:
            return f"{share(1 - after / before)} of rows are gone from {where}"
        case "rows":
            return f"there are {share(after / before - 1)} more rows than before in {where}"
        case "schema" if like.gained:
            return f"its type changed from {like.lost} to {like.gained} in {where}"
        case "schema":
            return f"the column is gone from {where}"
        case "null_share":
            return f"nulls went from {share(before)} to {share(after)} of rows in {where}"
        case "mean" if min(before, after) <= 0:
            was, now = figure("number", before), figure("number", after)
            return f"its average went from {was} to {now} in {where}"
        case "mean":
            former = f"{relative(after, before)} the previous {figure('number', before)}"
            return f"its average is {former} in {where}"
        case "clock":
            return f"{share(after)} of its times moved to another hour in {where}"
    [((lost, gained), _)] = Counter((c.lost, c.gained) for c in alike).most_common(1)
    if lost is None or gained is None:
        return f"its values have changed in {where}"
    if like.is_rename:
        return f"{quoted(lost)} became {quoted(gained)} in {share(after)} of rows, in {where}"
    mostly = f"mostly from {quoted(lost)} to {quoted(gained)}"
    return f"{share(after)} of rows changed in {where}, {mostly}"
