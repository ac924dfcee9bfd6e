"""A column's distinct values, for the rules that its engine cannot evaluate in SQL."""

from collections.abc import Iterator

from drift_watch.warehouse.adapters.base import Relation

_VALUES_AT_ONCE = 200_000


def counted_values(batch: Relation, text: str) -> Iterator[tuple[str, int]]:
    """Each value of that expression but null, with its number of rows."""
    engine = batch.engine
    rows = f"(select {text} as v from {batch.sql}) as listed where v is not null"
    [size] = engine.execute(f"select {engine.dialect.distinct('v')} as n from {rows}")
    parts = int(size["n"]) // _VALUES_AT_ONCE + 1
    for part in range(parts):
        share = (
            f"abs(mod({engine.dialect.row_hash(['v'])}, {parts})) = {part}" if parts > 1 else "true"
        )
        for row in engine.execute(f"select v, count(*) as n from {rows} and {share} group by v"):
            yield row["v"], int(row["n"])
