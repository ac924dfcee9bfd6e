"""The analyzer for a model whose use of columns a person has declared."""

from drift_watch.core.errors import unknown
from drift_watch.lineage.code import Declared
from drift_watch.lineage.languages.base import ColumnUsage, LanguageAnalyzer
from drift_watch.lineage.logic import Index, Input, Logic, Mention, Unreadable, Use
from drift_watch.lineage.sql.tables import Parent


class DeclaredAnalyzer(LanguageAnalyzer[Declared]):
    def parse(self, parents: list[Parent], only: Input | None) -> Logic | Unreadable:
        """A misspelt name would clear the real column, so it makes the model unreadable."""
        columns = {parent.name: parent.columns for parent in parents}
        rows = set()
        for line, (table, column) in enumerate(self.code.uses, start=1):
            if table not in columns:
                fix = unknown("parent", table, columns)
                return Unreadable("its declared uses name an unknown parent", fix)
            known = columns[table]
            if column and known and column.casefold() not in map(str.casefold, known):
                reason = f"it is declared to use {table}.{column}, which does not exist"
                return Unreadable(reason, f"{table}: {unknown('column', column, known)}")
            use: Use = "declared" if column else "read"
            rows.add(Mention(Input(table, column and column.casefold()), use, line))
        tables = frozenset(table for table, _ in self.code.uses)
        return Logic({}, frozenset(rows), tables, index=Index(levels=None))

    def usage(self, drifting: Input) -> ColumnUsage | Unreadable:
        """A declaration does not say which values matter, so any change to the column counts."""
        return super().usage(drifting._replace(moves=()))
