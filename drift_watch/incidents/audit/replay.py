"""Recompute every action, and each walk, from the recorded answers. No decider is asked."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.audit.rewalk import differences_in
from drift_watch.incidents.audit.trail import Trail
from drift_watch.incidents.decisions.actions import ActionStep, action_for
from drift_watch.incidents.decisions.inputs import PersonInput
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.records import StoredDecision


def first_difference(tx: Transaction, number: int | None) -> str | None:
    try:
        trail = Trail.of(tx, number)
    except DriftWatchError as error:  # a record is damaged, or its incident is gone
        return str(error)
    return next(_differences(trail), None)


def step_in_words(step: ActionStep) -> str:
    return f"{step.action} (assumed)" if step.assumed else step.action


def _differences(trail: Trail) -> Iterator[str]:
    yield from _of_actions(trail.decisions)
    yield from _of_escalations(trail.decisions)
    by_id = {stored.id: stored.record for stored in trail.decisions}
    for walk in trail.walks:
        yield from differences_in(walk, [by_id[n] for n in walk.decisions if n in by_id])
    if trail.incident:
        yield from _of_outcome(trail, trail.incident)
    if trail.damage:
        yield trail.damage


def _of_actions(decisions: Sequence[StoredDecision]) -> Iterator[str]:
    for stored in decisions:
        d = stored.record
        due, taken = (
            action_for(d.decision, d.tier, d.answer, d.thresholds),
            ActionStep(d.action, d.assumed),
        )
        if due != taken:
            yield (
                f"Decision {stored.id} ({d.decision}, {d.subject}): the answer {d.answer} leads to"
                f" {step_in_words(due)}, but the record says {step_in_words(taken)}."
            )


def _of_escalations(decisions: Sequence[StoredDecision]) -> Iterator[str]:
    for one, following in pairwise([None, *decisions, None]):
        asked = one.record.subject if one and one.record.action == "escalate" else None
        is_strong = following and following.record.tier == "strong"
        answered = following.record.subject if following and is_strong else None
        if asked != answered:
            yield f"The escalation about {asked or answered} lacks one of its two records."


def _of_outcome(trail: Trail, incident: Incident) -> Iterator[str]:
    """What the incident says must be what its decisions came to."""
    made = [stored.record for stored in trail.decisions]
    if trail.walks:
        for model, verdict in trail.walks[-1].verdicts.items():
            held = incident.trace.verdicts.get(model)
            # What earlier SQL built stays affected, and what was added to the lineage is assumed.
            others = {"assumed", *(w.verdicts.get(model) for w in trail.walks)}
            if not held or held.verdict not in (others if verdict == "clear" else {verdict}):
                yield f"The walk makes {model} {verdict}, but the incident does not."
    elif not incident.failure:
        yield "The incident has no record of a walk."
    results = {"unresolved": "unresolved", "accept": "accepted"}
    due = {d.subject: results.get(d.action) for d in made if d.decision == "conflict"}
    held_as = {f"{incident.table}.{c.column}": c.result for c in incident.conflicts}
    for column in sorted({*due, *held_as}):
        result, given = (found.get(column, "not_checked") for found in (due, held_as))
        if result != given:
            yield f"The decisions leave {column} {result}, but it is {given}."
    person = [d for d in made if d.decision == "person"]
    asking = [PersonInput.model_validate(d.slice) for d in person if d.action == "ask"]
    asked = [p for question in asking for p in question.reports if p.published != "not yet"]
    is_considered = incident.considered is not None
    if (bool(person), asked if asking else None) != (is_considered, incident.asked):
        yield "Whether a person was asked is not what Person decides came to."
