"""Units that get mistaken for one another."""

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


def other_units(unit: str) -> dict[str, float]:
    """For each, what it would multiply the column's numbers by."""
    family = next(family for family in _FAMILIES if unit in family)
    return {other: family[unit] / size for other, size in family.items() if other != unit}
