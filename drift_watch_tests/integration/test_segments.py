"""Partitions by region or the like: each segment has its own history, incidents and rebuilds."""

import json
from datetime import timedelta

import dagster as dg
import duckdb
import pandas as pd
import polars as pl
import pytest
from dagster_polars import PolarsParquetIOManager

from drift_watch.core.periods import now
from drift_watch.monitoring.metrics.history import history_of
from drift_watch.monitoring.records import (
    DEPLOYMENT_STATES,
    deployment_state,
    profiles_before,
    state_of,
)
from drift_watch_tests.small_shop import Deployment, days_ago

pytestmark = pytest.mark.stories

SIZES = {"north": 600, "south": 200, "west": 60}
DAILY = dg.DailyPartitionsDefinition(days_ago(30))
REGIONS = dg.StaticPartitionsDefinition(list(SIZES))
REVENUE = "select day, area, amount from orders where currency in ('EUR', 'USD')"
TOTAL = "select day, sum(amount) as total from revenue group by day"


def rows(day, region, euro="EUR", factor=1, size=None):
    size = SIZES.get(region, 100) if size is None else size
    return f"""select date '{day}' as day, '{region}' as area,
        if(i % 10 < 3, '{euro}', 'USD') as currency, (100 + i % 20) * {factor}::double as amount
        from range({size}) t(i)"""


def history(last=2, regions=SIZES):
    return " union all ".join(rows(days_ago(n), r) for n in range(last, 25) for r in regions)


class Regions(Deployment):
    """orders -> revenue, by day and region, and then -> total, by day -> shares, by both again."""

    def __init__(self, folder, regions=REGIONS, last=2, declared=True):
        super().__init__(folder)
        self.feeds, self.declared = {}, declared
        self.grid = dg.MultiPartitionsDefinition({"date": DAILY, "region": regions})
        self.sql(f"create table orders as {history(last)}")
        self.sql(f"create table revenue as {REVENUE}; create table total as {TOTAL}")

    def start(self, **settings):
        columns = {"date": "day", **({"region": "area"} if self.declared else {})}

        def replace(context, table, query):
            day, region = context.partition_key.split("|")
            where = f"day = '{day}' and area = '{region}'"
            self.sql(f"delete from {table} where {where}")
            self.sql(f"insert into {table} from ({query}) where {where}")

        @dg.asset(partitions_def=self.grid, metadata={"partition_expr": columns})
        def orders(context) -> None:
            day, region = context.partition_key.split("|")
            replace(context, "orders", rows(day, region, **self.feeds.get(region, {})))

        metadata = {"partition_expr": columns, "drift_watch/sql": REVENUE}

        @dg.asset(partitions_def=self.grid, deps=[orders], metadata=metadata)
        def revenue(context) -> None:
            replace(context, "revenue", REVENUE)

        metadata = {"partition_expr": "day", "drift_watch/sql": TOTAL}

        @dg.asset(partitions_def=DAILY, deps=[revenue], metadata=metadata)
        def total(context) -> None:
            where = f"day = '{context.partition_key}'"
            self.sql(f"delete from total where {where}")
            self.sql(f"insert into total from ({TOTAL}) where {where}")

        @dg.asset(partitions_def=self.grid, deps=[total])
        def shares() -> None: ...

        self.wrap(dg.Definitions([orders, revenue, total, shares]), watch="orders", **settings)
        self.settle()
        return self

    def load(self, ago=1, regions=SIZES, models=("revenue",), **feeds):
        self.feeds = feeds
        for region in regions:
            self.build("orders", *models, partition=f"{days_ago(ago)}|{region}")
        self.feeds = {}

    def sweep(self):
        """As if it had been watched since before yesterday fell due."""
        with self.store.write() as tx:
            state = deployment_state(tx)
            DEPLOYMENT_STATES.put(tx, state.model_copy(update={"since": now() - timedelta(1)}))
        self.tick_schedule()
        self.settle()

    def affected(self):
        return {(p.asset, p.partition) for p in self.incident().affected_partitions}


@pytest.fixture
def regions(tmp_path):
    with Regions(tmp_path) as deployment:
        yield deployment


def key(region, ago=1):
    return f"{days_ago(ago)}|{region}"


