"""Read the recorded decisions, and recompute each action and walk from them, with no decider."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.store import Store, Transaction
from drift_watch.incidents import records
from drift_watch.incidents.decisions.actions import ActionStep, Thresholds, action_for
from drift_watch.incidents.decisions.inputs import DecisionInput, PersonInput
from drift_watch.incidents.decisions.tree import DecisionRecord, R, T, Widen
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.records import StoredDecision
from drift_watch.incidents.review import select
from drift_watch.incidents.triage.evidence import UsageEvidence
from drift_watch.incidents.triage.walk import Walk, WalkRecord
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, Quote
from drift_watch.monitoring.revisions.foreseen import ACCEPTANCES, Acceptance

SKIPPED = "skipped"
ACCEPTED = "accepted"


@dataclass(frozen=True)
class AuditTrail:
    """The stored decisions and walks of one incident."""

    incident: Incident | None
    decisions: list[StoredDecision]
    walks: list[WalkRecord]
    damage: str | None  # how the records were tampered with, if they were

    @classmethod
    def of(cls, tx: Transaction, number: int | None) -> "AuditTrail":
        """Load the records of an incident or, for None, of the skipped drift."""
        incident = None if number is None else records.load(tx, number)
        damage = records.DECISIONS.damage(tx, number) or records.WALKS.damage(tx, number)
        return cls(incident, records.decisions_of(tx, number), records.WALKS.of(tx, number), damage)

    def entries(self) -> Iterator[dict[str, Any]]:
        """Each decision, in order. A model's reading of code comes before its walk's decisions."""
        first_of = {walk.decisions[0]: walk for walk in self.walks if walk.decisions}
        for stored in self.decisions:
            place = stored.model_dump(mode="json", exclude={"record"})
            for found in first_of[stored.id].leads if stored.id in first_of else ():
                if found.call:
                    fields = {"model", "reader", "call", "failure", "candidates"}
                    reading = found.model_dump(mode="json", include=fields)
                    yield {"kind": "reading", "incident": stored.incident, **reading}
            yield {"kind": "decision", **place, **stored.record.model_dump(mode="json")}


def selected_ids(store: Store, text: str) -> list[int | None]:
    """The incident ids that a command's argument selects, with None for the skipped drift."""
    if text.strip() in (SKIPPED, ACCEPTED):
        return [None] if text.strip() == SKIPPED else []
    if text.strip() != "all":
        return [*select(store, text, settled_too=True)]
    with store.read() as tx:
        return [*sorted({i.id for i in records.every(tx)} | records.DECISIONS.incidents(tx)), None]


def accepted_changes(tx: Transaction, text: str) -> tuple[list[Acceptance], str | None]:
    """The log of changes accepted beforehand, if the argument selects it, and any damage to it."""
    if text.strip() not in (ACCEPTED, "all"):
        return [], None
    return ACCEPTANCES.of(tx, None), ACCEPTANCES.damage(tx, None)


def first_difference(tx: Transaction, number: int | None) -> str | None:
    """Replay an incident (None: the skipped drift), and describe the first mismatch, if any."""
    try:
        trail = AuditTrail.of(tx, number)
    except DriftWatchError as error:  # a record is damaged, or its incident is gone
        return str(error)
    return next(_differences(trail), None)


def step_in_words(step: ActionStep) -> str:
    """The action as it is printed, marked if it was assumed."""
    return f"{step.action} (assumed)" if step.assumed else step.action


def _differences(trail: AuditTrail) -> Iterator[str]:
    yield from _of_actions(trail.decisions)
    yield from _of_escalations(trail.decisions)
    by_id = {stored.id: stored.record for stored in trail.decisions}
    for walk in trail.walks:
        yield from _of_walk(walk, [by_id[n] for n in walk.decisions if n in by_id])
    if trail.incident:
        yield from _of_outcome(trail, trail.incident)
    if trail.damage:
        yield trail.damage


def _of_actions(decisions: Sequence[StoredDecision]) -> Iterator[str]:
    for stored in decisions:
        d = stored.record
        due = action_for(d.decision, d.tier, d.answer, d.thresholds)
        taken = ActionStep(d.action, d.assumed)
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


