"""Tables of the project that a model names without `ref` or `source`."""

import re
from collections.abc import Iterable, Mapping

from drift_watch.lineage.dbt.artifacts import Resource
from drift_watch.lineage.dbt.names import table_of
from drift_watch.lineage.graph import reachable
from drift_watch.lineage.sql.tables import tables_named_in

_QUALIFIED_TABLE = re.compile(
    r"""\b(?:from|join)\s+((?:["`]?[\w$-]+["`]?\.)+["`]?[\w$]+)""", re.IGNORECASE
)


def hard_coded_parents(resources: Mapping[str, Resource], dialect: str) -> dict[str, list[str]]:
    by_table: dict[tuple[str, ...], set[str]] = {}
    for unique_id, resource in resources.items():
        by_table.setdefault(_folded(table_of(resource)), set()).add(unique_id)
    found: dict[str, list[str]] = {}

    def declared(unique_id: str) -> tuple[str, ...]:
        return resources[unique_id].depends_on.nodes if unique_id in resources else ()

    def parents(unique_id: str) -> list[str]:
        return [*declared(unique_id), *found.get(unique_id, ())]

    def pasted_in(unique_id: str) -> tuple[str, ...]:
        """An ephemeral model's SQL is part of its reader's, and so names its own parents there."""
        resource = resources.get(unique_id)
        return (
            declared(unique_id) if resource and resource.config.materialized == "ephemeral" else ()
        )

    for unique_id, resource in resources.items():
        sql = resource.compiled_code or resource.raw_code
        for name in _QUALIFIED_TABLE.findall(sql):
            table = _folded(re.sub('["`]', "", name).split("."))
            named = by_table.get(table, set()) - {unique_id, *declared(unique_id)}
            if not named:
                continue
            through_ephemerals = reachable(declared(unique_id), pasted_in)
            named -= through_ephemerals
            # It may have been in a comment.
            if named and any(table[-1] == each[-1] for each in tables_named_in(sql, dialect)):
                upstream = [p for p in sorted(named) if unique_id not in reachable([p], parents)]
                found.setdefault(unique_id, []).extend(upstream)
    return found


def _folded(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in parts)[-2:]
