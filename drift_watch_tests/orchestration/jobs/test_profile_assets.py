"""Profiles and reports as assets: their plots, and what Materialize does."""

from datetime import UTC, datetime

import dagster as dg
import pytest

from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.orchestration.runs import is_our_run
from drift_watch_tests.small_shop import Deployment, day, days_ago, orders_sql

PROFILE, CURRENCY = "drift_watch/orders_profile", "drift_watch/orders/currency"
COLUMNS = {"orders": {"columns": ["currency", "amount"]}}


@pytest.fixture
def live(tmp_path):
    """A table whose partitions go on to today."""
    with Deployment(tmp_path) as site:
        site.sql(f"create table orders as {orders_sql(days_ago(20), days=18)}")
        partitions = dg.DailyPartitionsDefinition(days_ago(20))

        @dg.asset(partitions_def=partitions, metadata={"partition_expr": "day"})
        def orders(context) -> None:
            site.sql(f"insert into orders {orders_sql(context.partition_key)}")

        site.wrap(dg.Definitions([orders]), watch="orders", tables=COLUMNS).settle()
        yield site


def test_a_plot_is_by_the_datas_dates_with_a_range_and_a_lost_value_falls_to_zero(shop):
    shop.start(tables=COLUMNS).load(0, euro="eur")
    shop.settle()

    events = shop.materializations(CURRENCY)
    dates = [datetime.fromtimestamp(each.timestamp, UTC).date().isoformat() for each in events]
    assert dates == [day(n) for n in range(-35, 1)]
    for asset in (CURRENCY, PROFILE, "drift_watch/orders/amount"):
        numbers = {k for k, v in shop.shown(asset).items() if isinstance(v, int | float)}
        figures = {label for label in numbers if "expected" not in label}
        ends = ("", ", expected at least", ", expected at most")
        assert figures
        assert numbers == {label + end for label in figures for end in ends}
    shown = shop.shown(CURRENCY)
    assert (shown["share of EUR"], shown["share of eur"]) == (0, 0.3)
    assert 0 < shown["share of EUR, expected at least"] < 0.3


def test_materializing_a_profile_reads_the_table(live):
    graph = live.definitions.resolve_asset_graph()
    profile = graph.get(dg.AssetKey.from_user_string(PROFILE))
    assert profile.parent_keys == {dg.AssetKey("orders")}
    assert profile.partitions_def == graph.get(dg.AssetKey("orders")).partitions_def
    live.build("orders", partition=days_ago(2))

    live.build(PROFILE, CURRENCY, partition=days_ago(2))

    assert (live.shown(PROFILE)["period"], live.shown(PROFILE)["rows"]) == (days_ago(2), 200)
    assert live.shown(CURRENCY)["share of EUR"] == 0.3
    live.settle()
    assert live.incidents() == []


def test_materializing_the_profile_of_a_partition_that_is_not_built_opens_no_incident(live):
    live.build(PROFILE, partition=days_ago(1))
    live.settle()

    assert live.incidents() == []
    assert "rows" not in live.shown(PROFILE)


def test_a_table_that_cannot_be_read_fails_only_a_run_of_our_own_assets(live):
    live.sql("alter table orders rename column day to other")

    with pytest.raises(dg.Failure, match="orders"):
        live.build(PROFILE, partition=days_ago(3))


@pytest.mark.parametrize("is_store_broken", [False, True])
def test_materializing_everything_opens_no_database_and_cannot_fail(
    live, monkeypatch, is_store_broken
):
    monkeypatch.setattr(AssetSource, "__init__", lambda *_, **__: pytest.fail("it was opened"))
    if is_store_broken:
        for file in live.folder.glob("store.db*"):
            file.write_text("not a database" * 100)
    keys = live.definitions.resolve_asset_graph().materializable_asset_keys

    result = live.build(*(key.to_user_string() for key in keys), partition=days_ago(2))

    assert {event.asset_key for event in result.get_asset_materialization_events()} == keys
    assert live.shown("drift_watch/incidents")["open incidents"] == 0


def test_a_run_of_our_assets_is_not_the_users_but_one_with_any_of_theirs_is(live):
    ours = live.build(PROFILE, "drift_watch/coverage", partition=days_ago(3)).dagster_run
    theirs = live.build("orders", PROFILE, partition=days_ago(2)).dagster_run

    assert (is_our_run(ours), is_our_run(theirs)) == (True, False)


def test_a_profile_cannot_fail_a_backfill(live):
    live.sql("alter table orders rename column day to other")

    result = live.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
        instance=live.instance,
        partition_key=days_ago(3),
        asset_selection=[dg.AssetKey.from_user_string(PROFILE)],
        tags={"dagster/backfill": "abcdefgh"},
    )

    assert result.success


def test_an_unpartitioned_profile_keeps_its_figures_in_a_run_of_the_users(shop):
    shop.start().build("orders", PROFILE, partition=day(0))

    assert shop.shown(PROFILE)["rows"] == 200
