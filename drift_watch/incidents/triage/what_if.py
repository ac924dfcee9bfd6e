"""The walk of a triage, for a drift that has not happened."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.decisions.actions import Thresholds
from drift_watch.incidents.decisions.rules import RuleDecider
from drift_watch.incidents.decisions.tree import Tree
from drift_watch.incidents.facts import Trace
from drift_watch.incidents.triage.evidence import AnalyzerEvidence
from drift_watch.incidents.triage.walk import Walk
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, Move, Reach, Unreadable
from drift_watch.lineage.sql.moves import type_for
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.privacy.lineage import PersonalLineage
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import stored_columns
from drift_watch.warehouse.privacy.reasons import Reason

_ColumnsByTable = Mapping[str, tuple[str, ...]]


class WhatIf:
    """Tells which models a change in a column would reach, by the rules alone."""

    def __init__(
        self,
        graph: LineageGraph,
        columns: _ColumnsByTable | None = None,
        cache: Cache | None = None,
    ) -> None:
        self.graph = graph
        self.analyzer = ColumnAnalyzer(graph, columns or {}, cache)
        self._tree = Tree(RuleDecider(), RuleDecider(), Thresholds())
        self.evidence = AnalyzerEvidence(self.analyzer)

    @classmethod
    def as_built(cls, tx: Transaction, graph: LineageGraph, cache: Cache | None = None) -> "WhatIf":
        """With the latest SQL and the columns that the store has."""
        return cls(as_built(tx, graph, latest_versions(tx)), stored_columns(tx), cache)

    def masking(self, tables: Mapping[str, Table], recognised: Mapping[Input, Reason]) -> "WhatIf":
        """Mask personal values in its quotes, as an incident does. `tables` gives the markings."""
        every = {node.name: tables.get(node.name) or Table(node.name) for node in self.graph}
        self.personal = PersonalLineage(self.graph, every, recognised, lambda: self.analyzer)
        self.evidence = AnalyzerEvidence(self.analyzer, is_personal=self.personal.is_personal_in)
        return self

    @cached_property
    def personal(self) -> PersonalLineage:
        """By names and lineage alone, unless `masking` has given more."""
        return self.masking({}, {}).personal

    def source_columns(self) -> list[str]:
        """Each source column as TABLE.COLUMN; without a schema, those documented or read."""
        return [
            f"{node.name}.{column}"
            for node in self.graph
            if not node.parents and not node.is_whole
            for column in self.analyzer.columns_of(node.name)
            or sorted(
                {*map(str.casefold, node.meanings), *self.analyzer.columns_read_of(node.name)}
            )
        ]

    def columns_of(self, table: str) -> tuple[str, ...] | None:
        return self.analyzer.columns_of(table)

    @property
    def models(self) -> list[str]:
        return [node.name for node in self.graph if node.parents or node.is_whole]

    def unreadable(self) -> dict[str, Unreadable]:
        """The models whose logic cannot be read, and why."""
        models = self.graph.upstream_first(self.models)
        return {model: why for model in models if (why := self.analyzer.why_unreadable(model))}

    def trace(self, name: str, moved: tuple[str, str] | None = None) -> Trace:
        """The verdicts if TABLE.COLUMN changed or, with `moved`, if one value became another."""
        table, column = self.split(name)
        moves = {}
        if moved and (kind := type_for(self.graph[table].types.get(column), *moved)):
            moves = {column: (Move.of(*moved, kind),)}
        return self.walk(table, Reach(columns=(column,), moves=moves))

    def walk(self, table: str, reach: Reach) -> Trace:
        graph = self.analyzer.graph_below(table)
        return Walk(graph, self.evidence, self._tree, table, reach, table).to_the_end()

    def reach_in(self, name: str, table: str, reach: Reach) -> Reach:
        """What a change in `table` can change in `name`, which is that table or one below it."""
        if name == table:
            return reach
        model = self.walk(table, reach).verdicts.get(name)
        return model.reach if model else Reach()

    def split(self, name: str) -> tuple[str, str]:
        """The table and the column that TABLE.COLUMN names, however it is quoted."""
        unquoted = re.sub(r'(?:^|(?<=\.))["`]([^"`]+)["`](?=\.|$)', r"\1", name)
        cuts = [position for position, letter in enumerate(unquoted) if letter == "."]
        for cut in reversed(cuts):
            if table := self._table(unquoted[:cut]):
                column, known = unquoted[cut + 1 :], self.analyzer.columns_of(table)
                if not column or (known and column.casefold() not in map(str.casefold, known)):
                    raise DriftWatchError(f"{table}: {unknown('column', column, known or ())}")
                return table, column.casefold()
        if not cuts and self._table(name):
            raise DriftWatchError(f"Name one of the columns of {name}: write {name}.COLUMN.")
        table = unquoted.rpartition(".")[0] or name
        raise DriftWatchError(unknown("table", table, (node.name for node in self.graph)))

    def _table(self, name: str) -> str | None:
        if name in self.graph:
            return name
        wanted = name.casefold()
        for names_of in (_own_names, _names_in_the_database):
            found = [n.name for n in self.graph if wanted in map(str.casefold, names_of(n))]
            if len(found) > 1:
                choices = " or ".join(found)
                raise DriftWatchError(f"{name!r} could be {choices}. Write one of those.")
            if found:
                return found[0]
        return None


def _own_names(node: LineageNode) -> tuple[str, ...]:
    return (node.name, *node.aliases)


def _names_in_the_database(node: LineageNode) -> tuple[str, ...]:
    return tuple(".".join(node.table[start:]) for start in range(len(node.table)))


class AffectedConsumer(NamedTuple):
    """An asset that a change would affect, with its owner and verdict."""

    name: str
    owner: str
    verdict: str


def concerned_by(
    project: Project, tables: Mapping[str, str], change: ContractDiff
) -> list[AffectedConsumer]:
    """The models that a change affects. `tables` gives the contract's object for each asset."""
    what_if = project.store.fetch(WhatIf.as_built, project.graph)
    verdicts: dict[str, str] = {}
    for asset, name in tables.items():
        is_only = len(change.old.schemas) == 1
        columns = {each.column for each in change.breaking if is_only or each.table in (None, name)}
        named = tuple(sorted(column.casefold() for column in columns if column))
        trace = what_if.walk(asset, Reach(rows=None in columns, columns=named))
        verdicts |= {model: trace.verdicts[model].verdict for model in trace.affected}
    return [AffectedConsumer(name, project.owner_of(name), verdicts[name]) for name in verdicts]
