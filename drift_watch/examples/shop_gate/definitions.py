"""The same three days. The `eur` batch is quarantined; the tax breaks no rule, and passes."""

from dataclasses import replace
from datetime import date
from functools import partial

import dagster as dg

from drift_watch import Staging, gated_asset
from drift_watch.examples.shop import assets, feeds
from drift_watch.examples.shop import definitions as shop
from drift_watch.examples.warehouse import Warehouse


@gated_asset(
    "checkout.odcs.yaml",
    partitions_def=assets.DAILY,
    group_name="shop",
    kinds={"duckdb"},
    metadata={"partition_expr": "created_at"},
)
def orders_raw(
    context: dg.AssetExecutionContext, config: assets.Export, warehouse: Warehouse, staging: Staging
) -> None:
    """Orders as the checkout service sends them, if they keep its contract."""
    with warehouse.connect() as db:
        day = date.fromisoformat(context.partition_key)
        db.register("sent", feeds.orders(day, mended=config.mended))
        db.execute(f"create table {staging.table} as from sent")


EXAMPLE = replace(
    shop.EXAMPLE,
    name="shop-gate",
    builds_on="shop",
    definitions=partial(shop.shop_definitions, orders=orders_raw),
    load_frames=None,
)
defs = dg.definitions(EXAMPLE.for_dagster)
