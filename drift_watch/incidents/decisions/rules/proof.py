"""What a rule can say."""

from dataclasses import dataclass

from drift_watch.incidents.decisions.tree import Answer


@dataclass(frozen=True)
class CannotTell:
    reason: str


@dataclass(frozen=True)
class NothingFound:
    """A no as far as the rule can read. If there is a model, it may read further."""

    reason: str


def yes(reason: str) -> Answer:
    return Answer(1.0, reason)


def no(reason: str) -> Answer:
    return Answer(0.0, reason)
