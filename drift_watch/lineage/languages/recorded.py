"""A Python asset's use of each column, recorded in its own code location for others to read.

The source itself is not passed on, as it may have taken secrets from its environment.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

from drift_watch.lineage.code import READER_VERSION, Code
from drift_watch.lineage.languages.base import ColumnUsage, LanguageAnalyzer
from drift_watch.lineage.languages.python import PythonAnalyzer
from drift_watch.lineage.logic import Index, Input, Logic, Quote, Reach, TimeReach, Unreadable, Use
from drift_watch.lineage.sql.tables import Parent

ANY_OTHER = "drift_watch_any_other"  # stands for each column that the code does not name
OUTDATED = Unreadable(
    "its code was read by an earlier release of drift-watch",
    "Upgrade drift-watch in its code location.",
)


class RecordedColumn(NamedTuple):
    quotes: tuple[Quote, ...]
    reach: Reach
    span: TimeReach


@dataclass(frozen=True)
class RecordedUsage(Code):
    """A recording. `uses` is by parent and then by column, where "" is the parent's rows."""

    uses: dict[str, dict[str, RecordedColumn | Unreadable]]
    columns: tuple[str, ...] | None = None
    reader_version: int = 1
    calls: tuple[str, ...] = ()
    index: Index = Index()  # noqa: RUF009 - it is a tuple

    def entry(self, drifting: Input) -> RecordedColumn | Unreadable:
        if self.reader_version < READER_VERSION:
            return OUTDATED
        known, column = self.uses.get(drifting.table), drifting.column or ""
        if known is None:
            return self.unseen_input or Unreadable(f"its use of {drifting.table} was not recorded")
        return known[column] if column in known else for_column(known[ANY_OTHER], column)

    @property
    def unseen_input(self) -> Unreadable | None:
        entries = (known[ANY_OTHER] for known in self.uses.values())
        unreadable = (entry for entry in entries if isinstance(entry, Unreadable))
        return next((entry for entry in unreadable if entry.may_read_any_table), None)

    def holds(self, quote: Quote) -> bool:
        return True  # it was checked against the source when it was recorded


class RecordedAnalyzer(LanguageAnalyzer[RecordedUsage]):
    def parse(self, parents: list[Parent], only: Input | None) -> Logic | Unreadable:
        code = self.code
        if code.reader_version < READER_VERSION:
            return OUTDATED
        logic = Logic({}, frozenset(), frozenset(code.uses), code.columns, index=code.index)
        return code.unseen_input or replace(logic, calls=frozenset(code.calls))

    def usage(self, drifting: Input) -> ColumnUsage | Unreadable:
        if isinstance(self.logic, Unreadable) and not self.code.unseen_input:
            return self.logic
        entry = self.code.entry(drifting)
        return entry if isinstance(entry, Unreadable) else ColumnUsage(self.code, *entry)

    def sources_of(self, column: str, uses: Collection[Use]) -> set[Input]:
        """Its namesakes, and the named columns that change it without changing the rows."""
        return {Input(parent.name, column) for parent in self.parents} | {
            Input(parent, name)
            for parent, known in self.code.uses.items()
            for name, entry in known.items()
            if name not in ("", ANY_OTHER) and isinstance(entry, RecordedColumn)
            if column in entry.reach.columns and not entry.reach.rows
        }


def record_usage(asset: PythonAnalyzer) -> RecordedUsage:
    """Record what the asset does with each column that it names, and with any other."""

    def entry(parent: str, column: str) -> RecordedColumn | Unreadable:
        usage = asset.usage(Input(parent, column or None))
        if isinstance(usage, Unreadable):
            return usage
        quotes = tuple(filter(asset.code.holds, usage.quotes))
        return RecordedColumn(quotes, usage.reach, usage.span)

    names, logic, uses = asset.column_names(), asset.logic, {}
    for parent in (each.name for each in asset.parents):
        other = entry(parent, ANY_OTHER)
        entries = ((name, entry(parent, name)) for name in names)
        special = {name: e for name, e in entries if e != for_column(other, name)}
        uses[parent] = special | {"": entry(parent, ""), ANY_OTHER: other}
    columns = asset.project.columns_of(asset.model)
    recorded = RecordedUsage("", asset.code.file, uses, columns, READER_VERSION)
    if isinstance(logic, Unreadable):
        return replace(recorded, index=Index(levels=None))
    return replace(recorded, calls=tuple(sorted(logic.calls)), index=logic.index)


def for_column(entry: RecordedColumn | Unreadable, column: str) -> RecordedColumn | Unreadable:
    if isinstance(entry, Unreadable):
        return entry
    columns = sorted({name.replace(ANY_OTHER, column) for name in entry.reach.columns})
    return entry._replace(reach=Reach(rows=entry.reach.rows, columns=tuple(columns)))
