"""A batch's columns as the types that its contract gives them."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from drift_watch.contracts.model import NUMBERS, TIMES, Field, Schema
from drift_watch.contracts.values import CLOCK
from drift_watch.profiles.columns import Column
from drift_watch.profiles.dialect import Dialect
from drift_watch.profiles.engine import Relation

Form = Literal["table", "frame", "text", "json"]

# Only a file can spell these as text, and a file is read by DuckDB.
_MAY_BE_TEXT: dict[Form, Collection[str]] = {
    "text": (*NUMBERS, *TIMES, "time", "boolean", "object", "map", "array", "vector"),
    # The reader keeps the quotes around a JSON string where another type is declared.
    "json": (*NUMBERS, *TIMES, "time", "boolean", "object", "map", "array", "vector"),
}
_JSON_TYPES = {"object": "OBJECT", "map": "OBJECT", "array": "ARRAY", "vector": "ARRAY"}
_STORED_AS = {
    "OBJECT": ("struct", "map", "json", "hstore"),
    "ARRAY": ("list", "json", "vector"),
}


@dataclass(frozen=True)
class Typed:
    column: Column
    value: str  # text, a number, or for a time its seconds; null where it is not of the type
    is_wrong: str | None = None  # None if no value can be


def typed_columns(batch: Relation, schema: Schema, form: Form) -> dict[str, Typed]:
    """By the contract's names, of those that the batch has."""
    exact = {column.name: column for column in batch.columns}
    # To SQL and to people, a name is the same in any case. To pandas and in JSON it is not.
    declared = {field.column for field in schema.fields}
    others = (c for c in batch.columns if c.name not in declared and form in ("table", "text"))
    folded = {column.name.casefold(): column for column in others}
    found = ((f, exact.get(f.column) or folded.get(f.column.casefold())) for f in schema.fields)
    return {
        f.column: _typed(f, column, batch.engine.dialect, form) for f, column in found if column
    }


def _typed(field: Field, column: Column, sql: Dialect, form: Form) -> Typed:
    kind, raw = field.type, column.sql

    def where(value: str) -> Typed:
        return Typed(column, value, f"({raw} is not null and {value} is null)")

    if kind is None or (kind == "string" and column.kind == "text"):
        return Typed(column, sql.text(raw))
    if kind in NUMBERS and column.is_integer:
        return Typed(column, raw)
    if kind in NUMBERS and column.kind == "number":
        return where(_number(sql.double(sql.plain(column)), kind, sql))
    if kind in TIMES and column.kind == "time":
        return Typed(column, sql.epoch_of(column))
    if (kind, column.kind) == ("boolean", "boolean") or (kind, column.subtype) == ("time", "time"):
        return Typed(column, sql.text(raw))
    if column.subtype in _STORED_AS.get(_JSON_TYPES.get(kind, ""), ()):
        return Typed(column, sql.text(raw))
    if kind in _MAY_BE_TEXT.get(form, ()) and (column.kind == "text" or kind == "boolean"):
        return where(_from_text(f"trim({sql.text(raw)})", kind, sql))
    nothing = sql.double("null") if kind in (*NUMBERS, *TIMES) else sql.text("null")
    return Typed(column, nothing, f"{raw} is not null")


def _number(value: str, kind: str, sql: Dialect) -> str:
    is_whole = f" and {value} = floor({value})" if kind == "integer" else ""
    return f"(case when abs({value}) < {sql.double(repr('inf'))}{is_whole} then {value} end)"


def _from_text(text: str, kind: str, sql: Dialect) -> str:
    if kind == "integer":  # not through a double, which would take two long ids for one
        is_whole = rf"regexp_full_match({text}, '[-+]?\d+(\.0*)?')"
        return f"(case when {is_whole} then try_cast({text} as hugeint) end)"
    if kind == "number":
        return _number(f"try_cast({text} as double)", kind, sql)
    if kind in TIMES:
        moment = f"try_cast({text} as timestamptz)"
        return f"(case when isfinite({moment}) then epoch({moment}) end)"
    if kind == "boolean":
        return sql.text(f"try_cast({text} as boolean)")
    if kind == "time":
        return f"(case when regexp_full_match({text}, {sql.literal(CLOCK)}) then {text} end)"
    is_so = f"json_type(try_cast({text} as json)) = '{_JSON_TYPES[kind]}'"
    return f"(case when {is_so} then {text} end)"
