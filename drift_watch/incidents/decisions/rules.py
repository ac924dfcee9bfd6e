"""The default deciders: deterministic rules that need no key, network or download.

A rule's function name is stored with each decision that it makes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from drift_watch.incidents.decisions import inputs
from drift_watch.incidents.decisions.actions import Bands
from drift_watch.incidents.decisions.tree import Answer
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.meaning.check import MeaningResult, check

_YES, _NO = 1.0, 0.0


@dataclass(frozen=True)
class CannotTell:
    reason: str


@dataclass(frozen=True)
class NothingFound:
    """A no as far as the rule can tell. A model, if one is configured, may find more."""

    reason: str


def documented_pattern(question: inputs.ScopeInput) -> Answer:
    """Explained if, for each metric that moved, some pattern allows a change of that size."""
    if not question.patterns:
        return Answer("no_pattern", "none_documented")

    def accounts_for_change(pattern: Pattern) -> bool:
        before, after = _value_in(question.before, pattern), _value_in(question.after, pattern)
        return before is not None and after is not None and pattern.accounts_for(before, after)

    explained = {p.metric for p in question.patterns if accounts_for_change(p)}
    if explained == {pattern.metric for pattern in question.patterns}:
        return Answer("explained", "within_pattern")
    return Answer("unexplained", "outside_pattern")


def historical_range(question: inputs.WideScopeInput) -> Answer | CannotTell:
    if not question.history:
        return CannotTell("too_little_history")
    if any(measurement.is_unusual for measurement in question.history):
        return Answer("unexplained", "outside_history")
    return Answer("explained", "within_history")


def _value_in(summary: inputs.PeriodSummary, pattern: Pattern) -> float | None:
    if pattern.metric == "rows":
        return summary.rows
    if summary.column is None or not summary.rows:
        return None
    return summary.column.mean if pattern.metric == "mean" else summary.column.nulls / summary.rows


def parsed_use(question: inputs.EvidenceInput) -> Answer | CannotTell:
    if question.quote.by_model:
        return CannotTell("not_parsed")
    use = question.quote.use
    return Answer(_NO, "only_selects") if use == "select" else Answer(_YES, use)


def unchecked_dependants(question: inputs.RoundInput) -> Answer:
    dependants = (dependant for fed in question.affected.values() for dependant in fed)
    if all(dependant.checked for dependant in dependants):
        return Answer(_NO, "nothing_left")
    return Answer(_YES, "dependants_unchecked")


def publication_dates(question: inputs.PersonInput) -> Answer | CannotTell:
    dates = [report.published for report in question.reports]
    if any(isinstance(date, datetime) for date in dates):
        return Answer(_YES, "published")
    return CannotTell("date_unknown") if "unknown" in dates else Answer(_NO, "nothing_published")


def documented_claims(question: inputs.ConflictInput) -> Answer | CannotTell | NothingFound:
    outcome = check_claims(question)
    if outcome.broken:
        return Answer(_YES, f"breaks_{outcome.broken[0].kind}")
    if outcome.fitting:
        return CannotTell(f"step_fits_{outcome.fitting[0].kind}")
    return NothingFound("no_claim_broken" if outcome.checked else "no_claim_checked")


def check_claims(question: inputs.ConflictInput) -> MeaningResult:
    """Check the column's current profile against the claims in its documentation."""
    current = question.current
    assert current.column, "Conflict is asked only of columns"
    return check(question.meaning, current.column, current.rows, question.not_kept, question.step)


_RULES: dict[type[inputs.DecisionInput], Callable[[Any], Answer | CannotTell | NothingFound]] = {
    inputs.ScopeInput: documented_pattern,
    inputs.WideScopeInput: historical_range,
    inputs.EvidenceInput: parsed_use,
    inputs.WideEvidenceInput: parsed_use,
    inputs.ConflictInput: documented_claims,
    inputs.WideConflictInput: documented_claims,
    inputs.RoundInput: unchecked_dependants,
    inputs.PersonInput: publication_dates,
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
        return Answer(_NO, result.reason) if isinstance(result, NothingFound) else result
