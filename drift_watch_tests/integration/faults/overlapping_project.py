"""orders -> revenue. Files in the instance's folder ask for runs, and pause the report's step."""

import os
import time
from pathlib import Path

import dagster as dg
import duckdb

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch_tests.small_shop import DAILY, day, orders_sql

REVENUE = "select day, sum(amount) as total from orders where currency in ('EUR', 'USD') group by 1"


def definitions(home):
    def sql(statement):
        with duckdb.connect(home / "warehouse.duckdb") as db:
            return db.execute(statement).fetchall()

    @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
    def orders(context) -> None:
        key, euro = context.partition_key, (home / "euro").read_text()
        sql(
            f"delete from orders where day = '{key}';"
            f"insert into orders {orders_sql(key, euro=euro)}"
        )

    metadata = {"partition_expr": "day", "drift_watch/sql": REVENUE}

    @dg.asset(partitions_def=DAILY, deps=[orders], metadata=metadata)
    def revenue(context) -> None:
        key = context.partition_key
        [(total,)] = sql(f"select total from ({REVENUE}) where day = '{key}'")
        (home / "has_read").touch()
        while (home / "pause").exists():
            time.sleep(0.2)
        sql(
            f"delete from revenue where day = '{key}';insert into revenue values ('{key}', {total})"
        )

    running = dg.DefaultSensorStatus.RUNNING

    @dg.sensor(target=[orders, revenue], minimum_interval_seconds=1, default_status=running)
    def requests():
        for file in home.glob("*.request"):
            keys = [dg.AssetKey(file.read_text())]
            yield dg.RunRequest(file.name, asset_selection=keys, partition_key=day(0))

    config = DriftWatchConfig(
        watch="orders",
        reports=["revenue"],
        database=home / "warehouse.duckdb",
        store=f"sqlite:///{home}/store.db",
    )
    return with_drift_watch(dg.Definitions([orders, revenue], sensors=[requests]), config)


@dg.definitions
def defs():
    return definitions(Path(os.environ["DAGSTER_HOME"]))
