"""The metric of how values are written: their shapes, their padding and their length."""

from collections.abc import Iterator

import numpy as np

from drift_watch.core.wording import shaped, share
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.signals.columns import ColumnSeries, rows_with
from drift_watch.monitoring.detection.signals.signal import Signal, exponential, logarithm, off_if
from drift_watch.monitoring.detection.signals.tally_labels import character_classes
from drift_watch.monitoring.metrics.metric import ColumnFigure, Description, Metric, MetricChange

_PERIODS_TO_LEARN = 7
_CAUSE = LikelyCause("format", "a change of format")


def _signals(column: ColumnSeries) -> Iterator[Signal]:
    if column.may_be_personal:  # it keeps no values, but their length shows text cut or hashed
        lengths = logarithm(column.series(lambda p: p.mean_length if p.may_be_personal else None))
        least = 0.1 + 1 / np.sqrt(np.fmax(column.series(lambda p: p.distinct), 1)) / 3
        yield column.signal(lengths, least, "number", needs_complete=True, shown=exponential)
    yield from column.share_of("text", lambda p: rows_with(p.shapes, _is_padded), least=0.05)
    yield from _text_shapes(column)
    # Any number may happen to be round, so only finer fractions than usual are news.
    fractions = [
        {shape: n for shape, n in p.shapes.items() if shape != "9.99"} if p and p.shapes else None
        for p in column.profiles("number")
    ]
    for moved in column.movements("shapes", fractions):
        yield moved.at_once(moved.new, 0.02)


def _is_padded(shape: str) -> bool:
    return shape != shape.strip()


def _text_shapes(column: ColumnSeries) -> Iterator[Signal]:
    texts = column.profiles("text", "boolean")
    classes = [character_classes(p.shapes) if p and p.shapes else None for p in texts]
    for moved in column.movements("shapes", classes):
        yield moved.at_once(np.minimum(moved.new, 1), 0.02)
    # Where every value is listed, its shape has nothing to add, unless the values' history is
    # short because the periods before kept only hashes.
    is_hashed = [bool(p and p.sensitive) for p in texts]
    is_listed = [
        bool(p and len(p.values or ()) == p.distinct)
        and not any(is_hashed[max(n - _PERIODS_TO_LEARN, 0) : n + 1])
        for n, p in enumerate(texts)
    ]
    for moved in column.movements("shapes", [p.shapes if p else None for p in texts]):
        yield moved.at_once(moved.new, 0.03, moved.unseen + off_if(is_listed))
        yield moved.when_complete(moved.mix, 0.12 + moved.chance + off_if(is_listed))


def _describe(change: MetricChange) -> Description:
    if change.signal.tally:
        shapes = change.tally()
        shape = shapes.most_risen()
        now, usual = share(shapes.now.get(shape, 0)), share(shapes.usual.get(shape, 0))
        text = f"{now} of rows are {shaped(shape)} (usually {usual})"
        return Description(text, _CAUSE, shape)
    if change.signal.unit == "share":
        return Description(change.against_usual("of values begin or end with a space"))
    return Description(f"values are {change.against_usual('characters long on average')}", _CAUSE)


_MEAN_LENGTH = ColumnFigure("mean_length", lambda p, _: p.mean_length, merge="mean")
FORMAT = Metric("format", "format", _describe, _signals, daily=[_MEAN_LENGTH])
