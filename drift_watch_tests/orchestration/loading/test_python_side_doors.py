"""Ways for data to enter a Python asset that only a loaded project shows."""

import json
import sys

import pytest

from drift_watch_tests.small_shop import run_command

SETTINGS = """
import duckdb

CURRENCY = "EUR"
KEPT = ["id", "n"]
LEAST = 2 * 3
LARGEST = duckdb.sql("select 7 as amount").fetchall()[0][0]
CACHE = {}
"""
PROJECT = """
import logging
import os
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd
import pyarrow as pa
from dagster._utils.backoff import backoff

import shop_settings
from shop_settings import CACHE, KEPT, LARGEST, LEAST

log = logging.getLogger(__name__)
TABLE = os.getenv("SHOP_TABLE", "orders")
QUERY = (Path(__file__).parent / "ids.sql").read_text()
FETCHED = [row[0] for row in duckdb.sql("select 'EUR'").fetchall()]
LATEST = {"amount": 0}

class Limits(dg.Config):
    least: int = 1

class Fetching(dg.Config):
    @property
    def least(self): ...

class Warehouse(dg.ConfigurableResource):
    least: int = 1
    def connect(self): ...
    def query(self, sql):
        with self.connect() as db:
            return db.execute(sql).df()
    def execute(self, sql):
        return self.query(f"select * from ({sql}) join orders using (id) where amount > 0")
    def miles(self): ...

@dg.asset
def orders(): ...

def refresh():
    LATEST["amount"] = 1

@dg.asset
def clear_of_constants(orders: pd.DataFrame):
    log.info("%s rows", len(orders))
    return orders[(orders.n > LEAST) & (orders.currency == shop_settings.CURRENCY)][KEPT]

@dg.asset
def clear_of_settings(orders, config: Limits, warehouse: Warehouse):
    return orders[orders.n > config.least + warehouse.least][["id"]]

@dg.asset(deps=["orders"])
def clear_of_its_sql(warehouse: Warehouse):
    with warehouse.connect() as db:
        new = "id not in (select id from clear_of_its_sql)"
        db.execute(f"insert into clear_of_its_sql {QUERY} where {new}")
    return warehouse.query(f"select id from {TABLE}")

@dg.asset(deps=["orders"])
def clear_of_its_retries():
    db = backoff(fn=duckdb.connect, retry_on=(duckdb.IOException,), kwargs={"database": "x"})
    return db.execute("select id from orders").df()

def above(least):
    @dg.asset
    def clear_of_its_factory(orders):
        return orders[orders.n > least][["id"]]
    return clear_of_its_factory

made = above(3)

@dg.asset(deps=["orders"])
def exposed_by_its_resource(warehouse: Warehouse):
    return warehouse.execute("select id from orders")[["id"]]

@dg.asset
def by_a_method(orders, warehouse: Warehouse):
    return orders[["id"]].assign(miles=warehouse.miles())

@dg.asset
def by_a_property(orders, config: Fetching):
    return orders[orders.n > config.least][["id"]]

@dg.asset
def by_the_context(context, orders):
    return orders[["id"]].assign(x=context.load_asset_value(dg.AssetKey("orders"))["amount"])

@dg.asset
def by_an_imported_result(orders):
    return orders[orders.n > LARGEST][["id"]]

@dg.asset
def by_a_global_result(orders):
    return orders[orders.currency.isin(FETCHED)][["id"]]

@dg.asset
def by_shared_state(orders):
    return orders[orders.n > LATEST["amount"]][["id"]]

@dg.asset
def by_an_imported_cache(orders):
    return orders[orders.n > CACHE["amount"]][["id"]]

@dg.asset
def by_another_library(orders: pa.Table):
    return orders.drop(["id"])

defs = dg.Definitions(dg.load_assets_from_current_module(), resources={"warehouse": Warehouse()})
"""


@pytest.fixture
def models(tmp_path, monkeypatch):
    (tmp_path / "shop_doors.py").write_text(PROJECT)
    (tmp_path / "shop_settings.py").write_text(SETTINGS)
    (tmp_path / "ids.sql").write_text("select id from orders")
    monkeypatch.chdir(tmp_path)
    shown = run_command("exposure", "orders.amount", "--definitions", "shop_doors.py", "--json")
    yield json.loads(shown)["columns"]["orders.amount"]["models"]
    for module in ("shop_doors", "shop_settings"):
        sys.modules.pop(module, None)


def test_only_what_is_seen_to_hold_no_data_leaves_an_asset_clear(models):
    reasons = {
        "by_a_method": "calls warehouse.miles(), whose code drift-watch cannot see",
        "by_a_property": "uses config.least",
        "by_the_context": "calls context.load_asset_value()",
        "by_an_imported_result": "uses shop_settings.LARGEST",
        "by_a_global_result": "uses FETCHED",
        "by_shared_state": "uses LATEST",
        "by_an_imported_cache": "uses shop_settings.CACHE",
        "by_another_library": "calls .drop() on an Arrow table",
    }
    clear = ("constants", "settings", "its_sql", "its_retries", "its_factory")

    assert {name: model["verdict"] for name, model in models.items()} == {
        **{f"clear_of_{what}": "clear" for what in clear},
        "exposed_by_its_resource": "exposed",
        **dict.fromkeys(reasons, "assumed"),
    }, json.dumps(models)
    for name, reason in reasons.items():
        assert reason in models[name]["reason"]
        assert "at shop_doors.py:" in models[name]["reason"]
