"""Read the text in a contract as a value of a field's type."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from drift_watch.contracts.model import NUMBERS, TIMES, Field
from drift_watch.contracts.odcs.time_formats import parse_time
from drift_watch.core.yaml_file import BOOLEANS, NUMBER, PlainScalar

FORMATS = {
    "email": r"^[^@\s]+@[^@\s]+\.[^@\s]+$",
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S+$",
    "ipv4": r"^((25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])\.){3}(25[0-5]|2[0-4][0-9]|1?[0-9]?[0-9])$",
}
CLOCK = r"([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?(Z|[-+][0-9:]{2,5})?"
BOOLEAN_WORDS = {  # in data
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
_TRUE_OR_FALSE = ("true", "True", "TRUE", "false", "False", "FALSE")


def number(text: object) -> float:
    """Parse a number, keeping integers exact. Raises ValueError."""
    if not NUMBER.fullmatch(str(text)):
        raise ValueError(f"{text!r} is not a number")
    exact = Decimal(str(text))
    return int(exact) if exact == exact.to_integral_value() else float(exact)


def seconds(value: str | date, field: Field) -> float:
    """Return a time in the field's format or ISO 8601 as Unix seconds. Raises ValueError."""
    moment = parse_time(str(value), field.time_format) if field.time_format else None
    try:
        moment = moment or datetime.fromisoformat(str(value))
    except ValueError:
        raise ValueError(f"{value!r} is not a date or time in ISO 8601") from None
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(field.timezone or "UTC")).timestamp()


def canonical(text: object, field: Field) -> str:
    """Return one spelling for each value, so that 1 and 1.0 are one number. Raises ValueError."""
    if not isinstance(text, str):
        raise TypeError("each value must be a scalar, not a list or a mapping")
    if field.type in NUMBERS:
        return str(number(text))
    if field.type in TIMES:
        return datetime.fromtimestamp(seconds(text, field), UTC).isoformat()
    return str(BOOLEANS.get(text.lower(), text)).lower() if field.type == "boolean" else str(text)


def listed_values(values: Iterable[object], field: Field) -> frozenset[str]:
    """Return the canonical values. In an untyped field, YAML's `True` stands for each spelling."""
    found = set[str]()
    for value in (value for value in values if value is not None):
        text = canonical(value, field)
        is_bare = field.type is None and isinstance(value, PlainScalar)
        is_boolean = is_bare and text in _TRUE_OR_FALSE
        found |= {text.lower(), text.title(), text.upper()} if is_boolean else {text}
    return frozenset(found)


def normalized(node: Any) -> Any:
    """Return the YAML data with one spelling for each boolean and number."""
    if isinstance(node, Mapping):
        return {key: normalized(value) for key, value in node.items()}
    if isinstance(node, list):
        return list(map(normalized, node))
    if not isinstance(node, PlainScalar):
        return node
    if NUMBER.fullmatch(node) and not re.match(r"0\d", node):
        return str(number(node))
    return str(BOOLEANS[node.lower()]).lower() if node.lower() in BOOLEANS else node
