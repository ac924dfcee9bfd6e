"""From an answer to its action. Given the recorded answers, anyone can recompute these."""

from typing import Literal, NamedTuple

from drift_watch.incidents.decisions.thresholds import Bands

Decision = Literal["scope", "evidence", "conflict", "another_round", "person"]
Tier = Literal["ordinary", "strong"]
Choice = Literal["unexplained", "explained", "no_pattern"]
Action = Literal["accept", "skip", "escalate", "retry", "unresolved", "continue", "stop", "ask"]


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
