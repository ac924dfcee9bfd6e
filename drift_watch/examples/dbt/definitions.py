"""A dbt project under dagster-dbt. One build takes in the `eur` release, and one a model edit."""

import sys
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import dagster as dg
import duckdb
import pandas as pd
from dagster_dbt import DbtCliResource, dbt_assets

from drift_watch import with_drift_watch
from drift_watch.examples.shop import feeds
from drift_watch.examples.story import DATABASE, Chapter, Example
from drift_watch.examples.warehouse import Warehouse


@dg.asset(deps=["orders_curated"], kinds={"pandas"})
def fraud_features(warehouse: Warehouse) -> pd.DataFrame:
    """Input to the fraud model. No dashboard shows it, so nobody would notice it going wrong."""
    with warehouse.connect() as db:
        orders = db.execute("from orders_curated where day >= '2026-01-01'").df()
    return orders.groupby(["day", "customer_id"], as_index=False).agg(
        orders=("order_id", "count"), largest_usd=("amount_usd", "max")
    )


def dbt_definitions(folder: Path) -> dg.Definitions:
    dbt = DbtCliResource(folder, dbt_executable=str(Path(sys.executable).with_name("dbt")))
    manifest = folder / "target" / "manifest.json"
    if not manifest.exists():  # as a deployment makes it: with no compiled SQL
        dbt.cli(["--quiet", "parse"], target_path=manifest.parent).wait()

    @dbt_assets(manifest=manifest)
    def shop_models(context: dg.AssetExecutionContext, dbt: DbtCliResource) -> Iterator[Any]:
        yield from dbt.cli(["build"], context=context).stream()

    shop = dg.Definitions(
        assets=[shop_models, fraud_features],
        jobs=[dg.define_asset_job("nightly", [shop_models, fraud_features])],
        resources={
            "dbt": dbt,
            "warehouse": Warehouse(path=str(folder / DATABASE)),
            "io_manager": dg.FilesystemIOManager(base_dir=str(folder / "frames")),
        },
        executor=dg.in_process_executor,
    )
    return with_drift_watch(shop, folder / "drift_watch.yaml")


def load_history(database: Path) -> None:
    """A year of the shop's sources. No model has been built."""
    past = [feeds.EUR_DAY - timedelta(n) for n in range(365, 0, -1)]
    rates = pd.concat(map(feeds.exchange_rates, [*past, feeds.EUR_DAY]))
    with duckdb.connect(database) as db:
        db.from_df(pd.concat(map(feeds.orders, past))).create("orders_raw")
        db.from_df(rates).create("exchange_rates")
        db.from_df(feeds.customers()).create("customers")


def deliver_the_release(database: Path) -> None:
    """As a loader outside Dagster would."""
    with duckdb.connect(database) as db:
        db.register("sent", feeds.orders(feeds.EUR_DAY))
        db.execute("insert into orders_raw from sent")


def edit_a_model(database: Path) -> None:
    """As a pull request would. From then on, refunded and cancelled orders count as revenue."""
    model = database.with_name("models") / "revenue_monthly.sql"
    edited = model.read_text("utf-8").replace("status = 'paid'", "status is not null")
    model.write_text(edited, "utf-8")


EXAMPLE = Example(
    name="dbt",
    load_history=load_history,
    definitions=dbt_definitions,
    chapters=(
        Chapter("14 March: a release sends eur for EUR", "nightly", deliver=deliver_the_release),
        Chapter("An edit to revenue_monthly changes every month", "nightly", deliver=edit_a_model),
    ),
)
defs = dg.definitions(EXAMPLE.for_dagster)
