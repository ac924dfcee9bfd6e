"""One thing that documentation says of a column."""

from dataclasses import dataclass
from typing import Literal

from drift_watch.core.records import Record

FormKind = Literal["upper_case", "lower_case", "currency_code", "country_code", "uuid", "email"]
BoundKind = Literal["at_least", "above", "at_most", "below"]
TaxKind = Literal["without_tax", "with_tax"]
ClaimKind = Literal[
    "allowed_values", FormKind, BoundKind, "share", "unit", "utc", "unique", "never_null", TaxKind
]
_IN = r"(?:\b(?:in|of|as)(?: an?| whole| integer)? |[(,] ?|^)"
_MONEY = (
    "dollars|euros|pounds|francs|(?-i:USD|EUR|GBP|AUD|CAD|CHF)|(?:major|whole) (?:currency )?units"
)

# Where a sentence names two, the first here is taken: "in USD cents" is in cents.
SPELLINGS = {
    "cents": r"(?<!and )\b(?:cents|pence|pennies|(?:minor|smallest) (?:currency )?units?)\b",
    "whole units": rf"{_IN}(?:US )?(?:{_MONEY})\b",
    "percent": rf"\bper ?cent(?:age)?\b|{_IN}%",
    "microseconds": r"\bmicroseconds\b",
    "milliseconds": rf"\b(?:milliseconds|millis)\b|{_IN}ms\b",
    "seconds": rf"(?:{_IN}|\b(?:epoch|unix) )seconds\b",
    "minutes": rf"{_IN}minutes\b",
    "hours": rf"{_IN}hours\b",
}

_FAMILIES: tuple[dict[str, float], ...] = (
    {"cents": 1, "whole units": 100},
    {"percent": 1, "shares of 1": 100},
    {"microseconds": 1e-6, "milliseconds": 1e-3, "seconds": 1, "minutes": 60, "hours": 3600},
)


@dataclass(frozen=True)
class Claim:
    kind: ClaimKind
    text: str  # the sentence that makes it
    words: tuple[str, ...] = ()  # the allowed values, the unit, or the form of a code
    bound: float = 0
    any_case: bool = False
    is_whole: bool = False  # of cents: they are counted, not averaged
    # The wording has other readings, so data that never kept it shows no fault in the docs.
    is_implied: bool = False


class Breach(Record):
    """A claim, and the figure that speaks against it."""

    kind: ClaimKind
    claim: str
    figure: str  # that breaks it, or that fits a change of meaning

    @property
    def in_words(self) -> str:
        return f"“{self.claim}”, but {self.figure}."


def other_units(unit: str) -> dict[str, float]:
    """For each, what it would multiply the column's numbers by."""
    family = next(family for family in _FAMILIES if unit in family)
    return {other: family[unit] / size for other, size in family.items() if other != unit}
