"""A contract's `version`, which the standard allows to be any text."""

import re
from dataclasses import dataclass, field
from typing import Self

_NUMBERED = re.compile(r"[vV]?((\d{1,9})(?:\.(\d{1,9})(?:\.(\d{1,9}))?)?([-+.].*)?)", re.ASCII)
_DATED = re.compile(r"\d{4}-\d\d")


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
