"""What the detector takes, and what it gives."""

from typing import Literal

from drift_watch.periods import Period
from drift_watch.profiles.profile import TableProfile
from drift_watch.records import Record

Metric = Literal["rows", "schema", "null_share", "mean", "new_value"]
Status = Literal["learning", "steady", "drift"]


class Run(Record):
    """One period of a table, as profiled."""

    period: Period
    profile: TableProfile
    complete: bool = True  # false while rows are still to come
    # Columns that were not in good order, and so stay out of baselines. None is the table itself.
    set_aside: tuple[str | None, ...] = ()


class Measurement(Record):
    """One metric of a run, beside what earlier runs lead us to expect."""

    column: str | None  # None for the table as a whole
    metric: Metric
    value: str | None = None  # the value that a `new_value` is about
    observed: float
    expected: float
    low: float
    high: float
    recent: tuple[float, ...] = ()  # the same metric in the latest runs, oldest first

    @property
    def is_unusual(self) -> bool:
        return not self.low <= self.observed <= self.high

    def is_same_metric(self, other: "Measurement") -> bool:
        return (self.column, self.metric, self.value) == (other.column, other.metric, other.value)


class Finding(Measurement):
    sentence: str

    def is_same_drift(self, other: "Finding") -> bool:
        same_way = (self.observed > self.expected) == (other.observed > other.expected)
        return self.is_same_metric(other) and same_way


class Judgement(Record):
    findings: tuple[Finding, ...] = ()
    learning: tuple[str | None, ...] = ()  # columns with too little history to judge

    @property
    def status(self) -> Status:
        if self.findings:
            return "drift"
        return "learning" if None in self.learning else "steady"

    def vouches_for(self, column: str | None) -> bool:
        return column not in self.learning and all(f.column != column for f in self.findings)
