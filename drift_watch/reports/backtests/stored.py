"""Backtests of the stored metric history."""

from collections.abc import Sequence

from drift_watch.monitoring.annotations import Annotation
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.monitoring.metrics.history import History
from drift_watch.reports.backtests.scoring import Backtest, backtest
from drift_watch.reports.commitments.terms import Commitment
from drift_watch.reports.coverage.outline import Outline

ROWS = MetricKey(None, "rows")


def backtest_each(
    history: History, annotations: Sequence[Annotation], ks: Sequence[float], days: int, budget: int
) -> dict[MetricKey, Backtest[float]]:
    """A backtest of each metric, with the row count first and the rest by column."""
    results = {}
    for key in sorted(history, key=lambda key: (key.column or "", key != ROWS, key.metric)):
        its_own = [annotation for annotation in annotations if annotation.is_about(key.column)]
        results[key] = backtest(history[key], its_own, ks, days, budget)
    return results


def tightest_deadline(outline: Outline | None, table: str) -> Commitment | None:
    """Of the deadlines that blocking this table would put at risk, the one with least to spare."""
    if outline is None or table not in outline.assets:
        return None
    reached = {table, *outline.graph().descendants(table)}
    at_risk = (c for c in outline.commitments if c.deadline and c.table in reached)
    return min(at_risk, key=lambda commitment: commitment.spare / commitment.window, default=None)
