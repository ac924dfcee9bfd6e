"""Which dependants of a table can be held, and what to do about the others."""

from collections.abc import Iterator
from typing import NamedTuple

import dagster as dg

from drift_watch.core.wording import listed
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.loading.declared import name_of


class Holdable(NamedTuple):
    table: str
    held: frozenset[str]
    same_step: list[str]
    graph_backed: list[str]
    is_dbt: bool

    def warnings(self) -> Iterator[str]:
        model = self.table.rpartition("/")[2]
        if self.same_step:
            split = (
                f' Split the build: one @dbt_assets(select="+{model}", ...) and another'
                f' @dbt_assets(exclude="+{model}", ...).'
                if self.is_dbt
                else " Split that step: build them in an asset of their own."
            )
            names = listed(self.same_step)
            yield f"{self.table} cannot hold {names}, as one step builds them all.{split}"
        if names := listed(self.graph_backed):
            yield f"{self.table} cannot hold {names}: a graph asset has no one op to guard."


def holdable(graph: AssetGraph, table: AssetNode) -> Holdable:
    own_step = table.assets_def.keys if table.is_materializable else set()
    below = dg.AssetSelection.assets(table.key).downstream(include_self=False).resolve(graph)
    held, same_step, graph_backed = list[str](), list[str](), list[str]()
    for node in sorted(map(graph.get, below), key=lambda node: node.key):
        if not node.is_materializable:
            continue
        is_op = isinstance(node.assets_def.node_def, dg.OpDefinition)
        (same_step if node.key in own_step else held if is_op else graph_backed).append(
            name_of(node.key)
        )
    is_dbt = "dagster_dbt/manifest" in table.metadata
    return Holdable(name_of(table.key), frozenset(held), same_step, graph_backed, is_dbt)
