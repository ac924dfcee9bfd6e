from datetime import timedelta

import dagster as dg
import pytest
from sqlalchemy import select, text

from drift_watch import DriftWatchError
from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state import tables
from drift_watch.core.state.store import Store
from drift_watch.incidents import records
from drift_watch.incidents.retention.pruning import prune
from drift_watch.monitoring.records import profiles_between
from drift_watch_tests.small_shop import day

pytestmark = pytest.mark.stories


@pytest.fixture
def shop(shop, store_url):
    shop.store_url = store_url
    return shop


def everything_of(store):
    with store.read() as tx:
        return {
            table.name: sorted(tx.connection.execute(select(table).filter_by(deployment="default")))
            for table in tables.metadata.tables.values()
        }


def test_a_branch_starts_stopped_and_reads_productions_history_without_writing_it(
    shop, monkeypatch
):
    production = everything_of(shop.start().store)
    shop.sql("delete from orders")  # so that the branch has no past of its own to learn from
    monkeypatch.setenv("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "1")
    monkeypatch.setenv("DAGSTER_CLOUD_DEPLOYMENT_NAME", "pr-7")
    shop.wrap(shop.user_definitions(), watch="orders").daemon.tick("drift_watch")
    shop.load(0, euro="eur")
    with Store(shop.store_url, "default/pr-7").write() as tx:  # the ask for its history
        tx.connection.execute(tables.tasks.delete().filter_by(deployment="default/pr-7"))
    shop.settle()

    ours = [*shop.definitions.sensors, *shop.definitions.schedules]
    assert {each.default_status.value for each in ours} == {"STOPPED"}
    with Store(shop.store_url, "default/pr-7").read() as tx:
        assert [incident.columns for incident in records.every(tx)] == [["currency"]]
    assert everything_of(shop.store) == production


def test_a_branch_evaluates_for_itself_what_production_has_already_evaluated(shop, monkeypatch):
    shop.start().load(0, euro="eur")
    shop.settle()
    monkeypatch.setenv("DRIFT_WATCH_BRANCH", "pr-7")
    assert shop.start().badge("orders", "drift") == "WARN"

    shop.load(0, euro="eur")
    shop.settle()
    assert shop.badge("orders", "drift") == "ERROR"


def test_a_branch_does_not_migrate_productions_store(shop):
    with shop.store.write() as tx:
        tx.connection.execute(text("update alembic_version set version_num = '0000'"))
    branch = Store(shop.store_url, "default/pr-7", "default")
    with pytest.raises(DriftWatchError, match="does not change production's store"), branch.read():
        pass


def test_a_run_that_sees_another_store_says_what_to_set(shop, tmp_path):
    sensors = shop.start().daemon
    shop.load(0)
    elsewhere = f"sqlite:///{tmp_path}/on-another-machine.db"
    runs = shop.wrap(shop.user_definitions(), watch="orders", store=elsewhere).daemon

    [request] = sensors.tick("drift_watch")
    assert not runs.execute(request, "drift_watch").success
    sensors.tick("drift_watch")

    assert shop.badge("orders", "drift") == "WARN"
    assert "set DRIFT_WATCH_STORE" in shop.evaluation("orders", "drift").description


def test_pruning_keeps_decisions_and_what_baselines_and_incidents_need(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    decisions = shop.decisions()
    for number in range(1, 4):
        shop.load(number)
    shop.settle()

    def pruned():
        with shop.store.write() as tx:
            prune(tx, timedelta(1), history=timedelta(20))
            return [
                o.period.key for o in profiles_between(tx, "orders", ALL_TIME.start, ALL_TIME.end)
            ]

    assert pruned()[0] == day(-20)
    shop.answer("not_defect")
    assert pruned()[0] == day(3 - 20)
    assert shop.decisions() == decisions


def test_a_partitioned_parquet_folder_is_watched(shop, tmp_path):
    def write(where):
        shop.sql(
            f"copy (from orders where {where}) to '{tmp_path}/lake'"
            " (format parquet, partition_by day, append)"
        )

    write("true")
    lake = {"path": str(tmp_path / "lake"), "time_column": "day", "due_hours": 8760}
    shop.start(dg.Definitions([dg.AssetSpec("lake")]), watch="lake", tables={"lake": lake})
    shop.load(0, euro="eur")
    write(f"day = '{day(0)}'")
    shop.tick_schedule()
    shop.settle()

    assert (shop.incident().table, shop.incident().partition) == ("lake", day(0))
