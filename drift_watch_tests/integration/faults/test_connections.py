"""Postgres drops a connection: the store's in each write in turn, and the warehouse's."""

from contextlib import suppress
from itertools import count
from unittest.mock import patch

import dagster as dg
import duckdb
import pytest
from sqlalchemy import text

from drift_watch import DriftWatchError
from drift_watch.warehouse.adapters.postgres import PostgresAdapter
from drift_watch_tests.integration.faults.incident_run import (
    before_each_commit,
    is_green,
    minutes_later,
    outcome,
)
from drift_watch_tests.small_shop import (
    DAILY,
    FIRST,
    HISTORY,
    Deployment,
    SmallShop,
    day,
    orders_sql,
)
from drift_watch_tests.warehouse.adapters.backends import Postgres

pytestmark = pytest.mark.faults

HANG_UP = "select pg_terminate_backend(pg_backend_pid())"


@pytest.mark.parametrize("first", [0, 1])
def test_the_stores_connection_drops_in_each_write(tmp_path, new_database, first):
    def incident_with_a_drop_at(step):
        writes = count()
        (folder := tmp_path / str(step)).mkdir()
        with SmallShop(folder) as shop, minutes_later():
            shop.store_url = new_database()
            shop.start().load(0, euro="eur")
            with (
                before_each_commit(
                    lambda tx: next(writes) == step and tx.connection.execute(text(HANG_UP))
                ),
                suppress(DriftWatchError),  # a sensor's tick fails, and Dagster ticks again
            ):
                shop.settle()
            assert not is_green(shop)
            shop.settle()
            return outcome(shop), next(writes)

    expected, writes = incident_with_a_drop_at(None)
    assert writes > 10
    for step in range(first, writes, 2):
        assert incident_with_a_drop_at(step)[0] == expected, step


def test_the_warehouses_connection_drops_in_a_profile(tmp_path, new_database):
    backend, whole, queries = Postgres(new_database()), PostgresAdapter.execute, count()

    def execute(engine, sql):
        return whole(engine, sql if next(queries) else HANG_UP)

    @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
    def orders() -> None:
        backend.load("orders", duckdb.sql(orders_sql(day(0), euro="eur")))

    backend.load("orders", duckdb.sql(orders_sql(FIRST, HISTORY)))
    definitions = dg.Definitions([orders], resources={"db": backend.resource})
    with Deployment(tmp_path) as shop:
        shop.wrap(definitions, watch="orders", database=None, warehouse={"resource": "db"}).settle()
        shop.build("orders", partition=day(0))
        with patch.object(PostgresAdapter, "execute", execute):
            runs = shop.settle()

        assert [run.success for run in runs[:2]] == [False, True]
        assert (shop.incident().columns, shop.badge("orders", "drift")) == (["currency"], "ERROR")
