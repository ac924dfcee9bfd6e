"""The quarantine: a schema in the user's own database. A batch is written there, and stays there
unless it is published, so that no crash can lose its rows."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import fields
from uuid import uuid4

from drift_watch.contracts.gate import publications
from drift_watch.contracts.violation import Violation
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter
from drift_watch.warehouse.adapters.postgres import PostgresAdapter

SCHEMA = "drift_watch_quarantine"
_VIOLATIONS = f"{SCHEMA}.violations"
_OWN_TABLES: dict[str, dict[str, object]] = {
    _VIOLATIONS: dict.fromkeys(
        ("batch_table", "column_name", "rule_name", "message", "sample_rows"), str
    )
    | {"row_count": int},
    publications.TABLE: {field.name: field.type for field in fields(publications.Publication)},
}


def new_table_name(asset: str) -> str:
    """One that needs no quotes on any engine."""
    stem = re.sub(r"[^a-z0-9]+", "_", asset.lower()).strip("_")[-40:]
    return f"batch_{stem}_{uuid4().hex[:10]}"


def is_prepared(engine: WarehouseAdapter) -> bool:
    return all(find(engine, table.rpartition(".")[2]) for table in _OWN_TABLES)


def prepare(engine: WarehouseAdapter) -> None:
    engine.write(f"create schema if not exists {SCHEMA}")
    for table, columns in _OWN_TABLES.items():
        typed = (
            f"{name} {'bigint' if kind is int else engine.dialect.text_type}"
            for name, kind in columns.items()
        )
        engine.write(f"create table if not exists {table} ({', '.join(typed)})")


def find(engine: WarehouseAdapter, table: str) -> Relation | None:
    return engine.find((SCHEMA, table))


def keep_violations(engine: WarehouseAdapter, table: str, violations: Sequence[Violation]) -> None:
    def row(v: Violation) -> str:
        samples = json.dumps(v.samples, ensure_ascii=False)
        texts = (table, v.column, v.rule, str(v), samples)
        cells = (
            "null" if t is None else engine.dialect.literal(t.replace("\0", "")) for t in texts
        )
        return f"({', '.join(cells)}, {v.rows})"

    rows = ", ".join(map(row, violations))
    engine.write(f"insert into {_VIOLATIONS} values {rows}")


def drop(engine: WarehouseAdapter, table: str) -> None:
    # A killed audit may have left its view behind.
    behind = " cascade" if isinstance(engine, PostgresAdapter) else ""
    engine.write(f"drop table if exists {SCHEMA}.{table}{behind}")


@contextmanager
def scratch_view(engine: WarehouseAdapter, query: str) -> Iterator[str]:
    view = f"{SCHEMA}.audit_{uuid4().hex[:12]}"
    engine.write(f"create view {view} as {query}")
    try:
        yield view
    finally:
        engine.connection.rollback()
        engine.write(f"drop view if exists {view}")


@contextmanager
def advisory_lock(engine: PostgresAdapter, name: str) -> Iterator[None]:
    key = f"hashtext({engine.dialect.literal(f'drift_watch/{name}')})"
    engine.write(f"select pg_advisory_lock({key})")
    try:
        yield
    finally:
        with suppress(Exception):  # a lost connection has let go of it already
            engine.write(f"select pg_advisory_unlock({key})")
