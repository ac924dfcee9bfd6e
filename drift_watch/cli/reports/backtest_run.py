"""Run a backtest on the store's history, and give the result as JSON and as a document."""

from typing import Any

from drift_watch.cli.deployment import Deployment
from drift_watch.core.documents.blocks import Document
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.periods import ALL_TIME
from drift_watch.monitoring.annotations import Annotation, annotations_of
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.monitoring.metrics.history import history_of, tables_with_history
from drift_watch.monitoring.records import profiles_between
from drift_watch.reports.backtests import report, scoring
from drift_watch.reports.commitments.terms import Commitment
from drift_watch.reports.coverage.outline import stored_outline

BacktestOutput = tuple[dict[str, Any], Document]


class StoredBacktest:
    def __init__(
        self,
        deployment: Deployment,
        table: str | None,
        given: list[Annotation],
        days: int,
        budget: int,
    ) -> None:
        self._deployment, self._days, self._budget = deployment, days, budget
        with deployment.store.read() as tx:
            if not (known := tables_with_history(tx)):
                raise DriftWatchError("No table has been profiled yet. Give --history FILE.")
            watched = (name for name in deployment.settings.watch if name in known)
            self._table = table or next(watched, known[0])
            if self._table not in known:
                raise DriftWatchError(unknown("profiled table", self._table, known))
            self._annotations = [*annotations_of(tx, self._table), *given]

    def of_metrics(self, key: MetricKey, ks: list[float]) -> BacktestOutput:
        with self._deployment.store.read() as tx:
            history, outline = history_of(tx, self._table), stored_outline(tx)
        is_all = key.metric == "all"
        of_column = {k: v for k, v in history.items() if key.column in (None, k.column)}
        chosen = {k: v for k, v in of_column.items() if is_all or k == key}
        if not chosen and not key.column and any(k.metric == key.metric for k in history):
            raise DriftWatchError(f"{key.metric} is a metric of a column. Give --column.")
        if not chosen:
            problem = unknown("metric", str(key), map(str, history))
            raise DriftWatchError(f"{self._table}: {problem}")
        results = scoring.backtest_each(chosen, self._annotations, ks, self._days, self._budget)
        if not is_all:
            deadline = scoring.tightest_deadline(outline, self._table)
            return output_of(results[key], self._table, key, deadline)
        each = [k._asdict() | result.as_json("k") for k, result in results.items()]
        return {"table": self._table, "metrics": each}, report.overview_report(self._table, results)

    def of_detector(self) -> BacktestOutput:
        with self._deployment.store.read() as tx:
            profiles = profiles_between(tx, self._table, ALL_TIME.start, ALL_TIME.end)
            outline = stored_outline(tx)
        if not profiles:
            raise DriftWatchError(f"The profiles of {self._table} have been pruned.")
        tuning = self._deployment.with_dbt(outline).tuning_of(self._table)
        days, budget = self._days, self._budget
        result = scoring.backtest_detector(profiles, tuning, self._annotations, days, budget)
        data = {"table": self._table} | result.as_json("sensitivity")
        return data, report.detector_report(result, self._table)


def output_of(
    result: scoring.Backtest[float], table: str, key: MetricKey, commitment: Commitment | None
) -> BacktestOutput:
    is_usable = result.for_warnings and result.scored
    config = report.config_for(table, {key: result}) if is_usable else None
    spare_days = commitment.spare if commitment else None
    more = {"scored": len(result.scored), "spare_days": spare_days, "config": config}
    return result.as_json("k") | more, report.backtest_report(result, table, key, commitment)
