"""A contract: its version, its fields, the rules that they come to, and their violations."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal, Self, get_args
from zoneinfo import ZoneInfo

from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.records import Record
from drift_watch.core.wording import in_prose, plural

_NUMBERED = re.compile(r"[vV]?((\d{1,9})(?:\.(\d{1,9})(?:\.(\d{1,9}))?)?([-+.].*)?)", re.ASCII)
_DATED = re.compile(r"\d{4}-\d\d")
_OfForm = Literal["required", "type", "format", "date_only", "undeclared"]
_OfValue = Literal["allowed_values", "missing_values", "range", "length", "pattern", "multiple_of"]
_OfBatch = Literal["unique", "row_count", "freshness", "sql"]  # no single row can be checked
RuleKind = Literal[_OfForm, _OfValue, _OfBatch]
TIMES = ("date", "timestamp")
NUMBERS = ("integer", "number")
_MOST_LISTED = 8


@dataclass(frozen=True, order=True)
class Version:
    """Ordered by its numbers: 1.2 and 1.2.0-rc1 count as 1.2.0. A name or a date is a label."""

    major: int = 0
    minor: int = 0
    patch: int = 0
    is_label: bool = field(default=False, compare=False)
    text: str = field(default="", compare=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        match = None if _DATED.match(text) else _NUMBERED.fullmatch(text)
        if match is None:
            return cls(is_label=True, text=text)
        major, minor, patch = (int(number or 0) for number in match.group(2, 3, 4))
        return cls(major, minor, patch, text=match[1])

    def has_same_major(self, other: "Version") -> bool:
        if self.is_label or other.is_label:
            return self.text == other.text
        return self.major == other.major

    def __str__(self) -> str:
        return self.text or f"{self.major}.{self.minor}.{self.patch}"


@dataclass(frozen=True)
class Interval:
    low: float = -math.inf
    high: float = math.inf
    is_low_open: bool = False
    is_high_open: bool = False
    is_negated: bool = False

    def __contains__(self, value: float | Decimal) -> bool:
        above = value > self.low if self.is_low_open else value >= self.low
        below = value < self.high if self.is_high_open else value <= self.high
        return (above and below) != self.is_negated

    def lies_within(self, other: "Interval") -> bool:
        if self.is_negated or other.is_negated:
            return self == other
        low = (self.low, self.is_low_open) >= (other.low, other.is_low_open)
        return low and (self.high, not self.is_high_open) <= (other.high, not other.is_high_open)

    def without_low(self) -> "Interval":
        return replace(self, low=-math.inf, is_low_open=False)

    def without_high(self) -> "Interval":
        return replace(self, high=math.inf, is_high_open=False)

    def __str__(self) -> str:
        low, high = f"{self.low:,.15g}", f"{self.high:,.15g}"
        ends = []
        if self.low > -math.inf:
            ends.append(f"over {low}" if self.is_low_open else f"at least {low}")
        if self.high < math.inf:
            ends.append(f"under {high}" if self.is_high_open else f"at most {high}")
        words = " and ".join(ends)
        if self.low == self.high:
            words = low
        elif len(ends) == 2 and not (self.is_low_open or self.is_high_open):
            words = f"{low} to {high}"
        if self.is_negated:
            return f"other than {words}" if self.low == self.high else f"outside the range {words}"
        return words


NO_ROWS = Interval(high=0)  # as a tolerance: no row may break the rule


@dataclass(frozen=True)
class Rule:
    """One thing that the contract requires of a column, or of the table."""

    kind: RuleKind
    columns: tuple[str, ...] = ()  # none for the table; several for a compound key
    values: frozenset[str | None] = frozenset()
    text: str = ""  # the type, pattern, format or query
    # Of values, lengths or the row count. Times, and the age for freshness, are in seconds.
    within: Interval = field(default_factory=Interval)
    tolerance: Interval = NO_ROWS  # how many rows may break it
    is_in_percent: bool = False
    blocks: bool = True
    zone: str | None = None  # in which the contract wrote its times
    physical_type: str = field(default="", compare=False)  # if the rule comes from that type
    query: str = field(default="", compare=False)  # with its line breaks
    name: str = field(default="", compare=False)

    @property
    def column(self) -> str | None:
        return self.columns[0] if len(self.columns) == 1 else None

    @property
    def is_absolute(self) -> bool:
        return self.tolerance == NO_ROWS

    @property
    def is_per_row(self) -> bool:
        return self.is_absolute and self.kind not in get_args(_OfBatch)

    def tolerates(self, broken: int, rows: int) -> bool:
        """Whether the rule still passes if `broken` of so many rows break it."""
        if self.is_in_percent:
            return not rows or 100 * broken / rows in self.tolerance
        return broken in self.tolerance

    def violation(self, rows: int, message: str, **details: Any) -> "Violation":
        """Return a violation of this rule. `details` add to its fields, or replace them."""
        own: dict[str, Any] = {"column": self.column, "rule": self.kind, "blocks": self.blocks}
        return Violation(rows=rows, message=message, **(own | details))

    @property
    def requirement(self) -> str:
        """The rule in words, without its tolerance, to follow "it must be"."""
        if self.kind == "freshness":
            return f"no older than {_duration(self.within.high)}"
        missing = f"free of missing values ({self._listed})"
        is_of_times = self.kind == "range" and self.text in TIMES
        words = {
            "required": "present",
            "type": f"of type {self.text}",
            "unique": f"unique by {in_prose(self.columns)}" if self.columns[1:] else "unique",
            "allowed_values": f"one of {self._listed}",
            "missing_values": "non-null" if self.values == {None} else missing,
            "range": _times(self.within, self.zone) if is_of_times else str(self.within),
            "length": f"{_amount(self.within, 'character')} long",
            "pattern": f"a match for the pattern {self.text}",
            "multiple_of": f"a multiple of {self.text}",
            "format": f"a date or time written as {self.text}",
            "date_only": "a date with no time of day",
            "sql": f"{self.within} by the query “{self.name or self.text}”",
            "row_count": _amount(self.within, "row"),
            "undeclared": "free of undeclared fields",
        }[self.kind]
        return f"{words}, to fit {self.physical_type}" if self.physical_type else words

    def broken_by(self, rows: int) -> str:
        """Say that so many rows break this rule, and how many may."""
        are, have, do = ("is", "has", "does") if rows == 1 else ("are", "have", "do")
        key = in_prose(self.columns) if self.columns[1:] else "value"
        missing = f"{have} a missing value ({self._listed})"
        fault = {
            "required": f"{are} null",
            "unique": f"{have} the same {key} as another row",
            "missing_values": f"{are} null" if self.values == {None} else missing,
            "range": f"{are} out of range: values must be {self.requirement}",
            "length": f"{have} the wrong length: values must be {self.requirement}",
            "pattern": f"{do} not match the pattern {self.text}",
            "date_only": f"{have} a time of day: values must be dates only",
        }.get(self.kind, f"{are} not {self.requirement}")
        sentence = f"{plural(rows, 'row')} {fault}."
        if self.is_absolute:
            return sentence
        if 0 in self.tolerance:
            return f"{sentence} The contract allows this in {self._allowance}."
        # Too few can fail too, as with mustBeBetween: [0, 5], which leaves out 0.
        return f"{sentence} The contract requires that number to be {self._allowance}."

    @property
    def _listed(self) -> str:
        values = sorted("null" if value is None else repr(value) for value in self.values)
        return ", ".join(values[:_MOST_LISTED]) + (" and more" if values[_MOST_LISTED:] else "")

    @property
    def _allowance(self) -> str:
        limit = self.tolerance
        return f"{limit}% of rows" if self.is_in_percent else _amount(limit, "row")

    def __str__(self) -> str:
        return self.requirement + ("" if self.is_absolute else f", except in {self._allowance}")


@dataclass(frozen=True)
class NotEnforced:
    """A term of the contract that is not checked, and why."""

    column: str | None
    rule: str
    reason: str
    terms: str = ""  # all that it says, to tell whether it has changed

    def as_json(self) -> dict[str, str | None]:
        return {"column": self.column, "rule": self.rule, "reason": self.reason}

    def __str__(self) -> str:
        return f"{f'{self.column}: ' if self.column else ''}{self.rule}, because {self.reason}"


@dataclass(frozen=True)
class Field:
    """A column, or a part of one, as the contract declares it."""

    name: str
    column: str  # its physical name
    id: str | None = None
    type: str | None = None
    physical_type: str | None = None
    is_required: bool = False
    meaning: str = ""
    value_meanings: Mapping[str, str] = field(default_factory=dict)
    reworded_from: tuple[str, ...] = ()
    is_sensitive: bool | None = None
    timezone: str | None = None  # of its times that have no offset
    time_format: str | None = None
    has_unknown_format: bool = False  # so its times may be text or numbers that cannot be read
    is_text: bool = False  # its type is not string, but it may be stored as text, like '12'
    stored_as: str | None = None  # a physical type's kind, if nothing says how to read its values
    inside: "Schema | None" = None  # an object's fields, or as ITEM an array's items

    def is_unreadable_as(self, kind: str) -> bool:
        """Whether a `number`, `time` or `boolean` is allowed here, though it cannot be checked."""
        return kind == self.stored_as or (kind == "number" and self.has_unknown_format)


ITEM = "[]"


@dataclass(frozen=True)
class Schema:
    """One object of a contract: a table, or what is nested inside a field."""

    name: str
    table: str  # its physical name
    fields: tuple[Field, ...] = ()
    rules: tuple[Rule, ...] = ()
    not_enforced: tuple[NotEnforced, ...] = ()
    grain: str = ""  # what one row stands for
    reworded_from: tuple[str, ...] = ()

    def field_of(self, column: str) -> Field | None:
        return next((each for each in self.fields if each.column == column), None)


@dataclass(frozen=True)
class ServiceLevel:
    property: str  # in lower case, and by its full name
    value: str
    unit: str = ""
    element: str = ""
    custom: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.value} {self.unit}".strip()


@dataclass(frozen=True)
class Contract:
    """An ODCS document, read into rules. `text` and `document` are what it was read from."""

    id: str
    version: Version
    schemas: tuple[Schema, ...]
    owners: tuple[str, ...]
    service_levels: tuple[ServiceLevel, ...]
    notice_start: date | None
    notice_days: int | None
    document: Mapping[str, Any]
    text: str
    file: str

    def schema(self, wanted: str | None = None, *, hint: str = "") -> Schema:
        """Return the object named `wanted`; or else the only one, or the one named `hint`."""
        names = {name.casefold(): s for s in self.schemas for name in (s.name, s.table)}
        if not self.schemas:
            raise DriftWatchError(f"{self.file} has no `schema`, so there is nothing to check.")
        if wanted is None and len(self.schemas) == 1:
            return self.schemas[0]
        if found := names.get((wanted or hint).casefold()):
            return found
        if wanted:
            raise DriftWatchError(f"{self.file}: {unknown('object', wanted, names)}")
        first = self.schemas[0].name
        raise DriftWatchError(f"{self.file} has several objects. Name one: {self.file}#{first}")


def _amount(within: Interval, noun: str) -> str:
    return f"{within} {noun}{'' if str(within).split()[-1:] == ['1'] else 's'}"


def _duration(seconds: float) -> str:
    for unit, size in (("hour", 3600), ("minute", 60)):
        if seconds % size == 0:
            return plural(int(seconds // size), unit)
    return _amount(Interval(seconds, seconds), "second")


def _times(within: Interval, zone: str | None) -> str:
    ends = (
        ("after" if within.is_low_open else "no earlier than", within.low),
        ("before" if within.is_high_open else "no later than", within.high),
    )
    words = (
        f"{word} {datetime.fromtimestamp(end, ZoneInfo(zone or 'UTC')):%Y-%m-%d %H:%M:%S}"
        for word, end in ends
        if abs(end) < float("inf")
    )
    limits = " and ".join(each.removesuffix(" 00:00:00") for each in words)
    return f"{limits} in {zone}" if zone else limits


class Violation(Record):
    """A rule that a batch breaks, and the number of rows that break it."""

    column: str | None  # None for a rule of the table
    rule: str
    rows: int
    blocks: bool = True
    message: str
    values: tuple[str, ...] = ()  # some that break it; none if the column is sensitive
    samples: tuple[dict[str, str | None], ...] = ()

    def __str__(self) -> str:
        found = f" Found: {', '.join(map(repr, self.values))}." if self.values else ""
        return f"{f'{self.column}: ' if self.column else ''}{self.message}{found}"
