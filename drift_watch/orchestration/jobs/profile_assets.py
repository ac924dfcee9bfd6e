"""Profiles as assets: one for each watched table, and one for each column that the config names.

They are external assets, which our job reports on, and they declare no dependency on the table.
That keeps them out of whatever the user selects, in a job, a sensor or on the command line.
"""

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from typing import Any

import dagster as dg

from drift_watch.core.documents.blocks import sentence
from drift_watch.core.documents.markdown import inline
from drift_watch.core.periods import ALL_TIME
from drift_watch.monitoring.project import Table
from drift_watch.monitoring.records import ProfileResult, profiles_before
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.runs import OUR_JOBS
from drift_watch.warehouse.profiling.profile import TableProfile

GROUP = "drift_watch"
_MOST_HISTORY_EVENTS = 120


def profile_key(table: dg.AssetKey) -> dg.AssetKey:
    *prefix, name = table.path
    return dg.AssetKey([GROUP, *prefix, f"{name}_profile"])


def column_key(table: dg.AssetKey, column: str) -> dg.AssetKey:
    """A column's asset key. An unsafe name gets a digest, so `unit price` is not `unit_price`."""
    safe = re.sub(r"[^A-Za-z0-9_]", "_", column)
    if safe != column:
        safe += f"_{sha256(column.encode()).hexdigest()[:6]}"
    return dg.AssetKey([GROUP, *table.path, safe])


def profile_specs(wrapped: ProjectContext) -> Iterator[dg.AssetSpec]:
    for table in wrapped.project.watched:
        key, node = wrapped.key(table.name), wrapped.nodes[table.name]
        profile = dg.AssetSpec(
            profile_key(key),
            description=f"The statistics of each period of `{table.name}`.",
            group_name=GROUP,
            partitions_def=node.partitions_def if table.is_partitioned else None,
            metadata={"table": dg.MetadataValue.asset(key)},
        )
        yield profile
        for column in table.columns:
            yield profile.replace_attributes(
                key=column_key(key, column),
                deps=[profile.key],
                description=wrapped.project.graph[table.name].meaning_of(column),
                metadata={**profile.metadata, "column": column},
            )


def materializations(
    wrapped: ProjectContext, table: Table, results: Sequence[ProfileResult]
) -> Iterator[dg.AssetMaterialization]:
    """The events that report these profiles to Dagster."""
    key = wrapped.key(table.name)
    for number, found in enumerate(results, start=-len(results)):
        if not table.is_watched or (found.evaluation is None and number < -_MOST_HISTORY_EVENTS):
            continue
        partition = found.period.key if table.is_partitioned else None
        yield dg.AssetMaterialization(profile_key(key), partition=partition, metadata=_table(found))
        for column in table.columns:
            if column in found.profile.columns:
                asset, figures = column_key(key, column), _column(found.profile, column)
                metadata: dict[str, Any] = {"period": found.period.key, **figures}
                yield dg.AssetMaterialization(asset, partition=partition, metadata=metadata)


def report_profiles(
    context: dg.OpExecutionContext, wrapped: ProjectContext, name: str, new: Sequence[ProfileResult]
) -> None:
    """Materialize the profile assets of a table. In a user's run, that is done outside the run."""
    is_our_run = context.run.job_name in OUR_JOBS
    if new and is_our_run:
        statuses = [f"{r.period.key} {r.evaluation.status}" for r in new if r.evaluation]
        context.log.info(f"{name}: periods profiled: {len(new)}. {', '.join(statuses[-10:])}")
    for event in materializations(wrapped, wrapped.project.tables[name], new):
        (context.log_event if is_our_run else context.instance.report_runless_asset_event)(event)


def report_again(
    instance: dg.DagsterInstance, wrapped: ProjectContext, purged: Sequence[str]
) -> None:
    """Report purged tables' profiles again, as Dagster shows an asset's latest metadata."""
    for table in (table for table in wrapped.project.watched if table.name in purged):
        with wrapped.project.store.read() as tx:
            latest = profiles_before(tx, table.name, ALL_TIME.end, 1)
        for event in materializations(wrapped, table, latest):
            instance.report_runless_asset_event(event)


def _table(found: ProfileResult) -> dict[str, Any]:
    metadata: dict[str, Any] = {"period": found.period.key, "rows": found.profile.rows}
    metadata["status"] = found.evaluation.status if found.evaluation else "history"
    if found.evaluation:
        brief = {"columns": {"__all__": {"values", "shapes", "magnitudes", "hours"}}}
        dumped = found.profile.model_dump(mode="json", exclude=brief, exclude_defaults=True)
        metadata["profile"] = dg.MetadataValue.json(dumped)
        if findings := found.evaluation.findings:
            lines = (f"- {inline(sentence(finding.sentence))}" for finding in findings)
            metadata["findings"] = dg.MetadataValue.md("\n".join(lines))
    return metadata


def _column(profile: TableProfile, name: str) -> dict[str, float]:
    """Numbers only, which Dagster plots."""
    column = profile.columns[name]
    dumped = column.model_dump(include={"distinct", "min", "max", "mean", "std"})
    figures = {str(k): float(v) for k, v in dumped.items() if isinstance(v, int | float)}
    if profile.rows:
        figures["null_share"] = column.nulls / profile.rows
        is_category = column.kind != "number" and not column.sensitive
        frequent = list((column.values or {}).items())[:6] if is_category else []
        figures |= {f"share of {value}": count / profile.rows for value, count in frequent}
    return figures
