"""What loading a query's result into its table adds to its logic."""

from collections.abc import Iterable
from dataclasses import replace

from drift_watch.lineage.code import Sql
from drift_watch.lineage.logic import Flow, Input, Logic, Mention, TimeReach
from drift_watch.lineage.sql.relation import NOTHING, merged, mixed, used


def as_loaded(logic: Logic, code: Sql, itself: str, only: Input | None) -> Logic:
    outputs, rows = dict(logic.outputs), logic.rows
    keys = outputs if "*" in code.merged_on else code.merged_on
    rows |= used(merged(outputs.get(key, NOTHING) for key in keys), "load", 0)
    for table, column in code.filtered_on:
        source = only if only and only[:2] == (table, column) else Input(table, column)
        lines = (m.line for m in _all(logic) if m.input == Input(table, None))
        rows |= {Mention(source, "load", line) for line in lines}
    span = logic.span
    if itself in logic.tables:
        if any(_reads(itself, flow) for flow in outputs.values()):
            span |= TimeReach(back=None)  # each load builds on the last
        outputs, rows = _fed_back(outputs, rows, itself)
    added = tuple(name for name in code.added if name not in outputs)
    return replace(
        logic,
        outputs=outputs | dict.fromkeys(added, NOTHING),
        columns=logic.columns and (*logic.columns, *added),
        rows=rows,
        tables=logic.tables - {itself},
        span=span,
    )


def _fed_back(outputs: dict[str, Flow], rows: Flow, itself: str) -> tuple[dict[str, Flow], Flow]:
    """Where it reads its own table, it reads whatever reached those outputs in earlier loads."""

    def traced(flow: Flow) -> Flow:
        found, pending = set(flow), _reads(itself, flow)
        while pending:
            reader = pending.pop()
            earlier = outputs.get(reader.input.column or "", NOTHING)
            fresh = mixed(used(earlier, reader.use, reader.line)) - found
            found |= fresh
            pending += _reads(itself, fresh)
        return frozenset(mention for mention in found if mention.input.table != itself)

    return {name: traced(flow) for name, flow in outputs.items()}, traced(rows)


def _reads(table: str, flow: Iterable[Mention]) -> list[Mention]:
    return [m for m in flow if m.input.table == table and m.input.column is not None]


def _all(logic: Logic) -> Flow:
    return logic.rows | merged(logic.outputs.values())
