"""An incident's life: every event that changes one, and the work that each change calls for.

A triage opens an incident with `DriftFound`. Its state is never set: `Incident.state` computes it
from the facts that events add. It is *waiting* while an answer is pending, *confirmed* once it is
called a defect, *failed* if its triage could not finish, *settled* once it is fixed or harmless,
and otherwise *open*. Nothing but `IncidentLifecycle.apply` saves an incident.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from drift_watch.core.periods import now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents import facts, records
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.analysis.fixes import readings_of
from drift_watch.incidents.analysis.measuring import needs_measuring
from drift_watch.incidents.annotating import (
    annotate_answer,
    evaluate_again,
    forget_acceptance,
    learn_from_acceptance,
    update_baseline,
)
from drift_watch.incidents.decisions.inputs import ReportPublication
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.marks import outdated_marks, update_marks
from drift_watch.incidents.reconcile import needs_new_walk, personal_names, reconciled
from drift_watch.incidents.recovery.corrections import log_restatements
from drift_watch.incidents.triage.placement import follows_from
from drift_watch.incidents.triage.walk import assumed
from drift_watch.lineage.impact.repair import Repair
from drift_watch.lineage.impact.result import Effect
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.results import request_triage


@dataclass(frozen=True)
class DriftFound:
    """A triage found drift that belongs to the incident, or walked its lineage again."""

    occurrences: Sequence[facts.DriftOccurrence]
    profiles: Sequence[ProfileResult]  # in which they were found
    conflicts: Sequence[facts.Conflict]
    trace: facts.Trace | None


@dataclass(frozen=True)
class TriageFailed:
    """Its triage failed for good, so everything downstream is assumed to be exposed."""

    error: str


@dataclass(frozen=True)
class PublicationsConsidered:
    """The fifth decision said whether the owners must be asked about these publications."""

    publications: Sequence[ReportPublication]
    must_ask: bool


@dataclass(frozen=True)
class Rechecked:
    """An affected or rebuilt partition was compared with its history, or its checks were run."""

    task: Task
    comparison: facts.RecheckOutcome | None = None
    checks: Mapping[str, facts.RecheckOutcome] = field(default_factory=dict)
    effect: Effect | None = None


@dataclass(frozen=True)
class RechecksRetried:
    """The comparisons that were given up get another try, and the impact with them."""

    tasks: Sequence[Task]


@dataclass(frozen=True)
class ImpactMeasured:
    """Its cause and its impact were worked out."""

    cause: Cause | None
    impact: facts.Impact | None


_OfATriage = DriftFound | TriageFailed | PublicationsConsidered
_OfTheAnalysis = Rechecked | RechecksRetried | ImpactMeasured
# An answer; an acknowledgement, snooze or release; a repair; a restatement's start, stop or end.
_OfAPerson = facts.Review | facts.OperatorAction | Repair | facts.Restatement
IncidentEvent = _OfATriage | _OfTheAnalysis | _OfAPerson

_UNFINISHED = assumed("triage_failed", "the triage could not finish")


@dataclass(frozen=True)
class IncidentLifecycle:
    """Applies events to incidents, within one transaction.

    With a project it also brings them up to date with the builds and profiles in the store.
    Without one, as on the command line, the sensor's next tick does that.
    """

    tx: Transaction
    project: Project | None = None

    def apply(self, incident: Incident, *events: IncidentEvent) -> Incident:
        """Record the events, recompute, save, and queue the work that is due. Returns it anew."""
        incident.id = incident.id or records.INCIDENTS.next_id(self.tx)
        for event in events:
            self._record(incident, event)
        current = reconciled(self.tx, self.project, incident) if self.project else incident
        records.INCIDENTS.put(self.tx, current)
        if self.project:
            for task in _work_due(self.tx, self.project, incident, current):
                tasks.enqueue(self.tx, task)
            annotate_answer(self.tx, current)
            log_restatements(self.tx, current)
        if self.project or any(isinstance(event, facts.Review) for event in events):
            update_marks(self.tx)
        return current

    def _record(self, incident: Incident, event: IncidentEvent) -> None:
        match event:
            case DriftFound():
                self._add_drift(incident, event)
            case TriageFailed(error):
                assert self.project, "a triage has one"
                graph, trace = self.project.graph, incident.trace
                below = graph.upstream_first(graph.descendants(incident.table) - {*trace.affected})
                verdicts = trace.verdicts | dict.fromkeys(below, _UNFINISHED)
                incident.trace = trace.model_copy(update={"verdicts": verdicts, "unreached": ()})
                incident.failure = error
            case PublicationsConsidered(publications, must_ask):
                incident.considered = [*(incident.considered or []), *publications]
                if must_ask:
                    incident.asked = [*(incident.asked or []), *publications]
            case Rechecked(task, comparison, checks, effect):
                recheck = incident.recheck_for(task)
                if comparison:
                    recheck.comparison, recheck.compared_at = comparison, now()
                recheck.checks |= checks
                recheck.effect = effect or recheck.effect
                incident.is_reconciled &= task.kind != "verify"
            case RechecksRetried(again):
                for task in again:
                    tasks.enqueue(self.tx, task)
                if incident.impact and any(task.kind == "compare" for task in again):
                    incident.impact = incident.impact.model_copy(update={"basis": ""})
            case ImpactMeasured(cause, impact):
                incident.cause, incident.impact = cause, impact
            case facts.Review(asset=report, reply=reply):
                was_normal = incident.is_answered("not_defect")
                incident.reviews.append(event)
                if incident.is_harmless:
                    incident.holding = []
                if report is None:
                    annotate_answer(self.tx, incident)
                    seen, is_healthy = incident.occurrences, reply == "not_defect"
                    update_baseline(self.tx, incident.id, seen, is_healthy=is_healthy)
                if reply == "not_defect":
                    learn_from_acceptance(self.tx, incident)
                if was_normal and not incident.is_answered("not_defect"):
                    forget_acceptance(self.tx, incident)
                    evaluate_again(self.tx, incident)
            case facts.OperatorAction(action=action):
                incident.operator_actions.append(event)
                if action == "release":
                    incident.holding = []
            case Repair(column=column):
                incident.repairs = [*(r for r in incident.repairs if r.column != column), event]
            case facts.Restatement():
                incident.restatement = event

    def _add_drift(self, incident: Incident, found: DriftFound) -> None:
        assert self.project, "a triage has one"
        for occurrence in found.occurrences:
            incident.add_occurrence(occurrence)
        if incident.is_answered("not_defect"):  # the change has only now reached those tables
            update_baseline(self.tx, incident.id, found.occurrences, is_healthy=True)
        if found.trace:
            incident.trace, incident.failure = found.trace, None
        incident.sensitive = personal_names(self.project, incident, found.profiles)
        incident.conflicts += found.conflicts
        # Drift that was seen downstream first has an incident already. That one joins this.
        for other in () if incident.failure or incident.is_harmless else records.unsettled(self.tx):
            if other.id != incident.id and follows_from(self.project, incident, other):
                for occurrence in other.occurrences:
                    incident.add_occurrence(occurrence)
                other.merged_into = incident.id
                IncidentLifecycle(self.tx).apply(other)


def reconcile_all(project: Project, *, of_any_location: bool = False) -> None:
    """Bring up to date each incident that new builds, profiles or definitions have changed."""
    with project.store.read() as tx:
        stale = [
            i.id
            for i in records.followed(tx)
            if of_any_location or project.is_watched_here(i.table)
            if reconciled(tx, project, i) != i or any(_outdated_results(tx, project, i))
        ]
        has_outdated_marks = bool(outdated_marks(tx))
    for incident_id in stale:
        with project.store.write() as tx:
            IncidentLifecycle(tx, project).apply(records.load(tx, incident_id))
    if has_outdated_marks:
        project.store.commit(update_marks)


def _work_due(tx: Transaction, project: Project, before: Incident, after: Incident) -> list[Task]:
    """The tasks that the change from one state of an incident to the next calls for."""
    rechecks = [recheck for recheck in after.rechecks if recheck not in before.rechecks]
    due = [after.task("compare", recheck) for recheck in rechecks]
    due += (after.task("rerun_checks", recheck) for recheck in rechecks if recheck.checks)
    due += (after.task("verify", v) for v in after.verifications if v not in before.verifications)
    due += _outdated_results(tx, project, after)
    if after.awaits_person_decision:
        due.append(after.task("publication"))
    # Drift downstream that no longer belongs to this incident gets a triage of its own.
    for handed in after.outlasting[len(before.outlasting) :]:
        if handed.asset in project.tables and project.tables[handed.asset].is_tracked:
            for reading in readings_of(tx, handed)[-1:]:
                request_triage(tx, reading)
    return due


def _outdated_results(tx: Transaction, project: Project, incident: Incident) -> Iterator[Task]:
    """A task for its cause and impact, and one for its walk, if outdated and not yet queued."""
    if incident.table not in project.graph:
        return
    outdated: dict[TaskKind, bool] = {
        "measure": needs_measuring(incident),
        "triage": needs_new_walk(tx, project, incident),
    }
    for kind, is_outdated in outdated.items():
        if is_outdated and all(task.incident != incident.id for task in tasks.find(tx, kind)):
            yield incident.task(kind)
