"""Who answers each decision, and within what limits."""

import os
from typing import Annotated, get_args

from pydantic import AfterValidator, Field

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Setting
from drift_watch.incidents.decisions.actions import Decision, Tier

RULES = "rules"
VARIABLES: dict[Tier, str] = {
    "ordinary": "DRIFT_WATCH_DECISION_MODEL",
    "strong": "DRIFT_WATCH_STRONG_MODEL",
}


def _model_name(name: str) -> str:
    provider, _, model = name.partition(":")
    is_name = provider and model and "://" not in name and len(name.split()) == 1
    if not (is_name or name == RULES):
        raise ValueError(f"write PROVIDER:MODEL, such as openai-chat:my-model, or {RULES}")
    return name


ModelName = Annotated[str, AfterValidator(_model_name)]


class DeciderRoute(Setting):
    ordinary: ModelName | None = None
    strong: ModelName | None = None
    rules_first: bool | None = None


class DeciderSettings(Setting):
    ordinary: ModelName = RULES
    strong: ModelName = RULES
    rules_first: bool = True
    scope: DeciderRoute = Field(default_factory=DeciderRoute)
    evidence: DeciderRoute = Field(default_factory=DeciderRoute)
    conflict: DeciderRoute = Field(default_factory=DeciderRoute)
    another_round: DeciderRoute = Field(default_factory=DeciderRoute)
    person: DeciderRoute = Field(default_factory=DeciderRoute)
    read_code: bool = False
    send_values: bool = False
    timeout_seconds: float = Field(default=15, gt=0, le=600)
    retries: int = Field(default=2, ge=0, le=10)
    max_calls: int = Field(default=100, ge=0)
    concurrency: int = Field(default=4, ge=1, le=32)

    def model_for(self, decision: Decision, tier: Tier) -> str | None:
        """The model to ask, or None for the rules. No variable overrides a decision's `rules`."""
        own: str | None = getattr(getattr(self, decision), tier)
        name = own if own == RULES else _from_environment(tier) or own or getattr(self, tier)
        return None if name == RULES else name

    def puts_rules_first(self, decision: Decision) -> bool:
        own: bool | None = getattr(self, decision).rules_first
        return self.rules_first if own is None else own

    @property
    def models(self) -> list[str]:
        names = (self.model_for(d, tier) for d in get_args(Decision) for tier in VARIABLES)
        return list(dict.fromkeys(filter(None, names)))


def _from_environment(tier: Tier) -> str | None:
    name = os.environ.get(VARIABLES[tier], "").strip()
    try:
        return _model_name(name) if name else None
    except ValueError as error:
        raise DriftWatchError(f"{VARIABLES[tier]}: {error}.") from None
