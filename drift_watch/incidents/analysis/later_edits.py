"""Edits that came during an incident. A rebuild that matches their SQL is not thereby right."""

from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.periods import Period
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed
from drift_watch.incidents import records
from drift_watch.incidents.facts import RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.monitoring.project import ProfileSource, Project, Table
from drift_watch.monitoring.rerun import effect_of_edits
from drift_watch.monitoring.revisions.edits import Edit, edits_since, unseen_in


def doubted_for_edits(
    project: Project,
    source: ProfileSource,
    incident: Incident,
    table: Table,
    periods: Sequence[Period],
    profiled: RecheckOutcome,
) -> RecheckOutcome | None:
    """The outcome of a verification, if such edits may have changed the partition."""
    is_unusual = profiled.result == "failed"
    # A watched table that looks unusual gets an incident of its own.
    if profiled.result == "passed" or (table.is_watched if is_unusual else not table.is_published):
        return None
    edits = project.store.fetch(_later_edits, project, incident, table.name)
    effect = effect_of_edits(project, source, table, periods, edits) if edits else []
    if effect is not None and not any(difference.changed for difference in effect):
        return None
    edited = tuple(edit.asset for edit in edits)
    if effect is None and not is_unusual:
        if project.graph[table.name].keeps_history:  # only a pass could ever clear it
            return None
        why = f"{profiled.detail}, and the logic of {listed(edited)} has changed"
        return RecheckOutcome(result="not_checked", detail=why)
    verb = "has changed" if effect else "may have changed"
    detail = f"An edit to {listed(edited)} {verb} its figures."
    detail = f"{profiled.detail} {detail}" if is_unusual else detail
    return RecheckOutcome(result="failed", detail=detail, is_by_sql=bool(effect), edited=edited)


def verify_again(tx: Transaction, incident: Incident) -> None:
    """Reset a verification once another incident has accepted its edit, or covers all of it."""
    held = [check for check in incident.latest_verifications if check.comparison.edited]
    for other in records.latest(tx) if held else ():
        news = [each.at for each in other.reviews if other.is_harmless]
        news += [other.opened_at] if _covers_all_periods(other) else []
        for check in (each for each in held if other.table in each.comparison.edited):
            if check.compared_at and any(check.compared_at < at for at in news):
                check.comparison = RecheckOutcome()


def _later_edits(tx: Transaction, project: Project, incident: Incident, name: str) -> list[Edit]:
    graph, others = project.graph, [i for i in records.latest(tx) if i.id != incident.id]
    models = {name, *graph.ancestors(name)}
    if incident.table in graph:  # an edit there or upstream is the fix
        models -= {incident.table, *graph.ancestors(incident.table)}
    edits = []
    for model in graph.upstream_first(models):
        own = [other for other in others if other.table == model]
        if not any(map(_covers_all_periods, own)):
            edits += edits_since(tx, project, [model], _last_right(_began(incident), own))
    return unseen_in(tx, project, name, edits)


def _covers_all_periods(incident: Incident) -> bool:
    return incident.rewrites_history and incident.state != "settled"


def _last_right(since: datetime, incidents: Sequence[Incident]) -> datetime:
    """When a model's logic was last known to be right, given the incidents that began in it."""
    faults = (each for each in incidents if not each.is_harmless)
    lasting = (i for i in faults if any(not o.fixed_at or o.fixed_at >= since for o in i.origin))
    accepted = (each.opened_at for each in incidents if each.is_harmless and each.reviews)
    return max([min([since, *map(_began, lasting)]), *accepted])


def _began(incident: Incident) -> datetime:
    return min(each.since for each in incident.origin)
