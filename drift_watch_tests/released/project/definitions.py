"""A user's project, which gives each key of metadata that drift-watch reads."""

from pathlib import Path

import dagster as dg
import duckdb

from drift_watch import Staging, gated_asset, with_drift_watch

HERE = Path(__file__).parent
DAILY = dg.DailyPartitionsDefinition("2026-01-01")


@gated_asset("orders.odcs.yaml", partitions_def=DAILY, metadata={"partition_expr": "day"})
def orders(context, staging: Staging) -> None:
    """Each batch breaks the contract."""
    row = f"date '{context.partition_key}' as day, 5 as amount, 'eur' as currency"
    with duckdb.connect(HERE / "warehouse.duckdb") as db:
        db.execute(f"create table {staging.table} as select {row}")


@dg.asset(
    partitions_def=DAILY,
    metadata={
        "dagster/table_name": "payments.sent_back",
        "partition_expr": "refunded_on",
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn("refunded_on", "date"), dg.TableColumn("cents", "integer")]
        ),
    },
)
def refunds() -> None: ...


@dg.asset(
    deps=[orders],
    owners=["team:finance"],
    metadata={"drift_watch/sql": "select day, sum(amount) as amount from orders group by day"},
)
def revenue() -> None: ...


features = dg.AssetSpec(
    "features", deps=[refunds], metadata={"drift_watch/uses": {"refunds": ["cents"]}}
)


@dg.asset_check(asset=revenue, metadata={"drift_watch/covers": "volume"})
def looks_right(): ...


defs = with_drift_watch(
    dg.Definitions([orders, refunds, revenue, features], asset_checks=[looks_right]),
    HERE / "drift_watch.yaml",
)
