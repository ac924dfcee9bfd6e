"""The models that can no longer be built after a change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import Declared
from drift_watch.lineage.logic import Input
from drift_watch.lineage.sql.tables import tables_named_in, words_of
from drift_watch.lineage.versions import ProjectVersion
from drift_watch.reports.changes.records import ANY_ROWS, Breakage, ModelChange


@dataclass
class Breaks:
    base: ProjectVersion
    head: ProjectVersion
    what_if: WhatIf
    changes: Mapping[str, ModelChange]  # of the models upstream, at least

    def __post_init__(self) -> None:
        self._removed = sorted(self.base.keys() - self.head.keys())

    def added_to(
        self, name: str, change: ModelChange | None, *, is_signed: bool
    ) -> ModelChange | None:
        """Nothing is built below a model that fails. One that `is_signed` has all that it names."""
        parents = self._changed_parents(name)
        breaks = [*self._of_tables(name)]
        if change:
            breaks += change.breaks or self._of_columns(name, change, is_signed=is_signed)
            breaks += self._of_its_contract(name, change)
        failing = (each.blocked_by or parent for parent, each in parents.items() if each.fails)
        if not ((blocked_by := next(failing, None)) or breaks):
            return change
        change = change or ModelChange(how="reached", through=tuple(parents))
        update = {"diff": change.diff | ANY_ROWS, "breaks": tuple(breaks), "blocked_by": blocked_by}
        return change.model_copy(update=update)

    def of_missing(self, name: str, column: str, *, was_there: bool) -> Breakage | None:
        """For a column that no input has. None if a catalog says so, which may be out of date."""
        lost = self._lost(name).get(column)
        is_known = all(self.head[p].definition.is_all_sql for p in self.head[name].parents)
        if not (lost or (was_there and is_known)):
            return None
        quote = self.what_if.evidence.line_naming(name, column)
        return Breakage(what=str(lost or column), quote=quote)

    def _changed_parents(self, name: str) -> dict[str, ModelChange]:
        return {p: self.changes[p] for p in self.head[name].parents if p in self.changes}

    def _lost(self, name: str) -> dict[str, Input]:
        """The columns that its parents no longer have, by name."""
        return {
            column: Input(parent, column)
            for parent, change in self._changed_parents(name).items()
            for column, kind in change.diff.columns.items()
            if kind == "removed"
        }

    def _of_tables(self, name: str) -> Iterator[Breakage]:
        model, naming = self.head[name], self.what_if.evidence.line_naming
        for parent in (p for p, change in self._changed_parents(name).items() if change.is_renamed):
            old = self.base[parent].table[-1]
            is_a_dashboard = model.is_source
            if is_a_dashboard or (not model.is_of_dbt and naming(name, old.casefold())):
                yield Breakage(what=f"the table {old}", is_sure=False)
        for gone in self._removed if model.definition.queries else ():
            table, sql = self.base[gone].table[-1:], model.definition.queries[0]
            if table and (word := table[0].casefold()) in sql.casefold():
                named = {each[-1] for each in tables_named_in(sql, model.definition.dialect)}
                if word in named and all(self.head[p].table[-1:] != table for p in model.parents):
                    yield Breakage(what=gone, quote=naming(name, word))

    def _of_columns(self, name: str, change: ModelChange, *, is_signed: bool) -> Iterator[Breakage]:
        """Those that it is seen to read or, if its code cannot be followed, may read."""
        if not (lost := self._lost(name)) or (is_signed and change.how != "reached"):
            return
        code, evidence = self.what_if.analyzer.code_of(name), self.what_if.evidence
        words = words_of(" ".join([code.text if code else "", *self.head[name].definition.queries]))
        for column in (column for column in lost if column in words or not words):
            found = evidence.find(name, lost[column])
            quotes = [c.quote for c in found.candidates if column in words_of(c.quote.text)]
            if quotes or (not is_signed and (found.unreadable or found.candidates)):
                is_sure = bool(quotes) or isinstance(code, Declared)
                quote = next(iter(quotes), None) or evidence.line_naming(name, column)
                yield Breakage(what=str(lost[column]), is_sure=is_sure, quote=quote)

    def _of_its_contract(self, name: str, change: ModelChange) -> Iterator[Breakage]:
        enforced = self.head[name].definition.enforced_columns
        for column, kind in change.diff.columns.items() if enforced else ():
            if kind == ("removed" if column in enforced else "added"):
                yield Breakage(what=column, kind="contract")
