"""From the settings to the tree of one triage."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

from drift_watch.core.errors import missing_extra
from drift_watch.core.state.store import Store
from drift_watch.incidents.decisions.actions import Tier
from drift_watch.incidents.decisions.inputs import DecisionInput
from drift_watch.incidents.decisions.models.caller import ModelCaller
from drift_watch.incidents.decisions.models.model import ModelCodeReader, ModelDecider
from drift_watch.incidents.decisions.models.settings import DeciderSettings
from drift_watch.incidents.decisions.rules.decider import RuleDecider
from drift_watch.incidents.decisions.thresholds import Bands, Thresholds
from drift_watch.incidents.decisions.tree import Answer, Decider, Tree

_RULES = RuleDecider()


def tree_maker(
    settings: DeciderSettings, thresholds: Thresholds, store: Store
) -> Callable[[], Tree]:
    if not settings.models:
        return lambda: Tree(_RULES, _RULES, thresholds)
    if not find_spec("pydantic_ai"):
        raise missing_extra("models")

    def new_tree() -> Tree:
        caller = ModelCaller(settings, store)
        reader = settings.model_for("evidence", "strong") if settings.read_code else None
        return Tree(
            ordinary=_Routed(settings, "ordinary", caller),
            strong=_Routed(settings, "strong", caller),
            thresholds=thresholds,
            code_reader=ModelCodeReader(reader, caller) if reader else None,
            concurrency=settings.concurrency,
            sends_values=settings.send_values,
        )

    return new_tree


@dataclass(frozen=True)
class _Routed:
    settings: DeciderSettings
    tier: Tier
    caller: ModelCaller

    def name(self, question: DecisionInput) -> str:
        return self._decider(question).name(question)

    def answer(self, question: DecisionInput, bands: Bands | None) -> Answer:
        return self._decider(question).answer(question, bands)

    def _decider(self, question: DecisionInput) -> Decider:
        model = self.settings.model_for(question.decision, self.tier)
        rules_first = self.tier == "ordinary" and self.settings.puts_rules_first(question.decision)
        if model is None or (rules_first and _RULES.has_proof(question)):
            return _RULES
        return ModelDecider(model, self.caller, self.settings.send_values)
