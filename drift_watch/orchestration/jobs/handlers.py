"""What a run does with each kind of task. Each handler returns the profiles that it made."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dagster as dg

from drift_watch.core.state.tasks import Task
from drift_watch.incidents.analysis.recheck import compare_with_history, measure_incident
from drift_watch.incidents.decisions.tree import DecisionRecord
from drift_watch.incidents.recovery.rebuilt_reports import compare_with_published
from drift_watch.incidents.rendering.summary import decision_json
from drift_watch.incidents.triage.triage import Triage
from drift_watch.monitoring.profiling import note_missing_tables, profile_table
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import ProfileResult
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.materializations import record_builds_since


class Step(NamedTuple):
    """What a handler works with."""

    context: dg.OpExecutionContext
    wrapped: ProjectContext
    project: Project  # with the other code locations; `wrapped.project` is this one's alone
    source: ProfileSource


def profile(step: Step, table: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    return profile_table(step.wrapped.project, step.source, table, requests)


def presence(step: Step, _first: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    note_missing_tables(step.wrapped.project, step.source, requests)
    return []


def fingerprint(step: Step, table: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    compare_with_published(step.wrapped.project, step.source, table, requests)
    return []


def compare(step: Step, table: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    return compare_with_history(step.wrapped.project, step.source, table, requests)


def measure(step: Step, _origin: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    for request in requests:
        measure_incident(step.project, step.source, request)
    return []


def triage(step: Step, _table: Table, requests: Sequence[Task]) -> list[ProfileResult]:
    """Make the first four decisions in one go, and store the incidents."""
    with step.project.store.read() as tx:
        work = Triage.of_requests(tx, step.project, step.wrapped.new_tree(), requests)
    logged(step.context, [*work.scope(), *work.remaining_rounds(), *work.conflict()])
    commit(step.context.instance, step.wrapped, work)
    return []


def commit(instance: dg.DagsterInstance, wrapped: ProjectContext, triage: Triage) -> list[int]:
    """Record the affected assets' latest builds, store the triage, and return its incidents."""
    for case in triage.cases:
        incident = case.incident
        affected = (case.walk.trace() if case.walk else incident.trace).affected
        since = min(occurrence.since for occurrence in case.occurrences or incident.origin)
        record_builds_since(instance, wrapped, (n for n in affected if n in wrapped.nodes), since)
    return triage.commit()


def logged(context: dg.OpExecutionContext, decisions: Sequence[DecisionRecord]) -> dict[str, Any]:
    """Log each decision, and return them all as metadata."""
    for d in decisions:
        caution = " (assumed)" if d.assumed else ""
        said = d.reason if d.answer is None else f"answers {d.answer}"
        context.log.info(f"{d.subject}: {d.decider} {said}, so {d.action}{caution}.")
    return {"decisions": dg.MetadataValue.json(list(map(decision_json, decisions)))}
