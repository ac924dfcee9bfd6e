"""Where each decision's bands begin. A bound belongs to the band above it."""

from typing import Self

from pydantic import Field, model_validator

from drift_watch.core.records import Setting


class Bands(Setting):
    """From `high` up is a yes, below `low` is a no, and between them the decider is unsure."""

    high: float = Field(gt=0, le=1)
    low: float = Field(gt=0, le=1)

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("`low` is above `high`")
        return self

    @property
    def middle(self) -> float:
        return round((self.low + self.high) / 2, 6)


class Thresholds(Setting):
    evidence: Bands = Bands(high=0.85, low=0.50)
    conflict: Bands = Bands(high=0.70, low=0.30)
    another_round: Bands = Bands(high=0.60, low=0.30)
    person: Bands = Bands(high=0.40, low=0.15)

    @model_validator(mode="before")
    @classmethod
    def _keep_unset_bounds(cls, given: object) -> object:
        if not isinstance(given, dict):
            return given
        if "scope" in given:
            raise ValueError("Scope has no thresholds, as its answer is a choice")
        defaults = {name: field.default.model_dump() for name, field in cls.model_fields.items()}
        return {
            name: defaults.get(name, {}) | bands if isinstance(bands, dict) else bands
            for name, bands in given.items()
        }

    def bands_of(self, decision: str) -> Bands | None:
        """A decision's bands; None for Scope, whose answer is a choice."""
        return getattr(self, decision, None)
