"""Metrics of one key in a table that has a row for each key in each period."""

from collections.abc import Iterator
from math import isnan

import numpy as np

from drift_watch.core.wording import quoted, relative
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.signals.entities import EntitySeries, entities_of
from drift_watch.monitoring.detection.signals.signal import Signal
from drift_watch.monitoring.metrics.metric import Description, Metric, MetricChange

_ALIKE = 0.3  # in logarithms


def _rows(timeline: Timeline) -> Iterator[Signal]:
    for entities in entities_of(timeline):
        yield from entities.row_signals()


def _renames(timeline: Timeline) -> Iterator[Signal]:
    for entities in entities_of(timeline):
        yield from entities.rename_signals()


def _values(timeline: Timeline) -> Iterator[Signal]:
    for entities in entities_of(timeline):
        for column in entities.columns:
            for scores in (entities.jumps(column), entities.blanks(column)):
                yield from entities.panel.worst(column, scores, "number", needs_complete=True)


def _totals(timeline: Timeline) -> Iterator[Signal]:
    has_one_row = not timeline.is_snapshots and (timeline.rows == 1).any()
    for entities in (*entities_of(timeline), *[EntitySeries(timeline, ())] * bool(has_one_row)):
        worst = entities.panel.worst
        for column in entities.columns:
            yield from worst(column, entities.falls(column), "number", needs_complete=True)
        for step, total, scores in entities.steps():
            yield from worst(step, scores, "number", needs_complete=True, others=(total,))


def _series(change: MetricChange) -> EntitySeries:
    keyed = change.now.profile.entities
    assert keyed, "its keys were tested"
    panels = ((each, each.panel) for each in entities_of(change.timeline))
    return next(e for e, p in panels if (p.by, p.is_hashed) == (keyed.by, keyed.is_hashed))


def _describe_rows(change: MetricChange) -> Description:
    if change.measured.observed:
        text = f"{change.where} has several rows, though it usually has one"
        return Description(text + change.and_others)
    return Description(f"{change.where} has no row, though it usually has one{change.and_others}")


def _describe_rename(change: MetricChange) -> Description:
    """It is a new name only if one of the new keys has carried on the old one's figures."""
    entities, old = _series(change), change.outlier.key
    new = entities.new_keys(change.position)
    before = change.timeline.lookback(entities.rows[:, old] > 0, 1)[change.position, 0]
    figures = [entities.figures(column) for column in entities.columns]
    gaps = np.abs(np.log([each[change.position, new] / each[before, old] for each in figures]))
    alike = (gaps < _ALIKE).sum(axis=0) if figures else np.zeros(len(new))
    heir = int(alike.argmax())
    is_heir = 2 * alike[heir] > np.isfinite(gaps[:, heir]).sum() > 0 if figures else False
    panel = entities.panel
    name = "another value" if panel.is_hashed else quoted(panel.keys[new[heir]])
    cause = LikelyCause("renamed", "a rename, because the new key has similar figures")
    text = f"{change.where} is gone, and {name} is new{change.and_others}"
    return Description(text, cause if is_heir else None)


def _describe_value(change: MetricChange) -> Description:
    observed, expected = change.outlier.observed, change.outlier.expected
    if isnan(observed) or not observed:
        column = change.now.profile.columns[change.signal.column or ""]
        missing = "null or not finite" if column.nans or column.infinities else "null"
        now = missing if observed else "0"
        text = f"the value is {now} where {change.where} (usually {change.expected})"
        return Description(text + change.and_others)
    usual = f"{relative(observed, expected)} the expected {change.expected}"
    text = f"the value is {change.observed} where {change.where}, {usual}{change.and_others}"
    return Description(text, _mixed_up(change))


def _mixed_up(change: MetricChange) -> LikelyCause | None:
    """The keys that jumped have, between them, just the figures that were expected of them."""
    entities, column = _series(change), change.signal.column or ""
    values = entities.figures(column)
    now, usual = (
        values[change.position],
        entities.panel.past(values, column, 3).median()[change.position],
    )
    now, usual = (np.log(each[(now > 0) & (usual > 0)]) for each in (now, usual))
    if not change.outlier.others or len(now) < 2:
        return None
    is_reordered = np.abs(np.sort(now) - np.sort(usual)).sum() < np.abs(now - usual).sum() / 5
    return LikelyCause("mixed_up", "values assigned to the wrong keys") if is_reordered else None


def _describe_total(change: MetricChange) -> Description:
    where = f" where {change.where}" if change.outlier.segment else ""
    if others := change.signal.others:
        grown = f"{others[0]} changed by {change.expected}, and the two usually agree"
        text = f"the value is {change.observed}{where}, but {grown}"
        return Description(text + change.and_others)
    # The period just before may have no value, and then the fall is from an earlier one.
    start = f" from {change.expected}" if change.outlier.expected > change.outlier.observed else ""
    fell = f"the value fell{start} to {change.observed}{where}"
    return Description(f"{fell}, though it is a running total{change.and_others}")


ENTITY_ROWS = Metric("entity_rows", "volume", _describe_rows, table_signals=_rows)
ENTITY_KEY = Metric("entity_key", "values", _describe_rename, table_signals=_renames)
ENTITY_VALUE = Metric(
    "entity_value", "level", _describe_value, table_signals=_values, reveals="value"
)
RUNNING_TOTAL = Metric(
    "running_total", "level", _describe_total, table_signals=_totals, reveals="value"
)
