"""Whether a rebuild fixed an affected partition, going by its data."""

from collections.abc import Sequence

from drift_watch.core.periods import Period
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.later_edits import doubted_for_edits
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.result import largest_error
from drift_watch.monitoring.project import ProfileSource, Project
from drift_watch.monitoring.records import attempts_since, state_of
from drift_watch.monitoring.rerun import against_its_sql

_ROUNDING = 0.005  # of a total, as a table may store its numbers in a narrower type
_PASSED = RecheckOutcome(result="passed")
_WRONG = RecheckOutcome(
    result="failed",
    detail="Its stored rows differ from the result of running its SQL.",
    is_by_sql=True,
)
_OUTDATED = RecheckOutcome(
    result="not_checked",
    detail="its inputs may have changed since it was built, which would explain why its rows"
    " differ from the result of its SQL",
)
_UNPROVEN = RecheckOutcome(
    result="not_checked", detail="its build may have read its input before the fix"
)


def verified(
    project: Project,
    source: ProfileSource,
    incident: Incident,
    check: Recheck,
    periods: Sequence[Period],
    profiled: RecheckOutcome,
) -> RecheckOutcome:
    """The outcome of a verification, given what the partition's profile showed.

    The model's SQL is run only where the profile leaves a doubt. In a restatement, a person
    decides about a partition that still looks unusual.
    """
    restatement = incident.restatement
    is_restated = restatement and check.built_at and restatement.began_at <= check.built_at
    is_unusual = profiled.result == "failed"
    if not check.is_in_doubt and (profiled.result == "passed" or (is_unusual and is_restated)):
        return profiled
    table = project.tables[check.asset]
    outcome = _by_its_sql(project, source, incident, check, periods, profiled)
    if outcome.result == "failed":
        return outcome
    return doubted_for_edits(project, source, incident, table, periods, profiled) or outcome


def _by_its_sql(
    project: Project,
    source: ProfileSource,
    incident: Incident,
    check: Recheck,
    periods: Sequence[Period],
    profiled: RecheckOutcome,
) -> RecheckOutcome:
    differences = against_its_sql(project, source, project.tables[check.asset], periods)
    if differences is not None and not any(each.changed for each in differences):
        return _PASSED
    if profiled.result == "failed":
        return profiled
    if check.is_in_doubt:
        has_recovered = profiled.result == "passed" and incident.was_seen_in(check.asset)
        return _PASSED if differences is None and has_recovered else _UNPROVEN
    if not any(largest_error(each) > _ROUNDING for each in differences or ()):
        return profiled
    is_wrong = project.store.fetch(_has_the_same_inputs, project, check)
    return _WRONG if is_wrong else _OUTDATED


def _has_the_same_inputs(tx: Transaction, project: Project, check: Recheck) -> bool:
    """Whether its parents are known to be as they were when it was built, and it keeps no rows."""
    node = project.graph[check.asset]
    if node.keeps_history or not check.built_at or any(map(project.is_silent, node.parents)):
        return False
    is_building = any(state_of(tx, name).building_since for name in node.parents)
    return not (is_building or attempts_since(tx, (*node.parents, node.name), check.built_at)[1:])
