"""Metrics of which values a column holds: new ones, lost ones, their mix, and repeats in a key."""

from collections.abc import Iterator

import numpy as np

from drift_watch.core.wording import quoted, share
from drift_watch.monitoring.detection.explaining.causes import LikelyCause, respelling
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.finding import Finding, Measurement
from drift_watch.monitoring.detection.signals.columns import LATEST, ColumnSeries
from drift_watch.monitoring.detection.signals.signal import Signal, least_share
from drift_watch.monitoring.detection.signals.tally_labels import spelling_of
from drift_watch.monitoring.metrics.gravity import minor_without_a_cause
from drift_watch.monitoring.metrics.metric import ColumnFigure, Description, Metric, MetricChange

_MOST_CODES = 12  # so few different numbers are codes, not measures
_LEAST_TAKEOVER = 0.15


def _new(column: ColumnSeries) -> Iterator[Signal]:
    for moved in column.text_values:
        yield moved.at_once(moved.new, 0.02, moved.unseen)
        yield moved.at_once(moved.respelt, 0.005)
    for moved in column.number_values:
        is_code = [bool(p and p.distinct <= _MOST_CODES) for p in column.profiles("number")]
        least = np.where(is_code, 0.02, 0.15) + moved.unseen
        yield moved.when_complete(moved.new, least + column.off_if_counter + column.off_if_few)


def _gone(column: ColumnSeries) -> Iterator[Signal]:
    for moved in column.text_values:
        yield moved.when_complete(moved.gone, 0.008)
    for moved in column.number_values:
        yield moved.when_complete(moved.gone, 0.05 + column.off_if_counter + column.off_if_few)


def _mix(column: ColumnSeries) -> Iterator[Signal]:
    if column.may_be_personal:  # it keeps no values, but shows when one of them takes over
        shares = column.shares(lambda p: p.most_frequent if p.may_be_personal else None)
        least = least_share(_LEAST_TAKEOVER, column.present, 5)
        yield column.signal(shares, least, rises_only=True, needs_complete=True)
    for moved in column.text_values:
        yield moved.when_complete(moved.mix, 0.12 + moved.chance)
    for moved in column.number_values:
        least = 0.2 + moved.chance + column.off_if_counter + column.off_if_few
        yield moved.when_complete(moved.mix, least)


def _repeats(column: ColumnSeries) -> Iterator[Signal]:
    """A column whose values seldom repeat, such as a key, and then do."""
    timeline = column.timeline
    rows = column.present * (1 - timeline.duplicate_shares)
    distinct = column.series(lambda p: p.distinct)
    repeats = np.maximum(1 - distinct / np.where(rows >= 20, rows, np.nan), 0)
    usable = timeline.is_healthy(column.name) & ~np.isnan(repeats)
    is_key = timeline.latest(repeats, LATEST, usable).largest() < 0.2
    yield column.signal(repeats, np.where(is_key, 0.5, np.inf), rises_only=True)


def _describe_new(change: MetricChange) -> Description:
    if _is_hidden(change):
        return Description(change.against_usual("of rows have values not seen before"))
    values = change.tally()
    if not values.new():
        return _describe_mix(change)
    top, *others = values.new()
    text = f"{share(values.now[top])} of rows are {quoted(top)}"
    text += f", {'rarely' if top in values.seen_in else 'never'} seen before"
    if others:
        text += f", and {share(sum(values.now[label] for label in others))} have other new values"
    ranked = values.by_change()
    kin = [label for label in ranked if label != top and spelling_of(label) == spelling_of(top)]
    loser = (kin or ranked)[0]
    if values.change(loser) <= -0.5 * values.now[top]:
        text += f"; {_moved(values, loser)}"
    return Description(text, respelling(values), top)


def _describe_gone(change: MetricChange) -> Description:
    if _is_hidden(change):
        what = "of rows would normally have values that no longer appear"
        return Description(change.against_usual(what))
    values = change.tally()
    if not values.gone():
        return _describe_mix(change)
    top, *others = values.gone()
    more = f", along with {len(others)} more" if others else ""
    text = f"{quoted(top)} has disappeared{more}; it is usually {share(values.usual[top])} of rows"
    return Description(text, value=top)


def _describe_mix(change: MetricChange) -> Description:
    if not change.signal.tally:
        return Description(change.against_usual("of values are identical"))
    if _is_hidden(change):
        return Description(change.against_usual("of rows have shifted to other values"))
    values = change.tally()
    ranked = values.by_change()
    text = f"{_moved(values, ranked[-1])} of rows, and {_moved(values, ranked[0])}"
    return Description(text, value=ranked[-1])


def _is_hidden(change: MetricChange) -> bool:
    return change.now.profile.columns[change.signal.column or ""].sensitive


def _moved(values: Contrast, label: str) -> str:
    was, now = share(values.usual.get(label, 0)), share(values.now.get(label, 0))
    return f"{quoted(label)} {'rose' if values.change(label) > 0 else 'fell'} from {was} to {now}"


def lost_with_rows(gone: Measurement, value: str) -> Finding:
    """The finding for a value that went missing together with rows."""
    usual = share(gone.observed)
    text = f"{quoted(value)} has disappeared; values now gone are usually {usual} of rows"
    cause = LikelyCause("lost_rows", "the missing rows are the ones with this value")
    return GONE_VALUES.finding(gone, Description(text, cause, value), gone.observed / gone.high)


NEW_VALUES = Metric("new_values", "values", _describe_new, _new)
GONE_VALUES = Metric("gone_values", "values", _describe_gone, _gone)
VALUE_MIX = Metric("value_mix", "values", _describe_mix, _mix, gravity=minor_without_a_cause)
DISTINCT_SHARE = Metric(
    "distinct_share",
    "values",
    lambda change: Description(change.against_usual("of values are duplicates")),
    _repeats,
    daily=[ColumnFigure("distinct", lambda p, _: p.distinct, "count")],
)
STALLED = Metric("stalled", "values", gravity=lambda _: "major")
