"""Put a question to the deciders, escalate at most once, and record each step."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol

from pydantic import Field

from drift_watch.errors import describe
from drift_watch.periods import now
from drift_watch.records import Record
from drift_watch.tree.actions import Action, Choice, Decision, Tier, action_for
from drift_watch.tree.slices import Slice
from drift_watch.tree.thresholds import Bands, Thresholds

_CHOICES = ("unexplained", "explained", "no_pattern")


class Answer(NamedTuple):
    value: float | Choice
    reason: str | None = None  # a code, never prose


class Decider(Protocol):
    def name(self, question: Slice) -> str:
        """Who answers such a question, as the record should say it."""

    def answer(self, question: Slice, bands: Bands | None) -> Answer:
        """`bands` lets a rule that cannot tell answer inside the unsure band."""


class DecisionRecord(Record):
    decision: Decision
    subject: str
    round: int | None = None
    tier: Tier
    decider: str
    slice: dict[str, Any]
    answer: float | Choice | None
    reason: str | None
    thresholds: Bands | None
    action: Action
    assumed: bool
    at: datetime = Field(default_factory=now)


@dataclass(frozen=True)
class Tree:
    ordinary: Decider
    strong: Decider
    thresholds: Thresholds

    def decide(
        self,
        subject: str,
        question: Slice,
        widen: Callable[[], Slice] | None = None,
        round_number: int | None = None,
    ) -> list[DecisionRecord]:
        """One record, or two after an escalation. The last one holds the action to take."""
        records = [self._ask("ordinary", subject, question, round_number)]
        if records[0].action == "escalate":
            records.append(
                self._ask("strong", subject, widen() if widen else question, round_number)
            )
        return records

    def _ask(
        self, tier: Tier, subject: str, question: Slice, round_number: int | None
    ) -> DecisionRecord:
        decider = self.ordinary if tier == "ordinary" else self.strong
        bands = self.thresholds.bands_of(question.decision)
        answer: float | Choice | None
        try:
            answer, reason = _validated(decider.answer(question, bands), bands)
        except Exception as error:  # noqa: BLE001 - any failure leads to the cautious action
            answer, reason = None, f"failed: {describe(error)}"
        action, assumed = action_for(question.decision, tier, answer, bands)
        return DecisionRecord(
            decision=question.decision,
            subject=subject,
            round=round_number,
            tier=tier,
            decider=decider.name(question),
            slice=question.model_dump(mode="json", by_alias=True),
            answer=answer,
            reason=reason,
            thresholds=bands,
            action=action,
            assumed=assumed,
        )


def _validated(answer: Answer, bands: Bands | None) -> Answer:
    value = answer.value
    is_probability = isinstance(value, float | int) and 0 <= value <= 1
    if not (is_probability if bands else value in _CHOICES):
        raise ValueError(f"{value!r} is not a {'probability' if bands else 'choice'}")
    return answer
