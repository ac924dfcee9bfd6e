"""The reports, as assets: incidents, commitments, corrections, metrics, backtests and the like.

The sensor updates each when what it says has changed. The daily job and Materialize do so at once.
"""

import re
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

import dagster as dg

from drift_watch.core.documents.blocks import Document
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.monitoring.locations import UNNAMED
from drift_watch.monitoring.metrics.history import forget_metrics
from drift_watch.monitoring.metrics.warehouse_copy import copy_metrics
from drift_watch.monitoring.project import Project
from drift_watch.orchestration.checks.reconciliation import RECONCILED
from drift_watch.orchestration.checks.steps import asset_step
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.jobs.report_contents import (
    INCIDENTS,
    OPEN,
    QUALITY_REPORTS,
    REPORTS,
    Facts,
)
from drift_watch.orchestration.reading.duckdb_locking import user_run_under_way
from drift_watch.orchestration.runs import GROUP, QUALITY_JOB, job_options, may_fail

_REPORTING_SECONDS = 10  # of a sensor's minute
_LOCATION = "code location"
_NOTHING = {"nothing to report": "This fills in when there is something to show."}


def reports_step(wrapped: ProjectContext) -> dg.AssetsDefinition:
    """The reports that this project can have something in, as assets that can be materialized."""
    names = {_key(wrapped, name): name for name in _defined(wrapped)}

    def reports(context: dg.OpExecutionContext) -> None:
        """Makes the selected reports from the store. A run of your own assets only repeats them."""
        selected = sorted(context.selected_asset_keys)
        if may_fail(context.run):
            project = wrapped.full_project(context.location_name)
            for key in selected:
                context.log_event(_event(wrapped, project, names[key]))
            return
        # The sensor keeps them current, and no fault of the store may fail or delay this run.
        shown = _shown(context.instance, selected)
        for key in selected:
            context.log_event(dg.AssetMaterialization(key, metadata=shown.get(key, _NOTHING)))

    specs = [
        dg.AssetSpec(key, description=REPORTS[name].__doc__, group_name=GROUP)
        for key, name in names.items()
    ]
    return asset_step("drift_watch_reports", specs, reports)


def update_reports(
    instance: dg.DagsterInstance, wrapped: ProjectContext, project: Project, names: Iterable[str]
) -> bool:
    """Report each of those that differs from what Dagster shows. False if time ran out."""
    keys, deadline = {n: _key(wrapped, n) for n in names}, time.monotonic() + _REPORTING_SECONDS
    shown, defined = _shown(instance, keys.values()), _defined(wrapped)
    for name, key in keys.items():
        if time.monotonic() > deadline:
            return False
        event = _event(wrapped, project, name)
        is_wanted = name in defined or key in shown or _has_content(event)
        if is_wanted and shown.get(key) != event.metadata:
            instance.report_runless_asset_event(event)
    return True


def update_overview(
    instance: dg.DagsterInstance,
    wrapped: ProjectContext,
    location: str | None,
    facts: Project | Exception,
) -> None:
    """Report the incidents if they have changed or, given an error, that they are not known.

    Code locations that set no `location` share the asset, so it names the one that it is about.
    """
    key = _key(wrapped, INCIDENTS)
    shown, entries = _shown(instance, [key]).get(key, {}), dict[str, Any]()
    if isinstance(facts, Exception):
        entries["summary"] = f"Not checked: the sensor drift_watch is failing. {describe(facts)}"
    else:
        entries |= _event(wrapped, facts, INCIDENTS).metadata
    event = dg.AssetMaterialization(key, metadata=entries | {_LOCATION: location or UNNAMED})
    is_anothers = shown.get(_LOCATION) not in (None, event.metadata[_LOCATION])
    is_graver = _is_alarming(shown) and not _is_alarming(event.metadata)
    if shown != event.metadata and not (is_anothers and is_graver):
        instance.report_runless_asset_event(event)


