"""Which models a change can alter, and how. It needs no warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

from sqlglot.errors import SqlglotError

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import Input, Logic, Quote
from drift_watch.lineage.sql.edits import ColumnChange, SqlDiff
from drift_watch.lineage.sql.signatures import MissingColumnError
from drift_watch.lineage.versions import ProjectVersion
from drift_watch.reports.changes.breaks import Breaks
from drift_watch.reports.changes.edits import (
    changed_settings,
    has_new_code,
    has_unknown_settings,
    is_renamed,
    why_not_compared,
)
from drift_watch.reports.changes.records import ANY_ROWS, Breakage, ModelChange
from drift_watch.reports.changes.signing import SIDES, SignedSide, signed_diff
from drift_watch.reports.changes.versions import moved_sources


class ChangeReach:
    """`changes` has each model whose result can differ, upstream first."""

    def __init__(self, base: ProjectVersion, head: ProjectVersion, what_if: WhatIf) -> None:
        self.base, self.head, self.what_if = base, head, what_if
        self._graph, self._moved = what_if.graph, moved_sources(base, head)
        self.unseen: dict[str, str] = {}  # readers of a changed table that do not declare it
        self._walk()
        while unseen := dict(self._unseen_readers()):
            self.unseen |= unseen
            self._walk()

    def _walk(self) -> None:
        self.changes: dict[str, ModelChange] = {}
        self.rewritten: list[str] = []  # their code differs, and their results cannot
        self.not_compared: list[str] = []
        self._diffs: dict[str, SqlDiff] = {}
        self._new_keys: set[str] = set()
        self._signed: set[str] = set()
        self._old, self._new = self._sides = [
            SignedSide(side, models, self.what_if.analyzer, self._diffs, self._new_keys)
            for side, models in zip(SIDES, (self.base, self.head), strict=True)
        ]
        self._breaks = Breaks(self.base, self.head, self.what_if, self.changes)
        removed = self.base.keys() - self.head.keys()
        for name in self._graph.upstream_first(self.head):
            for parent in (
                removed.intersection(self.base[name].parents) if name in self.base else ()
            ):
                self._old.take_in(parent)
            change = self._change_in(name)
            if change := self._breaks.added_to(name, change, is_signed=name in self._signed):
                self.changes[name], self._diffs[name] = change, change.diff
                if self._may_have_new_keys(name):
                    self._new_keys.add(name)
        for name in sorted(name for name in removed if not self.base[name].is_source):
            self.changes[name] = self._only_in(self._old, name)

    def _change_in(self, name: str) -> ModelChange | None:
        if name not in self.base:
            return None if self.head[name].is_source else self._only_in(self._new, name)
        old, new = self.base[name], self.head[name]
        is_edited, change = has_new_code(name, *self._sides), self._reached(name)
        if is_edited or any(self.changes[p].reshapes for p in self._changed_parents(name)):
            change = self._by_its_sql(name, change, is_edited=is_edited)
        change = self._beside_its_code(name, change or self._relisted(name))
        if is_renamed(old, new):
            change = change or ModelChange(how="edited", diff=SqlDiff())
            change = change.model_copy(update={"how": "edited", "is_renamed": True})
        if not change and (is_edited or old.definition.written != new.definition.written):
            self.rewritten.append(name)
        if has_unknown_settings(old, new):
            self.not_compared.append(name)
        return change

    def _beside_its_code(self, name: str, change: ModelChange | None) -> ModelChange | None:
        """With its new settings, or a changed table that it may read undeclared."""
        settings = changed_settings(self.base[name], self.head[name])
        settings += ["table"] if name in self._moved else []
        if settings:
            update: dict[str, object] = {"how": "edited", "settings": tuple(settings)}
        elif origin := self.unseen.get(name):
            update = {"assumed": f"it may read {origin} without depending on it"}
            update |= {} if change else {"through": (origin,)}
        else:
            return change
        for side in self._sides:
            side.inlined.discard(name)
        change = change or ModelChange(how="reached")
        return change.model_copy(update=update | {"diff": change.diff | ANY_ROWS})

    def _changed_parents(self, name: str) -> tuple[str, ...]:
        return tuple(filter(self.changes.__contains__, self.head[name].parents))

    def _relisted(self, name: str) -> ModelChange | None:
        """A source for which the project now lists other columns."""
        listed = (side.models[name].columns or () for side in self._sides)
        old, new = (tuple(map(str.casefold, columns)) for columns in listed)
        if not (self.head[name].is_source and old and new and {*old} != {*new}):
            return None
        self._old.names[name], self._new.names[name] = old, new
        return ModelChange(how="edited", diff=SqlDiff(columns=_added_or_removed(old, new)))

    def _reached(self, name: str) -> ModelChange | None:
        """What its parents' changes can do to it, by the columns that it reads."""
        rows, columns, through = False, dict[str, ColumnChange](), list[str]()
        quotes, assumed = list[Quote](), None
        for drifting, kind in self._changed_inputs(name):
            found = self.what_if.evidence.find(name, drifting)
            # A join that repeated rows in the base may read no column of the table.
            was_not_unique = drifting.table in self._new_keys
            if not (found.reach or was_not_unique):
                continue
            rows |= found.reach.rows or was_not_unique
            for column in () if drifting.column is None and rows else found.reach.columns:
                columns[column] = kind if column == drifting.column else "changed"
            through.append(drifting.table)
            quotes += (each.quote for each in found.candidates[:1] if each.is_in_source)
            assumed = assumed or found.unreadable
        if not through:
            return None
        return ModelChange(
            how="reached",
            diff=SqlDiff(rows=rows, columns=dict(sorted(columns.items()))),
            through=tuple(dict.fromkeys(through)),
            quotes=tuple(sorted(dict.fromkeys(quotes), key=lambda quote: quote.use == "select")),
            assumed=assumed,
        )

    def _changed_inputs(self, name: str) -> Iterator[tuple[Input, ColumnChange]]:
        for parent in filter(self.changes.__contains__, self.head[name].parents):
            diff = self.changes[parent].diff
            for column, kind in diff.columns.items():
                if kind != "added" or not self.head[name].is_source:  # a dashboard cannot show it
                    yield Input(parent, column), kind
            if diff.rows:
                yield Input(parent, None), "changed"

    def _by_its_sql(
        self, name: str, reached: ModelChange | None, *, is_edited: bool
    ) -> ModelChange | None:
        """Compare what its two versions mean, as a name in it may stand for another column now."""
        definitions = [side.models[name].definition for side in self._sides]
        change = reached or ModelChange(how="reached", through=self._changed_parents(name))
        change = change.model_copy(update={"how": "edited"} if is_edited else {})
        if not all(each.is_all_sql for each in definitions):
            why = why_not_compared(self.base[name], self.head[name]) if is_edited else None
            return change.model_copy(update={"diff": ANY_ROWS, "assumed": why}) if why else reached
        try:
            diff = signed_diff(name, *self._sides)
        except Exception as error:  # noqa: BLE001 - sqlglot raises more than its own errors
            return self._unsigned(name, change, reached, error)
        self._signed.add(name)
        old, new = (side.names[name] for side in self._sides)
        is_reordered = [c for c in old if c in new] != [c for c in new if c in old]
        if not (diff or is_reordered):
            return None
        return change.model_copy(
            update={"diff": diff, "is_reordered": is_reordered, "assumed": None}
        )

    def _unsigned(
        self, name: str, change: ModelChange, reached: ModelChange | None, error: Exception
    ) -> ModelChange | None:
        """For SQL that has no signature, such as a PIVOT, or that names a missing column."""
        if isinstance(error, MissingColumnError):
            was_there = self._old.can_sign(name)
            if breakage := self._breaks.of_missing(name, error.column, was_there=was_there):
                return change.model_copy(update={"diff": ANY_ROWS, "breaks": (breakage,)})
        is_rewritten = False
        with suppress(Exception):
            is_rewritten = self._old.syntax(name) == self._new.syntax(name)
        parents = (self.changes[parent] for parent in self._changed_parents(name))
        is_by_position = "*" in self._new.queries(name)[0] and any(p.is_reordered for p in parents)
        if (is_rewritten or change.how == "reached") and not (reached or is_by_position):
            return None
        old, new = (self._unsigned_columns(side, name) for side in self._sides)
        columns: dict[str, ColumnChange] = {}
        if old and new:
            self._old.names[name], self._new.names[name] = old, new
            columns = _added_or_removed(old, new)
        if reached and (is_rewritten or change.how == "reached") and not is_by_position:
            return reached.model_copy(update={"diff": SqlDiff(columns=columns) | reached.diff})
        why = "its SQL is of a form whose two versions cannot be compared"
        why = str(error) if isinstance(error, MissingColumnError) else why
        if isinstance(error, SqlglotError):
            why = "its SQL does not parse"
            if isinstance(self._old.logic(name), Logic):
                breaks = (Breakage(what="", is_sure=False, kind="syntax"),)
                change = change.model_copy(update={"breaks": breaks})
        return change.model_copy(
            update={"diff": SqlDiff(rows=True, columns=columns), "assumed": why}
        )

    def _unsigned_columns(self, side: SignedSide, name: str) -> tuple[str, ...] | None:
        return logic.columns if isinstance(logic := side.logic(name), Logic) else None

    def _only_in(self, side: SignedSide, name: str) -> ModelChange:
        """A model that was added or removed."""
        how: Literal["added", "removed"] = "added" if side is self._new else "removed"
        side.take_in(name)
        self._signed |= side.names.keys() & {name}
        columns = {c: how for c in side.names.get(name, ()) if c != "*"}
        return ModelChange(how=how, diff=SqlDiff(rows=True, columns=columns))

    def _may_have_new_keys(self, name: str) -> bool:
        if name not in self.base or not (keys := self.what_if.analyzer.as_parent(name).keys):
            return False
        if not self._new_keys.isdisjoint(self.head[name].parents):
            return True
        if self.changes[name].how == "reached":
            return False
        logic = self._old.logic(name) if self.base[name].definition.queries else None
        return not (isinstance(logic, Logic) and self.base[name].is_whole and keys <= logic.keys)

    def _unseen_readers(self) -> Iterator[tuple[str, str]]:
        changed = self.changes.keys() & self.head.keys()
        known = {name for name in changed if self.changes[name].diff.rows} | self.unseen.keys()
        for origin in sorted(name for name in changed if not self._changed_parents(name)):
            readers = self.what_if.analyzer.graph_below(origin).dependants(origin)
            for reader in {*readers} - {*self._graph.dependants(origin)} - known:
                yield reader, origin


def _added_or_removed(old: Sequence[str], new: Sequence[str]) -> dict[str, ColumnChange]:
    changed = (column for column in (*old, *new) if (column in old) != (column in new))
    return {column: "removed" if column in old else "added" for column in changed}
