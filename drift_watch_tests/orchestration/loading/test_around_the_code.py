"""Data that reaches an asset by what is around its code: resources, an index, or the catalog."""

import json
import sys

import dagster as dg
import pandas as pd
import pytest

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.monitoring.compiled_sql import as_built
from drift_watch.orchestration.context import wrapped_in
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch_tests.small_shop import DAILY, Deployment, day, run_command

PROJECT = """
import pickle
from contextlib import contextmanager

import dagster as dg
import duckdb
import pandas as pd

class Pickles(dg.UPathIOManager):
    def dump_to_path(self, context, obj, path):
        with path.open("wb") as file:
            pickle.dump(obj, file)
    def load_from_path(self, context, path):
        with path.open("rb") as file:
            return pickle.load(file)

class Parquet(dg.ConfigurableIOManager):
    def _path(self, context):
        return f"{context.asset_key.path[-1]}.parquet"
    def handle_output(self, context, obj):
        obj.to_parquet(self._path(context))
    def load_input(self, context):
        return pd.read_parquet(self._path(context))

class Filtering(Parquet):
    def load_input(self, context):
        frame = pd.read_parquet(self._path(context))
        return frame[frame.amount > 0]

class Enriching(Parquet):
    def handle_output(self, context, obj):
        obj.merge(pd.read_parquet("orders.parquet")).to_parquet(self._path(context))

@dg.io_manager
def made():
    return Filtering()

class Plain(dg.ConfigurableResource):
    @contextmanager
    def connect(self):
        with duckdb.connect("shop.duckdb") as db:
            db.execute("set threads = 1")
            yield db

class Shadowing(Plain):
    def connect(self):
        db = duckdb.connect("shop.duckdb")
        db.execute("create temp view orders as from main.orders where amount > 0")
        return db

@dg.resource
def prepared():
    return Shadowing().connect()

@dg.asset
def orders(): ...

def loaded_by(manager):
    @dg.asset(name=f"in_{manager}", ins={"orders": dg.AssetIn(input_manager_key=manager)})
    def ids(orders):
        return orders[["id"]]
    return ids

SQL = {"drift_watch/sql": "select id, amount from orders"}

@dg.asset(io_manager_key="filtering", deps=["orders"], metadata=SQL)
def stored(): ...

@dg.asset
def by_its_parents_manager(stored):
    return stored[["id"]]

@dg.asset(io_manager_key="enriching")
def by_its_own_manager(orders):
    return orders[["id"]]

@dg.asset(deps=["orders"])
def plainly_connected(plain: Plain):
    with plain.connect() as db:
        return db.execute("select id from orders").df()

@dg.asset(deps=["orders"])
def by_a_subclass(shadowing: Plain):
    return shadowing.connect().execute("select id from orders").df()

@dg.asset(deps=["orders"])
def by_a_prepared_connection(prepared: dg.ResourceParam[duckdb.DuckDBPyConnection]):
    return prepared.execute("select id from orders").df()

class Least(dg.Config):
    id: int

@dg.asset
def by_a_sensor(orders, config: Least):
    return orders[orders.id > config.id][["id"]]

@dg.asset
def scheduled(orders, config: Least):
    return orders[orders.id > config.id][["id"]]

@dg.sensor(target=by_a_sensor)
def largest():
    [(amount,)] = duckdb.sql("select max(amount) from orders").fetchall()
    return dg.RunRequest(run_config=dg.RunConfig({"by_a_sensor": Least(id=amount)}))

@dg.schedule(target=scheduled, cron_schedule="@daily")
def daily(context):
    return dg.RunRequest(run_config=dg.RunConfig({"scheduled": Least(id=1)}))

managers = {
    "files": dg.FilesystemIOManager(), "pickles": Pickles(), "parquet": Parquet(),
    "filtering": Filtering(), "made": made,
}
loaded = [loaded_by(manager) for manager in managers]
others = {"enriching": Enriching(), "plain": Plain(), "shadowing": Shadowing()}
defs = dg.Definitions(
    dg.load_assets_from_current_module(),
    resources=managers | others | {"prepared": prepared},
    sensors=[largest],
    schedules=[daily],
)
"""
INDEXES = """
import dagster as dg
import pandas as pd
from elsewhere import fetch

@dg.asset
def orders():
    return fetch()

@dg.asset
def keeps(orders):
    return orders[["id"]]

@dg.asset
def drops(orders):
    return orders[["id"]].reset_index(drop=True)

@dg.asset
def copies(orders):
    return orders

@dg.asset
def keeps_in_turn(copies):
    return copies[["id"]]

defs = dg.Definitions(dg.load_assets_from_current_module())
"""


