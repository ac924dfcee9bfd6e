"""SQL for which rows belong to which segment."""

from collections.abc import Collection, Sequence

from drift_watch.core.periods import Segment, key_of
from drift_watch.warehouse.adapters.base import Relation

_ROWS_LOOKED_AT = 100_000


def in_segments(rows: Relation, columns: Sequence[str]) -> list[str]:
    """For each column or SQL expression, its value as the text of a partition's key."""
    sql, found = rows.adapter.dialect, []
    for name in columns:
        column = rows.by_name.get(name.strip('"`').casefold())
        value = sql.identifier(column.name) if column else f"({name})"
        found.append(value if column and column.type.startswith("VARCHAR") else sql.text(value))
    return found


def is_in(rows: Relation, columns: Sequence[str], segments: Sequence[Segment]) -> str:
    """A test that is true for the rows of any of those segments."""
    keys, literal = in_segments(rows, columns), rows.adapter.dialect.literal
    if len(keys) == 1 and segments:  # a list is parsed quickly, however long
        return f"({keys[0]} in ({', '.join(literal(key_of(each)) for each in segments)}))"
    tests = (
        " and ".join(f"{key} = {literal(v)}" for key, (_, v) in zip(keys, segment, strict=True))
        for segment in segments
    )
    return f"({' or '.join(tests) or 'false'})"


def column_with(rows: Relation, keys: Collection[str]) -> str | None:
    """The column that has one of the keys in nearly every row, if there is just one."""
    names = [c.name for c in rows.columns if c.kind == "text" or c.is_integer or c.type == "DATE"]
    if not (names and keys):
        return None
    listed = ", ".join(map(rows.adapter.dialect.literal, sorted(keys)))
    counts = ", ".join(
        f"count(case when {key} in ({listed}) then 1 end) as c{number}"
        for number, key in enumerate(in_segments(rows, names))
    )
    some = rows.first(_ROWS_LOOKED_AT).sql
    [row] = rows.adapter.execute(f"select count(*) as n, {counts} from {some}")
    found = [name for n, name in enumerate(names) if 10 * int(row[f"c{n}"]) > 9 * int(row["n"])]
    return found[0] if len(found) == 1 else None
