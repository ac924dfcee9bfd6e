"""Decision 3: whether a column's meaning has changed under an unchanged schema."""

from functools import partial

from drift_watch.incidents.decisions.inputs import ConflictInput, WideConflictInput
from drift_watch.incidents.decisions.rules import check_claims
from drift_watch.incidents.decisions.tree import DecisionRecord, Tree
from drift_watch.incidents.facts import Conflict
from drift_watch.incidents.triage.scope import DriftCandidate, summary
from drift_watch.monitoring.meaning.check import claim_baseline, healthy_periods, step_from


def decide_conflict(
    tree: Tree, candidate: DriftCandidate, column: str, meaning: str | None
) -> tuple[Conflict, list[DecisionRecord]]:
    """Compare a column with its documentation, and return the result and the decisions."""
    run = candidate.run
    earlier = healthy_periods([candidate.before] if candidate.before else candidate.earlier, column)
    if not (meaning and earlier and column in run.profile.columns):
        return Conflict(column=column, result="not_checked", meaning=meaning), []
    baseline = claim_baseline(meaning, column, earlier)
    now, step = summary(run, column), step_from(earlier, run, column)
    question = ConflictInput(meaning=meaning, not_kept=baseline.not_kept, current=now, step=step)
    usual, subject = summary(candidate.compared_with(column), column), f"{run.asset}.{column}"
    widen = partial(WideConflictInput, **dict(question), baseline=usual)
    records = tree.decide(subject, question, widen)
    outcome, last = check_claims(question), records[-1]
    conflict = Conflict(
        column=column,
        result="unresolved" if last.action == "unresolved" else "accepted",
        meaning=meaning,
        assumed=last.assumed,
        breaches=outcome.broken or outcome.fitting,
        stale=baseline.stale,
        by=last.decider.removeprefix("model:") if last.call else None,
        failure=last.reason if last.answer is None else None,
        # A model has read all of it, where a rule reads only the claims that it knows.
        unchecked=() if last.call else outcome.unchecked,
        is_read=bool(last.call or outcome.checked or baseline.stale),
    )
    return conflict, records