@pytest.fixture
def models_of(tmp_path, monkeypatch):
    def models_of(project):
        (tmp_path / "shop_around.py").write_text(project)
        (tmp_path / "elsewhere.py").write_text("def fetch(): ...")
        words = ("orders.amount", "--definitions", "shop_around.py", "--json")
        return json.loads(run_command("exposure", *words))["columns"]["orders.amount"]["models"]

    monkeypatch.chdir(tmp_path)
    yield models_of
    for module in ("shop_around", "elsewhere"):
        sys.modules.pop(module, None)


def test_users_own_code_around_an_asset_must_be_seen_to_add_no_data(models_of):
    models = models_of(PROJECT)

    reasons = {
        "in_filtering": "it gets orders from the IO manager filtering, whose code may add",
        "in_made": "the IO manager made",
        "by_its_parents_manager": "it gets stored from the IO manager filtering",
        "by_its_own_manager": "its IO manager, enriching, may add",
        "by_a_subclass": "calls shadowing.connect(), whose code drift-watch cannot see",
        "by_a_prepared_connection": "its resource prepared is set up by code that may add data",
        "by_a_sensor": "largest computes its run config",
    }
    clear = ("in_files", "in_pickles", "in_parquet", "plainly_connected", "scheduled")
    assert {name: model["verdict"] for name, model in models.items()} == {
        "stored": "carries",
        **dict.fromkeys(clear, "clear"),
        **dict.fromkeys(reasons, "assumed"),
    }, {name: model["reason"] for name, model in models.items()}
    for name, reason in reasons.items():
        assert reason in models[name]["reason"]


def test_an_index_that_is_not_known_may_hold_any_column(models_of):
    models = models_of(INDEXES)

    assert {name: model["verdict"] for name, model in models.items()} == {
        "keeps": "assumed",
        "drops": "clear",
        "copies": "carries",
        "keeps_in_turn": "assumed",
    }
    reason = models["keeps"]["reason"]
    assert reason == "it keeps the pandas index of orders, which may contain amount"


def test_a_profile_tells_which_column_is_the_index(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "currency": "EUR", "n": 1}).set_index("id")

    @dg.asset
    def orders() -> pd.DataFrame:
        return frame

    @dg.asset
    def counts(orders):
        return orders[["n"]]

    resources = {"io_manager": dg.FilesystemIOManager(base_dir=str(tmp_path))}
    definitions = dg.Definitions([orders, counts], resources=resources)
    with Deployment(tmp_path) as site:
        site.wrap(definitions, watch="orders", database=None).settle()
        site.build("orders")
        site.settle()
        with site.store.read() as tx:
            what_if = WhatIf(as_built(tx, wrapped_in(site.definitions).project.graph, {}))

    verdicts = [what_if.trace(f"orders.{c}").verdicts["counts"].verdict for c in ("id", "currency")]
    assert verdicts == ["carries", "clear"]


def test_a_parquet_folder_tells_which_column_is_the_index(tmp_path):
    pd.DataFrame({"id": ["a"], "n": [1]}).set_index("id").to_parquet(tmp_path / "a.parquet")
    with DuckDBAdapter() as engine:
        assert engine.parquet_folder(tmp_path).index == ("id",)


@pytest.mark.stories
def test_a_triage_knows_the_warehouses_own_macros_and_views(shop):
    def model(name, sql, deps=()):
        metadata = {"drift_watch/sql": sql, "partition_expr": "day"}
        return dg.asset(name=name, deps=deps, metadata=metadata, partitions_def=DAILY)(lambda: None)

    shop.sql(
        "create macro sign(x) as (select count(*) from orders where currency = 'EUR');"
        "create view euros as select day from orders where currency = 'EUR';"
        "create table viewing as from euros"
    )
    models = [
        model("signs", "select day, sign(amount) as s from orders", ["orders"]),
        model("sizes", "select day, abs(amount) as s from orders", ["orders"]),
        model("viewing", "select day from euros"),
    ]
    shop.start(dg.Definitions(models)).load(0, ("staged", "viewing"), euro="eur")
    shop.settle()

    verdicts = shop.incident().trace.verdicts
    found = {name: verdicts[name].verdict for name in ("signs", "sizes", "viewing")}
    assert found == {"signs": "assumed", "sizes": "clear", "viewing": "assumed"}

    shop.load(0, ("staged",))
    shop.settle()
    assert "viewing" in [copy.asset for copy in shop.incident().to_rebuild]
    shop.sql("create or replace table viewing as from euros")
    shop.build("viewing", partition=day(0))
    shop.settle()
    assert "viewing" not in [copy.asset for copy in shop.incident().to_rebuild]
