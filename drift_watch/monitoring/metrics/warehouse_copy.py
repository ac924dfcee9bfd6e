"""Copy the metric history to `quality.metric_history` in the user's warehouse."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby
from typing import Any

from sqlalchemy import Row, select

from drift_watch.core.state.store import Store
from drift_watch.core.state.tables import metric_history
from drift_watch.monitoring.metrics.history import tables_with_history
from drift_watch.warehouse.adapters.base import WarehouseAdapter
from drift_watch.warehouse.adapters.dialect import Dialect
from drift_watch.warehouse.adapters.spark import SparkAdapter

_TABLE = "quality.metric_history"
_ROWS_A_STATEMENT = 2000


def copy_metrics(store: Store, engine: WarehouseAdapter, kept_from: date) -> int:
    """Only the days that have been written since the last copy. Returns their rows."""
    sql, column = engine.dialect, metric_history.c
    types = dict.fromkeys(("deployment", "table_name", "column_name", "metric"), sql.text_type)
    types |= {"day": "date", "complete": "boolean"} | dict.fromkeys(
        ("value", "written_at"), sql.double_type
    )
    declared = ", ".join(f"{each.name} {types[each.name]}" for each in column)
    if not engine.find(("quality", "metric_history")):
        engine.write("create schema if not exists quality")
        engine.write(f"create table if not exists {_TABLE} ({declared})")
    ours, is_spark = (
        f"deployment = {sql.literal(store.deployment)}",
        isinstance(engine, SparkAdapter),
    )
    query = f"select table_name, max(written_at) as latest from {_TABLE} where {ours} group by 1"
    copied = {row["table_name"]: row["latest"] for row in engine.execute(query)}
    with store.read() as tx:
        names = tables_with_history(tx)
    count = 0
    for name in names:
        with store.read() as tx:
            own = (column.deployment == store.deployment) & (column.table_name == name)
            fresh = select(metric_history).where(own, column.written_at > copied.get(name, 0))
            rows = tx.connection.execute(fresh.order_by(column.day)).all()
        days = ", ".join(_literal(day, sql) for day, _ in groupby(rows, key=lambda row: row.day))
        replaced = f"{ours} and table_name = {sql.literal(name)} and day in ({days})"
        if rows:  # Spark's plain tables cannot delete, so there the later row stands
            engine.write(
                *([] if is_spark else [f"delete from {_TABLE} where {replaced}"]),
                *_inserts(rows, sql),
            )
        count += len(rows)
    if not is_spark:
        engine.write(f"delete from {_TABLE} where {ours} and day < {_literal(kept_from, sql)}")
    return count


def _inserts(rows: Sequence[Row[Any]], sql: Dialect) -> Iterator[str]:
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        part = rows[start : start + _ROWS_A_STATEMENT]
        values = ", ".join(f"({', '.join(_literal(cell, sql) for cell in row)})" for row in part)
        yield f"insert into {_TABLE} values {values}"


def _literal(value: object, sql: Dialect) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:.17e}"
    return f"date '{value}'" if isinstance(value, date) else sql.literal(str(value))
