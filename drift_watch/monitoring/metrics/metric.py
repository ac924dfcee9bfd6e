"""What a metric consists of. Each is defined in its family's file, and listed in `registry`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from drift_watch.core.periods import Segment
from drift_watch.core.wording import Unit, figure, quoted
from drift_watch.monitoring.detection.calendar.timeline import Timeline
from drift_watch.monitoring.detection.explaining.causes import LikelyCause
from drift_watch.monitoring.detection.explaining.contrast import Contrast
from drift_watch.monitoring.detection.explaining.location import Location
from drift_watch.monitoring.detection.finding import DriftKind, Finding, Measurement
from drift_watch.monitoring.detection.signals.columns import ColumnSeries
from drift_watch.monitoring.detection.signals.signal import Outlier, Signal
from drift_watch.monitoring.metrics.gravity import Gravity, gravity_by_size
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile


class MetricChange:
    """What a metric's `describe` is given: an unusual measurement, and the profiles behind it."""

    column_cause: LikelyCause | None = None  # that the whole column shows, whatever the metric

    def __init__(
        self, measured: Measurement, signal: Signal, timeline: Timeline, position: int, lag: int
    ) -> None:
        self.measured = measured
        self.signal = signal
        self.timeline = timeline
        self.position = position
        self.now = timeline.periods[position]
        self.baseline = timeline.baseline(position, signal.column, lag)
        self.observed = figure(measured.unit, measured.observed)
        self.expected = figure(measured.unit, measured.expected)

    @cached_property
    def outlier(self) -> Outlier:
        assert self.signal.outlier, "only a metric of segments or entities asks"
        return self.signal.outlier(self.position)

    @property
    def where(self) -> str:
        return segment_in_words(self.outlier.segment)

    @property
    def and_others(self) -> str:
        count = self.outlier.others
        verb = "key is" if count == 1 else "keys are"
        return f"; {count:,} other {verb} also affected" if count else ""

    def against_usual(self, what: str) -> str:
        return f"{self.observed} {what} (usually {self.expected})"

    def tally(self) -> Contrast:
        """The tally that the signal follows, beside its usual state."""
        column, tally = self.signal.column or "", self.signal.tally or "values"
        return Contrast(self.now, column, self.baseline, tally)


def segment_in_words(segment: Segment) -> str:
    return " and ".join(f"{by} = {quoted(v) if v else '(a hidden value)'}" for by, v in segment)


class Description(NamedTuple):
    text: str  # it follows the column's name, and has no full stop
    cause: LikelyCause | None = None
    value: str | None = None  # the value or shape that it is mostly about
    location: Location | None = None


class TableFigure(NamedTuple):
    """A number kept for each day of a table, under the name that `checks` and backtests use."""

    name: str
    read: Callable[[Sequence[TableProfile]], float | None]  # from all of the day's profiles
    unit: Unit


class ColumnFigure(NamedTuple):
    """The same for each column. Without `merge`, a day of several profiles has none."""

    name: str
    read: Callable[[ColumnProfile, int], object]  # given the rows too; only a number is kept
    unit: Unit = "number"
    merge: Literal["mean", "min", "max"] | None = None


@dataclass(frozen=True)
class Metric:
    """One thing that the detector measures, with all that is particular to it."""

    name: str  # of its findings
    kind: DriftKind  # which users mute it by
    describe: Callable[[MetricChange], Description] | None = None  # needed if it has signals
    column_signals: Callable[[ColumnSeries], Iterable[Signal]] = lambda _: ()
    table_signals: Callable[[Timeline], Iterable[Signal]] = lambda _: ()
    gravity: Callable[[Finding], Gravity] = gravity_by_size
    daily: Sequence[TableFigure | ColumnFigure] = ()  # a check on one gives a finding of this
    # What its figures give away of a personal column, so that a purge removes them.
    reveals: Literal["average", "value"] | None = None

    def finding(
        self, measured: Measurement, description: Description, size: float = 1, **more: Any
    ) -> Finding:
        """The finding for a measurement of this metric. `more` sets its other fields."""
        code, cause, parameter = description.cause or (None, None, None)
        subject = "rows" if measured.column is None else measured.column
        sentence = f"{subject}: {description.text}." + (f" Looks like {cause}." if cause else "")
        if segment := description.location:
            part = "All" if segment.is_all else "Most"
            where = segment_in_words(segment.segment)
            sentence += f" {part} of the change is in rows where {where}."
            more |= {"segment": segment.segment, "is_confined": segment.is_all}
        return Finding(
            **dict(measured),
            kind=self.kind,
            size=round(size, 2),
            sentence=sentence,
            cause=cause,
            cause_code=code,
            cause_parameter=parameter,
            value=description.value,
            **more,
        )
