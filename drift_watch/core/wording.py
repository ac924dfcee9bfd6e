"""Figures, lists and times, as a person would write them."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Literal

Unit = Literal["count", "share", "number", "hours"]

MOST_LISTED = 12
_SNAPSHOT_KEY = re.compile(r"(\d{4}-\d\d-\d\d)T(\d\d:\d\d):\d\d\.\d{6}Z")


def figure(unit: Unit, value: float) -> str:
    """Format a number for its unit, such as 1,200, 31% or 2.5 h."""
    if unit == "share":
        return f"{value:.1%}" if 0.0005 <= abs(value) < 0.095 else f"{abs(value):.0%}"
    if unit == "hours":
        return f"{value:.1f} h" if abs(value) < 72 else f"{value / 24:,.0f} days"
    is_whole = (unit == "count" and not 0 < value < 0.95) or 1000 <= abs(value) < 1e15
    return f"{value:,.0f}" if is_whole else f"{value:.4g}"


def share(value: float) -> str:
    """A fraction as a percentage."""
    return figure("share", value)


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """Such as "1 row" or "1,200 rows". Give `nouns` if adding an s does not make the plural."""
    return f"{count:,} {noun if count == 1 else nouns or f'{noun}s'}"


def percent_off(ratio: float) -> str:
    """How far a ratio is from 1, as a percentage that is never rounded to none or all."""
    gap = abs(ratio - 1)
    if 0 < ratio <= 0.005:
        return "over 99.9%" if ratio < 0.001 else f"{gap:.1%}"
    return "under 0.1%" if gap < 0.001 else share(gap)


def relative(observed: float, expected: float) -> str:
    """How a value compares with the expected one, such as "31% below" or "100 times"."""
    side = "above" if observed > expected else "below"
    if min(observed, expected) <= 0 or not 1e-9 < observed / expected < 1e9:
        return side
    ratio = observed / expected
    if ratio >= 3:
        return f"{ratio:,.0f} times" if ratio >= 9.95 else f"{ratio:.1f} times"
    return f"{percent_off(ratio)} {side}"


def quoted(value: str) -> str:
    """The value between backticks, with spaces at either end made visible."""
    if not value:
        return "empty"
    start, end = len(value) - len(value.lstrip(" ")), len(value) - len(value.rstrip(" "))
    return f"`{'␣' * start}{value.strip(' ')}{'␣' * (end if value.strip(' ') else 0)}`"


def shaped(shape: str) -> str:
    """A value's shape in words, such as "shaped like `A9`"."""
    return f"shaped like {quoted(shape)}" if shape else "empty"


def listed(names: Iterable[str]) -> str:
    """The distinct names with commas between them. A long list ends in "and 3 more"."""
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - MOST_LISTED} more" if len(distinct) > MOST_LISTED else ""
    return ", ".join(distinct[:MOST_LISTED]) + rest


def in_prose(names: Iterable[str]) -> str:
    """Like `listed`, with "and" before the last name."""
    *most, last = list(dict.fromkeys(names)) or [""]
    return f"{', '.join(most)} and {last}" if 0 < len(most) < MOST_LISTED else listed([*most, last])


def moment(at: datetime) -> str:
    """A time in UTC, to the minute."""
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def duration(length: timedelta) -> str:
    """A length of time in its largest unit, such as "3 hours"."""
    for unit, seconds, least in (("day", 86_400, 2), ("hour", 3600, 2), ("minute", 60, 1)):
        if length.total_seconds() >= least * seconds:
            return plural(round(length.total_seconds() / seconds), unit)
    return "under a minute"


def period_name(key: str) -> str:
    """A period's key or, for a snapshot, when it was taken."""
    taken = _SNAPSHOT_KEY.fullmatch(key)
    return f"the snapshot of {taken[1]} {taken[2]} UTC" if taken else key


def named(asset: str, partition: str | None) -> str:
    """An asset's name, followed by the partition if there is one."""
    return f"{asset} {partition}" if partition else asset
