"""A gated table with an eager reader, for a real daemon. Only the first day's batch is bad."""

import os
from pathlib import Path

import dagster as dg

from drift_watch import gated_asset, with_drift_watch
from drift_watch.examples.warehouse import Warehouse
from drift_watch_tests.contracts.gate.checkout import orders_of

HOME = Path(os.environ["DAGSTER_HOME"])
DAYS = dg.DailyPartitionsDefinition("2025-01-01", end_date="2025-01-04")
ON_ANY_DAY = dg.AutomationCondition.eager().without(dg.AutomationCondition.in_latest_time_window())


@gated_asset("checkout.yaml", partitions_def=DAYS, metadata={"partition_expr": "day"})
def orders(context, staging):
    currency = "eur" if context.partition_key == "2025-01-01" else "EUR"
    with Warehouse(path=str(HOME / "w.duckdb")).connect() as db:
        rows = orders_of(context.partition_key, currency=currency)
        db.execute(f"create table {staging.table} as {rows}")


@dg.asset(deps=[orders], partitions_def=DAYS, automation_condition=ON_ANY_DAY)
def revenue() -> None: ...


automation = dg.AutomationConditionSensorDefinition(
    "eager",
    target=[revenue],
    default_status=dg.DefaultSensorStatus.RUNNING,
    minimum_interval_seconds=1,
)
defs = with_drift_watch(
    dg.Definitions([orders, revenue], sensors=[automation], executor=dg.in_process_executor),
    HOME / "drift_watch.yaml",
)
