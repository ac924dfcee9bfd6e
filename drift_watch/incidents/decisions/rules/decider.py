"""One rule for each type of slice."""

from collections.abc import Callable
from typing import Any

from drift_watch.incidents.decisions import inputs
from drift_watch.incidents.decisions.rules import conflict, lineage, scope
from drift_watch.incidents.decisions.rules.proof import CannotTell, NothingFound, no
from drift_watch.incidents.decisions.thresholds import Bands
from drift_watch.incidents.decisions.tree import Answer

_RULES: dict[type[inputs.DecisionInput], Callable[[Any], Answer | CannotTell | NothingFound]] = {
    inputs.ScopeInput: scope.documented_pattern,
    inputs.WideScopeInput: scope.historical_range,
    inputs.EvidenceInput: lineage.parsed_use,
    inputs.WideEvidenceInput: lineage.parsed_use,
    inputs.ConflictInput: conflict.documented_claims,
    inputs.WideConflictInput: conflict.documented_claims,
    inputs.RoundInput: lineage.unchecked_dependants,
    inputs.PersonInput: lineage.publication_dates,
}


class RuleDecider:
    """A rule with proof answers 0 or 1. One that cannot tell answers inside the unsure band."""

    def name(self, question: inputs.DecisionInput) -> str:
        return f"rule:{_RULES[type(question)].__name__}"

    def has_proof(self, question: inputs.DecisionInput) -> bool:
        return isinstance(_RULES[type(question)](question), Answer)

    def answer(self, question: inputs.DecisionInput, bands: Bands | None) -> Answer:
        result = _RULES[type(question)](question)
        if isinstance(result, CannotTell):
            return Answer(bands.middle if bands else "no_pattern", result.reason)
        return no(result.reason) if isinstance(result, NothingFound) else result
