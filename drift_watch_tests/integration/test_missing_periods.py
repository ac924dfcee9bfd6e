"""A day that never came, and the tables that were built below those that were not."""

from datetime import date, timedelta

import dagster as dg
import pytest

from drift_watch.incidents.recovery.corrections import corrections
from drift_watch_tests.integration.test_segments import Regions
from drift_watch_tests.small_shop import Deployment, days_ago, orders_sql

pytestmark = pytest.mark.stories

DAILY, GAP = dg.DailyPartitionsDefinition(days_ago(30)), days_ago(1)


class Shop(Deployment):
    """Its orders lack yesterday, which is overdue."""

    def start(self, *models, hold=False, reports=("report",)):
        self.sql(f"create table orders as {orders_sql(days_ago(25), 24)}")

        @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
        def orders(context) -> None:
            self.sql(f"insert into orders {orders_sql(context.partition_key)}")

        tables = {"orders": {"due_hours": 0, "hold": hold}}
        definitions = dg.Definitions([orders, *models])
        self.wrap(definitions, watch="orders", tables=tables, reports=[*reports]).settle()

    def find_the_gap(self):
        Regions.sweep(self)

    def affected(self):
        self.settle()
        return {(p.asset, p.partition) for p in self.incident().to_rebuild if p.asset != "orders"}


def model(name, partitions, *parents):
    return dg.asset(lambda: None, name=name, partitions_def=partitions, deps=parents)


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path) as deployment:
        yield deployment


def test_a_report_stays_affected_after_a_table_between_has_caught_up(shop):
    shop.start(model("staged", None, "orders"), model("report", DAILY, "staged"))
    shop.build("report", partition=GAP)
    shop.find_the_gap()

    shop.build("orders", partition=GAP)
    shop.build("staged")

    assert shop.affected() == {("report", GAP)}


def test_a_report_that_looks_back_over_the_gap_is_affected(shop):
    week = dg.AssetDep("staged", partition_mapping=dg.TimeWindowPartitionMapping(start_offset=-6))
    until_today = dg.DailyPartitionsDefinition(days_ago(30), end_offset=1)
    shop.start(model("staged", until_today, "orders"), model("report", until_today, week))
    shop.build("report", partition=days_ago(0))
    shop.find_the_gap()

    assert shop.affected() == {("staged", GAP), ("report", days_ago(0))}


def test_a_partition_that_was_never_built_is_neither_published_nor_corrected(shop):
    shop.start(model("report", DAILY, "orders"), model("summary", None, "report"))
    shop.build("summary")
    shop.find_the_gap()
    assert shop.affected() == {("report", GAP), ("summary", None)}
    assert "report has not been published" in shop.note()

    shop.build("orders", "report", partition=GAP)
    shop.build("summary")
    shop.settle()

    assert (shop.incident().state, shop.store.fetch(corrections)) == ("settled", [])


def test_a_week_that_ends_with_the_gap_is_not_missing(shop):
    first = date.fromisoformat(days_ago(0)) - timedelta(28)
    weekly = dg.WeeklyPartitionsDefinition(str(first), day_offset=first.isoweekday() % 7)
    shop.start(model("weeks", weekly, "orders"), model("report", None, "weeks"))
    shop.build("report")
    shop.find_the_gap()

    assert shop.affected() == set()


def test_a_partition_that_nobody_builds_holds_nothing(shop):
    shop.start(model("staged", DAILY, "orders"), model("report", None, "staged"), hold=True)
    shop.build("report")
    shop.find_the_gap()

    shop.build("orders", partition=GAP)

    assert ("staged", GAP) in shop.affected()
    assert shop.incident().holding == []
