"""Route each question to the rules or to a model, as the settings say."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from drift_watch.core.errors import missing_extra
from drift_watch.core.state.store import Store
from drift_watch.incidents.decisions.actions import Tier
from drift_watch.incidents.decisions.calls import ModelCall, Prompt
from drift_watch.incidents.decisions.inputs import DecisionInput, PeriodSummary, WideScopeInput
from drift_watch.incidents.decisions.models.caller import ModelCaller
from drift_watch.incidents.decisions.models.questions import (
    INSTRUCTIONS,
    QUESTIONS,
    WHICH_LINES,
    Lines,
    form_of_answer,
)
from drift_watch.incidents.decisions.models.settings import DeciderSettings
from drift_watch.incidents.decisions.rules import RuleDecider
from drift_watch.incidents.decisions.thresholds import Bands, Thresholds
from drift_watch.incidents.decisions.tree import Answer, CodeLine, Tree
from drift_watch.warehouse.privacy.policy import without_values

_RULES = RuleDecider()


def tree_maker(
    settings: DeciderSettings, thresholds: Thresholds, store: Store
) -> Callable[[], Tree]:
    """Return a function that makes a new tree for each triage, with its own budget of calls."""
    if not settings.models:
        return lambda: Tree(_RULES, _RULES, thresholds)
    if not find_spec("pydantic_ai"):
        raise missing_extra("models")

    def new_tree() -> Tree:
        caller = ModelCaller(settings, store)
        reader = settings.model_for("evidence", "strong") if settings.read_code else None
        return Tree(
            ordinary=_ModelOrRules(settings, "ordinary", caller),
            strong=_ModelOrRules(settings, "strong", caller),
            thresholds=thresholds,
            code_reader=_ModelCodeReader(reader, caller) if reader else None,
            concurrency=settings.concurrency,
            sends_values=settings.send_values,
        )

    return new_tree


@dataclass(frozen=True)
class _ModelOrRules:
    settings: DeciderSettings
    tier: Tier
    caller: ModelCaller

    def name(self, question: DecisionInput) -> str:
        model = self._model_for(question)
        return f"model:{model}" if model else _RULES.name(question)

    def answer(self, question: DecisionInput, bands: Bands | None) -> Answer:
        if not (model := self._model_for(question)):
            return _RULES.answer(question, bands)
        words = QUESTIONS[type(question)]
        data = _as_sent(question, with_values=self.settings.send_values)
        message = Prompt(instructions=INSTRUCTIONS, question=words, data=data)
        reply, call = self.caller.ask(model, message, form_of_answer(question.decision, words))
        [value] = reply.model_dump().values()
        return Answer(value, call=call)

    def _model_for(self, question: DecisionInput) -> str | None:
        rules_first = self.tier == "ordinary" and self.settings.puts_rules_first(question.decision)
        model = self.settings.model_for(question.decision, self.tier)
        return None if model and rules_first and _RULES.has_proof(question) else model


@dataclass(frozen=True)
class _ModelCodeReader:
    model: str
    caller: ModelCaller

    def lines_using(self, what: str, lines: dict[int, str]) -> tuple[list[CodeLine], ModelCall]:
        data = json.dumps({"drifting_input": what, "lines": lines}, ensure_ascii=False)
        message = Prompt(instructions=INSTRUCTIONS, question=WHICH_LINES, data=data)
        reply, call = self.caller.ask(self.model, message, Lines)
        return reply.lines, call


def _as_sent(question: DecisionInput, *, with_values: bool) -> str:
    """The input as JSON for a model. Values that may not be sent are replaced by their shapes."""
    summaries = {name: part for name, part in question if isinstance(part, PeriodSummary)}
    if not with_values or any(
        summary.column and summary.column.sensitive for summary in summaries.values()
    ):
        update: dict[str, object] = {
            name: _shapes_only(summary) for name, summary in summaries.items()
        }
        if isinstance(question, WideScopeInput):
            update["history"] = tuple(measured.relative() for measured in question.history)
        question = question.model_copy(update=update)
    return question.model_dump_json(by_alias=True, exclude_none=True)


def _shapes_only(summary: PeriodSummary) -> PeriodSummary:
    column = summary.column and without_values(summary.column, summary.rows)
    return summary.model_copy(update={"column": column})
