"""Changes to the logic of models: new SQL that can give other results, or a new code version."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.code import Sql
from drift_watch.lineage.logic import EVERYTHING, Reach
from drift_watch.lineage.sql.edits import diff_sql
from drift_watch.monitoring.compiled_sql import COMPILED, CompiledSql
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import build_before, builds_since

_diff = lru_cache(maxsize=256)(diff_sql)


class Edit(NamedTuple):
    """A model's logic before and after: as SQL where that was saved, and else as code versions."""

    asset: str
    at: datetime  # when the first build with it began
    before: CompiledSql | str
    after: CompiledSql | str
    reach: Reach  # what can differ in its result


def edits_since(
    tx: Transaction, project: Project, names: Iterable[str], since: datetime
) -> list[Edit]:
    """For each of those models, what its edits since then amount to. Upstream comes first."""
    wanted, column = project.graph.upstream_first(names), tables.compiled.c
    is_new = column.asset.in_(wanted) & (column.at > since.timestamp())
    newer = COMPILED.find(tx, is_new, order_by=column.at)
    edits: list[Edit] = []
    for name in wanted:
        own = [each for each in newer if each.asset == name]
        older = (column.asset == name) & (column.at <= since.timestamp())
        before = own and COMPILED.find(tx, older, order_by=column.at.desc(), limit=1)
        edits += _of_sql(project, before[0], own) if before else _of_code(tx, name, since)
    return edits


def _of_sql(project: Project, before: CompiledSql, since: list[CompiledSql]) -> Iterator[Edit]:
    node, after = project.graph[before.asset], since[-1]
    # An incremental model compiles to other SQL in a full refresh.
    if node.keeps_history and before.template == after.template:
        return
    dialect = code.dialect if isinstance(code := node.code(), Sql) else "duckdb"
    if reach := _diff(before.sql, after.sql, dialect).reach:
        yield Edit(node.name, since[0].at, before, after, reach)


def _of_code(tx: Transaction, name: str, since: datetime) -> Iterator[Edit]:
    builds = [build for build in builds_since(tx, [name], since) if build.at > since]
    previous = build_before(tx, name, builds[0].at) if builds else None
    before, after = previous and previous.code_version, builds and builds[-1].code_version
    if before and after and before != after:
        first = next(build for build in builds if build.code_version != before)
        yield Edit(name, first.began, before, after, EVERYTHING)
