"""The shop as a Dagster project, and the three days of its story."""

from datetime import timedelta
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd

from drift_watch import with_drift_watch
from drift_watch.examples.shop import assets, feeds
from drift_watch.examples.story import DATABASE, Chapter, Example
from drift_watch.examples.warehouse import Warehouse


def shop_definitions(folder: Path) -> dg.Definitions:
    built = [
        assets.orders_raw,
        assets.exchange_rates,
        assets.fraud_features,
        assets.staffing_plan,
        *(assets.sql_asset(name, model) for name, model in assets.MODELS.items()),
    ]
    rhythms = {"daily": assets.DAILY, "weekly": assets.WEEKLY, "monthly": assets.MONTHLY}
    jobs = [
        dg.define_asset_job(name, [asset for asset in built if asset.partitions_def == partitions])
        for name, partitions in rhythms.items()
    ]
    shop = dg.Definitions(
        assets=[*built, *assets.EXTERNAL],
        asset_checks=[
            assets.order_ids_are_unique,
            assets.revenue_is_positive,
            assets.shares_are_shares,
        ],
        jobs=[*jobs, dg.define_asset_job("features", [assets.fraud_features])],
        resources={
            "warehouse": Warehouse(path=str(folder / DATABASE)),
            "io_manager": dg.FilesystemIOManager(base_dir=str(folder / "frames")),
        },
        executor=dg.in_process_executor,
    )
    return with_drift_watch(shop, folder / "drift_watch.yaml")


def load_history(database: Path) -> None:
    """The warehouse as it stands on the eve of the sale."""
    past = feeds.days(until=feeds.SALE_DAY)
    tables = {
        "orders_raw": pd.concat(map(feeds.orders, past)),
        "exchange_rates": pd.concat(map(feeds.exchange_rates, past)),
        "support_tickets": pd.concat(
            map(feeds.support_tickets, feeds.days(feeds.TAX_DAY + timedelta(2)))
        ),
        "customers": feeds.customers(),
    }
    with duckdb.connect(database) as db:
        for name, frame in tables.items():
            db.register("sent", frame)
            db.execute(f"create table {name} as from sent")
        for name in assets.MODELS:
            db.execute(f"create table {name} as {assets.model_sql(name)}")
        db.execute("delete from revenue_monthly where month = '2026-03-01'")
        db.execute("delete from operations_weekly where week = '2026-03-09'")


EXAMPLE = Example(
    name="shop",
    load_history=load_history,
    definitions=shop_definitions,
    chapters=(
        Chapter("13 March: the spring sale doubles orders", "daily", str(feeds.SALE_DAY)),
        Chapter("14 March: a release sends eur for EUR", "daily", str(feeds.EUR_DAY)),
        Chapter("15 March: amounts begin to include tax", "daily", str(feeds.TAX_DAY)),
    ),
    prologue=tuple(
        Chapter("Past fraud features", "features", str(day))
        for day in feeds.days(until=feeds.SALE_DAY)[-70:]
    ),
)


@dg.definitions
def defs() -> dg.Definitions:
    return EXAMPLE.for_dagster()
