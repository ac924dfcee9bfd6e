"""Dates and times written in a contract's `format`, which is that of Java's DateTimeFormatter."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_TOKEN = re.compile(r"'(?:[^']|'')*'|([A-Za-z])\1*|.", re.DOTALL)
_NUMBERS = {"M": "month", "L": "month", "d": "day", "H": "hour", "h": "clock_hour"}
_NUMBERS |= {"m": "minute", "s": "second"}
# The standard's own examples write both Z and +10:00 for the letter Z.
_OFFSET = r"(?P<offset>Z|[-+]\d\d(?::?\d\d)?)"
_NEEDS = {"day": "month", "minute": "hour", "second": "minute", "fraction": "second"}


def parse_time(text: str, time_format: str) -> datetime | None:
    """Parse `text` in that format. None if it does not fit, or is no real date or time."""
    if match := compiled(time_format).fullmatch(text):
        with suppress(ValueError, OverflowError):
            return _moment({name: value for name, value in match.groupdict().items() if value})
    return None


@lru_cache(maxsize=256)
def compiled(time_format: str) -> re.Pattern[str]:
    """Return a regex for the format. Raises ValueError, which says what is not supported."""
    try:
        pattern = re.compile("".join(_parts(time_format)), re.ASCII)
    except re.error:
        raise ValueError("it repeats a part, or leaves a [ open") from None
    parts = {name.removeprefix("clock_").removesuffix("_name") for name in pattern.groupindex}
    for part, needed in _NEEDS.items():
        if part in parts and needed not in parts:
            raise ValueError(f"it has a {part} but no {needed}")
    if not parts:
        raise ValueError("it has no date or time in it")
    return pattern


def _parts(time_format: str) -> Iterator[str]:
    for token in (match[0] for match in _TOKEN.finditer(time_format)):
        letter, count = token[0], len(token)
        if letter == "D" and "M" in time_format:  # the standard itself writes YYYY-MM-DD
            letter = "d"
        if letter in "yuY":
            yield rf"(?P<year>\d{{{2 if count == 2 else 4}}})"
        elif letter in _NUMBERS and count <= 2:
            yield rf"(?P<{_NUMBERS[letter]}>\d{{{count},2}})"
        elif letter in "MLE" and count <= 4:
            part, names = ("weekday", _DAYS) if letter == "E" else ("month_name", _MONTHS)
            yield f"(?P<{part}>(?i:{'|'.join(n if count == 4 else n[:3] for n in names)}))"
        elif letter == "D":
            yield rf"(?P<day_of_year>\d{{{count},3}})"
        elif letter == "S":
            yield rf"(?P<fraction>\d{{{count}}})"
        elif letter in "XxZa[]":
            yield {"a": "(?P<half>(?i:am|pm))", "[": "(?:", "]": ")?"}.get(letter, _OFFSET)
        elif letter == "'" and count > 1:
            yield re.escape(token[1:-1].replace("''", "'") or "'")
        elif token == "T" or not (letter in "%'" or (letter.isascii() and letter.isalpha())):
            yield re.escape(token)
        else:
            raise ValueError(f"its {token} is not supported")


def _moment(parts: dict[str, str]) -> datetime | None:
    numbers = {name: int(value) for name, value in parts.items() if value.isdigit()}
    year = numbers.get("year", 2000) + 2000 * (len(parts.get("year", "")) == 2)
    names = (name.startswith(parts.get("month_name", "").lower()) for name in _MONTHS)
    month = numbers.get("month", list(names).index(True) + 1)
    hour = numbers.get("hour", 0)
    if "clock_hour" in numbers:
        if not 1 <= numbers["clock_hour"] <= 12:
            return None
        hour = numbers["clock_hour"] % 12 + 12 * (parts.get("half", "").lower() == "pm")
    clock = f"{hour:02}:{numbers.get('minute', 0):02}:{numbers.get('second', 0):02}"
    day = f"{year:04}-{month:02}-{numbers.get('day', 1):02}"
    rest = f".{parts.get('fraction', '0')}{parts.get('offset', '')}"
    moment = datetime.fromisoformat(f"{day}T{clock}{rest}")
    moment += timedelta(numbers.get("day_of_year", 1) - 1)
    is_its_weekday = _DAYS[moment.weekday()].startswith(parts.get("weekday", "").lower())
    return moment if moment.year == year and is_its_weekday else None
