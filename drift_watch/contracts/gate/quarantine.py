"""The quarantine: a schema in the user's own database. A batch is written there, and stays there
unless it is published, so that no crash can lose its rows."""

import json
import re
from collections.abc import Sequence
from dataclasses import fields
from uuid import uuid4

from drift_watch.contracts.gate import publications
from drift_watch.contracts.model import Violation
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter

SCHEMA = "drift_watch_quarantine"
_VIOLATIONS = f"{SCHEMA}.violations"
_TEXT_COLUMNS = ("batch_table", "column_name", "rule_name", "message", "sample_rows")
_OWN_TABLES: dict[str, dict[str, object]] = {
    _VIOLATIONS: dict.fromkeys(_TEXT_COLUMNS, str) | {"row_count": int},
    publications.TABLE: {field.name: field.type for field in fields(publications.Publication)},
}


def new_table_name(asset: str) -> str:
    """Return a unique name for a batch's table, which needs no quotes on any engine."""
    stem = re.sub(r"[^a-z0-9]+", "_", asset.lower()).strip("_")[-40:]
    return f"batch_{stem}_{uuid4().hex[:10]}"


def is_prepared(adapter: WarehouseAdapter) -> bool:
    return all(find(adapter, table.rpartition(".")[2]) for table in _OWN_TABLES)


def prepare(adapter: WarehouseAdapter) -> None:
    """Create the quarantine's schema and the gate's own tables."""
    adapter.write(f"create schema if not exists {SCHEMA}")
    for table, columns in _OWN_TABLES.items():
        types = {n: "bigint" if t is int else adapter.dialect.text_type for n, t in columns.items()}
        adapter.create_table(table, types)


def find(adapter: WarehouseAdapter, table: str) -> Relation | None:
    return adapter.find((SCHEMA, table))


def keep_violations(adapter: WarehouseAdapter, table: str, violations: Sequence[Violation]) -> None:
    """Record why a batch was quarantined, where people can query it."""
    rows = []
    for v in violations:
        texts = (table, v.column, v.rule, str(v), json.dumps(v.samples, ensure_ascii=False))
        rows.append([*(text and text.replace("\0", "") for text in texts), v.rows])
    adapter.write(adapter.insert_statement(_VIOLATIONS, rows))


def drop(adapter: WarehouseAdapter, table: str) -> None:
    adapter.drop_table(f"{SCHEMA}.{table}")
