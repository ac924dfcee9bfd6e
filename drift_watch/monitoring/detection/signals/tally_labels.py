"""What the labels of a profile's tallies mean: which are alike, and which lie side by side."""

import re

_NOT_A_LETTER_OR_DIGIT = re.compile(r"(?!^-\d)[\W_]")  # a minus sign is no punctuation
_PLACEHOLDERS = {"", "null", "none", "nan", "nat", "n/a", "<na>", "undefined", "unknown", "\\n"}


def spelling_of(value: str) -> str:
    """The same for values that differ only in case, spacing or punctuation."""
    return _NOT_A_LETTER_OR_DIGIT.sub("", value.casefold()) or value


def is_placeholder(value: str) -> bool:
    """Whether it is what a program writes where it has no value."""
    return value.strip().casefold() in _PLACEHOLDERS


def character_classes(shapes: dict[str, int]) -> dict[str, int]:
    """The rows that have a capital, a small letter, a digit, each other sign, or nothing at all."""
    counts: dict[str, int] = {}
    for shape, rows in shapes.items():
        for symbol in dict.fromkeys(shape.replace("…", "") or [""]):
            counts[symbol] = counts.get(symbol, 0) + rows
    return counts


def magnitude_steps(label: str) -> tuple[str, ...]:
    """The bands on either side of one such as "2e3", which runs from 2,000 to 5,000."""
    if label == "0":
        return ()
    sign = "-" if label.startswith("-") else ""
    lead, _, power = label.removeprefix("-").partition("e")
    step = 3 * int(power) + "125".index(lead)
    return tuple(f"{sign}{'125'[near % 3]}e{near // 3}" for near in (step - 1, step + 1))


def hour_steps(label: str) -> tuple[str, ...]:
    return str((int(label) - 1) % 24), str((int(label) + 1) % 24)
