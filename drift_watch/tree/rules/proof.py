"""The three things that a rule can say."""

from dataclasses import dataclass

from drift_watch.tree.decide import Answer


@dataclass(frozen=True)
class CannotTell:
    reason: str


def yes(reason: str) -> Answer:
    return Answer(1.0, reason)


def no(reason: str) -> Answer:
    return Answer(0.0, reason)
