"""Which dependants of a table can be held, and what to do about the others."""

from typing import NamedTuple

import dagster as dg

from drift_watch.core.wording import listed
from drift_watch.orchestration.compat import AssetGraph, AssetNode
from drift_watch.orchestration.loading.declared import is_of_dbt, name_of


class Holdable(NamedTuple):
    held: frozenset[str]
    warnings: list[str]  # about the dependants that cannot be held


def holdable(graph: AssetGraph, table: AssetNode) -> Holdable:
    """Sort the assets downstream of a table into those that a guard can hold, and the others."""
    own_step = table.assets_def.keys if table.is_materializable else set()
    below = dg.AssetSelection.assets(table.key).downstream(include_self=False).resolve(graph)
    built = sorted(key for key in below if graph.get(key).is_materializable)
    ops = {key for key in built if isinstance(graph.get(key).assets_def.node_def, dg.OpDefinition)}
    name, model, warnings = name_of(table.key), table.key.path[-1].rpartition("/")[2], []
    if same_step := listed(name_of(key) for key in built if key in own_step):
        split = (
            f'Split the build: one @dbt_assets(select="+{model}", ...) and another'
            f' @dbt_assets(exclude="+{model}", ...).'
            if is_of_dbt(table)
            else "Split that step: build them in an asset of their own."
        )
        warnings.append(f"{name} cannot hold {same_step}, as one step builds them all. {split}")
    if graphs := listed(name_of(key) for key in built if key not in ops and key not in own_step):
        warnings.append(f"{name} cannot hold {graphs}: a graph asset has no one op to guard.")
    return Holdable(frozenset(map(name_of, ops - own_step)), warnings)