def is_overview_shown(instance: dg.DagsterInstance, wrapped: ProjectContext) -> bool:
    """Whether Dagster shows the incidents, and not that they are unknown."""
    key = _key(wrapped, INCIDENTS)
    return OPEN in _shown(instance, [key]).get(key, {})


def _is_alarming(metadata: Mapping[str, Any]) -> bool:
    return OPEN in metadata and metadata[OPEN].value > 0


def quality_job(wrapped: ProjectContext) -> dg.JobDefinition:
    def step(name: str) -> dg.OpDefinition:
        @dg.op(name=f"drift_watch_{name}", description=REPORTS[name].__doc__)
        def report(context: dg.OpExecutionContext) -> None:
            if name == "metric_history":
                context.add_output_metadata(_maintain_metrics(context, wrapped))
            event = _event(wrapped, wrapped.project, name)
            if name in _defined(wrapped) or _has_content(event):
                context.log_event(event)

        return report

    @dg.job(name=QUALITY_JOB, **job_options())
    def job() -> None:
        """Expires and copies the metric history, and makes the reports on quality."""
        for name in QUALITY_REPORTS:
            step(name).alias(name)()

    return job


def quality_schedule(wrapped: ProjectContext, job: dg.JobDefinition) -> dg.ScheduleDefinition:
    return dg.ScheduleDefinition(
        name="drift_watch_daily_quality",
        job=job,
        cron_schedule=wrapped.config.settings.quality_schedule,
        default_status=dg.DefaultScheduleStatus[wrapped.default_status],
    )


def _shown(
    instance: dg.DagsterInstance, keys: Iterable[dg.AssetKey]
) -> dict[dg.AssetKey, Mapping[str, Any]]:
    """The latest metadata of each of those reports that has any."""
    entries = instance.get_latest_materialization_events(keys).values()
    events = (entry.asset_materialization for entry in entries if entry)
    return {event.asset_key: event.metadata for event in events if event}


def _defined(wrapped: ProjectContext) -> list[str]:
    """A rollout is begun on the command line, so its report can appear without a definition."""
    checks = (key.name for node in wrapped.nodes.values() for key in node.check_keys)
    is_possible = {
        "commitments": bool(wrapped.commitments),
        "corrections": any(table.is_published for table in wrapped.project.tables.values()),
        "rollouts": RECONCILED in checks,
    }
    return [name for name in REPORTS if is_possible.get(name, True)]


def _key(wrapped: ProjectContext, name: str) -> dg.AssetKey:
    """Each code location has its own."""
    location = re.sub(r"\W", "_", wrapped.config.settings.location or "", flags=re.ASCII)
    return dg.AssetKey([GROUP, *filter(None, [location]), name])


def _event(wrapped: ProjectContext, project: Project, name: str) -> dg.AssetMaterialization:
    with project.store.read() as tx:
        entries = REPORTS[name](Facts(tx, wrapped, project))
    metadata = {
        label: dg.MetadataValue.md(to_markdown(each)) if isinstance(each, Document) else each
        for label, each in entries.items()
    }
    return dg.AssetMaterialization(_key(wrapped, name), metadata=metadata or _NOTHING)


def _has_content(event: dg.AssetMaterialization) -> bool:
    return event.metadata.keys() != _NOTHING.keys()


def _maintain_metrics(context: dg.OpExecutionContext, wrapped: ProjectContext) -> dict[str, int]:
    """Expire old metrics and, if the config asks for that, copy the rest to the warehouse."""
    settings, store = wrapped.config.settings.metric_history, wrapped.project.store
    kept_from, instance = now().date() - timedelta(settings.keep_days), context.instance
    counts = {"rows expired": store.commit(forget_metrics, kept_from)}
    is_in_use = wrapped.warehouse.file and user_run_under_way(instance, context.location_name)
    if settings.copy_to_warehouse and is_in_use:
        context.log.warning("Metrics are not copied this time: your runs may need the database.")
    elif settings.copy_to_warehouse:
        with wrapped.warehouse.connected(instance) as adapter:
            counts["rows copied"] = copy_metrics(store, adapter, kept_from)
    return counts
