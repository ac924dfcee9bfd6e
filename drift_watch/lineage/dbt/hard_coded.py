"""Tables of the project that a model names without `ref` or `source`."""

import re
from collections.abc import Iterable, Mapping

from drift_watch.lineage.dbt.artifacts import Resource
from drift_watch.lineage.dbt.names import table_of
from drift_watch.lineage.sql.tables import tables_named_in

_QUALIFIED_TABLE = re.compile(
    r"""\b(?:from|join)\s+((?:["`]?[\w$-]+["`]?\.)+["`]?[\w$]+)""", re.IGNORECASE
)


def hard_coded_parents(resources: Mapping[str, Resource], dialect: str) -> dict[str, list[str]]:
    by_table: dict[tuple[str, ...], set[str]] = {}
    for unique_id, resource in resources.items():
        by_table.setdefault(_folded(table_of(resource)), set()).add(unique_id)
    found: dict[str, list[str]] = {}
    for unique_id, resource in resources.items():
        sql = resource.compiled_code or resource.raw_code
        for name in _QUALIFIED_TABLE.findall(sql):
            table = _folded(re.sub('["`]', "", name).split("."))
            named = by_table.get(table, set()) - {unique_id, *resource.depends_on.nodes}
            named = named and named - _pasted_in(resource, resources)
            # It may have been in a comment.
            if named and any(table[-1] == each[-1] for each in tables_named_in(sql, dialect)):
                upstream = [p for p in sorted(named) if not _feeds(unique_id, p, resources, found)]
                found.setdefault(unique_id, []).extend(upstream)
    return found


def _pasted_in(resource: Resource, resources: Mapping[str, Resource]) -> set[str]:
    """The parents of the ephemeral models whose SQL is part of its own."""
    seen, pending = set[str](), list(resource.depends_on.nodes)
    while pending:
        parent = resources.get(pending.pop())
        if parent and parent.config.materialized == "ephemeral":
            pending += set(parent.depends_on.nodes) - seen
            seen.update(parent.depends_on.nodes)
    return seen


def _feeds(
    upstream: str, downstream: str, resources: Mapping[str, Resource], more: Mapping[str, list[str]]
) -> bool:
    seen, pending = set[str](), [downstream]
    while pending and upstream not in seen:
        resource = resources.get(current := pending.pop())
        parents = {*(resource.depends_on.nodes if resource else ()), *more.get(current, ())}
        pending += parents - seen
        seen |= parents
    return upstream in seen


def _folded(parts: Iterable[str]) -> tuple[str, ...]:
    return tuple(part.casefold() for part in parts)[-2:]
