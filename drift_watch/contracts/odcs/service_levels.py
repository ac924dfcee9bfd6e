"""A contract's service levels. A latency becomes a freshness rule for the gate."""

from collections.abc import Sequence
from dataclasses import replace

from drift_watch.contracts.model import TIMES, Interval, NotEnforced, Rule, Schema, ServiceLevel
from drift_watch.contracts.odcs.schemas import custom_properties
from drift_watch.contracts.odcs.values import normalized
from drift_watch.core.records import Json
from drift_watch.core.yaml_file import NUMBER

_NAMES = {"ly": "latency", "freshness": "latency", "re": "retention", "fy": "frequency"}
_DAY = 86400
_SECONDS = {
    **dict.fromkeys(("s", "sec", "second"), 1),
    **dict.fromkeys(("m", "min", "minute"), 60),
    **dict.fromkeys(("h", "hr", "hour"), 3600),
    **dict.fromkeys(("d", "day"), _DAY),
    **dict.fromkeys(("w", "week"), 7 * _DAY),
    **dict.fromkeys(("mo", "month"), 31 * _DAY),
    **dict.fromkeys(("y", "yr", "year"), 366 * _DAY),
}
_LONGEST = 1000 * 366 * _DAY


def service_levels(document: Json) -> tuple[ServiceLevel, ...]:
    return tuple(
        ServiceLevel(
            property=_NAMES.get(name := each["property"].lower(), name),
            value=str(normalized(each["value"])),
            unit=each.get("unit", ""),
            element=each.get("element", document.get("slaDefaultElement", "")),
            custom=normalized(custom_properties(each)),
        )
        for each in document.get("slaProperties", ())
    )


def duration(level: ServiceLevel) -> float | None:
    """Return the level's length in seconds, or None if it is not a length of time."""
    unit = level.unit.lower()
    size = _SECONDS.get(unit) or _SECONDS.get(unit.removesuffix("s") if unit != "ms" else "")
    length = float(level.value) * size if size and NUMBER.fullmatch(level.value) else -1
    return length if 0 <= length <= _LONGEST else None


def columns_named(level: ServiceLevel, schema: Schema, every: Sequence[Schema]) -> list[str] | None:
    """Return the columns of `schema` that the level names; None if it is about other objects."""
    found, applies = list[str](), not level.element
    for element in filter(None, map(str.strip, level.element.split(","))):
        table, _, name = element.rpartition(".")
        owner = next((s for s in every if (table or name) in (s.name, s.table)), schema)
        applies |= owner is schema
        found += (f.column for f in owner.fields if owner is schema and name in (f.name, f.column))
    return found if applies else None


def with_freshness(schema: Schema, levels: Sequence[ServiceLevel], every: list[Schema]) -> Schema:
    rules, left = list(schema.rules), list(schema.not_enforced)
    times = [field.column for field in schema.fields if field.type in TIMES]
    for level in levels:
        if (columns := columns_named(level, schema, every)) is None:
            continue
        columns = [c for c in (columns if level.element or times[1:] else times) if c in times]
        if level.property != "latency":
            left.append(NotEnforced(None, level.property, "it cannot be checked on one batch"))
        elif (age := duration(level)) is None or not columns:
            why = "its `element` names no time field" if age else "its value or unit cannot be read"
            left.append(NotEnforced(None, "freshness", why))
        else:
            blocks = str(level.custom.get("warn")).lower() != "true"
            within = Interval(high=age)
            rules += (Rule("freshness", (c,), within=within, blocks=blocks) for c in columns)
    return replace(schema, rules=tuple(rules), not_enforced=tuple(left))
