"""The facts that an incident is made of."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field

from drift_watch.core.periods import Period, Window, now
from drift_watch.core.records import Record
from drift_watch.lineage.impact.repair import Repair
from drift_watch.lineage.impact.result import Effect
from drift_watch.lineage.logic import AssumptionCode, Move, Quote, Reach, TimeReach, Within
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.meaning.claim import Breach
from drift_watch.warehouse.profiling.profile import KEY_SEPARATOR, MAX_VALUE_LENGTH

_DAY = timedelta(days=1)

Verdict = Literal["exposed", "assumed", "carries", "clear"]
Reply = Literal["defect", "not_defect", "one_off", "restate", "no_restate"]
AssetKind = Literal["table", "live", "external", "incremental", "snapshot"]
OperatorActionKind = Literal["acknowledge", "snooze", "release"]


class Share(Record):
    """The share of rows that have one value, usually and in the drifted period."""

    value: str
    usual: float
    now: float


class Fix(Record):
    """The first reading that showed a drifted period to be healthy again."""

    earliest: datetime  # until then, the period surely had the drift
    read_at: datetime
    run_id: str | None = None  # that rebuilt it


class Witness(Record):
    """The period downstream that shows a revision in a table which is not read itself."""

    asset: str
    period: str
    reach: Reach  # what can have changed in that table


class DriftOccurrence(Record):
    """Drift in one period of one table."""

    asset: str
    period: Period
    findings: tuple[Finding, ...]
    since: datetime
    read_at: datetime
    compared_with: str | None = None  # the period that a person named, or one from before a creep
    # For each column in which rows only moved between known values: the old and the new.
    moved: dict[str, tuple[tuple[str, str], ...]] = Field(default_factory=dict)
    shares: dict[str, tuple[Share, ...]] = Field(default_factory=dict)  # by column
    repairs: tuple[Repair, ...] = ()  # the evident ones
    rows_so_far: int | None = None  # if more were still to come
    rows: int | None = None  # of the period, when the drift was found
    compared_as_of: datetime | None = None  # of a revision: its cause came after that
    witness: Witness | None = None
    fix: Fix | None = None
    fixed_at: datetime | None = None  # from then on, the period surely was healthy
    is_withdrawn: bool = False  # those rows came and cured it, so nothing had been wrong
    was_late: bool = False  # the rows that it lacked came after they were due

    @property
    def columns(self) -> list[str | None]:
        return list(dict.fromkeys(finding.column for finding in self.findings))

    @property
    def is_revision(self) -> bool:
        return any(finding.revision for finding in self.findings)

    @property
    def reach(self) -> Reach:
        if self.witness:
            return self.witness.reach
        return Reach(
            rows=None in self.columns,
            columns=tuple(sorted({c.casefold() for c in self.columns if c is not None})),
            moves={
                column.casefold(): tuple(sorted(Move.of(*pair) for pair in pairs))
                for column, pairs in self.moved.items()
            },
            within=self._within(),
        )

    def _within(self) -> Within | None:
        segments = {finding.segment if finding.is_confined else () for finding in self.findings}
        if len(segments) != 1 or not (segment := segments.pop()):
            return None
        [(column, value)] = segment
        is_exact = 0 < len(value) < MAX_VALUE_LENGTH and KEY_SEPARATOR not in column
        return Within(column.casefold(), value) if is_exact else None

    def merged_with(self, later: "DriftOccurrence") -> "DriftOccurrence":
        """Both, of one period. A second fault in a column is added to the first."""
        kept = [old for old in self.findings if not any(map(old.restates, later.findings))]
        twice = {finding.column for finding in kept} & {*later.columns}
        moved = {c: pairs for c, pairs in self.moved.items() if c not in later.columns}
        for column, pairs in later.moved.items():
            if column not in twice or column in self.moved:
                moved[column] = tuple(dict.fromkeys((*self.moved.get(column, ()), *pairs)))
        repairs = (repair for repair in self.repairs if repair.column not in later.columns)
        update = {
            "findings": (*kept, *later.findings),
            "moved": moved,
            "shares": self.shares | later.shares,
            "repairs": (*repairs, *later.repairs),
            "since": min(self.since, later.since),
            "read_at": max(self.read_at, later.read_at),
            "compared_as_of": self.compared_as_of or later.compared_as_of,
        }
        return later.model_copy(update=update)


class ModelVerdict(Record):
    """Whether the drift can change one model, and the evidence for that."""

    verdict: Verdict
    reach: Reach = Reach()
    quotes: tuple[Quote, ...] = ()
    through: str | None = None  # the parent by which the drift came
    reason: str | None = None  # why it is assumed, or clear though it uses the column
    code: AssumptionCode | None = None
    span: TimeReach = TimeReach()  # how far a drifted row reaches into its other periods
    persists: bool = False  # it keeps drifted rows when it is built again
    rests_on: str | None = None  # the assumed model above it, but for which it might be clear

    @property
    def caveat(self) -> str | None:
        return self.rests_on and (
            f"It may be unaffected: the drift reaches it only if {self.rests_on} is exposed,"
            " and that is assumed, not confirmed."
        )

    @property
    def after_effects(self) -> list[str]:
        effects = ["It keeps the drifted rows until they are reloaded."] if self.persists else []
        for length, side in ((self.span.back, "later"), (self.span.ahead, "earlier")):
            if length is None:
                effects.append(f"Drift in one day can affect any {side} period.")
            elif length:
                days = "1 day" if length == _DAY else f"{length / _DAY:.3g} days"
                effects.append(f"Drift in one day can affect rows up to {days} {side}.")
        return effects


class Trace(Record):
    """The result of the walk down the lineage: a verdict for each model that it examined."""

    reach: Reach = Reach()  # at the origin
    rounds: int = 0
    verdicts: dict[str, ModelVerdict] = Field(default_factory=dict)
    unchecked: tuple[str, ...] = ()  # left when a decider said to stop
    unreached: tuple[str, ...] = ()  # descendants that the drift never got near
    sql_versions: dict[str, float] = Field(default_factory=dict)  # of the dbt models reached
    locations: tuple[str, ...] = ()  # the code locations that it could see
    silent_locations: tuple[str, ...] = ()
    false_quotes: tuple[Quote, ...] = ()
    reader_version: int = 1

    @property
    def affected(self) -> list[str]:
        return [name for name, model in self.verdicts.items() if model.verdict != "clear"]


class Conflict(Record):
    """Whether a drifted column's values contradict its documentation."""

    column: str
    result: Literal["accepted", "unresolved", "not_checked"]
    meaning: str | None = None
    assumed: bool = False
    breaches: tuple[Breach, ...] = ()  # claims that are broken or, failing that, may be
    stale: tuple[Breach, ...] = ()  # claims that the baseline had already broken
    unchecked: tuple[str, ...] = ()  # claims of which the profile cannot tell
    by: str | None = None  # the model that answered, or failed to
    failure: str | None = None
    is_read: bool = False  # the decider could check something that the documentation says


