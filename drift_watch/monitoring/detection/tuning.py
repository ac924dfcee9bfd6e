"""What a user can change about detection."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from drift_watch.monitoring.detection.finding import DriftKind

Sensitivity = Literal["low", "normal", "high"]

EVERY_KIND: frozenset[DriftKind] = frozenset(get_args(DriftKind))

_WIDTHS: dict[Sensitivity, float] = {"low": 1.5, "normal": 1.0, "high": 0.7}


@dataclass(frozen=True)
class Tuning:
    """The detector's settings for one table."""

    sensitivity: Sensitivity = "normal"
    country: str | None = None
    by_column: Mapping[str, Sensitivity] = field(default_factory=dict)
    muted: frozenset[DriftKind] = frozenset()
    muted_by_column: Mapping[str, frozenset[DriftKind]] = field(default_factory=dict)
    # Of times with no offset, where a contract names one: the time column's, and each by its name.
    clock_zone: str | None = None
    zones: Mapping[str, str] = field(default_factory=dict)  # casefolded

    def width(self, column: str | None) -> float:
        """What the expected range is multiplied by."""
        return _WIDTHS[self.by_column.get(column or "", self.sensitivity)]

    def is_muted(self, column: str | None, kind: DriftKind) -> bool:
        return kind in self.muted | self.muted_by_column.get(column or "", frozenset())
