"""The real walk, over the lineage and the worker's leads as they were recorded."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.incidents.decisions.tree import DecisionRecord
from drift_watch.incidents.triage.evidence import UsageEvidence
from drift_watch.incidents.triage.walk import Walk, WalkRecord
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, Quote

T = TypeVar("T")
R = TypeVar("R")


class _DivergedError(Exception):
    pass


def differences_in(record: WalkRecord, decisions: Sequence[DecisionRecord]) -> Iterator[str]:
    graph = LineageGraph(
        [
            LineageNode(record.origin),
            *(LineageNode(n, parents) for n, parents in record.parents.items()),
        ]
    )
    answers = _RecordedAnswers(decisions)
    walk = Walk(graph, _RecordedEvidence(record), answers, record.origin, record.reach, "")
    try:
        while not walk.is_over:
            walk.gather_evidence()
            walk.decide_another_round()
    except _DivergedError as error:
        yield str(error)
        return
    if answers.left:
        yield f"The walk ends before the decision about {answers.left[0].subject}."
    trace = walk.trace()
    verdicts = {name: model.verdict for name, model in trace.verdicts.items()}
    for model in sorted({*verdicts, *record.verdicts}):
        now, then = (found.get(model, "not reached") for found in (verdicts, record.verdicts))
        if now != then:
            yield f"The answers make {model} {now}, but the record says {then}."
    if set(trace.unchecked) != set(record.unchecked):
        yield "The answers leave other models unchecked than the record says."


class _RecordedAnswers:
    def __init__(self, decisions: Sequence[DecisionRecord]) -> None:
        self.left = deque(decisions)

    def each(self, work: Callable[[T], R], items: Iterable[T]) -> list[R]:
        return list(map(work, items))

    def decide(
        self,
        subject: str,
        question: DecisionInput,
        widen: object = None,
        round_number: int | None = None,
    ) -> list[DecisionRecord]:
        asked, records = question.model_dump(mode="json", exclude={"drift"}), list[DecisionRecord]()
        while not records or records[-1].action == "escalate":
            record = self.left.popleft() if self.left else None
            is_it = record and (record.subject, record.round) == (subject, round_number)
            if not (record and is_it and all(record.slice.get(k) == v for k, v in asked.items())):
                raise _DivergedError(f"The walk asks about {subject}, and the record does not.")
            records.append(record)
        return records


class _RecordedEvidence:
    def __init__(self, record: WalkRecord) -> None:
        self._leads = {(lead.model, lead.drifting): lead for lead in record.leads}

    def find(self, model: str, drifting: Input) -> UsageEvidence:
        if (model, drifting) not in self._leads:
            raise _DivergedError(
                f"The walk reaches {model} by {drifting}, and the record does not."
            )
        return self._leads[model, drifting]

    def source(self, model: str, quote: Quote) -> str:
        return ""
