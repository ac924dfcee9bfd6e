"""Periods that do not begin at midnight, or in which the clocks change."""

import dagster as dg
import pytest

from drift_watch.core.periods import GrainCalendar, Window, now
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import PeriodProfile
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.partitions import PartitionCalendar
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter, DuckDBRelation
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.small_shop import Deployment
from drift_watch_tests.warehouse.adapters.backends import Postgres

BERLIN = "Europe/Berlin"
AT_SIX = dg.DailyPartitionsDefinition("2025-10-01", timezone=BERLIN, hour_offset=6)


def test_a_repeated_hour_without_offsets_is_neither_an_outage_nor_a_surge():
    hours = GrainCalendar("hour", BERLIN).periods(
        Window(start="2025-10-20T00:00Z", end="2025-10-26T05:00Z")
    )
    shown = f"timezone('{BERLIN}', timestamptz '2025-10-20 00:00:00Z' + to_minutes(i))"
    rows = f"(select {shown} as t, md5(i::text) as id from range({len(hours) * 60}) r(i))"
    with DuckDBAdapter() as engine:
        table = DuckDBRelation(engine, rows)
        profiles = table.profile_periods(table.time_column("t"), hours, Privacy())
    runs = [
        PeriodProfile(period=hour, profile=rows) for hour, rows in zip(hours, profiles, strict=True)
    ]

    evaluations = evaluate_all(runs)[-6:]
    assert [profile.rows for profile in profiles[-6:]] == [60, 0, 120, 60, 60, 60]
    assert [evaluation.has_volume for evaluation in evaluations] == [
        True,
        False,
        False,
        *[True] * 3,
    ]
    assert [evaluation.findings for evaluation in evaluations] == [()] * 6


def test_the_latest_date_is_of_the_partition_that_begins_on_it(tmp_path):
    orders = dg.AssetSpec("orders", partitions_def=AT_SIX, metadata={"partition_expr": "day"})
    with Deployment(tmp_path) as project:
        project.sql("create table orders as select date '2025-10-26' as day")
        wrapped = wrapped_in(project.wrap(dg.Definitions([orders]), watch="orders").definitions)
        with AssetSource(wrapped, project.instance, None) as source:
            latest = source.latest_time(wrapped.project.tables["orders"], now())
    assert latest == PartitionCalendar(AT_SIX).named("2025-10-26").start


@pytest.mark.postgres
def test_an_expression_that_gives_a_date_is_read_as_one(new_database):
    backend = Postgres(new_database())
    backend.run("create table orders as select timestamp '2025-10-26 12:00' as t")
    with backend.adapter() as engine:
        table, day = engine.find(("orders",)), PartitionCalendar(AT_SIX).named("2025-10-26")
        [profile] = table.profile_periods(table.time_column("t::date"), [day], Privacy())
    assert profile.rows == 1
