"""Summarize the definitions as an outline, which commands read without loading the project."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import dagster as dg

from drift_watch.core.periods import Calendar, GrainCalendar
from drift_watch.core.state.store import Transaction
from drift_watch.orchestration.compat.definitions import asset_graph
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.loading.contracts import CHECK, CONTRACT_KEY
from drift_watch.orchestration.partitions import PartitionCalendar
from drift_watch.reports.commitments.attainment import Attainment, attainment
from drift_watch.reports.commitments.terms import Commitment
from drift_watch.reports.coverage import kinds
from drift_watch.reports.coverage import outline as outlines
from drift_watch.reports.coverage.kinds import Cover, dimension_named
from drift_watch.reports.coverage.outline import OUTLINES, AssetOutline, Outline, Periods


def outline_of(wrapped: ProjectContext, location: str | None = None) -> Outline:
    """The outline of this code location: each asset's parents, periods and checks."""
    project, assets = wrapped.project, {}
    own = _own_checks(wrapped)
    for node in project.graph:
        table = project.tables[node.name]
        is_gated = table.is_asset and declared.metadata(wrapped.nodes[node.name], CONTRACT_KEY)
        covers = [*kinds.covers_of_table(table), *own.get(node.name, ())]
        covers += wrapped.dbt.covers.get(node.name, ())
        covers += kinds.covers_of_contract(wrapped.terms[node.name].schema) if is_gated else ()
        of_dbt = wrapped.dbt.settings.get(node.name)
        assets[node.name] = AssetOutline(
            parents=node.parents,
            is_report=node.is_report,
            is_table=table.is_asset and not (node.is_live and node.is_external),
            is_watched=table.is_watched,
            owners=node.owners,
            dimensions=table.dimensions.names if table.dimensions else (),
            periods=_periods(table.calendar),
            covers=tuple(dict.fromkeys(covers)),
            dbt_settings=of_dbt.tuning if of_dbt else None,
        )
    name = wrapped.config.settings.location or location or ""
    return Outline(location=name, assets=assets, commitments=wrapped.commitments)


def save_outline(wrapped: ProjectContext, location: str | None) -> None:
    """Store the outline, once for each load of the definitions."""
    if wrapped.outline is None:
        outline = outline_of(wrapped, location)
        with wrapped.project.store.write() as tx:
            if outline.location and (unnamed := OUTLINES.get(tx, location="")):
                OUTLINES.remove(tx, unnamed)
            OUTLINES.put(tx, outline)
        wrapped.outline = outline


def attainment_of(
    tx: Transaction, outline: Outline, commitment: Commitment, at: datetime
) -> Attainment:
    """How well a commitment has been met up to a time, on its table's calendar."""
    periods = outline.assets[commitment.table].periods or Periods(timezone=commitment.timezone)
    return attainment(tx, commitment, calendar_of(periods), at)


@cache
def calendar_of(periods: Periods) -> Calendar:
    """The calendar that an outline describes."""
    if (given := periods.partitions) is None:
        return GrainCalendar(periods.grain, periods.timezone)
    zone = ZoneInfo(periods.timezone)
    return PartitionCalendar(
        dg.TimeWindowPartitionsDefinition(
            cron_schedule=given.cron,
            fmt=given.format,
            timezone=periods.timezone,
            start=given.start.astimezone(zone),
            end=given.end and given.end.astimezone(zone),
            exclusions=[*given.exclusions, *(at.astimezone(zone) for at in given.excluded)] or None,
        )
    )


def _periods(calendar: Calendar | None) -> Periods | None:
    if isinstance(calendar, GrainCalendar):
        return Periods(timezone=calendar.timezone, grain=calendar.grain)
    if not isinstance(calendar, PartitionCalendar):
        return None
    given, zone = calendar.partitions, ZoneInfo(calendar.timezone)
    left_out = given.exclusions or ()
    partitions = outlines.PartitionsOutline(
        cron=given.cron_schedule,
        format=given.fmt,
        start=given.start,
        end=given.end,
        exclusions=tuple(each for each in left_out if isinstance(each, str)),
        excluded=tuple(
            datetime.fromtimestamp(e.timestamp, zone) for e in left_out if not isinstance(e, str)
        ),
    )
    return Periods(timezone=calendar.timezone, partitions=partitions)


def _own_checks(wrapped: ProjectContext) -> dict[str, list[Cover]]:
    found: dict[str, list[Cover]] = {}
    graph = asset_graph(wrapped.definitions)
    for name, node in wrapped.nodes.items():
        specs = map(graph.get_check_spec, sorted(node.check_keys))
        covers = found[name] = [cover for spec in specs for cover in _of_check(spec)]
        if node.to_asset_spec().freshness_policy or getattr(node, "legacy_freshness_policy", None):
            covers.append(Cover(dimension="freshness", source="dagster", name="freshness policy"))
    return found


def _of_check(spec: dg.AssetCheckSpec) -> Iterator[Cover]:
    if spec.name == CHECK or "dagster_dbt/unique_id" in spec.metadata:
        return  # counted from the contract, or from dbt's manifest
    named = dimension_named(spec.name) or dimension_named(spec.description or "")
    for dimension in kinds.dimensions_of(spec.metadata, named):
        yield Cover(dimension=dimension, source="dagster", name=spec.name)
