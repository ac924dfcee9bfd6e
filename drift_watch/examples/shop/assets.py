"""The shop's assets. Nothing here knows of drift-watch, but for one metadata key."""

from datetime import date
from pathlib import Path
from typing import NamedTuple

import dagster as dg
import duckdb
import pandas as pd
from pydantic import Field

from drift_watch.examples.shop import feeds
from drift_watch.examples.warehouse import Warehouse

START = feeds.FIRST_DAY.isoformat()
DAILY = dg.DailyPartitionsDefinition(START, end_date="2026-03-17")
WEEKLY = dg.WeeklyPartitionsDefinition(START, end_date="2026-03-23", day_offset=1)
MONTHLY = dg.MonthlyPartitionsDefinition(START, end_date="2026-04-01")


class Model(NamedTuple):
    parents: tuple[str, ...]
    team: str
    partitions: dg.TimeWindowPartitionsDefinition = DAILY
    time_column: str = "day"


MODELS = {
    "stg_orders": Model(("orders_raw",), "orders"),
    "orders_curated": Model(("stg_orders", "exchange_rates"), "orders"),
    "revenue_daily": Model(("orders_curated",), "finance"),
    "revenue_monthly": Model(("orders_curated",), "finance", MONTHLY, "month"),
    "shipping_times": Model(("orders_raw",), "operations"),
    "basket_sizes": Model(("orders_raw",), "marketing"),
    "hourly_orders": Model(("orders_raw",), "operations"),
    "channel_mix": Model(("stg_orders",), "marketing"),
    "refund_rates": Model(("stg_orders",), "operations"),
    "orders_by_tier": Model(("stg_orders", "customers"), "marketing"),
    "support_load": Model(("support_tickets",), "operations"),
    "operations_weekly": Model(
        ("shipping_times", "refund_rates", "support_load"), "operations", WEEKLY, "week"
    ),
}

ORDERS_SCHEMA = dg.TableSchema(
    [
        dg.TableColumn("order_id", "bigint"),
        dg.TableColumn("created_at", "timestamp", "When the order was placed, in UTC."),
        dg.TableColumn("customer_id", "bigint"),
        dg.TableColumn("currency", "varchar", "ISO 4217 code, in upper case."),
        dg.TableColumn("amount_cents", "bigint", "Order total in cents, excluding tax."),
        dg.TableColumn("status", "varchar"),
        dg.TableColumn("channel", "varchar"),
        dg.TableColumn("country", "varchar", "ISO 3166 code of the delivery address."),
        dg.TableColumn("items", "bigint"),
        dg.TableColumn("hours_to_ship", "double"),
    ]
)


def model_sql(name: str) -> str:
    return (Path(__file__).with_name("models") / f"{name}.sql").read_text()


def replace_partition(
    context: dg.AssetExecutionContext, db: duckdb.DuckDBPyConnection, query: str, column: str
) -> None:
    table, window = context.asset_key.path[-1], context.partition_time_window
    within = f"{column} >= '{window.start:%Y-%m-%d}' and {column} < '{window.end:%Y-%m-%d}'"
    db.execute(
        f"begin; delete from {table} where {within};"
        f" insert into {table} select * from ({query}) where {within}; commit"
    )


class Export(dg.Config):
    mended: bool = Field(False, description="Have the day sent again, without its fault.")


@dg.asset(
    partitions_def=DAILY,
    group_name="shop",
    kinds={"duckdb"},
    metadata={"partition_expr": "created_at", "dagster/column_schema": ORDERS_SCHEMA},
)
def orders_raw(context: dg.AssetExecutionContext, config: Export, warehouse: Warehouse) -> None:
    """Orders as the checkout service sends them.

    To fix a day in this example, choose **Materialize**, then **Open launchpad**, pick the
    day's partition, and set `mended: true`.
    """
    with warehouse.connect() as db:
        day = date.fromisoformat(context.partition_key)
        db.register("sent", feeds.orders(day, mended=config.mended))
        replace_partition(context, db, "from sent", "created_at")


@dg.asset(
    partitions_def=DAILY, group_name="shop", kinds={"duckdb"}, metadata={"partition_expr": "day"}
)
def exchange_rates(context: dg.AssetExecutionContext, warehouse: Warehouse) -> None:
    with warehouse.connect() as db:
        db.register("sent", feeds.exchange_rates(date.fromisoformat(context.partition_key)))
        replace_partition(context, db, "from sent", "day")


def sql_asset(name: str, model: Model) -> dg.AssetsDefinition:
    @dg.asset(
        name=name,
        deps=model.parents,
        partitions_def=model.partitions,
        group_name="shop",
        kinds={"duckdb"},
        owners=[f"team:{model.team}"],
        metadata={"partition_expr": model.time_column, "drift_watch/sql": f"models/{name}.sql"},
    )
    def build(context: dg.AssetExecutionContext, warehouse: Warehouse) -> None:
        with warehouse.connect() as db:
            replace_partition(context, db, model_sql(name), model.time_column)

    return build


@dg.asset(partitions_def=DAILY, deps=["orders_curated"], group_name="shop", kinds={"pandas"})
def fraud_features(context: dg.AssetExecutionContext, warehouse: Warehouse) -> pd.DataFrame:
    """Input to the fraud model. No dashboard shows it, so nobody would notice it going wrong."""
    with warehouse.connect() as db:
        orders = db.execute("from orders_curated where day = ?", [context.partition_key]).df()
    return orders.groupby("customer_id", as_index=False).agg(
        orders=("order_id", "count"), largest_usd=("amount_usd", "max")
    )


@dg.asset(partitions_def=DAILY, group_name="shop", deps=["hourly_orders"], kinds={"pandas"})
def staffing_plan(context: dg.AssetExecutionContext, warehouse: Warehouse) -> pd.DataFrame:
    """Packers needed in each hour."""
    with warehouse.connect() as db:
        hours = db.execute("from hourly_orders where day = ?", [context.partition_key]).df()
    return hours.assign(packers=hours["orders"] // 20 + 1)


EXTERNAL = [
    dg.AssetSpec("customers", group_name="shop", description="Synced from the CRM."),
    dg.AssetSpec("support_tickets", group_name="shop", description="Written by the help desk."),
    dg.AssetSpec(
        "delivery_dashboard", deps=["shipping_times"], group_name="shop", kinds={"dashboard"}
    ),
]


@dg.asset_check(asset="orders_curated")
def order_ids_are_unique(warehouse: Warehouse) -> dg.AssetCheckResult:
    repeats = warehouse.count("select count(*) - count(distinct order_id) from orders_curated")
    return dg.AssetCheckResult(passed=repeats == 0)


@dg.asset_check(asset="revenue_daily")
def revenue_is_positive(warehouse: Warehouse) -> dg.AssetCheckResult:
    days = warehouse.count("select count(*) from revenue_daily where revenue <= 0")
    return dg.AssetCheckResult(passed=days == 0)


@dg.asset_check(asset="shipping_times")
def shares_are_shares(warehouse: Warehouse) -> dg.AssetCheckResult:
    query = "select count(*) from shipping_times where late_share not between 0 and 1"
    return dg.AssetCheckResult(passed=warehouse.count(query) == 0)
