"""The shop as a Dagster project, and the three days of its story."""

import pickle
from datetime import timedelta
from pathlib import Path

import dagster as dg
import duckdb
import pandas as pd

from drift_watch import with_drift_watch
from drift_watch.examples.shop import assets, feeds
from drift_watch.examples.story import DATABASE, Chapter, Example
from drift_watch.examples.warehouse import Warehouse

_FRAMES = "frames"


def shop_definitions(
    folder: Path, orders: dg.AssetsDefinition = assets.orders_raw
) -> dg.Definitions:
    built = [orders, assets.exchange_rates, assets.fraud_features, assets.staffing_plan]
    built += [assets.sql_asset(name, model) for name, model in assets.MODELS.items()]
    checks = [assets.order_ids_are_unique, assets.revenue_is_positive, assets.shares_are_shares]
    cadences = {"daily": assets.DAILY, "weekly": assets.WEEKLY, "monthly": assets.MONTHLY}
    by_job = {job: [a for a in built if a.partitions_def == each] for job, each in cadences.items()}
    jobs = [dg.define_asset_job(name, selection) for name, selection in by_job.items()]
    shop = dg.Definitions(
        assets=[*built, *assets.EXTERNAL],
        asset_checks=checks,
        jobs=jobs,
        resources={
            "warehouse": Warehouse(path=str(folder / DATABASE)),
            "io_manager": dg.FilesystemIOManager(base_dir=str(folder / _FRAMES)),
        },
        executor=dg.in_process_executor,
    )
    return with_drift_watch(shop, folder / "drift_watch.yaml")


def load_history(database: Path) -> None:
    """The warehouse as it stands on the eve of the sale."""
    past = feeds.days(until=feeds.SALE_DAY)
    ticket_days = feeds.days(until=feeds.TAX_DAY + timedelta(2))
    with duckdb.connect(database) as db:
        db.from_df(pd.concat(map(feeds.orders, past))).create("orders_raw")
        db.from_df(pd.concat(map(feeds.exchange_rates, past))).create("exchange_rates")
        db.from_df(pd.concat(map(feeds.support_tickets, ticket_days))).create("support_tickets")
        db.from_df(feeds.customers()).create("customers")
        for name in assets.MODELS:
            db.execute(f"create table {name} as {assets.model_sql(name)}")
        db.execute("delete from revenue_monthly where month = '2026-03-01'")
        db.execute("delete from operations_weekly where week = '2026-03-09'")


def load_frames(folder: Path, instance: dg.DagsterInstance) -> None:
    """Ten weeks of `fraud_features`, as its runs would have left them."""
    asset, warehouse = assets.fraud_features, Warehouse(path=str(folder / DATABASE))
    kept = folder.joinpath(_FRAMES, *asset.key.path)
    kept.mkdir(parents=True)
    for day in map(str, feeds.days(until=feeds.SALE_DAY)[-70:]):
        with dg.build_asset_context(instance=instance, partition_key=day) as context:
            (kept / day).write_bytes(pickle.dumps(asset(context, warehouse)))
        instance.report_runless_asset_event(dg.AssetMaterialization(asset.key, partition=day))


EXAMPLE = Example(
    name="shop",
    load_history=load_history,
    definitions=shop_definitions,
    chapters=(
        Chapter("13 March: the spring sale doubles orders", "daily", str(feeds.SALE_DAY)),
        Chapter("14 March: a release sends eur for EUR", "daily", str(feeds.EUR_DAY)),
        Chapter("15 March: amounts begin to include tax", "daily", str(feeds.TAX_DAY)),
    ),
    load_frames=load_frames,
    how_to_fix="Materialize that day of orders_raw from the launchpad, with mended: true.",
)
defs = dg.definitions(EXAMPLE.for_dagster)
