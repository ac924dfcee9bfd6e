"""The rules that one event can break, in plain Python, so that a producer's CI is quick."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, time
from decimal import Decimal
from typing import Any

from drift_watch.contracts.model import ITEM, NUMBERS, TIMES, Field, Rule, Schema, Violation
from drift_watch.contracts.odcs import patterns
from drift_watch.contracts.odcs.time_formats import parse_time
from drift_watch.contracts.odcs.values import BOOLEAN_WORDS, CLOCK, canonical, seconds
from drift_watch.core.yaml_file import NUMBER
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.policy import shown

_TEXT_RULES = ("length", "pattern")
_CONTAINERS = {"object": dict, "map": dict, "array": list, "vector": list}
_PYTHON_TYPES = {"string": str, "boolean": bool, "time": time, **_CONTAINERS}


def violations_in(
    event: Mapping[str, Any], schema: Schema, prefix: str = "", *, is_hidden: bool = False
) -> Iterator[Violation]:
    for rule in (rule for rule in schema.rules if rule.is_per_row):
        if rule.kind == "undeclared":
            for name in (name for name in event if not schema.field_of(name)):
                yield rule.violation(1, "it is not declared in the contract.", column=prefix + name)
        elif field := schema.field_of(rule.columns[0]):
            value, name = event.get(field.column), prefix + field.column
            if rule.kind == "required" and value is None:
                state = "null" if field.column in event else "missing"
                yield rule.violation(1, f"it is required, but is {state}.", column=name)
            elif not passes_rule(rule, field, value):
                is_shown = not (is_hidden or _is_personal(field) or isinstance(value, dict | list))
                values = (shown(str(value), field.column)[:100],) if is_shown else ()
                kind = f" Its type is {type(value).__name__}." if rule.kind == "type" else ""
                yield rule.violation(1, f"it must be {rule}.{kind}", column=name, values=values)
    for field in schema.fields:
        value, name = _parsed(event.get(field.column), field), prefix + field.column
        if field.inside and isinstance(value, list if field.inside.field_of(ITEM) else dict):
            hides = is_hidden or _is_personal(field)
            if isinstance(value, dict):
                yield from violations_in(value, field.inside, f"{name}.", is_hidden=hides)
            else:
                for item in value:
                    yield from violations_in({ITEM: item}, field.inside, name, is_hidden=hides)


def _is_personal(field: Field) -> bool:
    marked = field.is_sensitive
    return bool(category_by_name(field.column)) if marked is None else marked


def passes_rule(rule: Rule, field: Field, value: Any) -> bool:
    """Whether a value passes a rule. One of the wrong type or format breaks only that rule."""
    if value is None:
        return None not in rule.values
    written, value = value, _parsed(value, field)
    if field.time_format and isinstance(value, str):
        if parse_time(value, field.time_format) is None:
            return rule.kind != "format"
    elif field.has_unknown_format and isinstance(value, str):
        if rule.kind not in _TEXT_RULES and not _is_of_type(value, field):
            return True
    elif not _is_of_type(value, field):
        return rule.kind != "type" or field.is_unreadable_as(_kind_of(value))
    text = str(value).lower() if isinstance(value, bool) else str(value)
    text = str(int(value)) if field.type == "integer" else text
    text = written if isinstance(written, str) and rule.kind in _TEXT_RULES else text
    match rule.kind:
        case "allowed_values" | "missing_values":
            return (canonical(text, field) in rule.values) == (rule.kind == "allowed_values")
        case "range" if field.type in TIMES:
            return seconds(value, field) in rule.within
        case "range":
            return (int(value) if value == int(value) else float(value)) in rule.within
        case "date_only":
            return seconds(value, replace(field, timezone=None)) % 86400 == 0
        case "length":
            return isinstance(written, date | time | dict | list) or len(text) in rule.within
        case "pattern":
            return bool(patterns.compiled(rule.text).search(text))
        case "multiple_of":
            times = Decimal(text) / Decimal(rule.text)
            return abs(times - times.to_integral_value()) < Decimal("1e-6")
    return True


def _parsed(value: Any, field: Field) -> Any:
    """The value that text stands for, in a field stored as text. Times are left as they are."""
    if not (field.is_text and isinstance(value, str)):
        return value
    text = value.strip()
    if field.type in NUMBERS and NUMBER.fullmatch(text):
        return Decimal(text)
    if field.type in _CONTAINERS:
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return BOOLEAN_WORDS.get(text.lower(), value) if field.type == "boolean" else value


def _kind_of(value: object) -> str:
    kinds = (("boolean", bool), ("number", int | float | Decimal), ("time", date))
    return next((kind for kind, types in kinds if isinstance(value, types)), "other")


def _is_of_type(value: Any, field: Field) -> bool:
    kind = field.type
    if kind in NUMBERS:
        is_number = isinstance(value, int | float | Decimal) and not isinstance(value, bool)
        is_finite = is_number and abs(float(str(value))) < math.inf
        return is_finite and (kind == "number" or value == int(value))
    if kind in TIMES:
        try:
            return isinstance(value, str | date) and math.isfinite(seconds(value, field))
        except (ValueError, OverflowError):
            return False
    if kind == "time" and isinstance(value, str):
        return bool(re.fullmatch(CLOCK, value))
    return isinstance(value, _PYTHON_TYPES.get(kind or "", object))
