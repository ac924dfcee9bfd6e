"""Put a question to the deciders, escalate at most once, and record each step."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Protocol, TypeVar, get_args

from pydantic import Field

from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.incidents.decisions import actions
from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.lineage.logic import Use

T = TypeVar("T")
R = TypeVar("R")
Widen = Callable[[], DecisionInput] | None  # gives the strong tier's question, if that is wider


class Prompt(Record):
    """All that a model is sent."""

    instructions: str
    question: str
    data: str  # JSON


class ModelCall(Record):
    """What was sent to a decision model, and what that cost."""

    message: Prompt
    requests: int = 0
    cached: bool = False  # the same message was sent earlier
    seconds: float = 0
    input_tokens: int = 0
    output_tokens: int = 0


class Failure(NamedTuple):
    """Why one request to a model gave no answer."""

    code: str
    is_outage: bool = False  # other questions would fare no better
    is_transient: bool = False  # so it is worth a retry
    retry_after: float | None = None


class CallError(Exception):
    """A model gave no answer. It has only a code, as a service's error text may repeat a key."""

    def __init__(self, code: str, call: ModelCall) -> None:
        super().__init__(code)
        self.code = code
        self.call = call


class Answer(NamedTuple):
    value: float | actions.Choice
    reason: str | None = None  # a code, never prose
    call: ModelCall | None = None


class Decider(Protocol):
    def name(self, question: DecisionInput) -> str:
        """The name of the rule or model that answers this question, for the record."""

    def answer(self, question: DecisionInput, bands: actions.Bands | None) -> Answer:
        """Answer the question. A rule that cannot tell answers in the middle of `bands`."""


class CodeLine(Record):
    number: int
    text: str
    use: Use


class CodeReader(Protocol):
    """Finds where a column is used in code that the parsers cannot read."""

    @property
    def model(self) -> str: ...

    def lines_using(self, what: str, lines: dict[int, str]) -> tuple[list[CodeLine], ModelCall]:
        """The lines that use `what`, not yet checked against the source. Raises CallError."""


class DecisionRecord(Record):
    """One question that was put to a decider, with its answer and action."""

    decision: actions.Decision
    subject: str
    round: int | None = None
    tier: actions.Tier
    decider: str
    slice: dict[str, Any]
    answer: float | actions.Choice | None
    reason: str | None
    thresholds: actions.Bands | None
    action: actions.Action
    assumed: bool
    call: ModelCall | None = None
    at: datetime = Field(default_factory=now)


class Decides(Protocol):
    """What the walk needs of a `Tree`. A replay supplies the recorded answers in its place."""

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]: ...

    def decide(
        self, subject: str, question: DecisionInput, widen: Widen = None, round: int | None = None
    ) -> list[DecisionRecord]: ...


@dataclass(frozen=True)
class Tree:
    """The deciders and thresholds of one triage. It is not reused, as deciders count calls."""

    ordinary: Decider
    strong: Decider
    thresholds: actions.Thresholds
    code_reader: CodeReader | None = None
    concurrency: int = 1
    sends_values: bool = False

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        """Do independent pieces of work, concurrently if allowed. Returns the results in order."""
        if self.concurrency == 1:
            return list(map(work, items))
        with ThreadPoolExecutor(self.concurrency) as pool:
            return list(pool.map(work, items))

    def decide(
        self, subject: str, question: DecisionInput, widen: Widen = None, round: int | None = None
    ) -> list[DecisionRecord]:
        """Ask a question. Returns one record, or two after an escalation; the last one counts."""
        records = [self._ask("ordinary", subject, question, round)]
        if records[0].action == "escalate":
            wider = widen() if widen else question
            records.append(self._ask("strong", subject, wider, round))
        return records

    def _ask(
        self, tier: actions.Tier, subject: str, question: DecisionInput, round: int | None
    ) -> DecisionRecord:
        decider = self.ordinary if tier == "ordinary" else self.strong
        bands = self.thresholds.bands_of(question.decision)
        answer: float | actions.Choice | None
        try:
            answer, reason, call = _validated(decider.answer(question, bands), bands)
        except CallError as error:
            answer, reason, call = None, f"failed: {error.code}", error.call
        except Exception as error:  # noqa: BLE001 - any failure leads to the cautious action
            answer, reason, call = None, f"failed: {describe(error)}", None
        action, assumed = actions.action_for(question.decision, tier, answer, bands)
        return DecisionRecord(
            decision=question.decision,
            subject=subject,
            round=round,
            tier=tier,
            decider=decider.name(question),
            slice=question.model_dump(mode="json", by_alias=True),
            answer=answer,
            reason=reason,
            thresholds=bands,
            action=action,
            assumed=assumed,
            call=call,
        )


def _validated(answer: Answer, bands: actions.Bands | None) -> Answer:
    value = answer.value
    is_probability = isinstance(value, float | int) and 0 <= value <= 1
    if not (is_probability if bands else value in get_args(actions.Choice)):
        raise ValueError(f"{value!r} is not a {'probability' if bands else 'choice'}")
    return answer
