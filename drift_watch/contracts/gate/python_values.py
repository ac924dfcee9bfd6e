"""The Python objects of a frame's cells, as JSON that gives each back with its type.

Not a pickle, which would run whatever code someone had written into the quarantine.
"""

import json
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from drift_watch.core.errors import DriftWatchError

# Each of these reads what `str` writes of it.
_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    **{kind: kind for kind in (str, int, float, complex, Decimal, UUID, pd.Timedelta)},
    **{kind: kind.fromisoformat for kind in (date, time, datetime)},
    bool: lambda text: text == "True",
    pd.Timestamp: pd.Timestamp,
    type(None): lambda _: None,
    type(pd.NA): lambda _: pd.NA,
    type(pd.NaT): lambda _: pd.NaT,
}
_COLLECTIONS = (list, tuple, set, frozenset)
_BY_NAME = {kind.__name__: kind for kind in (*_FROM_TEXT, *_COLLECTIONS)}


def written(value: object) -> str:
    return json.dumps(_tagged(value))


def read(text: str) -> Any:
    return _untagged(json.loads(text))


def as_type(text: str, kind: type) -> object:
    """What someone means by that text in a column of that type, or else the text."""
    if kind is bool:
        return {"true": True, "false": False}.get(text.lower(), text)
    try:
        return _FROM_TEXT.get(kind, str)(text)
    except (ValueError, ArithmeticError):
        return text


def _tagged(value: Any) -> list[Any]:
    kind = type(value)
    if isinstance(value, datetime) and isinstance(value.tzinfo, ZoneInfo):
        return ["zoned", _tagged(value.astimezone(UTC)), value.tzinfo.key]
    if kind in _FROM_TEXT:
        return [kind.__name__, str(value)]
    if kind in _COLLECTIONS:
        return [kind.__name__, *map(_tagged, value)]
    # These come back as the plain value that they equal.
    if isinstance(value, Enum) and isinstance(value, str | int):
        return _tagged(value.value)
    if isinstance(value, dict):
        return ["dict", *map(_tagged, value.items())]
    if isinstance(value, bytes | bytearray | memoryview):
        return ["bytes", value.hex()]
    if kind is timedelta:
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if isinstance(value, np.ndarray | np.generic) and (value.dtype != object or value.ndim == 1):
        return ["numpy", value.dtype.str, _tagged(value.tolist())]
    return ["unknown", kind.__name__]


def _untagged(tagged: list[Any]) -> Any:
    name, *parts = tagged
    match name:
        case "zoned":
            return _untagged(parts[0]).astimezone(ZoneInfo(parts[1]))
        case "dict":
            return dict(map(_untagged, parts))
        case "bytes":
            return bytes.fromhex(parts[0])
        case "timedelta":
            return timedelta(*parts)
        case "numpy" if parts[0] == "|O":  # whose items, even if they are arrays, stay items
            return np.fromiter(_untagged(parts[1]), object)
        case "numpy":
            return np.array(_untagged(parts[1]), parts[0])[()]
        case "unknown":
            raise DriftWatchError(
                f"The frame had objects of the type {parts[0]}, which the quarantine keeps only as"
                " text. Discard this batch, and run the asset again."
            )
    kind = _BY_NAME[name]
    return kind(map(_untagged, parts)) if kind in _COLLECTIONS else _FROM_TEXT[kind](parts[0])
