"""How one model can differ after a change."""

from typing import Literal

from drift_watch.core.records import Record
from drift_watch.lineage.logic import Quote
from drift_watch.lineage.sql.edits import SqlDiff

ANY_ROWS = SqlDiff(rows=True)


class Breakage(Record):
    """Why a model cannot be built. `what` is a table or a column."""

    what: str
    is_sure: bool = True
    kind: Literal["reads", "contract", "syntax"] = "reads"
    quote: Quote | None = None

    def __str__(self) -> str:
        if self.kind == "syntax":
            return "may fail, as its new SQL does not parse"
        if self.kind == "contract":
            return f"differs from its enforced dbt contract in the column {self.what}"
        verb = "reads" if self.is_sure else "may read"
        return f"{verb} {self.what}, which is missing after this change"


class ModelChange(Record):
    """How one model's result can differ."""

    how: Literal["edited", "added", "removed", "reached"]
    diff: SqlDiff = ANY_ROWS
    is_reordered: bool = False  # its columns are
    is_renamed: bool = False  # its table is
    settings: tuple[str, ...] = ()  # that were changed
    through: tuple[str, ...] = ()  # the parents that pass the change on to it
    quotes: tuple[Quote, ...] = ()
    assumed: str | None = None  # why it cannot be told what changes
    breaks: tuple[Breakage, ...] = ()
    blocked_by: str | None = None  # a model upstream that fails

    @property
    def is_broken(self) -> bool:
        return any(each.is_sure for each in self.breaks)

    @property
    def fails(self) -> bool:
        return self.is_broken or self.blocked_by is not None

    @property
    def reshapes(self) -> bool:
        return self.is_reordered or any(c != "changed" for c in self.diff.columns.values())
