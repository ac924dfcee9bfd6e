"""Apply a table's own checks to what the detector has found."""

from collections.abc import Iterable

from drift_watch.core.state.store import Transaction
from drift_watch.monitoring.annotations import annotations_of, by_day
from drift_watch.monitoring.detection.bands import bands
from drift_watch.monitoring.detection.finding import RECENT, Evaluation
from drift_watch.monitoring.metrics.daily import metrics_of
from drift_watch.monitoring.metrics.history import history_of
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult


class OwnThresholds:
    def __init__(self, tx: Transaction, table: Table, results: Iterable[ProfileResult]) -> None:
        """`results` may be newer than what is stored."""
        self._checks = checks = table.thresholds
        self._annotations = annotations_of(tx, table.name) if checks else []
        # The metric history is of whole tables, so a segment has only its profiles to go by.
        self._history = {
            c.key: {} if table.segment else history_of(tx, table.name, c.key).get(c.key, {})
            for c in checks
        }
        for result in results if checks else ():
            day, metrics = result.period.start.date(), metrics_of([result.profile])
            for key, values in self._history.items():
                if values.pop(day, None) not in (None, metrics.get(key)):
                    self._annotations = [a for a in self._annotations if not a.is_excuse_for({day})]
                values |= {day: metrics[key]} if result.complete and key in metrics else {}

    def applied(self, result: ProfileResult, evaluation: Evaluation) -> Evaluation:
        today = result.period.start.date()
        for check in self._checks:
            marked = by_day(a for a in self._annotations if a.is_about(check.column))
            history = {d: v for d, v in sorted(self._history[check.key].items()) if d <= today}
            alike = {day: v for day, v in history.items() if day.weekday() == today.weekday()}
            for band in (band for band in bands(alike, marked) if band.day == today):
                is_expected = today in marked and marked[today].kind == "expected"
                recent = list(history.values())[-RECENT - 1 : -1]
                evaluation = check.applied(evaluation, band, recent, is_expected=is_expected)
        return evaluation
