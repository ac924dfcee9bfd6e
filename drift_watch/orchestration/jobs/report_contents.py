"""What each of the report assets shows."""

from collections.abc import Callable
from typing import NamedTuple

from drift_watch.contracts.rollouts.records import ROLLOUTS
from drift_watch.contracts.rollouts.report import status_report
from drift_watch.contracts.rollouts.steps import RolloutStatus
from drift_watch.core.documents.blocks import Document, Grid, Section, Span
from drift_watch.core.periods import now
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.recovery.corrections import corrections
from drift_watch.incidents.rendering.badges import Badges
from drift_watch.incidents.rendering.note.compose import short_note
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.monitoring.annotations import annotations_of
from drift_watch.monitoring.metrics.history import days_of_history, history_of
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import deployment_state
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.outlining import attainment_of, outline_of
from drift_watch.reports.backtests.report import backtest_report
from drift_watch.reports.backtests.scoring import DAYS, KS, ROWS, backtest_each, tightest_deadline
from drift_watch.reports.commitments.report import commitments_report, corrections_report
from drift_watch.reports.coverage.outline import Outline
from drift_watch.reports.coverage.report import MOST_ROWS, Coverage, coverage_report
from drift_watch.reports.health.overview import overview_of
from drift_watch.reports.health.report import (
    MOST_SETTLED,
    headline,
    incidents_report,
    tables_report,
)

Entries = dict[str, Document | int | str]
INCIDENTS, OPEN = "incidents", "open incidents"
_MOST_CHARTS = 20
_MOST_NOTES = 10  # of open incidents


class Facts(NamedTuple):
    """What a report is made from."""

    tx: Transaction
    wrapped: ProjectContext
    project: Project  # with the other code locations

    @property
    def outline(self) -> Outline:
        return self.wrapped.outline or outline_of(self.wrapped)


def _incidents(facts: Facts) -> Entries:
    """The open and recently settled incidents, and the health status of each watched table."""
    watched = [table.name for table in facts.wrapped.project.watched]
    overview = overview_of(Badges(facts.tx, facts.project), facts.project, watched)
    links = Links(deployment_state(facts.tx).location)
    entries: Entries = {
        "summary": headline(overview),
        "incidents": incidents_report(overview, links),
        "tables": tables_report(overview),
        OPEN: len(overview.unsettled),
    }
    for incident in (*overview.unsettled[:_MOST_NOTES], *overview.settled[:MOST_SETTLED]):
        settled = " (settled)" if incident.state == "settled" else ""
        entries[f"incident {incident.id}{settled}"] = short_note(incident, links)
    return entries


def _commitments(facts: Facts) -> Entries:
    """How well each commitment is met, the days that missed it, and the misses still allowed."""
    outline = facts.outline
    results = [attainment_of(facts.tx, outline, each, now()) for each in outline.commitments]
    missed = sum(result.state == "missed" for result in results)
    return {"commitments": commitments_report(results), "missed": missed} if results else {}


def _corrections(facts: Facts) -> Entries:
    """The latest restatements of published partitions."""
    logged = corrections(facts.tx)
    if not (logged or any(table.is_published for table in facts.project.tables.values())):
        return {}
    return {"corrections": corrections_report(logged, MOST_ROWS), "in all": len(logged)}


def _metric_history(facts: Facts) -> Entries:
    """How many days of metrics are kept for each watched table."""
    known, names = days_of_history(facts.tx), (t.name for t in facts.wrapped.project.watched)
    rows = [(n, f"{known[n][0]:,}", *map(str, known[n][1:])) for n in names if n in known]
    section = Section("Days of history", grid=Grid(("table", "days", "from", "to"), rows))
    days = facts.wrapped.config.settings.metric_history.keep_days
    text = f"It is in the store's table metric_history, and is kept for {days} days."
    text = text if rows else "No watched table has a complete day yet."
    return {"history": Document("Metric history", (Span(text),), (section,) if rows else ())}


def _backtest(facts: Facts) -> Entries:
    """Thresholds on each watched table's row count, replayed over its history."""
    tx, entries, budget = facts.tx, Entries(), facts.wrapped.config.settings.alert_budget
    watched = sorted(facts.wrapped.project.watched, key=lambda table: not table.thresholds)
    for table in watched[:_MOST_CHARTS]:
        keys = dict.fromkeys([ROWS, *(check.key for check in table.thresholds)])
        history = {k: v for key in keys for k, v in history_of(tx, table.name, key).items()}
        results = backtest_each(history, annotations_of(tx, table.name), KS, DAYS, budget)
        for key, result in results.items():
            deadline = tightest_deadline(facts.outline, table.name)
            entries[f"{table.name}, {key}"] = backtest_report(result, table.name, key, deadline)
    return entries or {"summary": "No watched table has a complete day of history yet."}


def _coverage(facts: Facts) -> Entries:
    """Which assets have freshness, volume, schema and distribution checks."""
    coverage = Coverage(facts.outline)
    return {"coverage": coverage_report(coverage), "gaps": len(coverage.gaps)}


def _rollouts(facts: Facts) -> Entries:
    """Where each legacy table's rollout stands, and what blocks its next step."""
    found = [RolloutStatus.of(facts.tx, each, now().date()) for each in ROLLOUTS.find(facts.tx)]
    documents: Entries = {status.rollout.table: status_report(status) for status in found}
    under_way = sum(status.step != "retired" for status in found)
    return documents | {"under way": under_way} if found else {}


# One that gives no entries has nothing to show.
REPORTS: dict[str, Callable[[Facts], Entries]] = {
    INCIDENTS: _incidents,
    "commitments": _commitments,
    "corrections": _corrections,
    "coverage": _coverage,
    "rollouts": _rollouts,
    "metric_history": _metric_history,
    "backtest": _backtest,
}
QUALITY_REPORTS = [name for name in REPORTS if name != INCIDENTS]
