"""What is recorded when a task has failed for good. It shows, and it is never a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task
from drift_watch.incidents import records
from drift_watch.incidents.analysis.measuring import unmeasured
from drift_watch.incidents.analysis.recheck import record_outcomes
from drift_watch.incidents.decisions.actions import Bands
from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.incidents.decisions.tree import Answer, Tree
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.lifecycle import ImpactMeasured, IncidentLifecycle, RechecksRetried
from drift_watch.incidents.lineage import with_removed_tables
from drift_watch.incidents.triage.person import ask_about, record_person_decision
from drift_watch.incidents.triage.triage import Triage
from drift_watch.monitoring.project import Project


def fail_triage(tx: Transaction, project: Project, tree: Tree, failed: Sequence[Task]) -> None:
    """Store a failed incident for the drift that could not be triaged."""
    Triage.of_requests(tx, project, tree, failed).give_up(tx, failed[0].error or "")


def fail_rechecks(tx: Transaction, _project: Project, _tree: Tree, failed: Sequence[Task]) -> None:
    """Show comparisons, or the user's own checks, as not checked."""
    for task in failed:
        if task.kind == "rerun_checks":
            record_outcomes(tx, task, checks={})
        else:
            outcome = RecheckOutcome(result="not_checked", detail=task.error, may_be_retried=True)
            record_outcomes(tx, task, outcome)


def fail_measuring(tx: Transaction, _project: Project, _tree: Tree, failed: Sequence[Task]) -> None:
    """Show the impact as not measured."""
    for task in failed:
        incident = records.load(tx, task.incident or 0)
        cause, impact = unmeasured(incident, task.error or "")
        IncidentLifecycle(tx).apply(incident, ImpactMeasured(cause, impact))
    tasks.finish(tx, failed)


def fail_decision(tx: Transaction, _project: Project, tree: Tree, failed: Sequence[Task]) -> None:
    """Record the cautious action of the fifth decision, which is to ask the owners."""
    for task in failed:
        incident = records.load(tx, task.incident or 0)
        unreachable = replace(tree, ordinary=_Unreachable(task.error or ""))
        record_person_decision(tx, incident, ask_about(unreachable, incident))


def fail_for_silent_locations(project: Project, tree: Tree) -> None:
    """Show a recheck as not checked if it waits for a code location whose sensor has stopped."""
    if not project.silent_locations:
        return
    with project.store.write() as tx:
        for task in tasks.find(tx, "compare", "rerun_checks", "verify", state="queued"):
            location = project.tables[task.asset].built_in if task.asset in project.tables else None
            if location in project.silent_locations:
                error = f"the sensor of the code location {location} has stopped"
                fail_rechecks(tx, project, tree, [task.model_copy(update={"error": error})])


def fail_for_removed_tables(project: Project, tree: Tree) -> None:
    """Store a failed incident for drift in a table that was removed before its triage."""
    with project.store.read() as tx:
        waiting = [] if project.silent_locations else tasks.find(tx, "triage")
    for name in {task.asset for task in waiting} - project.tables.keys():
        as_it_was = with_removed_tables(project, {name})
        with project.store.write() as tx:
            requests = [task for task in tasks.find(tx, "triage") if task.asset == name]
            triage = Triage.of_requests(tx, as_it_was, tree, requests)
            triage.give_up(tx, "its table was renamed or removed")


def retry_comparisons(tx: Transaction, project: Project) -> None:
    """Queue the comparisons that were given up again, as the obstacle may have gone."""

    def is_due(recheck: Recheck) -> bool:
        return recheck.comparison.may_be_retried and recheck.asset in project.graph

    for incident in records.unsettled(tx):
        compared = [incident.task("compare", each) for each in incident.rechecks if is_due(each)]
        verified = (each for each in incident.latest_verifications if is_due(each))
        if again := compared + [incident.task("verify", each) for each in verified]:
            IncidentLifecycle(tx).apply(incident, RechecksRetried(again))


@dataclass(frozen=True)
class _Unreachable:
    """Stands for a decider whose run kept failing, so that the cautious action is recorded."""

    error: str

    def name(self, question: DecisionInput) -> str:
        return "none"

    def answer(self, question: DecisionInput, bands: Bands | None) -> Answer:
        raise DriftWatchError(self.error)
