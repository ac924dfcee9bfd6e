"""One thing that documentation says of a column."""

from dataclasses import dataclass
from typing import Literal

from drift_watch.core.records import Record

ClaimKind = Literal[
    "allowed_values",
    "upper_case",
    "lower_case",
    "currency_code",
    "country_code",
    "uuid",
    "email",
    "at_least",
    "above",
    "at_most",
    "below",
    "share",
    "unit",
    "utc",
    "unique",
    "never_null",
    "without_tax",
    "with_tax",
]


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
    def told(self) -> str:
        return f"“{self.claim}”, but {self.figure}."
