"""A field's `physicalType`: the rules for storing a value in it, and how its times are read."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from drift_watch.contracts.model import NUMBERS, TIMES, Field, Interval, NotEnforced, Rule, Schema
from drift_watch.contracts.odcs.constraints import Term
from drift_watch.contracts.odcs.values import FORMATS
from drift_watch.warehouse.columns import Column

_NAMES = {
    "string": "varchar, nvarchar, varchar2, nvarchar2, char, nchar, bpchar, character,"
    " character varying, char varying, string, text, ntext, longtext, clob, citext, utf8, uuid",
    "number": "decimal, dec, numeric, number, bignumeric, float, float4, float8, float32, float64,"
    " double, double precision, real",
    "boolean": "boolean, bool",
    "date": "date",
    "timestamp": "timestamp, timestamptz, timestamp_ntz, timestamp_ltz, timestamp_tz, datetime,"
    " datetime2, datetimeoffset, timestamp with time zone, timestamp without time zone",
    "time": "time, timetz, time with time zone, time without time zone",
    "array": "array, list",
    "object": "object, struct, record, map",
}
_BITS = {
    **dict.fromkeys(("tinyint", "int1"), 8),
    **dict.fromkeys(("smallint", "int2", "int16", "short", "smallserial"), 16),
    **dict.fromkeys(("int", "integer", "int4", "int32", "serial"), 32),
    **dict.fromkeys(("bigint", "int8", "int64", "long", "bigserial"), 64),
    "hugeint": 128,
}
_KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split(", ")}
_KINDS |= {f"{sign}{name}": "integer" for name in _BITS for sign in ("", "u")}
_DECIMALS = ("decimal", "dec", "numeric", "number", "bignumeric")
_ALIKE = (NUMBERS, TIMES, ("object", "map"), ("array", "vector"))
_COLUMN_KINDS = dict.fromkeys(NUMBERS, "number") | dict.fromkeys(TIMES, "time")
_COLUMN_KINDS |= {"boolean": "boolean"}
# On these servers, each name of an integer type stands for the same, wide one.
_WIDE_INTEGERS = {"snowflake": 128, "oracle": 128, "bigquery": 64}
_SIZES = re.compile(r"\( ?(\d{1,10}|max)(?: ?, ?(\d{1,2}))?(?: char)? ?\)|\[(\d{1,10})\]")


class PhysicalType(NamedTuple):
    name: str
    size: int | None
    scale: int

    @classmethod
    def parse(cls, text: str | None) -> "PhysicalType":
        text = " ".join((text or "").lower().split())
        sizes = _SIZES.search(text)
        name = " ".join(_SIZES.sub(" ", text, count=1).split())
        if not sizes or sizes[1] == "max":
            return cls(name, None, 0)
        if sizes[3] and _KINDS.get(name) != "string":  # int[3] is an array
            return cls(text, None, 0)
        return cls(name, int(sizes[1] or sizes[3]), int(sizes[2] or 0))

    @property
    def kind(self) -> str | None:
        """The logical type that it stores."""
        return _KINDS.get(self.name)


def stored_as(logical: str | None, physical: str | None) -> str | None:
    """The kind of column that stores a logical type, if it is neither its own kind nor text."""
    return None if _is_alike(logical, physical) else _COLUMN_KINDS.get(physical or "")


def _is_alike(logical: str | None, physical: str | None) -> bool:
    return logical == physical or any({logical, physical} <= {*kinds} for kinds in _ALIKE)


def physical_terms(field: Field, servers: frozenset[str], options: list[Term]) -> Iterator[Term]:
    stored = PhysicalType.parse(field.physical_type)
    if stored.kind is None:
        reason = f"{field.physical_type} is not a type that drift-watch knows"
        yield NotEnforced(field.column, "physicalType", reason)
    elif stored.kind == "string" or _is_alike(field.type, stored.kind):
        for rule in _rules(stored, field, servers):
            yield from _beyond(replace(rule, physical_type=field.physical_type or ""), options)
    else:
        reason = (
            f"the contract does not say how {field.type} values are stored as {field.physical_type}"
        )
        if field.stored_as:
            reason += ", so such values are checked only for nulls and duplicates"
        yield NotEnforced(field.column, "physicalType", reason)


def _rules(stored: PhysicalType, field: Field, servers: frozenset[str]) -> Iterator[Rule]:
    own, scale = (field.column,), None
    if stored.name == "uuid":
        yield Rule("pattern", own, text=FORMATS["uuid"])
    elif stored.kind == "string" and stored.size is not None:
        yield Rule("length", own, within=Interval(high=stored.size))
    elif stored.kind == "date":
        yield Rule("date_only", own)
    elif stored.kind == "integer":
        name, scale = stored.name.removeprefix("u"), 0
        bits = max([_BITS[name], *(_WIDE_INTEGERS.get(server, 0) for server in servers)])
        low = 0 if name != stored.name else -(2 ** (bits - 1))
        high = 255 if bits == 8 else low + 2**bits - 1  # SQL Server's tinyint has no sign
        yield Rule("range", own, text=field.type or "", within=Interval(low, high))
    elif stored.name in _DECIMALS and stored.size and stored.size < 300:
        limit, scale = 10 ** (stored.size - stored.scale), stored.scale
        yield Rule("range", own, text=field.type or "", within=Interval(-limit, limit, True, True))
    if scale is not None and field.type == "number":
        yield Rule("multiple_of", own, text=str(10**-scale))


def _beyond(rule: Rule, options: list[Term]) -> Iterator[Rule]:
    """Yield what a physical type adds to the field's own bounds, so a value breaks only one."""
    if rule.kind not in ("range", "length"):
        yield rule
        return
    left = rule.within
    for own in (o.within for o in options if isinstance(o, Rule) and o.kind == rule.kind):
        if own.lies_within(left.without_high()):
            left = left.without_low()
        if own.lies_within(left.without_low()):
            left = left.without_high()
    if left != Interval():
        yield replace(rule, within=left)


def time_field(name: str | None, schema: Schema | None) -> Field | None:
    """Return the schema's field for the time column `name`, ignoring quotes and case."""
    wanted = (name or "").strip('"`').casefold()
    fields = schema.fields if schema else ()
    return next((field for field in fields if field.column.casefold() == wanted), None)


def with_contract_time(time: Column, field: Field | None) -> Column:
    """Return the column with the contract's time zone, and marked if it only holds dates."""
    if field is None or time.has_offset or time.type == "DATE":
        return time
    # ODCS 3.0 has no other logical type for a timestamp.
    is_a_date = field.type == "date" and PhysicalType.parse(field.physical_type).kind != "timestamp"
    return replace(time, zone=field.timezone, is_a_date_at_midnight=is_a_date)
