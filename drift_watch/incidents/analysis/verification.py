"""Whether a rebuild fixed an affected partition, going by its data."""

from collections.abc import Sequence

from drift_watch.core.periods import Period
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed
from drift_watch.incidents import records
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.result import largest_error
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.records import attempts_since, state_of
from drift_watch.monitoring.rerun import against_its_sql, effect_of_edits
from drift_watch.monitoring.revisions.edits import edits_since, reach_in

_ROUNDING = 0.005  # of a total, as a table may store its numbers in a narrower type
_PASSED = RecheckOutcome(result="passed")
_WRONG = RecheckOutcome(
    result="failed", detail="It differs from what its SQL gives.", is_by_sql=True
)
_OUTDATED = RecheckOutcome(
    result="not_checked",
    detail="it differs from what its SQL gives now, but its inputs may have changed since",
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
    may_hide_an_edit = is_unusual or (table.is_tracked and profiled.result != "passed")
    if may_hide_an_edit and (
        edited := _changed_by_edits(project, source, incident, table, periods, is_unusual)
    ):
        detail = f"It was built with new logic in {listed(edited)}, which can change its figures."
        detail = f"{profiled.detail} {detail}" if is_unusual else detail
        return RecheckOutcome(
            result="failed", detail=detail, is_by_sql=not is_unusual, edited=edited
        )
    differences = against_its_sql(project, source, table, periods)
    if differences is not None and not any(each.changed for each in differences):
        return _PASSED
    if is_unusual:
        return profiled
    if check.is_in_doubt:
        has_recovered = profiled.result == "passed" and incident.was_seen_in(check.asset)
        return _PASSED if differences is None and has_recovered else _UNPROVEN
    if not any(largest_error(each) > _ROUNDING for each in differences or ()):
        return profiled
    is_wrong = project.store.fetch(_has_the_same_inputs, project, check)
    return _WRONG if is_wrong else _OUTDATED


def is_about_other_incidents(tx: Transaction, incident: Incident, check: Recheck) -> bool:
    """Whether it failed for edits that have since got incidents of their own."""
    edited = check.comparison.edited
    return bool(edited) and _other_origins(tx, incident).issuperset(edited)


def _changed_by_edits(
    project: Project,
    source: ProfileSource,
    incident: Incident,
    table: Table,
    periods: Sequence[Period],
    is_unusual: bool,
) -> tuple[str, ...]:
    """The models whose edits since the drift began keep their SQL from being proof."""
    graph, since = project.graph, min(each.since for each in incident.origin)
    with project.store.read() as tx:
        models = {table.name, *graph.ancestors(table.name)} - _other_origins(tx, incident)
        if incident.table in graph:  # an edit there or upstream is the fix
            models -= {incident.table, *graph.ancestors(incident.table)}
        edits = edits_since(tx, project, models, since)
        edits = [edit for edit in edits if reach_in(tx, project, table.name, [edit])]
    effect = effect_of_edits(project, source, table, periods, edits) if edits else []
    edited = tuple(edit.asset for edit in edits)
    if effect is None:
        return edited if is_unusual or table.name in edited else ()
    changed = [each for each in effect if each.changed]
    return edited if any(is_unusual or largest_error(d) > _ROUNDING for d in changed) else ()


def _other_origins(tx: Transaction, incident: Incident) -> set[str]:
    """Of the incidents that were open while this one was. An edit there is their cause or fix."""
    since = min(each.since for each in incident.origin)

    def is_meanwhile(other: Incident) -> bool:
        if other.is_harmless:
            return any(review.at >= since for review in other.reviews)
        return any((each.fixed_at or since) >= since for each in other.origin)

    return {
        each.table for each in records.latest(tx) if each.id != incident.id and is_meanwhile(each)
    }


def _has_the_same_inputs(tx: Transaction, project: Project, check: Recheck) -> bool:
    """Whether its parents are known to be as they were when it was built, and it keeps no rows."""
    node = project.graph[check.asset]
    if node.keeps_history or not check.built_at or any(map(project.is_silent, node.parents)):
        return False
    is_building = any(state_of(tx, name).building_since for name in node.parents)
    return not (is_building or attempts_since(tx, (*node.parents, node.name), check.built_at)[1:])
