"""The analyzer for SQL models. It caches their logic between runs."""

from pydantic import TypeAdapter

from drift_watch.lineage.code import Sql
from drift_watch.lineage.languages.base import LanguageAnalyzer
from drift_watch.lineage.logic import Input, Logic, Unreadable
from drift_watch.lineage.sql.model import read_sql
from drift_watch.lineage.sql.tables import Parent

_CACHED: TypeAdapter[Logic | Unreadable] = TypeAdapter(Logic | Unreadable)


class SqlAnalyzer(LanguageAnalyzer[Sql]):
    def parse(self, parents: list[Parent], only: Input | None) -> Logic | Unreadable:
        return read_sql(self.code, parents, self.itself, only)

    def summary(self) -> Logic | Unreadable:
        if (cache := self.project.cache) is None:
            return super().summary()
        tables = [(*t[:-1], sorted(map(sorted, t.keys))) for t in (*self.parents, self.itself)]
        return cache.recall(f"logic of {self.model}", (self.code, tables), super().summary, _CACHED)

    def summary_covers(self, drifting: Input) -> bool:
        """It covers only the columns that the parent was known to have."""
        known = self.project.columns_of(drifting.table)
        return known is None or drifting.column in (*known, *map(str.casefold, known))

    def queries(self) -> list[str]:
        return self.code.branches
