"""A failed task is tried again. When it has failed for good, that shows; it is never a pass."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.state.tasks import Task, TaskKind
from drift_watch.incidents import records
from drift_watch.incidents.analysis.measuring import give_up_measuring
from drift_watch.incidents.analysis.recheck import record_outcomes
from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.incidents.decisions.thresholds import Bands
from drift_watch.incidents.decisions.tree import Answer
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.triage.candidates import from_requests
from drift_watch.incidents.triage.person import ask_about, record_person_decision
from drift_watch.incidents.triage.triage import Triage
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import update_state


def record_failures(tx: Transaction, project: Project, failed: Sequence[Task], error: str) -> None:
    counted = [
        tasks.record_failure(tx, task, error) for task in failed if tasks.is_as_given(tx, task)
    ]
    for task in counted:
        if task.kind == "profile":
            update_state(tx, task.asset, problem=error)
    exhausted = sorted((t for t in counted if t.state == "failed"), key=lambda t: t.kind)
    for kind, group in groupby(exhausted, key=lambda task: task.kind):
        if kind == "triage":
            requests = list(group)
            Triage(project, from_requests(tx, project, requests), requests).give_up(tx, error)
        elif kind not in ("profile", "fingerprint"):  # those wait for the schedule to try again
            for task in group:
                _give_up(tx, project, task, error)


def give_up_on_silent_locations(project: Project) -> None:
    """A recheck that waits for a code location whose sensor has stopped is shown as not checked."""
    if not project.silent_locations:
        return
    with project.store.write() as tx:
        for task in tasks.find(tx, "compare", "rerun_checks", "verify", state="queued"):
            location = project.tables[task.asset].built_in if task.asset in project.tables else None
            if location in project.silent_locations:
                error = f"the sensor of the code location {location} has stopped"
                _give_up(tx, project, task.model_copy(update={"error": error}), error)


def give_up_on_removed_tables(project: Project) -> None:
    """Drift that was found, in a table that went before its triage, is still an incident."""
    with project.store.read() as tx:
        waiting = [] if project.silent_locations else tasks.find(tx, "triage")
    for name in {task.asset for task in waiting} - project.tables.keys():
        as_it_was = replace(
            project,
            graph=LineageGraph([*project.graph, LineageNode(name)]),
            tables={**project.tables, name: Table(name)},
        )
        with project.store.write() as tx:
            requests = [task for task in tasks.find(tx, "triage") if task.asset == name]
            triage = Triage(as_it_was, from_requests(tx, as_it_was, requests), requests)
            triage.give_up(tx, "its table was renamed or removed")


def retry_comparisons(tx: Transaction, project: Project) -> None:
    """Those that were given up, and the impact with them, as the obstacle may have gone."""
    for incident in records.unsettled(tx):
        kinds: dict[TaskKind, list[Recheck]] = {
            "compare": incident.rechecks,
            "verify": incident.latest_verifications,
        }
        again = [
            Task(kind=kind, asset=each.asset, partition=each.partition, incident=incident.id)
            for kind, rechecks in kinds.items()
            for each in rechecks
            if each.comparison.may_be_retried and each.asset in project.graph
        ]
        for task in again:
            tasks.enqueue(tx, task)
        if incident.impact and any(task.kind == "compare" for task in again):
            incident.impact = incident.impact.model_copy(update={"basis": ""})
            records.save(tx, incident)


def _give_up(tx: Transaction, project: Project, task: Task, error: str) -> None:
    if task.kind == "measure":
        give_up_measuring(tx, task, error)
    elif task.kind in ("compare", "verify"):
        record_outcomes(
            tx,
            task,
            comparison=RecheckOutcome(result="not_checked", detail=error, may_be_retried=True),
        )
    elif task.kind == "rerun_checks":
        record_outcomes(tx, task, checks={})
    else:
        incident = records.load(tx, task.incident or 0)
        tree = replace(project.new_tree(), ordinary=_Unreachable(error))
        record_person_decision(tx, incident, ask_about(tree, incident))


@dataclass(frozen=True)
class _Unreachable:
    """Stands for a decider whose run kept failing, so that the cautious action is recorded."""

    error: str

    def name(self, question: DecisionInput) -> str:
        return "none"

    def answer(self, question: DecisionInput, bands: Bands | None) -> Answer:
        raise DriftWatchError(self.error)
