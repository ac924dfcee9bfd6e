"""What every language's analyzer offers, and the steps that they share."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Generic, TypeVar, get_args

from drift_watch.lineage.code import Code
from drift_watch.lineage.logic import Input, Logic, Quote, Reach, TimeReach, Unreadable, Use, Within
from drift_watch.lineage.sql.tables import Parent

if TYPE_CHECKING:
    from drift_watch.lineage.analyzer import ColumnAnalyzer

C = TypeVar("C", bound=Code)
_MOST_TELLING_FIRST = {use: rank for rank, use in enumerate(get_args(Use))}


@dataclass(frozen=True)
class ColumnUsage:
    """What one model does with one drifting input."""

    code: Code
    quotes: tuple[Quote, ...]  # the candidates, best first; none if the input is not used
    reach: Reach
    span: TimeReach = TimeReach()  # noqa: RUF009 - it is frozen
    alike: Quote | None = None  # where it uses the column, if it cannot tell the moved values apart
    left_out: Quote | None = None  # where it filters out the segment that the drift is in


class LanguageAnalyzer(ABC, Generic[C]):
    """Analyzes one model. A language must give `parse`; the other methods have defaults."""

    def __init__(self, model: str, code: C, project: "ColumnAnalyzer") -> None:
        self.model = model
        self.code = code
        self.project = project  # to ask about other models
        self.itself = Parent(model, project.graph[model].table, project.stored_columns.get(model))

    @abstractmethod
    def parse(self, parents: list[Parent], only: Input | None) -> Logic | Unreadable:
        """Work out the code's logic. With `only`, it need follow no other input."""

    def summary(self) -> Logic | Unreadable:
        """The logic for all inputs at once."""
        return self.logic_for(None)

    def summary_covers(self, drifting: Input) -> bool:
        """Whether the summary tells how this column is used. If not, it is parsed again for it."""
        return True

    def queries(self) -> list[str]:
        """The SQL in which the code may name a table."""
        return []

    @property
    def other_table(self) -> tuple[str, ...] | None:
        """The table that its code fills, if that is not named for the model."""
        return None

    def quotes_naming(self, table: str, use: Use) -> tuple[Quote, ...]:
        """The line that names a table, if that can be found without understanding the code."""
        return ()

    def sources_of(self, column: str, uses: Collection[Use]) -> set[Input] | None:
        """The parents' columns that give this column its values. None if that is unknown."""
        flow = self.logic.outputs.get(column) if isinstance(self.logic, Logic) else None
        return None if flow is None else {m.input for m in flow if m.input.column and m.use in uses}

    def usage(self, drifting: Input) -> ColumnUsage | Unreadable:
        """What the model does with one drifting input."""
        logic, plain = self.logic, drifting._replace(moves=())
        if isinstance(logic, Logic) and plain.column is not None and not self.summary_covers(plain):
            logic = self.logic_for(plain)
        if isinstance(logic, Unreadable) or drifting.table not in logic.tables:
            if drifting.column is None and (quotes := self.quotes_naming(drifting.table, "read")):
                return ColumnUsage(self.code, quotes, Reach(rows=True))
            return logic if isinstance(logic, Unreadable) else not_seen_to_read(drifting.table)
        usage = self._usage_in(logic, plain)
        if not (drifting.moves and usage.quotes):
            return usage
        if isinstance(logic := self.logic_for(drifting), Unreadable):
            return logic
        moved = self._usage_in(logic, drifting)
        return moved if moved.quotes else ColumnUsage(self.code, (), Reach(), alike=usage.quotes[0])

    def confined(self, usage: ColumnUsage, parent: str, within: Within) -> ColumnUsage:
        """What is left of that usage, if the drift is only in one segment of the parent."""
        return usage

    @property
    def logic(self) -> Logic | Unreadable:
        return self.project.logic_of(self.model)

    @cached_property
    def parents(self) -> list[Parent]:
        """One whose code fills a table of another name is there under both."""
        found = [self.project.as_parent(name) for name in self.project.graph[self.model].parents]
        others = ((parent, self.project.other_table_of(parent.name)) for parent in found)
        return [*found, *(parent._replace(table=table) for parent, table in others if table)]

    def logic_for(self, only: Input | None) -> Logic | Unreadable:
        """Parse the code. A crash in a parser makes the model unreadable."""
        parents = [_listing(parent, only) for parent in self.parents]
        try:
            return self.parse(parents, only)
        except Exception as error:  # noqa: BLE001 - code that would not run can trip any parser
            return Unreadable(f"its code cannot be read ({type(error).__name__})")

    def _usage_in(self, logic: Logic, drifting: Input) -> ColumnUsage:
        mentions = logic.mentions(drifting)
        found = sorted({(_MOST_TELLING_FIRST[m.use], abs(m.line), m.use) for m in mentions})
        telling = [place for place in found if place[-1] != "select"] or found[:1]
        quotes = tuple(dict.fromkeys(self.code.quote(line, use) for _, line, use in telling))
        reach = logic.reach(drifting)
        stored = {name.casefold() for name in self.itself.columns or ()}
        if stored and not stored.issuperset(reach.columns):
            # Something after the code renames its columns, so any of them may be the one.
            reach |= Reach(columns=tuple(stored))
        return ColumnUsage(self.code, quotes, reach, logic.span)


def _listing(parent: Parent, only: Input | None) -> Parent:
    """The parent, with the drifting column added if it was not known to have that."""
    if only and only.column and only.table == parent.name and parent.columns:
        is_listed = only.column in map(str.casefold, parent.columns)
        return parent if is_listed else parent._replace(columns=(*parent.columns, only.column))
    return parent


def not_seen_to_read(parent: str) -> Unreadable:
    return Unreadable(
        f"it depends on {parent}, but drift-watch cannot find where its code reads that table",
        "Write out that table's name in its code, or declare the columns that it uses.",
    )
