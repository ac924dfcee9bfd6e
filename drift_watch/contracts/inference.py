"""Draft a contract that a table passes."""

import re

import yaml

from drift_watch.core.records import Json
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.columns import Column
from drift_watch.warehouse.privacy.policy import is_stray
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

_MOST_VALUES = 20
_ROWS_A_VALUE = 10  # with fewer, the list is unlikely to be complete
_KEY = re.compile(r"(?i)(^|_)(id|key|uuid|number|no)$|(?-i:[a-z]Id$)")
_OTHERS = {"list": "array", "struct": "object", "map": "map", "time": "time"}


def draft(name: str, table: Relation, profile: TableProfile) -> Json:
    """Return an ODCS document whose rules the table passes as it is."""
    properties = [_property(table, c, profile.columns[c.name], profile.rows) for c in table.columns]
    quality = {"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}]} if profile.rows else {}
    return {
        "apiVersion": "v3.1.0",
        "kind": "DataContract",
        "id": name,
        "version": "1.0.0",
        "status": "draft",
        "schema": [{"name": name, "logicalType": "object", **quality, "properties": properties}],
    }


def _property(table: Relation, column: Column, profile: ColumnProfile, rows: int) -> Json:
    found: Json = {"name": column.name}
    if profile.nulls == rows:
        return found
    if kind := _type(column, profile):
        found["logicalType"] = kind
    if not profile.nulls:
        found["required"] = True
    is_key = _KEY.search(column.name) and rows >= _ROWS_A_VALUE and kind in ("string", "integer")
    repeats = f"select count({column.sql}) - count(distinct {column.sql}) as n from {table.sql}"
    if is_key and not table.adapter.execute(repeats)[0]["n"]:
        found["unique"] = True
    if profile.personal and profile.personal.by != "lineage":  # which may change with the code
        found["classification"] = "confidential"
    if kind in ("integer", "number") and isinstance(profile.min, int | float) and profile.min >= 0:
        found["logicalTypeOptions"] = {"minimum": 0}
    is_few = profile.distinct <= min(_MOST_VALUES, (rows - profile.nulls) / _ROWS_A_VALUE)
    if kind == "string" and is_few and not profile.sensitive and (values := _values(table, column)):
        only_those = {"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}
        found["quality"] = [only_those]
    return found


def _type(column: Column, profile: ColumnProfile) -> str | None:
    match column.kind:
        case "number" if profile.nans or profile.infinities:
            return None
        case "number":
            return "integer" if column.is_integer else "number"
        case "time":
            return "date" if column.type == "DATE" else "timestamp"
        case "other":
            return _OTHERS.get(column.subtype or "")
    return "string" if column.kind == "text" else "boolean"


def _values(table: Relation, column: Column) -> list[str]:
    """The values to allow, if they are few and none is personal. A profile may cut them short."""
    values = distinct_texts(table, column, _MOST_VALUES + 1)
    is_short = len(values) <= _MOST_VALUES and max(map(len, values)) <= 100
    return values if is_short and not any(is_stray(v, column.name) for v in values) else []


def distinct_texts(table: Relation, column: Column, limit: int) -> list[str]:
    """Return up to `limit` of the column's distinct values, as text and in order."""
    text = table.adapter.dialect.text(column.sql)
    query = f"select distinct {text} as v from {table.sql} where {text} is not null"
    return sorted(row["v"] for row in table.adapter.execute(f"{query} limit {limit}"))


def as_yaml(document: Json) -> str:
    """Write the document as YAML, in ASCII so that no terminal or pipe can change a value."""
    return yaml.safe_dump(document, sort_keys=False, width=100)
