"""Each table is read from the warehouse that has it, and what cannot be read fails no run."""

from contextlib import contextmanager

import dagster as dg
import duckdb
import pytest
from dagster_duckdb import DuckDBResource

from drift_watch.core.periods import ALL_TIME
from drift_watch.monitoring.records import profiles_before
from drift_watch_tests.small_shop import Deployment


@pytest.fixture
def shop(tmp_path):
    with Deployment(tmp_path) as deployment:
        deployment.sql("create table orders as from range(3); create table report as from range(1)")
        with duckdb.connect(tmp_path / "other.duckdb") as db:
            db.execute(
                "create table orders as from range(30); create table report as from range(7)"
            )
        yield deployment


def rows_read(shop, definitions, **settings):
    shop.wrap(definitions, watch="*", **settings).settle()
    names = (key.to_user_string() for key in definitions.resolve_all_asset_keys())
    latest = {name: shop.store.fetch(profiles_before, name, ALL_TIME.end, 1) for name in names}
    return {name: found[0].profile.rows for name, found in latest.items() if found}


def using(other):
    @dg.asset(required_resource_keys={"other"})
    def orders() -> None: ...

    @dg.asset(deps=[orders], required_resource_keys={"other"})
    def report() -> None: ...

    return dg.Definitions([orders, report], resources={"other": other})


def test_another_warehouse_is_the_source_of_what_comes_in_and_the_home_of_a_model(shop):
    other = DuckDBResource(database=str(shop.folder / "other.duckdb"))

    assert rows_read(shop, using(other)) == {"orders": 3, "report": 7}


def test_an_asset_that_fetches_from_an_external_source_keeps_its_table_in_the_main_one(shop):
    @dg.asset(deps=["app_orders"], required_resource_keys={"other"})
    def orders() -> None: ...

    other = DuckDBResource(database=str(shop.folder / "other.duckdb"))

    assert rows_read(shop, dg.Definitions([orders], resources={"other": other})) == {"orders": 3}


def test_resources_are_enough_without_any_connection_in_the_config(shop):
    other = DuckDBResource(database=str(shop.folder / "other.duckdb"))

    assert rows_read(shop, using(other), database=None) == {"orders": 30, "report": 7}


def test_a_tables_own_setting_outranks_its_resource(shop):
    other = DuckDBResource(database=str(shop.folder / "other.duckdb"))
    tables = {"orders": {"warehouse": {"resource": "other"}}, "report": {"database": shop.database}}

    assert rows_read(shop, using(other), tables=tables) == {"orders": 30, "report": 1}


def test_a_resource_that_is_no_warehouse_is_never_started(shop):
    class Mailer(dg.ConfigurableResource):
        def connect(self):
            raise AssertionError("it was started")

    assert rows_read(shop, using(Mailer())) == {"orders": 3, "report": 1}


def test_a_resource_that_only_has_a_warehouses_name_is_passed_over(shop):
    class SparkJobs(dg.ConfigurableResource): ...

    assert rows_read(shop, using(SparkJobs())) == {"orders": 3, "report": 1}


class Reports(dg.ConfigurableResource):
    url: str

    @contextmanager
    def get_connection(self):
        import psycopg

        with psycopg.connect(self.url) as connection:
            yield connection


class ReportsIOManager(dg.ConfigurableIOManager):
    url: str

    def handle_output(self, context, obj): ...

    def load_input(self, context):
        raise AssertionError("it is read by SQL")


@pytest.mark.postgres
def test_duckdb_with_reports_in_postgres(shop, new_database, monkeypatch):
    import pandas as pd
    import psycopg

    url = new_database()
    monkeypatch.setenv("REPORTS_URL", url.replace("postgresql", "postgresql+psycopg"))
    with psycopg.connect(url) as db:
        db.execute("create table report as select generate_series(1, 12) as n")
        db.execute("create table summary as select generate_series(1, 5) as n")

    @dg.asset(deps=["orders"], io_manager_key="published")
    def summary() -> pd.DataFrame: ...

    manager = ReportsIOManager(url=dg.EnvVar("REPORTS_URL"))
    more = dg.Definitions([summary], resources={"published": manager})

    found = rows_read(shop, dg.Definitions.merge(using(Reports(url=url)), more))

    assert found == {"orders": 3, "report": 12, "summary": 5}


class Broken(dg.IOManager):
    def handle_output(self, context, obj): ...

    def load_input(self, context):
        raise ValueError("could not parse 'jo@example.com'")


@pytest.mark.parametrize(
    ("manager", "reason"),
    [
        (None, "it returns a dict, and not a pandas, Polars or Arrow frame"),
        (Broken(), "its IO manager could not load it: ValueError\n"),
    ],
)
def test_an_asset_that_cannot_be_read_is_not_checked_and_fails_no_run(shop, manager, reason):
    @dg.asset
    def model():
        return {"weights": [1, 2]}

    resources = {"io_manager": manager} if manager else {}
    shop.wrap(dg.Definitions([model], resources=resources), watch="model", database=None)
    shop.build("model")
    shop.settle()

    assert shop.badge("model", "drift") == "WARN"
    assert reason in shop.evaluation("model", "drift").description
    assert all(run.is_success for run in shop.instance.get_runs())
