"""The walk of a triage, for a drift that has not happened."""

from drift_watch.errors import DriftWatchError, unknown
from drift_watch.exposure.graph import Graph
from drift_watch.exposure.logic import Move, Reach
from drift_watch.exposure.sql.moves import text_value
from drift_watch.exposure.worker import Worker
from drift_watch.incidents.incident import Trace
from drift_watch.incidents.walk import Walk
from drift_watch.tree.decide import Tree
from drift_watch.tree.rules.decider import RuleDecider
from drift_watch.tree.thresholds import Thresholds


class WhatIf:
    def __init__(self, graph: Graph, dialect: str) -> None:
        self._graph = graph
        self._worker = Worker(graph, {}, dialect)
        self._tree = Tree(RuleDecider(), RuleDecider(), Thresholds())

    def source_columns(self) -> list[str]:
        return [
            f"{n.name}.{column}" for n in self._graph if n.is_external for column in n.columns or ()
        ]

    def unreadable(self) -> dict[str, str]:
        models = self._graph.upstream_first(n.name for n in self._graph if not n.is_external)
        return {model: why for model in models if (why := self._worker.why_unreadable(model))}

    def trace(self, name: str, moved: tuple[str, str] | None = None) -> Trace:
        table, column = self._split(name)
        moves = {}
        if moved and (kind := self._graph[table].types.get(column)):
            old, new = (f"{text_value(value)}::{kind}" for value in moved)
            moves = {column: (Move(old, new),)}
        walk = Walk(
            self._graph,
            self._worker,
            self._tree,
            table,
            Reach(columns=(column,), moves=moves),
            name,
        )
        while not walk.is_over:
            walk.gather_evidence()
            walk.decide_another_round()
        return walk.trace()

    def _split(self, name: str) -> tuple[str, str]:
        wanted = name.casefold()
        tables = [
            node.name for node in self._graph if wanted.startswith(f"{node.name.casefold()}.")
        ]
        if not tables:
            table = name.rpartition(".")[0] or name
            raise DriftWatchError(
                f"{unknown('table', table, (n.name for n in self._graph))} Write TABLE.COLUMN."
            )
        table = max(tables, key=len)
        column, known = wanted[len(table) + 1 :], self._worker.columns_of(table)
        if known is not None and column not in map(str.casefold, known):
            raise DriftWatchError(f"{table}: {unknown('column', name[len(table) + 1 :], known)}")
        return table, column