def test_regions_of_different_sizes_that_arrive_one_by_one_are_healthy(regions):
    regions.start()

    regions.load(regions=["west"])
    regions.settle()
    waiting = regions.evaluation("orders", "drift")
    regions.load(regions=["north", "south"])
    regions.settle()

    assert waiting.passed and "yet to come for north, south" in waiting.description.replace(
        " and ", ", "
    )
    assert (regions.incidents(), regions.badge("orders", "drift")) == ([], "passed")
    days = regions.store.fetch(history_of, "orders")[None, "rows"]
    assert len(days) == 24 and set(days.values()) == {sum(SIZES.values())}


@pytest.mark.parametrize("declared", [True, False], ids=["declared", "found by its values"])
def test_a_small_region_that_is_built_empty_is_named(tmp_path, declared):
    with Regions(tmp_path, declared=declared) as regions:
        regions.start().load(west={"size": 0})
        regions.settle()

        [shown] = json.loads(regions.command("incidents", "--json"))["incidents"]
        [finding] = shown["findings"]
        assert (finding["partition"], finding["segment"]) == (key("west"), {"region": "west"})
        assert regions.badge("orders", "drift") == "ERROR"


def test_a_region_that_is_never_built_is_a_finding_once_it_is_due(regions):
    regions.start(tables={"orders": {"due_hours": 0}})
    regions.load(regions=["north", "south"])
    regions.settle()

    regions.sweep()

    assert [each.period.key for each in regions.incident().origin] == [key("west")]


@pytest.mark.parametrize("models", [(), ("revenue",)], ids=["restated", "built by hand"])
def test_a_report_that_lacks_a_region_is_affected_through_a_partition_never_built(regions, models):
    regions.start(reports=["total"], tables={"orders": {"due_hours": 0}})
    regions.load(regions=["north", "south"])
    regions.build("total", partition=days_ago(1))
    regions.settle()
    regions.sweep()

    regions.answer("defect")
    regions.answer("restate", "total")
    regions.load(regions=["west"], models=models)
    regions.settle()
    assert regions.incident().state == "confirmed"
    regions.command("restate", 1, "--name", "on call")
    regions.settle()

    assert regions.sql("select count(distinct total) from total") == [(1,)]
    assert regions.incident().state == "settled"


def test_a_missing_region_that_a_dependant_does_not_have_affects_nothing(regions):
    two = dg.StaticPartitionsDefinition(["north", "south"])

    @dg.asset(partitions_def=regions.grid, metadata={"partition_expr": {"date": "day"}})
    def orders() -> None: ...

    @dg.asset(
        partitions_def=dg.MultiPartitionsDefinition({"date": DAILY, "region": two}), deps=[orders]
    )
    def revenue() -> None: ...

    @dg.asset(partitions_def=DAILY, deps=[revenue])
    def total() -> None: ...

    regions.sql(f"create or replace table orders as {history(1, ['north', 'south'])}")
    regions.sql(f"insert into orders {history(2, ['west'])}")
    definitions, due = dg.Definitions([orders, revenue, total]), {"orders": {"due_hours": 0}}
    regions.wrap(definitions, watch="orders", tables=due).settle()
    regions.build("total", partition=days_ago(1))
    regions.sweep()

    assert regions.affected() == {("orders", key("west"))}


def test_one_fault_in_all_regions_is_one_incident(regions):
    regions.start()
    for region in SIZES:
        regions.load(regions=[region], **{region: {"euro": "eur"}})
        regions.settle()

    assert {each.period.key for each in regions.incident().origin} == set(map(key, SIZES))


def test_only_the_affected_partitions_are_rechecked_and_restated(regions):
    regions.start(reports=["total"]).load(south={"euro": "eur"})
    regions.build("total", partition=days_ago(1))
    regions.build("shares", partition=key("north"))
    regions.settle()

    downstream = [("revenue", key("south")), ("total", days_ago(1)), ("shares", key("north"))]
    assert regions.affected() == {("orders", key("south")), *downstream}
    results = {(r.asset, r.partition): r.comparison.result for r in regions.incident().rechecks}
    assert results.keys() == set(downstream) and results[downstream[0]] == "failed"

    regions.answer("defect")
    regions.answer("restate", "total")
    regions.load(regions=["south"], models=())
    regions.settle()
    before = len(regions.built())
    regions.command("restate", 1, "--name", "on call")
    regions.settle()

    assert regions.built(before) == downstream
    assert regions.incident().state == "settled"


