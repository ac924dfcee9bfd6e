"""The input of each decision: all that its decider is shown. `Wide` ones are for escalations."""

from datetime import datetime
from typing import ClassVar, Literal

from drift_watch.core.records import Record
from drift_watch.incidents.decisions.actions import Decision
from drift_watch.lineage.logic import Quote
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.detection.finding import Measurement
from drift_watch.monitoring.meaning.claim import ClaimKind
from drift_watch.monitoring.meaning.steps import LevelStep
from drift_watch.warehouse.profiling.profile import ColumnProfile


class DecisionInput(Record):
    decision: ClassVar[Decision]


class PeriodSummary(Record):
    """One column's profile in one period. For table-level drift, only the row count."""

    run: str
    rows: int
    name: str | None = None  # of the column
    column: ColumnProfile | None = None


class ScopeInput(DecisionInput):
    """Is the change between two periods larger than the documented pattern accounts for?"""

    decision = "scope"
    before: PeriodSummary
    after: PeriodSummary
    patterns: tuple[Pattern, ...]


class WideScopeInput(ScopeInput):
    history: tuple[Measurement, ...]  # of the metrics that moved; empty if there is too little


class EvidenceInput(DecisionInput):
    """Do these lines use the column such that the shift can change the model's output?"""

    decision = "evidence"
    drift: str
    quote: Quote


class WideEvidenceInput(EvidenceInput):
    source: str


class ConflictInput(DecisionInput):
    """Are the column's values now at odds with what its documentation says it holds?"""

    decision = "conflict"
    meaning: str
    not_kept: tuple[ClaimKind, ...] = ()  # its claims that were untrue before, and do not count
    current: PeriodSummary
    step: LevelStep = LevelStep()  # of the current profile from the usual


class WideConflictInput(ConflictInput):
    baseline: PeriodSummary


class Dependant(Record):
    name: str
    checked: bool  # against all the drift now known to flow into it


class RoundInput(DecisionInput):
    """Do the models affected in this round feed anything not yet checked?"""

    decision = "another_round"
    affected: dict[str, tuple[Dependant, ...]]


class ReportPublication(Record):
    report: str
    partition: str | None = None
    published: datetime | Literal["not yet", "unknown"]


class PersonInput(DecisionInput):
    """Has an affected report already gone to its readers for the affected period?"""

    decision = "person"
    note: str
    reports: tuple[ReportPublication, ...]
