"""Commitments, corrections, metric history, backtests, coverage and rollouts, as assets."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from datetime import timedelta

import dagster as dg

from drift_watch.contracts.rollouts.records import ROLLOUTS
from drift_watch.contracts.rollouts.report import status_report
from drift_watch.contracts.rollouts.steps import RolloutStatus
from drift_watch.core.documents import pictures
from drift_watch.core.documents.blocks import Document, Grid, Section, Span
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.periods import now
from drift_watch.incidents.recovery.corrections import corrections
from drift_watch.monitoring.annotations import annotations_of
from drift_watch.monitoring.metrics.history import forget_metrics, history_of
from drift_watch.monitoring.metrics.warehouse_copy import copy_metrics
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.profile_assets import GROUP
from drift_watch.orchestration.loading.outlining import attainment_of, outline_of
from drift_watch.orchestration.reading.duckdb_locking import user_run_under_way
from drift_watch.orchestration.runs import QUALITY_JOB, job_options
from drift_watch.reports.backtests.report import backtest_report
from drift_watch.reports.backtests.scoring import DAYS, KS, ROWS, backtest_each, tightest_deadline
from drift_watch.reports.commitments.report import commitments_report, corrections_report
from drift_watch.reports.coverage.outline import Outline
from drift_watch.reports.coverage.report import MOST_ROWS, Coverage, coverage_report

Entries = dict[str, Document | int]
_MOST_CHARTS = 20


def quality_specs(wrapped: ProjectContext) -> Iterator[dg.AssetSpec]:
    for name, document in _REPORTS.items():
        yield dg.AssetSpec(_key(wrapped, name), description=document.__doc__, group_name=GROUP)


def quality_job(wrapped: ProjectContext) -> dg.JobDefinition:
    def step(name: str) -> dg.OpDefinition:
        @dg.op(name=f"drift_watch_{name}", description=_REPORTS[name].__doc__)
        def report(context: dg.OpExecutionContext) -> None:
            entries = _REPORTS[name](context, wrapped, outline_of(wrapped))
            metadata = {
                key: dg.MetadataValue.md(to_markdown(each)) if isinstance(each, Document) else each
                for key, each in entries.items()
            }
            context.log_event(dg.AssetMaterialization(_key(wrapped, name), metadata=metadata))

        return report

    @dg.job(name=QUALITY_JOB, **job_options())
    def job() -> None:
        """Reports on commitments, corrections, metrics, backtests, coverage and rollouts."""
        for name in _REPORTS:
            step(name).alias(name)()

    return job


def quality_schedule(wrapped: ProjectContext, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="drift_watch_daily_quality",
        job=job,
        cron_schedule=wrapped.config.settings.quality_schedule,
        default_status=dg.DefaultScheduleStatus[wrapped.default_status],
    )


def _key(wrapped: ProjectContext, name: str) -> dg.AssetKey:
    """Each code location has its own."""
    location = re.sub(r"\W", "_", wrapped.config.settings.location or "", flags=re.ASCII)
    return dg.AssetKey([GROUP, *filter(None, [location]), name])


def _commitments(_: dg.OpExecutionContext, wrapped: ProjectContext, outline: Outline) -> Entries:
    """How well each commitment is met, the days that missed it, and the misses still allowed."""
    with wrapped.project.store.read() as tx:
        results = [attainment_of(tx, outline, each, now()) for each in outline.commitments]
    missed = sum(result.state == "missed" for result in results)
    return {"commitments": commitments_report(results), "missed": missed}


def _corrections(_: dg.OpExecutionContext, wrapped: ProjectContext, outline: Outline) -> Entries:
    """The latest restatements of published partitions."""
    logged = wrapped.project.store.fetch(corrections)
    return {"corrections": corrections_report(logged[-MOST_ROWS:]), "in all": len(logged)}


def _metric_history(context: dg.OpExecutionContext, wrapped: ProjectContext, _: Outline) -> Entries:
    """Every profile's metrics, by day."""
    settings, store = wrapped.config.settings.metric_history, wrapped.project.store
    kept_from, entries = now().date() - timedelta(settings.keep_days), Entries()
    entries["rows expired"] = store.commit(forget_metrics, kept_from)
    with store.read() as tx:
        names = (table.name for table in wrapped.project.watched)
        days = {name: sorted(history_of(tx, name, ROWS).get(ROWS, ())) for name in names}
    instance, location = context.instance, context.location_name
    is_in_use = wrapped.warehouse.file and user_run_under_way(instance, location)
    if settings.copy_to_warehouse and is_in_use:
        context.log.warning("Metrics are not copied this time: your runs may need the database.")
    elif settings.copy_to_warehouse:
        with wrapped.warehouse.connected(instance) as adapter:
            entries["rows copied"] = copy_metrics(store, adapter, kept_from)
    rows = [(name, f"{len(d):,}", str(d[0]), str(d[-1])) for name, d in days.items() if d]
    months = Counter(sorted(f"{day:%Y-%m}" for each in days.values() for day in each))
    chart = pictures.bars(dict(list(months.items())[-12:]))
    grid = Grid(("table", "days", "from", "to"), rows)
    section = Section("Days of history", grid=grid, picture=chart)
    text = f"It is in the store's table metric_history, and is kept for {settings.keep_days} days."
    return {"history": Document("Metric history", (Span(text),), (section,)), **entries}


def _backtest(_: dg.OpExecutionContext, wrapped: ProjectContext, outline: Outline) -> Entries:
    """Thresholds on each watched table's row count, replayed over its history."""
    entries, budget = Entries(), wrapped.config.settings.alert_budget
    for table in sorted(wrapped.project.watched, key=lambda t: not t.thresholds)[:_MOST_CHARTS]:
        with wrapped.project.store.read() as tx:
            keys = dict.fromkeys([ROWS, *(check.key for check in table.thresholds)])
            history = {k: v for key in keys for k, v in history_of(tx, table.name, key).items()}
            results = backtest_each(history, annotations_of(tx, table.name), KS, DAYS, budget)
        for key, result in results.items():
            deadline = tightest_deadline(outline, table.name)
            entries[f"{table.name}, {key}"] = backtest_report(result, table.name, key, deadline)
    return entries


def _coverage(_: dg.OpExecutionContext, wrapped: ProjectContext, outline: Outline) -> Entries:
    """Which assets have freshness, volume, schema and distribution checks."""
    coverage = Coverage(outline)
    return {"coverage": coverage_report(coverage), "gaps": len(coverage.gaps)}


def _rollouts(_: dg.OpExecutionContext, wrapped: ProjectContext, _outline: Outline) -> Entries:
    """Where each legacy table's rollout stands, and what blocks its next step."""
    with wrapped.project.store.read() as tx:
        found = [RolloutStatus.of(tx, rollout, now().date()) for rollout in ROLLOUTS.find(tx)]
    documents: Entries = {status.rollout.table: status_report(status) for status in found}
    return documents | {"under way": sum(status.step != "retired" for status in found)}


_REPORTS: dict[str, Callable[[dg.OpExecutionContext, ProjectContext, Outline], Entries]] = {
    "commitments": _commitments,
    "corrections": _corrections,
    "metric_history": _metric_history,
    "backtest": _backtest,
    "coverage": _coverage,
    "rollouts": _rollouts,
}
