"""Rules for Scope."""

from drift_watch.incidents.decisions.inputs import PeriodSummary, ScopeInput, WideScopeInput
from drift_watch.incidents.decisions.rules.proof import CannotTell
from drift_watch.incidents.decisions.tree import Answer
from drift_watch.monitoring.detection.calendar.patterns import Pattern


def documented_pattern(question: ScopeInput) -> Answer:
    """Explained if, for each metric that moved, some pattern allows a change of that size."""
    if not question.patterns:
        return Answer("no_pattern", "none_documented")

    def accounts_for_change(pattern: Pattern) -> bool:
        before, after = _read(question.before, pattern), _read(question.after, pattern)
        return before is not None and after is not None and pattern.accounts_for(before, after)

    explained = {p.metric for p in question.patterns if accounts_for_change(p)}
    if explained == {pattern.metric for pattern in question.patterns}:
        return Answer("explained", "within_pattern")
    return Answer("unexplained", "outside_pattern")


def historical_range(question: WideScopeInput) -> Answer | CannotTell:
    if not question.history:
        return CannotTell("too_little_history")
    if any(measurement.is_unusual for measurement in question.history):
        return Answer("unexplained", "outside_history")
    return Answer("explained", "within_history")


def _read(summary: PeriodSummary, pattern: Pattern) -> float | None:
    if pattern.metric == "rows":
        return summary.rows
    if summary.column is None or not summary.rows:
        return None
    return summary.column.mean if pattern.metric == "mean" else summary.column.nulls / summary.rows
