"""From an answer and its thresholds to an action. Anyone can recompute these from the record."""

from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator

from drift_watch.core.records import Setting

Decision = Literal["scope", "evidence", "conflict", "another_round", "person"]
Tier = Literal["ordinary", "strong"]
Choice = Literal["unexplained", "explained", "no_pattern"]
Action = Literal["accept", "skip", "escalate", "retry", "unresolved", "continue", "stop", "ask"]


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
            raise ValueError("Scope has no thresholds, because its answer is a choice")
        defaults = {name: field.default.model_dump() for name, field in cls.model_fields.items()}
        return {
            name: defaults.get(name, {}) | bands if isinstance(bands, dict) else bands
            for name, bands in given.items()
        }

    def bands_of(self, decision: str) -> Bands | None:
        """A decision's bands; None for Scope, whose answer is a choice."""
        return getattr(self, decision, None)


class _Branches(NamedTuple):
    yes: Action  # also the cautious action
    no: Action
    escalates: bool


_TREE: dict[Decision, _Branches] = {
    "scope": _Branches(yes="accept", no="skip", escalates=True),
    "evidence": _Branches(yes="accept", no="retry", escalates=True),
    "conflict": _Branches(yes="unresolved", no="accept", escalates=True),
    "another_round": _Branches(yes="continue", no="stop", escalates=False),
    "person": _Branches(yes="ask", no="accept", escalates=False),
}


class ActionStep(NamedTuple):
    """The action that follows from an answer, and whether it was only assumed."""

    action: Action
    assumed: bool = False


def action_for(
    decision: Decision, tier: Tier, answer: float | Choice | None, bands: Bands | None
) -> ActionStep:
    """The action that follows from an answer. None, a failed decider, gives the cautious one."""
    branches = _TREE[decision]
    if bands and isinstance(answer, float | int):
        is_yes, is_no = answer >= bands.high, answer < bands.low
    else:
        is_yes, is_no = answer == "unexplained", answer == "explained"
    if is_yes or is_no:
        return ActionStep(branches.yes if is_yes else branches.no)
    if answer is not None and branches.escalates and tier == "ordinary":
        return ActionStep("escalate")
    return ActionStep(branches.yes, assumed=True)
