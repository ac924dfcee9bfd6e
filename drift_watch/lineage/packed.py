"""A model's logic in a form that is small to store and quick to load."""

from datetime import timedelta
from typing import NamedTuple

from pydantic import TypeAdapter

from drift_watch.lineage.logic import Flow, Input, Logic, Mention, TimeReach, Unreadable, Use


class Packed(NamedTuple):
    mentions: list[tuple[str, str | None, Use, int]]
    outputs: dict[str, list[int]]  # by position in `mentions`
    rows: list[int]
    tables: list[str]
    columns: tuple[str, ...] | None
    keys: list[list[str]]
    span: tuple[timedelta | None, timedelta | None]
    calls: list[str]


PACKED: TypeAdapter[Packed | Unreadable] = TypeAdapter(Packed | Unreadable)


def pack(logic: Logic | Unreadable) -> Packed | Unreadable:
    if isinstance(logic, Unreadable):
        return logic
    positions: dict[Mention, int] = {}

    def numbered(flow: Flow) -> list[int]:
        return [positions.setdefault(mention, len(positions)) for mention in flow]

    outputs = {name: numbered(flow) for name, flow in logic.outputs.items()}
    rows = numbered(logic.rows)
    return Packed(
        [(m.input.table, m.input.column, m.use, m.line) for m in positions],
        outputs,
        rows,
        list(logic.tables),
        logic.columns,
        list(map(list, logic.keys)),
        (logic.span.back, logic.span.ahead),
        list(logic.calls),
    )


def unpack(packed: Packed | Unreadable) -> Logic | Unreadable:
    if isinstance(packed, Unreadable):
        return packed
    mentions = [Mention(Input(t, column), use, line) for t, column, use, line in packed.mentions]
    return Logic(
        {name: frozenset(mentions[n] for n in flow) for name, flow in packed.outputs.items()},
        frozenset(mentions[n] for n in packed.rows),
        frozenset(packed.tables),
        packed.columns,
        frozenset(map(frozenset, packed.keys)),
        TimeReach(*packed.span),
        frozenset(packed.calls),
    )
