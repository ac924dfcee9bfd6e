"""Metrics of how large a column's numbers are, by themselves and against other columns."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from drift_watch.core.wording import figure, relative, share
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.signals.columns import (
    LATEST,
    ColumnSeries,
    ReadFigure,
    rows_with,
)
from drift_watch.monitoring.detection.signals.relations import ratios_and_sums
from drift_watch.monitoring.detection.signals.signal import Signal, exponential, logarithm, off_if
from drift_watch.monitoring.detection.signals.tally_labels import magnitude_steps
from drift_watch.monitoring.metrics.gravity import minor_without_a_cause
from drift_watch.monitoring.metrics.metric import ColumnFigure, Description, Metric, MetricChange
from drift_watch.warehouse.profiling.profile import QUANTILES, ColumnProfile

_LEAST_LEVEL = 0.1  # of the mean, and of the standard deviation
_LEAST_SIZE = 0.14  # in logarithms, so about 15%
_SMOOTH_QUANTILES = 50  # with fewer values a quantile jumps from one to the next


def _negatives(profile: ColumnProfile) -> int | None:
    return rows_with(profile.magnitudes, lambda band: band[0] == "-")


def _zeros(profile: ColumnProfile) -> int | None:
    return rows_with(profile.magnitudes, lambda band: band == "0")


def _describe_negatives(change: MetricChange) -> Description:
    is_flip = change.measured.expected < 0.05 < change.measured.observed
    cause = LikelyCause("flipped_sign", "a flipped sign") if is_flip else None
    return Description(change.against_usual("of values are negative"), cause)


def _mean(column: ColumnSeries) -> Iterator[Signal]:
    if "number" not in column.kinds:
        return
    timeline, root = column.timeline, column.root_of_rows
    mean, std = column.series(lambda p: p.mean), column.series(lambda p: p.std)
    usable = timeline.is_healthy(column.name) & ~np.isnan(mean)
    usual_mean = np.abs(timeline.latest(mean, LATEST, usable).median())
    usual_std = timeline.latest(std, LATEST, usable).median()
    # A few huge values move the mean and the spread together, and say nothing of the level.
    outliers = 3 * std / root * (std > 2 * usual_std)
    least = np.fmax(_LEAST_LEVEL * np.fmax(usual_mean, usual_std), np.fmax(outliers, 1e-9))
    chance = np.fmax(usual_std, std) / root * (1 + 5 / root**2)  # a few rows understate the spread
    yield column.level(mean, least + column.off_if_counter, chance=chance)


def _size(
    read: ReadFigure, is_jumpy: ReadFigure, noise: float, column: ColumnSeries
) -> Iterator[Signal]:
    """A figure that is compared by ratio. `noise` is its standard error for a single row.

    Where it is jumpy it is not judged, but stays in the baseline, which must know every weekday.
    """
    if "number" in column.kinds:
        least = _LEAST_SIZE + column.off_if_counter + off_if(column.series(is_jumpy) > 0)
        sizes = logarithm(column.series(read))
        yield column.level(sizes, least, chance=noise / column.root_of_rows, shown=exponential)


def _has_both_signs(profile: ColumnProfile) -> bool:
    """Around zero, a tiny move changes the typical size many times."""
    negative = (_negatives(profile) or 0) / max(sum((profile.magnitudes or {}).values()), 1)
    return 0.1 < negative < 0.9


def _quantile(profile: ColumnProfile, at: float) -> float | None:
    return profile.quantiles[QUANTILES.index(at)] if profile.quantiles else None


def _describe_level(name: str, change: MetricChange) -> Description:
    what = "the value" if change.now.profile.rows == 1 else name
    ratio = relative(change.measured.observed, change.measured.expected)
    return Description(f"{what} is {change.observed}, {ratio} the usual {change.expected}")


def _magnitudes(column: ColumnSeries) -> Iterator[Signal]:
    tallies = [p.magnitudes if p else None for p in column.profiles("number")]
    for moved in column.movements("magnitudes", tallies, neighbours=magnitude_steps):
        yield moved.at_once(moved.new, 0.02, moved.unseen + column.off_if_counter)
        yield moved.when_complete(moved.surge, 0.03 + column.off_if_counter + column.off_if_few)


def _describe_magnitudes(change: MetricChange) -> Description:
    bands = change.tally()
    band = float(bands.most_risen())
    bulk = float(max(bands.usual, key=bands.usual.__getitem__, default="0"))
    is_far_out = band and bulk and not 1 / 50 < abs(band / bulk) < 50  # about a hundredfold
    cause = LikelyCause("unit_of_some_rows", "some rows in another unit") if is_far_out else None
    what = f"of values are of an unusual size, mostly around {figure('number', band)}"
    return Description(change.against_usual(what), cause)


def _describe_relation(change: MetricChange) -> Description:
    column, others = change.signal.column, " and ".join(change.signal.others)
    if len(change.signal.others) == 1:
        ratio = f"{change.observed} (usually {change.expected})"
        return Description(f"the ratio of {column} to {others} is {ratio}")
    gap = share(abs(change.measured.observed - change.measured.expected))
    usual = f"one of {column}, {others} is usually the sum of the other two"
    return Description(f"{usual}, but is now off by {gap}")


NEGATIVE_SHARE = Metric(
    "negative_share",
    "level",
    _describe_negatives,
    lambda column: column.share_of("number", _negatives, follows_calendar=True),
)
ZERO_SHARE = Metric(
    "zero_share",
    "level",
    lambda change: Description(change.against_usual("of values are 0")),
    lambda column: column.share_of("number", _zeros, follows_calendar=True),
)
MEAN = Metric(
    "mean",
    "level",
    partial(_describe_level, "the mean"),
    _mean,
    daily=[ColumnFigure("mean", lambda p, _: p.mean, merge="mean")],
    reveals="average",
)
TYPICAL_SIZE = Metric(
    "typical_size",
    "level",
    partial(_describe_level, "the typical size (geometric mean)"),
    partial(_size, lambda p: p.geometric_mean, _has_both_signs, 2),
    daily=[ColumnFigure("median", lambda p, _: _quantile(p, 0.5))],
    reveals="average",
)
UPPER_RANGE = Metric(
    "upper_range",
    "level",
    partial(_describe_level, "the 95th percentile"),
    partial(_size, lambda p: _quantile(p, 0.95), lambda p: p.distinct < _SMOOTH_QUANTILES, 3),
    daily=[
        ColumnFigure("std", lambda p, _: p.std),
        ColumnFigure("min", lambda p, _: p.min, merge="min"),
        ColumnFigure("max", lambda p, _: p.max, merge="max"),
    ],
    reveals="value",
)
MAGNITUDE = Metric(
    "magnitude", "level", _describe_magnitudes, _magnitudes, gravity=minor_without_a_cause
)
RELATION = Metric("relation", "level", _describe_relation, table_signals=ratios_and_sums)