def _of_outcome(trail: AuditTrail, incident: Incident) -> Iterator[str]:
    """Where the incident differs from what its decisions imply."""
    made = [stored.record for stored in trail.decisions]
    if trail.walks:
        for model, verdict in trail.walks[-1].verdicts.items():
            current = incident.trace.verdicts.get(model)
            # What earlier SQL built stays affected, and what was added to the lineage is assumed.
            others = {"assumed", *(w.verdicts.get(model) for w in trail.walks)}
            if not current or current.verdict not in (others if verdict == "clear" else {verdict}):
                yield f"The lineage walk marks {model} as {verdict}, but the incident does not."
    elif not incident.failure:
        yield "The incident has no record of a lineage walk."
    results = {"unresolved": "unresolved", "accept": "accepted"}
    due = {d.subject: results.get(d.action) for d in made if d.decision == "conflict"}
    reported = {f"{incident.table}.{c.column}": c.result for c in incident.conflicts}
    for column in sorted({*due, *reported}):
        result, given = (found.get(column, "not_checked") for found in (due, reported))
        if result != given:
            yield f"The decisions mark {column} as {result}, but the incident says {given}."
    person = [d for d in made if d.decision == "person"]
    asking = [PersonInput.model_validate(d.slice) for d in person if d.action == "ask"]
    asked = [p for question in asking for p in question.reports if p.published != "not yet"]
    is_considered = incident.considered is not None
    if (bool(person), asked if asking else None) != (is_considered, incident.asked):
        yield "The incident and its recorded decisions disagree on whether to ask an owner."


class _DivergedError(Exception):
    """The replayed walk needs something that the record does not have."""


def _of_walk(record: WalkRecord, decisions: Sequence[DecisionRecord]) -> Iterator[str]:
    """Run the real walk again, over the recorded lineage, evidence and answers."""
    below = (LineageNode(name, parents) for name, parents in record.parents.items())
    graph = LineageGraph([LineageNode(record.origin), *below])
    answers = _RecordedAnswers(decisions)
    walk = Walk(graph, _RecordedEvidence(record), answers, record.origin, record.reach, "")
    try:
        trace = walk.to_the_end()
    except _DivergedError as error:
        yield str(error)
        return
    if answers.left:
        yield f"The walk ends before the decision about {answers.left[0].subject}."
    verdicts = {name: model.verdict for name, model in trace.verdicts.items()}
    for model in sorted({*verdicts, *record.verdicts}):
        now, then = (found.get(model, "not reached") for found in (verdicts, record.verdicts))
        if now != then:
            yield f"The answers mark {model} as {now}, but the record says {then}."
    if set(trace.unchecked) != set(record.unchecked):
        yield "The answers and the record disagree on which models were left unchecked."


class _RecordedAnswers:
    def __init__(self, decisions: Sequence[DecisionRecord]) -> None:
        self.left = deque(decisions)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(map(work, items))

    def decide(
        self, subject: str, question: DecisionInput, widen: Widen = None, round: int | None = None
    ) -> list[DecisionRecord]:
        asked, records = question.model_dump(mode="json", exclude={"drift"}), list[DecisionRecord]()
        while not records or records[-1].action == "escalate":
            record = self.left.popleft() if self.left else None
            is_it = record and (record.subject, record.round) == (subject, round)
            if not (record and is_it and all(record.slice.get(k) == v for k, v in asked.items())):
                raise _DivergedError(f"The walk asks about {subject}, and the record does not.")
            records.append(record)
        return records


class _RecordedEvidence:
    def __init__(self, record: WalkRecord) -> None:
        self._evidence = {(found.model, found.drifting): found for found in record.leads}

    def find(self, model: str, drifting: Input) -> UsageEvidence:
        if (model, drifting) not in self._evidence:
            raise _DivergedError(f"The record lacks the walk's step to {model} by {drifting}.")
        return self._evidence[model, drifting]

    def source(self, model: str, quote: Quote) -> str:
        return ""


class ChangedAction(NamedTuple):
    """A stored decision, and the action that other thresholds would have given."""

    stored: StoredDecision
    step: ActionStep | None  # None if the question would not have reached the strong tier


def changes_under(
    thresholds: Thresholds, decisions: Sequence[StoredDecision]
) -> Iterator[ChangedAction]:
    """The recorded decisions whose action would have differed under these thresholds."""
    step = None
    for stored in decisions:
        record = stored.record
        bands, answer = thresholds.bands_of(record.decision), record.answer
        if bands and record.decider.startswith("rule:") and answer not in (0, 1, None):
            answer = bands.middle  # a rule that cannot tell is unsure under any thresholds
        is_asked = record.tier == "ordinary" or step == ActionStep("escalate")
        step = action_for(record.decision, record.tier, answer, bands) if is_asked else None
        if step != ActionStep(record.action, record.assumed):
            yield ChangedAction(stored, step)
