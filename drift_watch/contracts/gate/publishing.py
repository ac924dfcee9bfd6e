"""Move a batch from the quarantine to its table, so that readers see all of it or none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from drift_watch.contracts.model import NUMBERS, Schema, Violation
from drift_watch.warehouse.adapters.base import Relation, TableName, WarehouseAdapter
from drift_watch.warehouse.columns import Column

_NO_TYPE = '"NULL"'  # DuckDB's, for a column of nothing but nulls


@dataclass(frozen=True)
class PublishTarget:
    """The table that a batch goes into, and the rows that it replaces there."""

    names: tuple[TableName, ...]  # that the table may have. It is created under the last
    replaces: Callable[[Relation], str]  # SQL for the rows that the batch takes the place of
    restores: tuple[Relation, ...] = ()  # copies of other batches, whose rows among those must stay

    def find(self, adapter: WarehouseAdapter) -> Relation | None:
        return next(filter(None, map(adapter.find, self.names)), None)


def misfits(batch: Relation, target: PublishTarget) -> Iterator[Violation]:
    """A violation for each column whose values the table would silently round or cut."""
    adapter = batch.adapter
    if (table := target.find(adapter)) is None:
        return
    for column in batch.columns:
        if column.type == _NO_TYPE or not (stored := table.by_name.get(column.name.casefold())):
            continue
        own = adapter.stored_type(batch, column.name)
        theirs = adapter.stored_type(table, stored.name)
        if own == theirs:
            continue
        is_changed = f"cast(cast({column.sql} as {theirs}) as {own}) is distinct from {column.sql}"
        try:
            rows = batch.count(is_changed)
        except Exception:  # noqa: BLE001 - a value cannot be cast at all, and the error would quote it
            rows = batch.count(f"{column.sql} is not null")
        if rows:
            message = (
                f"its {own} values do not fit the table's {theirs} column."
                " Widen the column, then retry the batch."
            )
            yield Violation(column=column.name, rule="stored_type", rows=rows, message=message)


def publish(batch: Relation, target: PublishTarget, schema: Schema, also: Sequence[str]) -> None:
    """Move the batch to its table, which is created or given new columns as needed.

    The same transaction runs `also` and empties the batch, which shows later that it was done.
    """
    adapter = batch.adapter
    table = target.find(adapter) or _created(batch, target, schema)
    if added := [column for column in batch.columns if column.name.casefold() not in table.by_name]:
        for column in added:  # null in every published row, so readers lose nothing
            name, kind = adapter.dialect.identifier(column.name), _roomy_type(batch, column, schema)
            adapter.write(f"alter table {table.sql} add column {name} {kind}")
        table = target.find(adapter) or table
    sources = [(batch, "true"), *((c, target.replaces(c)) for c in target.restores)]
    adapter.move_rows(sources, (table, target.replaces(table)), also)


def _roomy_type(batch: Relation, column: Column, schema: Schema) -> str:
    """A type wide enough for later batches, as the first may have only small numbers or nulls."""
    name = column.name
    kind = next((f.type for f in schema.fields if f.column.casefold() == name.casefold()), None)
    values = f"select 1 from {batch.sql} where {column.sql} is not null limit 1"
    is_blank = column.type == "INTEGER" and not batch.adapter.execute(values)  # as DuckDB 1 has it
    is_small = column.type in ("TINYINT", "SMALLINT", "INTEGER")
    is_narrow = kind in NUMBERS and (is_small or (column.is_integer and kind == "number"))
    if column.type == _NO_TYPE or is_blank or is_narrow:
        return batch.adapter.dialect.column_type(kind)
    return batch.adapter.stored_type(batch, name)


def _created(batch: Relation, target: PublishTarget, schema: Schema) -> Relation:
    adapter, name, quoted = batch.adapter, target.names[-1], batch.adapter.dialect.identifier
    parts = list(map(quoted, name))
    if len(parts) > 1:
        adapter.write(f"create schema if not exists {'.'.join(parts[:-1])}")
    types = {quoted(c.name): _roomy_type(batch, c, schema) for c in batch.columns}
    adapter.create_table(".".join(parts), types)
    table = adapter.find(name)
    assert table, "it has just been created"
    return table
