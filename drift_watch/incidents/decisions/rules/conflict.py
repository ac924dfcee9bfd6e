"""The rule for Conflict: hold the column against the claims that its documentation makes."""

from drift_watch.incidents.decisions.inputs import ConflictInput
from drift_watch.incidents.decisions.rules.proof import CannotTell, NothingFound, yes
from drift_watch.incidents.decisions.tree import Answer
from drift_watch.monitoring.meaning.check import MeaningResult, check


def documented_claims(question: ConflictInput) -> Answer | CannotTell | NothingFound:
    outcome = outcome_of(question)
    if outcome.broken:
        return yes(f"breaks_{outcome.broken[0].kind}")
    if outcome.fitting:
        return CannotTell(f"step_fits_{outcome.fitting[0].kind}")
    return NothingFound("no_claim_broken" if outcome.checked else "no_claim_checked")


def outcome_of(question: ConflictInput) -> MeaningResult:
    current = question.current
    assert current.column, "Conflict is asked only of columns"
    return check(question.meaning, current.column, current.rows, question.not_kept, question.step)
