"""What the detector takes, and what it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isclose
from typing import Any, Literal, get_args

from drift_watch.core.documents.blocks import Chart
from drift_watch.core.periods import Period, Segment
from drift_watch.core.records import Record
from drift_watch.core.wording import Unit
from drift_watch.warehouse.profiling.profile import TableProfile

_ALIKE = 0.25  # how far the sizes of one change may differ from table to table
_NOISE = 0.05  # of a level that is compared with other periods

DriftKind = Literal["volume", "schema", "nulls", "values", "format", "level", "time"]
SchemaChange = Literal["added", "removed", "retyped"]
CauseCode = Literal[
    "letter_case",
    "padding",
    "punctuation",
    "format",
    "default_for_null",  # its parameter is the default, if that may be shown
    "unit",  # the factor
    "unit_of_some_rows",
    "flipped_sign",
    "clock",  # the hours
    "swap",  # the other column
    "replay",
    "lost_rows",
    "stale",
    "truncation",
    "renamed",  # a key of a table with one row for each
    "mixed_up",
]
DetectionStatus = Literal["learning", "steady", "drift"]
Sensitivity = Literal["low", "normal", "high"]

RECENT = 28  # periods that a measurement keeps for its chart
EVERY_KIND: frozenset[DriftKind] = frozenset(get_args(DriftKind))

ROW_COUNTS = frozenset({"rows", "segment_rows", "entity_rows"})  # the metrics that count rows

_WIDTHS: dict[Sensitivity, float] = {"low": 1.5, "normal": 1.0, "high": 0.7}


class Arrival(Record):
    """How many of a period's rows were in, so many hours after it ended."""

    hours: float
    rows: int


class PeriodProfile(Record):
    """One period of a table, as profiled."""

    period: Period
    profile: TableProfile
    complete: bool = True  # false while rows are still to come
    arrivals: tuple[Arrival, ...] = ()  # at each reading, for a table whose rows come late
    # Columns that had drift, and so stay out of baselines. None is the table itself.
    set_aside: tuple[str | None, ...] = ()


class Measurement(Record):
    """One metric of a period, beside what is expected from earlier periods."""

    column: str | None  # None for the table as a whole
    metric: str  # a key of METRICS
    unit: Unit = "number"
    observed: float
    expected: float
    low: float
    high: float
    recent: tuple[float, ...] = ()  # the same metric in the latest periods, oldest first

    @property
    def is_unusual(self) -> bool:
        return not self.low <= self.observed <= self.high

    @property
    def chart(self) -> Chart:
        return Chart(self.unit, self.recent, self.observed)

    def relative(self) -> "Measurement":
        """A copy with each level as a multiple of the usual, so that it reveals no value."""
        if self.unit != "number":
            return self
        scale = abs(self.expected) or abs(self.observed) or 1
        levels = ("observed", "expected", "low", "high")
        update: dict[str, object] = {n: round(getattr(self, n) / scale, 4) for n in levels}
        update["recent"] = tuple(round(level / scale, 4) for level in self.recent)
        return self.model_copy(update=update)


class Finding(Measurement):
    """A measurement that is drift. `sentence` and `cause` are for people; logic reads the codes."""

    kind: DriftKind
    size: float  # how far out it is: 1 is the edge of the expected range
    sentence: str
    cause: str | None = None
    cause_code: CauseCode | None = None
    cause_parameter: str | None = None  # tells two causes with one code apart
    schema_change: SchemaChange | None = None
    value: str | None = None  # the value or shape that it is mostly about, if it may be shown
    creep_from: str | None = None  # for slow creep, a period from before it began
    others: tuple[str, ...] = ()  # the columns with which it no longer agrees
    check: str | None = None  # the metric of the user's own check that found it
    blocks: bool = False  # and it is past that check's `block`
    revision: bool = False  # `expected` is what this same period had before, and no estimate
    field: str | None = None  # of a nested column
    segment: Segment = ()  # that it is wholly or mostly in; with no value if that is not kept
    is_confined: bool = False  # to that segment: the other rows are as usual
    is_doubtful: bool = False  # the history shows that it may be as it should
    affected: float | None = None  # the share of rows or of a total, if the figures do not show it

    def as_json(self) -> dict[str, Any]:
        """The finding as `--json` prints it."""
        internal = {"recent", "cause_code", "cause_parameter", "schema_change", "others"}
        internal |= {"segment", "is_confined", "is_doubtful", "affected"}
        where = {name: value or None for name, value in self.segment} or None
        return self.model_dump(mode="json", exclude=internal) | {"where": where}

    def restates(self, other: "Finding") -> bool:
        """Whether two findings, of one period, are two measurements of the same fault."""
        is_alike = (self.metric, self.value) == (other.metric, other.value)
        return (
            is_alike and self.cause_parameter == other.cause_parameter and self.is_same_drift(other)
        )

    def is_same_drift(self, other: "Finding") -> bool:
        """Whether two findings, of different periods, look like one fault going on."""
        if (self.column, self.kind) != (other.column, other.kind):
            return False
        if self.metric != other.metric:
            # One fault can show in several metrics.
            return self.kind != "volume" or {self.metric, other.metric} <= ROW_COUNTS
        if self.metric == "new_values":
            one, two = ((f.cause_code, f.cause_parameter) for f in (self, other))
            return self.value == other.value or (self.cause_code is not None and one == two)
        return (self.observed > self.expected) == (other.observed > other.expected)

    def looks_like(self, other: "Finding") -> bool:
        """Whether it is the same drift, and of about the same size."""
        if not self.is_same_drift(other) or (self.metric, self.value) != (
            other.metric,
            other.value,
        ):
            return False
        if self.value is not None or not (self.expected and other.expected):
            return True
        changes = (each.observed / each.expected - 1 for each in (self, other))
        return isclose(*changes, rel_tol=_ALIKE, abs_tol=_NOISE)


class Evaluation(Record):
    """What the detector made of one period."""

    findings: tuple[Finding, ...] = ()
    learning: tuple[str | None, ...] = ()  # columns with too little history to evaluate
    # Columns that are still off as they were in the periods just before, and so not reported again.
    continuing: tuple[str | None, ...] = ()
    has_volume: bool = True  # false if rows are still coming, and there is no telling how many

    @property
    def status(self) -> DetectionStatus:
        if self.findings:
            return "drift"
        return "learning" if None in self.learning else "steady"

    def shows_healthy(self, column: str | None) -> bool:
        """Whether the column, or with None the row count, was checked and is healthy."""
        if column is None and not self.has_volume:
            return False
        is_found = any(finding.column == column for finding in self.findings)
        return not (is_found or column in self.learning or column in self.continuing)


@dataclass(frozen=True)
class Tuning:
    """The detector's settings for one table."""

    sensitivity: Sensitivity = "normal"
    country: str | None = None
    by_column: Mapping[str, Sensitivity] = field(default_factory=dict)
    muted: frozenset[DriftKind] = frozenset()
    muted_by_column: Mapping[str, frozenset[DriftKind]] = field(default_factory=dict)
    # Of times with no offset, where a contract names one: the time column's, and each by its name.
    clock_zone: str | None = None
    zones: Mapping[str, str] = field(default_factory=dict)  # casefolded

    def width(self, column: str | None) -> float:
        """What the expected range is multiplied by."""
        return _WIDTHS[self.by_column.get(column or "", self.sensitivity)]

    def is_muted(self, column: str | None, kind: DriftKind) -> bool:
        return kind in self.muted | self.muted_by_column.get(column or "", frozenset())
