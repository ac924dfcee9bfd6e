"""The logic of a model whose use of columns has been declared."""

from collections.abc import Sequence

from drift_watch.core.errors import unknown
from drift_watch.lineage.code import Declared
from drift_watch.lineage.logic import Input, Logic, Mention, Unreadable, Use
from drift_watch.lineage.sql.tables import Parent


def read_declared(code: Declared, parents: Sequence[Parent]) -> Logic | Unreadable:
    """A misspelt name would clear the real column, so it makes the model assumed."""
    columns = {parent.name: parent.columns for parent in parents}
    rows = set()
    for line, (table, column) in enumerate(code.uses, start=1):
        if table not in columns:
            return Unreadable("its declared uses are wrong", unknown("parent", table, columns))
        known = columns[table]
        if column and known and column.casefold() not in map(str.casefold, known):
            mend = f"{table}: {unknown('column', column, known)}"
            return Unreadable(f"it is declared to use {table}.{column}, which is not there", mend)
        use: Use = "declared" if column else "read"
        rows.add(Mention(Input(table, column and column.casefold()), use, line))
    return Logic({}, frozenset(rows), frozenset(table for table, _ in code.uses))