def test_a_repair_is_measured_in_its_region_alone(regions):
    regions.start(reports=["total"]).load(south={"factor": 100})
    regions.build("total", partition=days_ago(1))
    regions.settle()

    [difference] = regions.incident().effects["total"].differences
    assert difference.measures["total"].repaired == pytest.approx(109.5 * sum(SIZES.values()))


def test_a_hold_lets_the_other_regions_through(regions):
    regions.start(tables={"orders": {"hold": True}})

    regions.load(regions=["south", "north"], south={"euro": "eur"})
    regions.build("total", partition=days_ago(1))
    regions.settle()
    assert [b for b in regions.built() if b[0] != "orders"] == [("revenue", key("north"))]

    before = len(regions.built())
    regions.load(regions=["south"], models=())
    regions.settle()
    assert regions.built(before + 1) == [("revenue", key("south")), ("total", days_ago(1))]


def test_rows_of_no_region_are_counted(regions):
    regions.start().load()
    regions.sql(f"insert into orders {rows(days_ago(1), 'NORTH')}")
    regions.settle()

    assert "100 more rows" in regions.incident().findings[0].sentence


def test_a_new_dynamic_partition_learns_and_a_deleted_one_is_not_missed(tmp_path):
    with Regions(tmp_path, dg.DynamicPartitionsDefinition(name="regions")) as regions:
        regions.instance.add_dynamic_partitions("regions", list(SIZES))
        regions.start(tables={"orders": {"due_hours": 0}})
        regions.instance.add_dynamic_partitions("regions", ["east"])
        regions.instance.delete_dynamic_partition("regions", "west")
        regions.load(regions=["north", "south", "east"])
        regions.settle()
        regions.sweep()

        assert regions.incidents() == []
        assert "Learning in east" in regions.evaluation("orders", "drift").description


def test_a_table_that_was_read_whole_is_cut_once_its_incident_has_settled(regions):
    """As a store from before segments has it."""
    regions.sql("alter table orders rename area to hidden; alter table orders add area varchar")
    regions.sql("update orders set hidden = upper(hidden)")
    regions.declared = False
    regions.start(tables={"orders": {"due_hours": 0}})
    regions.sweep()
    assert regions.incident().partition == days_ago(1)

    regions.sql(f"create or replace table orders as {history(last=1)}")
    regions.load(regions=["north"], models=())
    regions.settle()
    assert regions.incidents()[0].state == "settled"
    assert not regions.store.fetch(state_of, "orders").segments
    for incident in (each for each in regions.incidents() if each.state != "settled"):
        regions.answer("one_off", incident=incident.id)
    regions.load(regions=["north"], models=())
    regions.settle()

    assert len(regions.store.fetch(state_of, "orders").segments) == 3


def by_region(deployment, partitions, query_of, **settings):
    @dg.asset(partitions_def=partitions, metadata={"partition_expr": "area"})
    def orders(context) -> None:
        deployment.sql(f"delete from orders where area = '{context.partition_key}'")
        deployment.sql(f"insert into orders {query_of(context.partition_key)}")

    @dg.asset(partitions_def=partitions, deps=[orders])
    def report() -> None: ...

    deployment.wrap(dg.Definitions([orders, report]), watch="orders", **settings).settle()


def test_static_partitions_with_a_time_column_have_a_history_of_days_each(tmp_path):
    def query_of(region):
        euro = "eur" if region == "west" else "EUR"
        return f"{history(regions=[region])} union all {rows(days_ago(1), region, euro)}"

    with Deployment(tmp_path) as shop:
        shop.sql(f"create table orders as {history()}")
        by_region(shop, REGIONS, query_of, tables={"orders": {"time_column": "day"}})
        for region in SIZES:
            shop.build("orders", "report", partition=region)
        shop.settle()

        affected = [(p.asset, p.partition) for p in shop.incident().affected_partitions]
        assert affected == [("orders", key("west")), ("report", "west")]


