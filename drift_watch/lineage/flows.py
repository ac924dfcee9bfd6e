"""Combine flows, and the errors for code whose flows cannot be followed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from typing_extensions import TypeVar

from drift_watch.lineage.logic import Flow, Mention, Unreadable, Use

# What is followed through a query: mentions of inputs for a model, other facts for a query log.
M = TypeVar("M", default=Mention)
NOTHING: Flow = frozenset()


class NotUnderstoodError(Exception):
    """The code uses something whose effect is uncertain. Give a reason, and any fix."""

    @property
    def unreadable(self) -> Unreadable:
        return Unreadable(*self.args)


class UnseenInputError(NotUnderstoodError):
    """It uses a relation or a function whose definition is unknown."""

    @property
    def unreadable(self) -> Unreadable:
        return replace(super().unreadable, may_read_any_table=True)


def merged(flows: Iterable[frozenset[M]]) -> frozenset[M]:
    none: frozenset[M] = frozenset()
    return none.union(*flows)


def by_name(parts: Iterable[Mapping[str, Flow]]) -> dict[str, Flow]:
    """The flows of one name, merged."""
    flows: dict[str, Flow] = {}
    for part in parts:
        for name, flow in part.items():
            flows[name] = flows.get(name, NOTHING) | flow
    return flows


def used(flow: Flow, use: Use, line: int) -> Flow:
    """After a use on `line`. Selecting keeps the line of what made it, as does line 0."""
    if use == "select":
        return frozenset(
            m if m.line > 0 or not line else Mention(m.input, m.use, line, m.move) for m in flow
        )
    return frozenset(m if m.use == "read" else Mention(m.input, use, line or m.line) for m in flow)


def mixed(flow: Flow) -> Flow:
    """The flow into a value that is more than the input's own move."""
    return frozenset(m._replace(move=None) if m.move else m for m in flow)
