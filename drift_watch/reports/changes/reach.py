"""Which models a change can alter, and how. It needs no warehouse."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from typing import Literal

from sqlglot.errors import SqlglotError

from drift_watch.core.records import Record
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import MAX_CHARACTERS, Declared
from drift_watch.lineage.logic import Input, Logic, Quote
from drift_watch.lineage.sql.edits import ColumnChange, SqlDiff, compared, is_only_respaced
from drift_watch.lineage.sql.signatures import MissingColumnError
from drift_watch.lineage.sql.syntax.known import EPHEMERAL
from drift_watch.lineage.sql.tables import tables_named_in, words_of
from drift_watch.lineage.versions import UNKNOWN, ModelVersion, ProjectVersion, table_in
from drift_watch.reports.changes.signing import SIDES, SignedSide
from drift_watch.reports.changes.versions import moved_sources

_ANY_ROWS = SqlDiff(rows=True)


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
    diff: SqlDiff = _ANY_ROWS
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
        self._removed = sorted(self.base.keys() - self.head.keys())
        for name in self._graph.upstream_first(self.head):
            for parent in self.base[name].parents if name in self.base else ():
                if parent in self._removed:
                    self._inline(self._old, parent)
            if change := self._change_in(name):
                self.changes[name], self._diffs[name] = change, change.diff
                if self._may_have_new_keys(name):
                    self._new_keys.add(name)
        for name in (name for name in self._removed if not self.base[name].is_source):
            self.changes[name] = self._only_in(self._old, name)

    def _change_in(self, name: str) -> ModelChange | None:
        if name not in self.base:
            change = None if self.head[name].is_source else self._only_in(self._new, name)
            return change and self._with_breaks(name, change)
        old, new = self.base[name].definition, self.head[name].definition
        is_edited, reached = self._is_edited(name), self._reached(name)
        parents = (self.changes.get(parent) for parent in self.head[name].parents)
        change = reached or self._relisted(name)
        if is_edited or any(parent and parent.reshapes for parent in parents):
            change = self._by_its_sql(name, reached, is_edited=is_edited)
        values = {
            k: (old.settings.get(k), new.settings.get(k)) for k in old.settings | new.settings
        }
        settings = sorted(k for k, (a, b) in values.items() if a != b and UNKNOWN not in (a, b))
        settings += ["table"] * (name in self._moved)
        self.not_compared += [name] * any(UNKNOWN in pair for pair in values.values())
        if settings or name in self.unseen:
            change = change or ModelChange(how="reached", through=(self.unseen.get(name, name),))
            update: dict[str, object] = {"diff": change.diff.model_copy(update={"rows": True})}
            if settings:
                update |= {"how": "edited", "settings": tuple(settings), "through": ()}
            else:
                update["assumed"] = f"it may read {self.unseen[name]} without depending on it"
            change = change.model_copy(update=update)
            for side in self._sides:
                side.inlined.discard(name)
        if self._is_renamed(name):
            change = change or ModelChange(how="edited", diff=SqlDiff())
            change = change.model_copy(update={"how": "edited", "is_renamed": True})
        if not change and (is_edited or old.written != new.written):
            self.rewritten.append(name)
        return self._with_breaks(name, change)

    def _relisted(self, name: str) -> ModelChange | None:
        """A source for which the project now lists other columns."""
        listed = (side.models[name].columns or () for side in self._sides)
        old, new = (tuple(map(str.casefold, columns)) for columns in listed)
        if not (self.head[name].is_source and old and new and {*old} != {*new}):
            return None
        self._old.names[name], self._new.names[name] = old, new
        return ModelChange(how="edited", diff=SqlDiff(columns=_added_or_removed(old, new)))

    def _is_renamed(self, name: str) -> bool:
        """Whether its table has another name. dbt's own models follow that by themselves."""
        old, new = (table_in(side.models[name].table[-1:]) for side in self._sides)
        is_a_table = not (self.head[name].is_source or EPHEMERAL in "".join((*old, *new)))
        schemas = {side.models[name].definition.schema_name for side in self._sides}
        return is_a_table and (old != new or len(schemas) > 1)

    def _is_edited(self, name: str) -> bool:
        models = self.base[name], self.head[name]
        old, new = (model.definition for model in models)
        pairs = zip_longest(self._old.queries(name), self._new.queries(name), fillvalue="")
        is_same_sql = all(is_only_respaced(*pair, new.dialect) for pair in pairs)
        if old.is_all_sql and new.is_all_sql:
            return not is_same_sql
        parts = ((old.source, new.source), (old.variables, new.variables))
        if any(a != b and None not in (a, b) for a, b in parts):
            return True
        if models[0].parents != models[1].parents and not all(m.is_source for m in models):
            return True
        # Each side may have been compiled for another branch of is_incremental().
        branches = {side.reads_itself(name) for side in self._sides}
        if old.queries and new.queries and new.written and len(branches) == 1:
            return not is_same_sql or old.written != new.written
        return any(None in pair for pair in parts)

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
            why = _why_not_compared(self.base[name], self.head[name]) if is_edited else None
            return change.model_copy(update={"diff": _ANY_ROWS, "assumed": why}) if why else reached
        try:
            if any(len(sql) > MAX_CHARACTERS for each in definitions for sql in each.queries):
                raise OverflowError
            diff = self._signed_diff(name)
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

    def _signed_diff(self, name: str) -> SqlDiff:
        """Each load of an incremental model builds on the last, so its changes can spread."""
        head, diff = self.head[name], SqlDiff()
        branches = range(max(len(side.queries(name)) for side in self._sides))
        while True:
            own = diff
            for branch in branches:
                diff |= compared(
                    lambda exact, branch=branch, own=own: [  # type: ignore[misc]
                        side.signed(name, branch, exact=exact, own=own) for side in self._sides
                    ],
                    head.definition.dialect,
                )
            if diff == own or len(branches) == 1:
                break
        names = [side.signed(name, 0, exact=True).names for side in self._sides]
        for side, own_names in zip(self._sides, names, strict=True):
            side.names[name] = own_names
            side.inlined |= {name} if head.is_whole and self.base[name].is_whole else set()
        keys = head.definition.merged_on
        is_merged = any("*" in keys or column in keys for column in diff.columns)
        return diff | _ANY_ROWS if is_merged else diff

    def _unsigned(
        self, name: str, change: ModelChange, reached: ModelChange | None, error: Exception
    ) -> ModelChange | None:
        """For SQL that has no signature, such as a PIVOT, or that names a missing column."""
        if isinstance(error, MissingColumnError) and (what := self._missing(name, error.column)):
            quote = self.what_if.evidence.line_naming(name, error.column)
            breaks = (Breakage(what=what, quote=quote),)
            return change.model_copy(update={"diff": _ANY_ROWS, "breaks": breaks})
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

    def _missing(self, name: str, column: str) -> str | None:
        """Its full name, unless only a catalog lacks it, which may be out of date."""
        if lost := self._lost(name).get(column):
            return str(lost)
        with suppress(Exception):  # then the base did not resolve either
            self._old.signed(name, 0, exact=True)
            if all(self.head[parent].definition.is_all_sql for parent in self.head[name].parents):
                return column
        return None

    def _unsigned_columns(self, side: SignedSide, name: str) -> tuple[str, ...] | None:
        return logic.columns if isinstance(logic := side.logic(name), Logic) else None

    def _only_in(self, side: SignedSide, name: str) -> ModelChange:
        """A model that was added or removed."""
        how: Literal["added", "removed"] = "added" if side is self._new else "removed"
        self._inline(side, name)
        columns = {c: how for c in side.names.get(name, ()) if c != "*"}
        return ModelChange(how=how, diff=SqlDiff(rows=True, columns=columns))

    def _inline(self, side: SignedSide, name: str) -> None:
        if side.models[name].definition.is_all_sql:
            with suppress(Exception):  # sqlglot raises more than its own errors
                side.names[name] = side.signed(name, 0, exact=True).names
                side.inlined |= {name} if side.models[name].is_whole else set()
                self._signed.add(name)

    def _changed_parents(self, name: str) -> tuple[str, ...]:
        return tuple(filter(self.changes.__contains__, self.head[name].parents))

    def _lost(self, name: str) -> dict[str, Input]:
        """The columns that its parents no longer have, by name."""
        return {
            column: Input(parent, column)
            for parent in self._changed_parents(name)
            for column, kind in self.changes[parent].diff.columns.items()
            if kind == "removed"
        }

    def _with_breaks(self, name: str, change: ModelChange | None) -> ModelChange | None:
        """With what it reads that is gone. Nothing is built below a model that fails."""
        breaks = [*self._lost_tables(name)]
        breaks += change.breaks or self._lost_columns(name, change) if change else ()
        breaks += self._unlike_its_contract(name, change) if change else ()
        parents = (p for p in self._changed_parents(name) if self.changes[p].fails)
        failing = next((self.changes[parent].blocked_by or parent for parent in parents), None)
        if not (breaks or failing):
            return change
        change = change or ModelChange(how="reached", through=self._changed_parents(name))
        update = {"diff": change.diff | _ANY_ROWS, "breaks": tuple(breaks), "blocked_by": failing}
        return change.model_copy(update=update)

    def _unlike_its_contract(self, name: str, change: ModelChange) -> Iterator[Breakage]:
        enforced = self.head[name].definition.enforced_columns
        for column, kind in change.diff.columns.items() if enforced else ():
            if kind == ("removed" if column in enforced else "added"):
                yield Breakage(what=column, kind="contract")

    def _lost_tables(self, name: str) -> Iterator[Breakage]:
        definition, parents = self.head[name].definition, self.head[name].parents
        for parent in (p for p in self._changed_parents(name) if self.changes[p].is_renamed):
            old = self.base[parent].table[-1]
            is_a_dashboard = self.head[name].is_source
            if is_a_dashboard or (
                not self.head[name].is_of_dbt
                and self.what_if.evidence.line_naming(name, old.casefold())
            ):
                yield Breakage(what=f"the table {old}", is_sure=False)
        for gone in self._removed if definition.queries else ():
            table, sql = self.base[gone].table[-1:], definition.queries[0]
            if table and (word := table[0].casefold()) in sql.casefold():
                named = {each[-1] for each in tables_named_in(sql, definition.dialect)}
                if word in named and all(self.head[p].table[-1:] != table for p in parents):
                    yield Breakage(what=gone, quote=self.what_if.evidence.line_naming(name, word))

    def _lost_columns(self, name: str, change: ModelChange) -> Iterator[Breakage]:
        """Those that it is seen to read or, if its code cannot be followed, may read."""
        code, evidence = self.what_if.analyzer.code_of(name), self.what_if.evidence
        text = " ".join([code.text if code else "", *self.head[name].definition.queries])
        is_signed = name in self._signed
        for column, lost in self._lost(name).items():
            if (is_signed and change.how != "reached") or (
                text.strip() and column not in words_of(text)
            ):
                continue
            found = evidence.find(name, lost)
            quotes = [
                each.quote for each in found.candidates if column in words_of(each.quote.text)
            ]
            if quotes or (not is_signed and (found.unreadable or found.candidates)):
                is_sure = bool(quotes) or isinstance(code, Declared)
                quote = next(iter(quotes), None) or evidence.line_naming(name, column)
                yield Breakage(what=str(lost), is_sure=is_sure, quote=quote)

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


def _why_not_compared(*versions: ModelVersion) -> str:
    definitions = [each.definition for each in versions]
    if any(each.is_of_dbt and each.definition.file.endswith(".sql") for each in versions):
        if not all(each.queries for each in definitions):
            return "dbt has not compiled both of its versions"
        return "only dbt can render the other branch of its is_incremental()"
    if any(each.source is None for each in definitions):
        return "one of its versions cannot be read"
    return "its code is not SQL, and so its two versions cannot be compared"