def test_partitions_that_follow_each_other_in_time_share_one_history(tmp_path):
    def query_of(file):
        return rows(days_ago(int(file)), file, euro="eur" if file == "1" else "EUR")

    with Deployment(tmp_path) as shop:
        files = list(map(str, range(24, 0, -1)))
        shop.instance.add_dynamic_partitions("files", files)
        shop.sql(f"create table orders as {' union all '.join(map(query_of, files[:-1]))}")
        partitions = dg.DynamicPartitionsDefinition(name="files")
        by_region(shop, partitions, query_of, tables={"orders": {"time_column": "day"}})
        shop.build("orders", partition="1")
        shop.settle()

        assert shop.incident().partition == days_ago(1)
        assert "currency" in shop.incident().columns


def test_static_partitions_of_frames_are_compared_with_their_own_snapshots(tmp_path):
    lost = set()

    @dg.asset(partitions_def=REGIONS)
    def stores(context) -> pd.DataFrame:
        size = SIZES[context.partition_key] // (2 if context.partition_key in lost else 1)
        return pd.DataFrame({"id": range(size), "kind": ["mall", "street"] * (size // 2)})

    with Deployment(tmp_path) as shop:
        shop.wrap(dg.Definitions([stores]), watch="stores", database=None).settle()
        for region in (*SIZES, *SIZES):
            shop.build("stores", partition=region)
            shop.settle()
        assert (shop.incidents(), shop.badge("stores", "drift")) == ([], "passed")

        lost.add("south")
        shop.build("stores", partition="south")
        shop.settle()
        assert shop.incident().origin[0].period.segment == (("partition", "south"),)

        lost.clear()
        shop.build("stores", partition="south")
        shop.settle()
        assert shop.incident().state == "settled"


@pytest.mark.parametrize("in_parquet", [True, False], ids=["dagster-polars", "pickled"])
def test_polars_frames_by_day_and_region(tmp_path, in_parquet):
    two = dg.StaticPartitionsDefinition(["north", "south"])
    grid = dg.MultiPartitionsDefinition(
        {"area": two, "date": dg.DailyPartitionsDefinition(days_ago(9))}
    )

    @dg.asset(partitions_def=grid)
    def orders(context) -> pl.LazyFrame:
        euro = "eur" if context.partition_key == f"south|{days_ago(1)}" else "EUR"
        return pl.LazyFrame({"currency": [euro, "USD", "USD"] * 100})

    manager = PolarsParquetIOManager if in_parquet else dg.FilesystemIOManager
    resources = {"io_manager": manager(base_dir=str(tmp_path / "lake"))}
    with Deployment(tmp_path) as shop:
        shop.wrap(dg.Definitions([orders], resources=resources), watch="orders", database=None)
        for partition in sorted(grid.get_partition_keys(), key=lambda key: key[6:]):
            shop.build("orders", partition=partition)
        shop.settle()
        shop.build("orders", partition=f"south|{days_ago(1)}")
        shop.settle()

        assert shop.incident().partition == f"south|{days_ago(1)}"
        assert all(run.is_success for run in shop.instance.get_runs())


def test_a_days_commitments_are_kept_only_by_all_its_regions(regions):
    common = {"table": "revenue", "target": 1, "window": 3}
    promises = [{"indicator": "operational", "deadline": "+48h"}, {"indicator": "quality"}]
    regions.start(commitments=[common | each for each in promises]).load(ago=2)
    regions.load(regions=["north", "south"])
    regions.settle()

    def results():
        as_of = ["--as-of", (now() + timedelta(2)).date()]
        found = json.loads(regions.command("commitments", "--json", *as_of))["commitments"]
        return [
            next(d["result"] for d in c["days"] if d["partition"] == days_ago(1)) for c in found
        ]

    assert results() == ["missed", "kept"]
    regions.load(regions=["west"])
    regions.settle()
    assert results() == ["kept", "kept"]


def test_a_build_that_deletes_other_regions_rows_is_found(regions):
    regions.start().load(regions=["north", "south"])
    regions.settle()

    regions.sql(f"delete from orders where day = '{days_ago(1)}'")
    regions.load(regions=["west"])
    regions.settle()

    assert {each.period.key for each in regions.incident().origin} == {key("north"), key("south")}


def test_a_static_partition_that_replaces_the_table_is_found(tmp_path):
    with Deployment(tmp_path) as shop:
        shop.sql(f"create table orders as {history()}")
        by_region(shop, REGIONS, lambda region: history(regions=[region]))
        shop.sql("delete from orders")
        shop.build("orders", partition="west")
        shop.settle()

        found = {each.period.segment for i in shop.incidents() for each in i.origin}
        assert found == {(("area", "north"),), (("area", "south"),)}


def test_a_static_partition_that_deletes_the_older_days_of_others_is_found(tmp_path):
    with Deployment(tmp_path) as shop:
        shop.sql(f"create table orders as {history()}")
        days = {"orders": {"time_column": "day"}}
        by_region(shop, REGIONS, lambda region: history(regions=[region]), tables=days)
        shop.sql(f"delete from orders where day between '{days_ago(15)}' and '{days_ago(9)}'")
        shop.build("orders", partition="west")
        shop.settle()

        lost = {key(region, ago) for region in ("north", "south") for ago in range(9, 16)}
        assert {each.period.key for each in shop.incident().origin} == lost


def test_a_restatement_rebuilds_what_it_can_and_stops_at_a_deleted_partition(tmp_path):
    with Regions(tmp_path, dg.DynamicPartitionsDefinition(name="regions")) as regions:
        regions.instance.add_dynamic_partitions("regions", list(SIZES))
        regions.start().load(north={"euro": "eur"}, south={"euro": "eur"})
        regions.settle()
        regions.answer("defect")
        regions.load(models=())
        regions.settle()
        regions.instance.delete_dynamic_partition("regions", "north")

        before = len(regions.built())
        regions.command("restate", 1, "--name", "on call")
        regions.settle()

        assert regions.built(before) == [("revenue", key("south"))]
        assert "no longer has that partition" in regions.incident().restatement.problem
        regions.answer("no_restate", "revenue")
        regions.settle()
        assert regions.incident().state == "settled"


def test_the_reading_that_cuts_a_table_first_compares_it_whole(regions):
    regions.declared = False
    regions.sql("update orders set area = upper(area)")
    regions.start()

    regions.sql("update orders set area = lower(area), amount = amount * 100")
    regions.load(regions=["north"], models=())
    regions.settle()

    assert "amount" in regions.incident().columns


def test_a_table_that_loses_its_segment_column_is_not_checked(regions):
    regions.declared = False
    regions.start().sql("alter table orders drop area")

    regions.instance.report_runless_asset_event(
        dg.AssetMaterialization("orders", partition=key("west"))
    )
    regions.settle()

    assert "the column area" in regions.evaluation("orders", "drift").description
    assert regions.badge("orders", "drift") == "WARN"


def test_a_segments_incident_outlasts_the_store(regions):
    regions.start().load(south={"euro": "eur"})
    regions.settle()
    regions.store_url += ".new"

    regions.start().load(regions=["south"])
    regions.settle()

    assert [each.period.key for each in regions.incident().origin] == [key("south")]
    assert regions.incident().state == "settled"


def test_what_is_the_same_in_all_of_a_customers_rows_is_not_stored(tmp_path):
    with Deployment(tmp_path) as shop:
        columns = "'c' || c as area, i, 'Zelda Quux ' || chr(65 + c::int) as holder"
        shop.sql(f"create table orders as select {columns} from range(20) a(c), range(30) b(i)")
        by_region(shop, dg.StaticPartitionsDefinition([f"c{n}" for n in range(20)]), str)

        stored = shop.store.fetch(profiles_before, "orders", now(), 100)
        assert len(stored) == 20
        assert not any("Zelda" in each.model_dump_json() for each in stored)


def test_frames_that_follow_each_other_in_time_are_not_missed_once_they_end(tmp_path):
    @dg.asset(partitions_def=dg.StaticPartitionsDefinition(["old", "new"]))
    def orders(context) -> pd.DataFrame:
        ago = range(3, 25) if context.partition_key == "old" else (2, 1)
        return duckdb.sql(" union all ".join(rows(days_ago(n), "any") for n in ago)).df()

    with Deployment(tmp_path) as shop:
        tables = {"orders": {"time_column": "day"}}
        shop.wrap(dg.Definitions([orders]), watch="orders", database=None, tables=tables).settle()
        shop.build("orders", partition="old")
        shop.build("orders", partition="new")
        shop.settle()
        Regions.sweep(shop)

        assert shop.incidents() == []
