"""An incident: one cause, and all that is known about it. Its state follows from those facts."""

import re
from datetime import datetime
from functools import partial, reduce
from operator import or_
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from drift_watch.core.periods import Period, Window, now
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents import facts
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.decisions.inputs import ReportPublication
from drift_watch.incidents.facts import AffectedPartition, DriftOccurrence, Recheck
from drift_watch.lineage.graph import reachable
from drift_watch.lineage.impact.metrics import effect_on_measures
from drift_watch.lineage.impact.repair import Repair
from drift_watch.lineage.impact.result import Effect
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.metrics.table import LOST
from drift_watch.monitoring.revisions.screening import MANY

IncidentState = Literal["open", "waiting", "confirmed", "settled", "failed"]


class Incident(BaseModel):
    """One cause of drift. Only `IncidentLifecycle` changes a stored one."""

    model_config = ConfigDict(defer_build=True)

    id: int = 0  # until it is stored
    table: str
    opened_at: datetime = Field(default_factory=now)
    platform_owner: str
    reports: dict[str, str] = Field(default_factory=dict)  # affected reports, and their owners
    report_owners: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # the same, one by one
    origin: list[DriftOccurrence] = Field(default_factory=list)
    downstream: list[DriftOccurrence] = Field(default_factory=list)
    # Drift downstream that stayed after a rebuild from healthy inputs, for another cause.
    outlasting: list[DriftOccurrence] = Field(default_factory=list)
    trace: facts.Trace = facts.Trace()
    conflicts: list[facts.Conflict] = Field(default_factory=list)
    affected_partitions: list[AffectedPartition] = Field(default_factory=list)
    rechecks: list[Recheck] = Field(default_factory=list)
    # Publications put to Person decides; None until that has been asked once.
    considered: list[ReportPublication] | None = None
    asked: list[ReportPublication] | None = None  # and those on which it said to ask
    reviews: list[facts.Review] = Field(default_factory=list)
    operator_actions: list[facts.OperatorAction] = Field(default_factory=list)
    failure: str | None = None
    merged_into: int | None = None  # an incident upstream that turned out to be its cause
    apart_from: list[int] = Field(default_factory=list)  # older ones, whose causes are not its own
    lineage: dict[str, facts.AssetFacts] = Field(default_factory=dict)  # of all that was evaluated
    sensitive: list[str] = Field(default_factory=list)  # names of columns, in lower case
    cause: Cause | None = None
    repairs: list[Repair] = Field(default_factory=list)  # that a person gave
    impact: facts.Impact | None = None
    restatement: facts.Restatement | None = None
    verifications: list[Recheck] = Field(default_factory=list)  # of what was rebuilt
    holding: list[str] = Field(default_factory=list)  # assets that it keeps from being built
    # Affected assets with a step that is still running, and may have read the drift.
    building: list[str] = Field(default_factory=list)
    is_reconciled: bool = True  # false while there is a build or a reading still to be weighed

    @property
    def partition(self) -> str:
        return self.origin[0].period.key

    @property
    def occurrences(self) -> list[DriftOccurrence]:
        return [*self.origin, *self.downstream]

    @property
    def findings(self) -> list[Finding]:
        return [finding for occurrence in self.origin for finding in occurrence.findings]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(f.column for f in self.findings if f.column is not None))

    @property
    def reach(self) -> Reach:
        """What has drifted in the origin: its rows, some columns, or only some values."""
        return reduce(or_, (occurrence.reach for occurrence in self.origin), Reach())

    @property
    def owners(self) -> list[str]:
        """The platform's owner, and those of the reports that were published from the drift."""
        each = (owner for p in self.publications for owner in self.owners_of(p.report))
        return list(dict.fromkeys([self.platform_owner, *each]))

    def owners_of(self, report: str | None) -> tuple[str, ...]:
        """The owners of an affected report, or otherwise the platform's owner."""
        if report is None or report not in self.reports:
            return (self.platform_owner,)
        # An incident that release 1 stored has only the text, until it is next followed up.
        return self.report_owners.get(report) or tuple(self.reports[report].split(", "))

    @property
    def publications(self) -> list[ReportPublication]:
        """The partitions of reports that were built from the drifted data."""
        return [
            ReportPublication(
                report=c.asset, partition=c.partition, published=c.built_at or "unknown"
            )
            for c in self.affected_partitions
            if c.asset in self.reports and not c.is_passed_over
        ]

    @property
    def effects(self) -> dict[str, Effect]:
        """The effects on models and, from those, on what each dbt metric is computed from."""
        effects = self.model_effects
        metrics = (name for name in self.reports if name in self.lineage)
        found = {name: effect_on_measures(effects, self.lineage[name].measures) for name in metrics}
        return effects | {name: effect for name, effect in found.items() if effect}

    @property
    def model_effects(self) -> dict[str, Effect]:
        """The effect on each affected model: exact, or under a repair, or else as rechecked."""
        effects = dict(self.impact.effects if self.impact else {})
        seen: dict[str, Effect] = {}
        for recheck in self.rechecks:
            if (effect := recheck.effect) is not None:
                earlier = seen[recheck.asset].differences if recheck.asset in seen else ()
                differences = (*earlier, *effect.differences)
                seen[recheck.asset] = effect.model_copy(update={"differences": differences})
        for name, effect in seen.items():
            if effect.basis == "revision" or name not in effects or effects[name].not_measured:
                effects[name] = effect
        return effects

    @property
    def rewrites_history(self) -> bool:
        """Whether it is a revision of many periods, or of a table that has none."""
        revised = [each.period for each in self.origin if each.is_revision]
        return len({period.start for period in revised}) >= MANY or any(
            period.is_snapshot for period in revised
        )

    @property
    def is_reopened(self) -> bool:
        """Whether it stands for an incident that was lost with the store."""
        return any(finding.metric == LOST.name for finding in self.findings)

    @property
    def was_late(self) -> bool:
        """Whether rows were only late, and nobody has called that a defect."""
        return all(each.was_late for each in self.origin) and not self.is_answered("defect")

    @property
    def unconsidered(self) -> list[ReportPublication]:
        return [p for p in self.publications if p not in (self.considered or [])]

    @property
    def awaits_person_decision(self) -> bool:
        is_void = self.is_withdrawn or self.merged_into is not None
        return not is_void and (self.considered is None or bool(self.unconsidered))

    def review_of(self, asset: str | None) -> facts.Review | None:
        """The latest answer about an asset or, with None, about whether it is a defect."""
        return next((review for review in reversed(self.reviews) if review.asset == asset), None)

    def is_answered(self, reply: facts.Reply, asset: str | None = None) -> bool:
        review = self.review_of(asset)
        return review is not None and review.reply == reply

    @property
    def is_withdrawn(self) -> bool:
        """Whether late rows have shown that nothing was wrong."""
        return all(occurrence.is_withdrawn for occurrence in self.origin)

    @property
    def is_harmless(self) -> bool:
        """Whether it needs no fix: it was withdrawn, merged, or answered as no defect."""
        is_no_defect = self.is_answered("not_defect") or self.is_answered("one_off")
        return self.is_withdrawn or is_no_defect or self.merged_into is not None

    def handled(
        self, action: facts.OperatorActionKind, owner: str | None = None
    ) -> facts.OperatorAction | None:
        """The latest time that a person took that action, if they have."""
        latest_first = reversed(self.operator_actions)
        return next((h for h in latest_first if (h.action, h.owner) == (action, owner)), None)

    @property
    def snoozed_until(self) -> datetime | None:
        snooze = self.handled("snooze")
        return snooze.until if snooze and snooze.until and now() < snooze.until else None

    @property
    def latest_verifications(self) -> list[Recheck]:
        return list({(v.asset, v.partition): v for v in self.verifications}.values())

    @property
    def unverified(self) -> list[Recheck]:
        """The rebuilds that are still to be read, or that could not be read so far."""
        return [
            check
            for check in self.latest_verifications
            if not (self.gone_at(check.asset) or self.is_answered("no_restate", check.asset))
            if not check.is_done or check.comparison.may_be_retried
        ]

    def windows_in_doubt(self, asset: str) -> list[Window]:
        """Of the builds here or upstream that may have read the drift, and are to be verified."""
        parents = {name: each.parents for name, each in self.lineage.items()}
        above = {asset, *reachable([asset], lambda name: parents.get(name, ()))}
        waiting = (v for v in self.latest_verifications if v.is_in_doubt and not v.is_done)
        return [window for each in waiting if each.asset in above for window in each.windows]

    def was_seen_in(self, asset: str) -> bool:
        """Whether a recheck of the asset showed the drift, so that a healthy one means a fix."""
        return any(r.asset == asset and r.comparison.result == "failed" for r in self.rechecks)

    @property
    def is_restating(self) -> bool:
        return self.restatement is not None and self.restatement.state == "running"

    @property
    def pending_reviews(self) -> list[facts.PendingReview]:
        """The answers that it is waiting for."""
        if self.is_harmless or self.was_late:
            return []  # nothing is wrong, or nothing that the next build does not put right
        has_conflict = any(conflict.result == "unresolved" for conflict in self.conflicts)
        pending = []
        if (self.asked is not None or has_conflict or self.holding) and not self.review_of(None):
            pending.append(facts.PendingReview(owner=self.platform_owner))
        for report in dict.fromkeys(p.report for p in self.asked or [] if not self._is_covered(p)):
            owner = self.reports.get(report, self.platform_owner)
            pending.append(facts.PendingReview(owner=owner, report=report))
        return pending

    @property
    def is_origin_fixed(self) -> bool:
        return all(occurrence.fixed_at for occurrence in self.origin)

    def gone_at(self, name: str) -> datetime | None:
        """When a model was removed from the definitions. Always None for the origin."""
        asset = self.lineage.get(name)
        return asset.gone_at if asset and name != self.table else None

    @property
    def to_rebuild(self) -> list[AffectedPartition]:
        """The partitions that are still affected, unless their owner declined a restatement."""
        there = (each for each in self.affected_partitions if not self.gone_at(each.asset))
        return [c for c in there if c.is_affected and not self.is_answered("no_restate", c.asset)]

    @property
    def is_fixed(self) -> bool:
        """Whether the origin and all that was built from it have been read and found healthy."""
        declined = partial(self.is_answered, "no_restate")
        return (
            self.is_origin_fixed
            and self.is_reconciled
            and not (self.to_rebuild or self.unverified or self.building)
            and all(each.fixed_at or declined(each.asset) for each in self.downstream)
        )

    @property
    def state(self) -> IncidentState:
        is_done = self.is_fixed and not self.pending_reviews and not self.awaits_person_decision
        if self.is_harmless or is_done:
            return "settled"
        if self.failure:
            return "failed"
        if self.pending_reviews:
            return "waiting"
        return "confirmed" if self.is_answered("defect") else "open"

    @property
    def settled_at(self) -> datetime | None:
        """When the last thing that it needed happened: an answer, a fix or a rebuild."""
        if self.state != "settled":
            return None
        fixes = (each.fix.read_at for each in self.origin if each.fix)
        rebuilds = (each.rebuilt_at for each in self.affected_partitions if each.rebuilt_at)
        answers = (review.at for review in self.reviews)
        return max(
            [
                self.opened_at,
                *answers,
                *(() if self.reviews and self.is_harmless else (*fixes, *rebuilds)),
            ]
        )

    @property
    def is_followed(self) -> bool:
        """Whether it can still change. A report that was not restated can reopen a settled one."""
        lingers = any(each.is_affected for each in self.affected_partitions)
        return self.state != "settled" or (lingers and not self.is_harmless) or self.is_restating

    def reached(self, asset: str, period: Period) -> bool:
        """Whether that period of the asset had the drift, seen in it or not."""
        seen = (each for each in self.occurrences if each.asset == asset and not each.is_withdrawn)
        if any(each.period.key == period.key for each in seen):
            return True
        own = (p for p in self.affected_partitions if p.asset == asset and not p.is_passed_over)
        windows = [window for each in own for window in each.windows]
        is_void = self.is_withdrawn or self.merged_into or period.is_snapshot
        return not is_void and asset != self.table and any(map(period.overlaps, windows))

    def findings_in(self, asset: str, column: str | None) -> list[Finding]:
        there = (each for each in self.occurrences if each.asset == asset)
        return [finding for each in there for finding in each.findings if finding.column == column]

    def add_occurrence(self, occurrence: DriftOccurrence) -> None:
        """Add drift that was found, merging it with any in the same period of the same table."""
        occurrences = self.origin if occurrence.asset == self.table else self.downstream
        for earlier in list(occurrences):
            if (earlier.asset, earlier.period.key) == (occurrence.asset, occurrence.period.key):
                occurrence = earlier.merged_with(occurrence)
                occurrences.remove(earlier)
        occurrences.append(occurrence)
        occurrences.sort(key=lambda s: s.period.start)

    def task(self, kind: TaskKind, of: Recheck | AffectedPartition | None = None) -> Task:
        """A task for one of its partitions or, without one, for its origin."""
        asset, partition = (of.asset, of.partition) if of else (self.table, None)
        return Task(kind=kind, asset=asset, partition=partition, incident=self.id)

    def recheck_for(self, task: Task) -> Recheck:
        """The recheck or verification that the task is to carry out."""
        listed = self.verifications if task.kind == "verify" else self.rechecks
        wanted = (task.asset, task.partition)
        return next(r for r in reversed(listed) if (r.asset, r.partition) == wanted)

    def names_sensitive(self, text: str) -> bool:
        words = text.casefold()
        return any(re.search(rf"(?<!\w){re.escape(c)}(?!\w)", words) for c in self.sensitive)

    def _is_covered(self, publication: ReportPublication) -> bool:
        """Whether its report's owner has answered since it was published."""
        review, date = self.review_of(publication.report), publication.published
        return review is not None and (not isinstance(date, datetime) or date <= review.at)
