"""One rule for each type of slice."""

from collections.abc import Callable
from typing import Any

from drift_watch.tree import slices
from drift_watch.tree.decide import Answer
from drift_watch.tree.rules import conflict, lineage, scope
from drift_watch.tree.rules.proof import CannotTell, NothingFound, no
from drift_watch.tree.thresholds import Bands

_RULES: dict[type[slices.DecisionInput], Callable[[Any], Answer | CannotTell | NothingFound]] = {
    slices.ScopeInput: scope.documented_pattern,
    slices.WideScopeInput: scope.historical_range,
    slices.EvidenceInput: lineage.parsed_use,
    slices.WideEvidenceInput: lineage.parsed_use,
    slices.ConflictInput: conflict.documented_claims,
    slices.WideConflictInput: conflict.documented_claims,
    slices.RoundInput: lineage.unchecked_dependants,
    slices.PersonInput: lineage.publication_dates,
}


class RuleDecider:
    """A rule with proof answers 0 or 1. One that cannot tell answers inside the unsure band."""

    def name(self, question: slices.DecisionInput) -> str:
        return f"rule:{_RULES[type(question)].__name__}"

    def has_proof(self, question: slices.DecisionInput) -> bool:
        return isinstance(_RULES[type(question)](question), Answer)

    def answer(self, question: slices.DecisionInput, bands: Bands | None) -> Answer:
        result = _RULES[type(question)](question)
        if isinstance(result, CannotTell):
            return Answer(bands.middle if bands else "no_pattern", result.reason)
        return no(result.reason) if isinstance(result, NothingFound) else result
