"""What a Python asset does with each column, worked out where its source is, to be used elsewhere.

The source itself is not passed on, as it may have taken secrets from its environment.
"""

from dataclasses import dataclass
from typing import NamedTuple

from drift_watch.lineage.code import Code
from drift_watch.lineage.logic import (
    READER_VERSION,
    Index,
    Input,
    Quote,
    Reach,
    TimeReach,
    Unreadable,
)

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
    """By parent, and then by column; "" is the parent's rows."""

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

    def inputs_of(self, column: str) -> set[Input]:
        """The parents' columns that it names, and that change this column but not its rows."""
        return {
            Input(parent, name)
            for parent, known in self.uses.items()
            for name, entry in known.items()
            if name not in ("", ANY_OTHER) and isinstance(entry, RecordedColumn)
            if column in entry.reach.columns and not entry.reach.rows
        }

    @property
    def unseen_input(self) -> Unreadable | None:
        entries = (known[ANY_OTHER] for known in self.uses.values())
        return next(
            (e for e in entries if isinstance(e, Unreadable) and e.may_read_any_table), None
        )

    def holds(self, quote: Quote) -> bool:
        return True  # it was checked against the source when it was recorded


def for_column(entry: RecordedColumn | Unreadable, column: str) -> RecordedColumn | Unreadable:
    if isinstance(entry, Unreadable):
        return entry
    columns = sorted({name.replace(ANY_OTHER, column) for name in entry.reach.columns})
    return entry._replace(reach=Reach(rows=entry.reach.rows, columns=tuple(columns)))
