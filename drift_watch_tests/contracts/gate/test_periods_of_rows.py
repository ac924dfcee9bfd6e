"""Which rows are a partition's, in the gate and in profiles."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import dagster as dg
import pandas as pd
import pytest

from drift_watch import gated_asset
from drift_watch.core.periods import Window, now
from drift_watch.lineage.impact.comparison import compare
from drift_watch.monitoring.detection.detect import evaluate_all
from drift_watch.monitoring.detection.finding import PeriodProfile, Tuning
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.partitions import PartitionCalendar
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter, DuckDBRelation
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch.warehouse.profiling.grouping import may_be_of
from drift_watch_tests.contracts.writing import saved

BERLIN = "Europe/Berlin"
HOURS = dg.HourlyPartitionsDefinition("2025-10-26-00:00", "2025-10-27-00:00", timezone=BERLIN)
FIRST, SECOND = "2025-10-26-02:00", "2025-10-26-02:00+0100"
AT_SIX = dg.DailyPartitionsDefinition("2025-10-24", "2025-10-29", timezone=BERLIN, hour_offset=6)


def start(checkout, partitions, field="{name: moment}"):
    saved(checkout.contract, field, "{name: mark}")

    @gated_asset(
        checkout.contract, partitions_def=partitions, metadata={"partition_expr": "moment"}
    )
    def orders(staging):
        checkout.create(staging.table, "select {} as moment, '{}' as mark".format(*checkout.feed))

    def load(key, moment, mark):
        checkout.feed = (moment, mark)
        checkout.build("orders", partition=key)
        return sorted(row[0] for row in checkout.sql("select mark from orders"))

    checkout.wrap(dg.Definitions([orders]), watch="orders")
    return load


@pytest.mark.parametrize("kind", ["timestamp", "timestamptz"])
def test_both_passes_of_a_repeated_hour_are_published_and_replaced_apart(checkout, kind):
    load = start(checkout, HOURS)
    summer, winter = (
        f"{kind} '2025-10-26 02:30{o * (kind != 'timestamp')}'" for o in (":00+02", ":00+01")
    )

    assert load(FIRST, summer, "a") == ["a"]
    assert load(SECOND, winter, "b") == ["a", "b"]
    assert load(FIRST, summer, "c") == ["b", "c"]
    assert load(SECOND, winter, "d") == ["c", "d"]
    kept = checkout.sql("select table_name from duckdb_tables() where table_name like 'batch%'")
    assert len(kept) == (2 if kind == "timestamp" else 0)


def test_rows_of_a_repeated_hour_that_the_gate_did_not_publish_are_not_guessed_at(checkout):
    moment = "timestamp '2025-10-26 02:30'"
    checkout.sql(f"create table orders as select {moment} as moment, 'old' as mark")

    assert start(checkout, HOURS)(FIRST, moment, "new") == ["old"]
    assert checkout.broken() == [(None, "repeated_hour", 1)]
    checkout.act("release", 1)
    assert checkout.sql("select mark from orders") == [("new",)]


def test_a_copy_of_a_repeated_hour_undoes_no_change_to_the_table(checkout):
    load, moment = start(checkout, HOURS), "timestamp '2025-10-26 02:30'"
    load(FIRST, moment, "a")
    load(SECOND, moment, "b")

    checkout.sql("update orders set mark = 'erased' where mark = 'b'")
    assert load(FIRST, moment, "c") == ["a", "erased"]
    assert checkout.broken() == [(None, "repeated_hour", 2)]

    checkout.sql("delete from orders where mark = 'erased'")
    assert load(FIRST, moment, "d") == ["d"]


def test_a_date_is_of_the_partition_that_begins_on_it(checkout):
    load = start(checkout, AT_SIX)
    assert load("2025-10-26", "date '2025-10-26'", "a") == ["a"]
    assert load("2025-10-25", "date '2025-10-25'", "b") == ["a", "b"]
    assert load("2025-10-25", "date '2025-10-26'", "stray") == ["a", "b"]


def test_so_is_a_frames_midnight_that_the_contract_calls_a_date(checkout):
    saved(checkout.contract, "{name: day, logicalType: date}")

    @gated_asset(checkout.contract, partitions_def=AT_SIX, metadata={"partition_expr": "day"})
    def orders(context):
        return pd.DataFrame({"day": pd.to_datetime([context.partition_key])})

    checkout.wrap(dg.Definitions([orders]), watch="orders").build("orders", partition="2025-10-26")
    assert checkout.built() == [("orders", "2025-10-26")]


def test_a_timestamp_that_the_contract_calls_a_date_keeps_its_hour(checkout):
    load = start(checkout, HOURS, "{name: moment, logicalType: date}")
    assert load("2025-10-26-10:00", "timestamp '2025-10-26 10:30'", "a") == ["a"]


def test_times_without_an_offset_are_in_the_zone_that_the_contract_names(checkout):
    field = "{name: moment, logicalType: timestamp, logicalTypeOptions: {defaultTimezone: UTC}}"
    assert start(checkout, AT_SIX, field)("2025-10-27", "timestamp '2025-10-27 05:30'", "a") == [
        "a"
    ]


@pytest.mark.parametrize("kind", ["date", "varchar"])
@pytest.mark.parametrize(
    "partitions",
    [
        AT_SIX,
        dg.DailyPartitionsDefinition("2025-10-24", "2025-10-29", minute_offset=30),
        dg.DailyPartitionsDefinition("2025-10-24", "2025-10-29", timezone=BERLIN, hour_offset=2),
        dg.DailyPartitionsDefinition("2025-09-05", "2025-09-10", timezone="America/Santiago"),
        dg.WeeklyPartitionsDefinition("2025-10-01", "2025-11-01", day_offset=3, hour_offset=5),
        dg.MonthlyPartitionsDefinition("2025-01-01", "2025-05-01", day_offset=9, hour_offset=23),
    ],
)
def test_a_profile_reads_the_dates_that_its_key_names(partitions, kind):
    keys, calendar = partitions.get_partition_keys(), PartitionCalendar(partitions)
    rows = ", ".join(f"('{key}'::{kind})" for n, key in enumerate(keys) for _ in range(n + 1))
    with DuckDBAdapter() as engine:
        table = DuckDBRelation(engine, f"(values {rows}) as t(day)")
        periods = list(map(calendar.named, keys))
        profiles = table.profile_periods(table.time_column("day"), periods, Privacy())
    assert [profile.rows for profile in profiles] == list(range(1, len(keys) + 1))


@pytest.mark.parametrize("cron", ["0 * * * *", "30 * * * *", "*/15 * * * *", "30 2 * * *"])
@pytest.mark.parametrize(
    ("zone", "month"),
    [(BERLIN, "2025-10-2"), (BERLIN, "2025-03-2"), ("Australia/Sydney", "2025-04-0")],
)
def test_a_partition_may_have_just_the_times_that_the_clock_showed_in_it(cron, zone, month):
    first = datetime.fromisoformat(f"{month}4").replace(tzinfo=UTC)
    moments = [first + timedelta(minutes=15 * n) for n in range(96 * 8)]
    shown = {moment: moment.astimezone(ZoneInfo(zone)) for moment in moments}
    change = next(m for m in moments if shown[m].utcoffset() != shown[first].utcoffset())
    partitions = dg.TimeWindowPartitionsDefinition(
        start="2025-01-01-00:00", fmt="%Y-%m-%d-%H:%M", cron_schedule=cron, timezone=zone
    )
    calendar, hours = PartitionCalendar(partitions), timedelta(hours=2)
    periods = calendar.periods(Window(start=change - hours, end=change + hours))
    frame = pd.DataFrame({"t": [local.replace(tzinfo=None) for local in shown.values()]})
    own = {
        p.key: {t for m, t in zip(moments, frame.t, strict=True) if p.start <= m < p.end}
        for p in periods
    }

    with DuckDBAdapter() as engine:
        table = engine.register(frame)
        for period in periods:
            where = may_be_of(table.time_column("t"), period, zone, engine.dialect)
            assert {row["t"] for row in engine.execute(f"from frame where {where}")} == own[
                period.key
            ]
            sharing = [key for key in own if key != period.key and own[key] & own[period.key]]
            assert calendar.sharing_clock_times(period, zone) == sharing
            assert calendar.named(period.key) == period


def in_zone(zone):
    options = f"{{defaultTimezone: {zone}}}"
    return f"{{name: moment, logicalType: timestamp, logicalTypeOptions: {options}}}"


def profiled(checkout, keys):
    wrapped = wrapped_in(checkout.definitions)
    table = wrapped.project.tables["orders"]
    periods = list(map(table.calendar.named, keys))
    with AssetSource(wrapped, checkout.instance, None) as source:
        profiles, latest = (
            [profile for _, profile in source.read(table, periods, Privacy(), lambda *_: False)],
            source.latest_time(table, now()),
        )
    return (
        table,
        [PeriodProfile(period=a, profile=b) for a, b in zip(periods, profiles, strict=True)],
        latest,
    )


@pytest.mark.parametrize(
    ("field", "moment"),
    [
        (in_zone("Asia/Tokyo"), "2025-10-28 13:30"),
        (in_zone("America/Los_Angeles"), "2025-10-26 23:00"),
        ("{name: moment, logicalType: date}", "2025-10-27 00:00"),
        ("{name: moment, logicalType: date}", "2025-10-28 05:00"),
        ("{name: moment, logicalType: date, physicalType: timestamp}", "2025-10-28 00:00"),
    ],
)
def test_profiles_and_impact_find_a_row_in_the_partition_that_the_gate_did(checkout, field, moment):
    assert start(checkout, AT_SIX, field)("2025-10-27", f"timestamp '{moment}'", "a") == ["a"]

    table, runs, latest = profiled(checkout, ["2025-10-26", "2025-10-27", "2025-10-28"])
    with DuckDBAdapter() as engine:
        rows = DuckDBRelation(engine, f"(select timestamp '{moment}' as moment) as t")
        totals = compare(rows, rows, table.time_in, [run.period for run in runs])

    assert [run.profile.rows for run in runs] == [each.rows.now for each in totals] == [0, 1, 0]
    assert runs[1].period.start <= latest < runs[1].period.end


def test_an_hour_that_repeats_on_the_columns_own_clock_is_no_change_in_volume(checkout):
    hours = dg.HourlyPartitionsDefinition("2025-10-15-00:00", "2025-10-27-00:00")
    start(checkout, hours, in_zone(BERLIN))
    ends = "timestamptz '2025-10-15 00:00:00Z', timestamptz '2025-10-27 00:00:00Z'"
    minutes = f"range({ends}, interval 1 minute)"
    checkout.create(
        "orders",
        f"select timezone('{BERLIN}', range) as moment, range::text as mark from {minutes}",
    )

    table, runs, _ = profiled(checkout, hours.get_partition_keys())

    def findings(tuning):
        return {f.metric for each in evaluate_all(runs, tuning, first=260) for f in each.findings}

    assert sorted(run.profile.rows for run in runs) == [0, *[60] * (len(runs) - 2), 120]
    assert findings(table.tuning) == set()
    assert findings(Tuning()) == {"rows", "clock"}
