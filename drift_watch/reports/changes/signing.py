"""Sign both versions of a model's SQL, over what each version of the project gives it to read.

An edited parent counts as a CTE would, so logic that only moves between models changes nothing.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import MAX_CHARACTERS, Sql
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.logic import Logic, Unreadable
from drift_watch.lineage.sql.edits import SqlDiff, compared
from drift_watch.lineage.sql.model import read_sql
from drift_watch.lineage.sql.relation import OutputColumn, QueryResult
from drift_watch.lineage.sql.signatures import Signer
from drift_watch.lineage.sql.signed import NONE, Signature, SignedQuery, digest
from drift_watch.lineage.sql.tables import Parent
from drift_watch.lineage.versions import ProjectVersion
from drift_watch.reports.changes.versions import neutral_queries, neutral_table

Side = Literal["base", "head"]
SIDES: tuple[Side, Side] = ("base", "head")


@dataclass
class SignedSide:
    """One version of the project. Models are given to it upstream first."""

    side: Side
    models: ProjectVersion
    analyzer: ColumnAnalyzer  # of the head
    diffs: Mapping[str, SqlDiff]  # of the models that have changed so far
    new_keys: set[str]  # the models whose unique keys the base may lack
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # of columns, where signed
    inlined: set[str] = field(default_factory=set)  # the models that count as their SQL

    def __post_init__(self) -> None:
        self.queries = cache(lambda name: neutral_queries(self.models[name], self.models))
        self._table = cache(self._as_table)

    def signed(
        self, name: str, branch: int, *, exact: bool, own: SqlDiff | None = None
    ) -> SignedQuery:
        """`own` is how its earlier rows may differ, for a model that reads them."""
        model, queries = self.models[name], self.queries(name)
        tables = {parent: self._table(parent, exact) for parent in self._parents_of(name)}
        parents = self._as_parents(*tables)
        if not model.is_whole:
            tables[name] = self._opaque(name, own or SqlDiff(), ("*",))
            parents += self._as_parents(name)
        if max(map(len, queries)) > MAX_CHARACTERS:
            raise NotUnderstoodError(f"its SQL is longer than {MAX_CHARACTERS:,} characters")
        signer = Signer(model.definition.dialect, parents, tables, tells_sources=exact)
        return signer.read(queries[min(branch, len(queries) - 1)])

    def reads_itself(self, name: str) -> bool:
        return ".".join(neutral_table(self.models[name])[:1]) in " ".join(self.queries(name))

    def take_in(self, name: str) -> None:
        """Sign a model that only this side has, if that can be done."""
        if self.models[name].definition.is_all_sql:
            with suppress(Exception):  # sqlglot raises more than its own errors
                self.names[name] = self.signed(name, 0, exact=True).names
                self.inlined |= {name} if self.models[name].is_whole else set()

    def can_sign(self, name: str) -> bool:
        with suppress(Exception):  # sqlglot raises more than its own errors
            return bool(self.signed(name, 0, exact=True))
        return False

    def syntax(self, name: str) -> list[object]:
        """Its queries, apart from their layout."""
        dialect = self.models[name].definition.dialect
        return [Signer(dialect, ()).unresolved(sql) for sql in self.queries(name)]

    def logic(self, name: str) -> Logic | Unreadable:
        """Of its full build, as the lineage reads it."""
        code = Sql(self.queries(name)[0], "", self.models[name].definition.dialect)
        try:
            parents = self._as_parents(*self._parents_of(name))
            return read_sql(code, parents, self._as_parents(name)[0]._replace(columns=None))
        except Exception:  # noqa: BLE001 - code that would not run can trip the parser
            return Unreadable("its SQL cannot be read")

    def columns_of(self, name: str) -> tuple[str, ...]:
        """In lower case. `*` stands for any that are not known."""
        if name in self.names:
            return self.names[name]
        known = self.analyzer.columns_of(name) if name in self.analyzer.graph else None
        return tuple(map(str.casefold, known or ("*",)))

    def _parents_of(self, name: str) -> list[str]:
        return [parent for parent in self.models[name].parents if parent in self.models]

    def _as_parents(self, *names: str) -> list[Parent]:
        found: list[Parent] = []
        for model in (self.models[name] for name in names):
            columns = self.columns_of(model.name)
            listed, keys = None if "*" in columns else columns, self._keys(model.name)
            tables = dict.fromkeys((neutral_table(model), model.table))
            found += (Parent(model.name, table, listed, keys) for table in tables)
        return found

    def _keys(self, name: str) -> frozenset[frozenset[str]]:
        is_known = name in self.analyzer.graph and name not in self.new_keys
        return self.analyzer.as_parent(name).keys if is_known else frozenset()

    def _as_table(self, name: str, exact: bool) -> SignedQuery:
        if name in self.inlined:
            return self.signed(name, 0, exact=exact)._replace(order=NONE)
        table = self._opaque(name, self.diffs.get(name, SqlDiff()), self.columns_of(name))
        key = min(map(sorted, self._keys(name)), default=())
        flows = [flow for column in key for flow in table.columns.lookup(column)]
        return table._replace(key=tuple(flows) if len(flows) == len(key) else ())

    def _opaque(self, name: str, diff: SqlDiff, columns: tuple[str, ...]) -> SignedQuery:
        """A table of which only this is known: what in it can differ between the two sides."""
        lacking = "added" if self.side == "base" else "removed"

        def sign(column: str) -> Signature:
            change = diff.columns.get(column)
            return NONE if change == lacking else digest(name, column, change and self.side)

        names = dict.fromkeys((*columns, *diff.columns))
        fields = tuple(OutputColumn(column, flow) for column in names if (flow := sign(column)))
        result = QueryResult(fields, unlisted=sign if "*" in names else None)
        return SignedQuery(result, digest(name, diff.rows and self.side))


def signed_diff(name: str, *sides: SignedSide) -> SqlDiff:
    """Raises if either side cannot be signed. Afterwards both know the model's columns."""

    def both(branch: int, own: SqlDiff, exact: bool) -> list[SignedQuery]:
        return [side.signed(name, branch, exact=exact, own=own) for side in sides]

    models, branches = (
        [side.models[name] for side in sides],
        max(len(s.queries(name)) for s in sides),
    )
    definition, diff, own = models[-1].definition, SqlDiff(), None
    # Each load of an incremental model builds on the last, so its changes can spread.
    while own is None or (branches > 1 and own != diff):
        own = diff
        for branch in range(branches):
            diff |= compared(partial(both, branch, own), definition.dialect)
    for side, signed in zip(sides, both(0, SqlDiff(), True), strict=True):
        side.names[name] = signed.names
        side.inlined |= {name} if all(model.is_whole for model in models) else set()
    is_merged = any({"*", column} & {*definition.merged_on} for column in diff.columns)
    return diff | SqlDiff(rows=is_merged)
