"""A model as a decider, and as the worker for code that the parsers cannot read."""

import json
from dataclasses import dataclass

from drift_watch.incidents.decisions.calls import ModelCall, Prompt
from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.incidents.decisions.models.caller import ModelCaller
from drift_watch.incidents.decisions.models.outbound import as_sent
from drift_watch.incidents.decisions.models.questions import (
    INSTRUCTIONS,
    QUESTIONS,
    WHICH_LINES,
    Lines,
    form_of_answer,
)
from drift_watch.incidents.decisions.thresholds import Bands
from drift_watch.incidents.decisions.tree import Answer, CodeLine


@dataclass(frozen=True)
class ModelDecider:
    model: str
    caller: ModelCaller
    sends_values: bool

    def name(self, question: DecisionInput) -> str:
        return f"model:{self.model}"

    def answer(self, question: DecisionInput, bands: Bands | None) -> Answer:
        words, data = QUESTIONS[type(question)], as_sent(question, with_values=self.sends_values)
        message = Prompt(instructions=INSTRUCTIONS, question=words, data=data)
        reply, call = self.caller.ask(self.model, message, form_of_answer(question.decision, words))
        [value] = reply.model_dump().values()
        return Answer(value, call=call)


@dataclass(frozen=True)
class ModelCodeReader:
    model: str
    caller: ModelCaller

    def lines_using(self, what: str, lines: dict[int, str]) -> tuple[list[CodeLine], ModelCall]:
        data = json.dumps({"drifting_input": what, "lines": lines}, ensure_ascii=False)
        message = Prompt(instructions=INSTRUCTIONS, question=WHICH_LINES, data=data)
        reply, call = self.caller.ask(self.model, message, Lines)
        return reply.lines, call
