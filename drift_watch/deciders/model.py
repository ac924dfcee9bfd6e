"""A model as a decider, and as the worker for code that the parsers cannot read."""

import json
from dataclasses import dataclass

from drift_watch.deciders.caller import ModelCaller
from drift_watch.deciders.outbound import as_sent
from drift_watch.deciders.questions import (
    INSTRUCTIONS,
    QUESTIONS,
    WHICH_LINES,
    Lines,
    form_of_answer,
)
from drift_watch.tree.calls import ModelCall, Prompt
from drift_watch.tree.decide import Answer, CodeLine
from drift_watch.tree.slices import DecisionInput
from drift_watch.tree.thresholds import Bands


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
