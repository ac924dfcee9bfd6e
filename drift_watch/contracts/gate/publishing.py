"""Move a batch from the quarantine to its table, so that readers see all of it or none."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from drift_watch.contracts.model import TIMES, Schema
from drift_watch.contracts.violation import Violation
from drift_watch.core.errors import DriftWatchError
from drift_watch.warehouse.adapters.base import Relation, TableName, WarehouseAdapter
from drift_watch.warehouse.adapters.spark import SparkAdapter

_NO_TYPE = '"NULL"'  # DuckDB's, for a column of nothing but nulls


@dataclass(frozen=True)
class PublishTarget:
    names: tuple[TableName, ...]  # that the table may have. It is created under the last
    replaces: Callable[[Relation], str]  # SQL for the rows that the batch takes the place of
    restores: tuple[Relation, ...] = ()  # copies of other batches, whose rows among those must stay

    def find(self, engine: WarehouseAdapter) -> Relation | None:
        return next(filter(None, map(engine.find, self.names)), None)


def count(rows: Relation, where: str = "true") -> int:
    return int(rows.engine.execute(f"select count(*) as n from {rows.sql} where {where}")[0]["n"])


def misfits(batch: Relation, destination: PublishTarget) -> Iterator[Violation]:
    """An INSERT would round or cut such values without a word."""
    engine, table = batch.engine, destination.find(batch.engine)
    stored = {column.name.casefold(): column.name for column in table.columns} if table else {}
    for column in (c for c in batch.columns if c.name.casefold() in stored and c.type != _NO_TYPE):
        assert table
        own = engine.stored_type(batch, column.name)
        theirs = engine.stored_type(table, stored[column.name.casefold()])
        if own == theirs:
            continue
        is_changed = f"cast(cast({column.sql} as {theirs}) as {own}) is distinct from {column.sql}"
        try:
            rows = count(batch, is_changed)
        except Exception:  # noqa: BLE001 - a value cannot be cast at all, and the error would quote it
            rows = count(batch, f"{column.sql} is not null")
        if rows:
            message = f"its {own} values do not fit the table's {theirs}. Widen that, and retry."
            yield Violation(column=column.name, rule="stored_type", rows=rows, message=message)


def publish(
    batch: Relation, destination: PublishTarget, schema: Schema, also: Sequence[str]
) -> None:
    """It empties the batch's table in the same transaction, which shows later that it was done.

    `also` are further statements for that transaction.
    """
    engine = batch.engine
    table = destination.find(engine) or _created(batch, destination, schema)
    known = {column.name.casefold() for column in table.columns}
    if added := [column.name for column in batch.columns if column.name.casefold() not in known]:
        for name in added:  # null in every published row, so readers lose nothing
            column = f"{engine.dialect.identifier(name)} {_roomy_type(batch, name, schema)}"
            engine.write(f"alter table {table.sql} add column {column}")
        table = destination.find(engine) or table
    sources = [(batch, "true"), *((c, destination.replaces(c)) for c in destination.restores)]
    if isinstance(engine, SparkAdapter):
        statement = _overwrite(engine, sources, table, destination.replaces(table))
        engine.write(statement, *also, f"truncate table {batch.sql}")
        return
    engine.write(
        f"delete from {table.sql} where {destination.replaces(table)}",
        *(_insert(rows, where, table) for rows, where in sources),
        f"delete from {batch.sql}",
        *also,
    )


def _insert(rows: Relation, where: str, table: Relation) -> str:
    sql, by_name = rows.engine.dialect, {column.name.casefold(): column for column in table.columns}
    columns = ", ".join(sql.identifier(by_name[c.name.casefold()].name) for c in rows.columns)
    values = ", ".join(sql.identifier(column.name) for column in rows.columns)
    return f"insert into {table.sql} ({columns}) select {values} from {rows.sql} where {where}"


def _roomy_type(batch: Relation, name: str, schema: Schema) -> str:
    """With room for later batches, where the first may have had only small numbers or nulls."""
    sql, column = batch.engine.dialect, next(c for c in batch.columns if c.name == name)
    kind = next((f.type for f in schema.fields if f.column.casefold() == name.casefold()), None)
    roomy = {"integer": "bigint", "number": sql.double_type}
    values = f"select 1 from {batch.sql} where {column.sql} is not null limit 1"
    is_blank = column.type == "INTEGER" and not batch.engine.execute(values)  # as DuckDB 1 has it
    if column.type == _NO_TYPE or is_blank:
        return roomy.get(kind or "", kind if kind in (*TIMES, "boolean") else sql.text_type)
    is_small = column.type in ("TINYINT", "SMALLINT", "INTEGER")
    if kind in roomy and (is_small or (column.is_integer and kind == "number")):
        return roomy[kind]
    return batch.engine.stored_type(batch, name)


def _created(batch: Relation, destination: PublishTarget, schema: Schema) -> Relation:
    engine, name = batch.engine, destination.names[-1]
    parts = list(map(engine.dialect.identifier, name))
    if len(parts) > 1:
        engine.write(f"create schema if not exists {'.'.join(parts[:-1])}")
    named = (
        (engine.dialect.identifier(c.name), _roomy_type(batch, c.name, schema))
        for c in batch.columns
    )
    engine.write(f"create table {'.'.join(parts)} ({', '.join(map(' '.join, named))})")
    table = engine.find(name)
    assert table, "it has just been created"
    return table


def _overwrite(
    engine: SparkAdapter, sources: Sequence[tuple[Relation, str]], table: Relation, where: str
) -> str:
    """Spark has no transactions, so it must be one statement."""

    def selected(source: Relation, test: str) -> str:
        own = {column.name.casefold(): column.sql for column in source.columns}
        values = ", ".join(own.get(column.name.casefold(), "null") for column in table.columns)
        return f"select {values} from {source.sql} where {test}"

    rows = " union all ".join(selected(*source) for source in sources)
    if where == "true":
        return f"insert overwrite table {table.sql} {rows}"
    if where == "false" or not engine.execute(f"select 1 from {table.sql} where {where} limit 1"):
        return f"insert into {table.sql} {rows}"
    details = engine.execute(f"describe table extended {table.sql}")
    provider = next((row["data_type"] for row in details if row["col_name"] == "Provider"), "")
    if provider.lower() not in ("delta", "iceberg"):
        raise DriftWatchError(
            f"Spark cannot replace a published partition of a {provider} table in one step."
            " Make it a Delta or Iceberg table."
        )
    return f"insert into {table.sql} replace where {where} {rows}"