class AffectedPartition(Record):
    """A partition of an affected asset that was built from the drifted data."""

    asset: str
    partition: str | None
    since: datetime | None = None  # when it first took in the drift
    built_at: datetime | None  # when it last took in more of the drift, if that is known
    windows: tuple[Window, ...]  # the times of the rows concerned
    is_affected: bool  # false once rebuilt from healthy data
    is_live: bool = False  # it follows its parents, with no build of its own
    # When it was built from healthy data. If it keeps its earlier rows, that may not be enough.
    rebuilt_at: datetime | None = None
    is_refreshed: bool = False  # in full, since then
    is_passed_over: bool = False  # not built for a period that had no rows, though it was read


class RecheckOutcome(Record):
    """How one part of a recheck ended, or that it is pending."""

    result: Literal["pending", "passed", "failed", "not_checked"] = "pending"
    detail: str | None = None
    may_be_retried: bool = False  # its runs failed
    is_by_sql: bool = False  # it rests on running the model's SQL again, and not on a profile
    edited: tuple[str, ...] = ()  # the models whose edits it failed for


class Recheck(BaseModel):
    """The comparison of one affected partition with its history, and its own checks' results."""

    asset: str
    partition: str | None
    built_at: datetime | None
    windows: tuple[Window, ...]
    comparison: RecheckOutcome = RecheckOutcome()
    checks: dict[str, RecheckOutcome] = Field(default_factory=dict)
    compared_at: datetime | None = None
    effect: Effect | None = None  # how far off its totals are or, once rebuilt, what they are
    # Of a verification: the build may have read its input before the fix, so it needs proof.
    is_in_doubt: bool = False

    @property
    def is_done(self) -> bool:
        return all(o.result != "pending" for o in (self.comparison, *self.checks.values()))


class Review(Record):
    """An owner's answer to an incident."""

    reply: Reply
    asset: str | None = None  # the one that a restatement is about
    name: str
    reason: str
    at: datetime = Field(default_factory=now)


class PendingReview(Record):
    """An answer that an incident is waiting for."""

    owner: str
    report: str | None = None  # None for the platform owner's question: is it a defect?


class AssetFacts(Record):
    """What the lineage says of an asset, so that an incident can be read without definitions."""

    parents: tuple[str, ...] = ()
    kind: AssetKind = "table"
    built_with: tuple[str, ...] = ()
    rebuilt_by: str | None = None
    follows_parents: bool = False
    reads_other_periods: bool = False
    measures: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # as `LineageNode` has them
    gone_at: datetime | None = None  # when it was first missed from the definitions


class Impact(Record):
    """How wrong each affected model is estimated to be."""

    effects: dict[str, Effect] = Field(default_factory=dict)
    repairs: tuple[str, ...] = ()  # in words
    # Of each dbt model, the SQL that first read the drift. A later fix to it undoes no publication.
    sql_versions: dict[str, float] = Field(default_factory=dict)
    unrepaired: tuple[str, ...] = ()  # columns that drifted, and have no repair
    basis: str = ""  # a digest of what this was worked out from


class OperatorAction(Record):
    """What a person did about an incident, short of answering it."""

    action: OperatorActionKind
    name: str
    owner: str | None = None  # for whom it is acknowledged
    until: datetime | None = None  # the end of a snooze
    at: datetime = Field(default_factory=now)


class Restatement(Record):
    """A person's request to rebuild the affected partitions, and how far it has got."""

    name: str  # of who asked for it
    began_at: datetime = Field(default_factory=now)
    resumed_at: datetime = Field(default_factory=now)
    state: Literal["running", "stopped", "done"] = "running"
    problem: str | None = None  # that stopped it
    accepted_at: datetime | None = None  # what had been rebuilt by then stands, unusual or not
