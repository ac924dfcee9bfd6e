"""Changes to the logic of models: new SQL that can give other results, or a new code version."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Sql
from drift_watch.lineage.logic import EVERYTHING, Reach, Unreadable
from drift_watch.lineage.sql.edits import diff_sql
from drift_watch.monitoring.compiled_sql import COMPILED, CompiledSql, as_built, latest_versions
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import (
    Materialization,
    build_before,
    builds_since,
    stored_columns,
)

_INSTANT = timedelta(microseconds=1)
_diff = lru_cache(maxsize=256)(diff_sql)


class Edit(NamedTuple):
    """A model's logic before and after: as SQL where that was saved, and else as code versions."""

    asset: str
    at: datetime  # when the first build with it began
    before: CompiledSql | str
    after: CompiledSql | str
    reach: Reach  # what can differ in its result
    last_at: datetime  # later than `at`, if it sums up several edits


def edits_since(
    tx: Transaction,
    project: Project,
    names: Iterable[str],
    since: datetime,
    until: datetime = ALL_TIME.end,
) -> list[Edit]:
    """For each of those models, what its edits since then amount to. Upstream comes first."""
    edits: list[Edit] = []
    column = tables.compiled.c
    for name in project.graph.upstream_first(names):
        # New SQL has no effect until the model is built with it.
        last = build_before(tx, name, since + _INSTANT)
        in_use = column.at <= (last.at if last else since).timestamp()
        newer = COMPILED.find(tx, column.asset == name, ~in_use, order_by=column.at)
        newer = [each for each in newer if each.at <= until]
        before = newer and COMPILED.find(
            tx, column.asset == name, in_use, order_by=column.at.desc(), limit=1
        )
        # A new store has no SQL from before then, so its first stands in for that.
        if len(versions := [*before, *newer]) > 1:
            edits += [*_of_sql(project, versions)] or _of_sql(project, _built(tx, versions, until))
        else:
            edits += (edit for edit in _of_code(tx, name, last, since) if edit.at <= until)
    return edits


def reach_of_edits(
    tx: Transaction,
    project: Project,
    name: str,
    as_of: datetime,
    until: datetime = ALL_TIME.end,
    ignored: Container[str] = (),
) -> Reach:
    """What edits can change in a table, if they had not come through to it by then."""
    edits = edits_not_in(tx, project, name, as_of, until)
    return reach_in(tx, project, name, [edit for edit in edits if edit.asset not in ignored])


def edits_not_in(
    tx: Transaction, project: Project, name: str, as_of: datetime, until: datetime = ALL_TIME.end
) -> list[Edit]:
    """The edits to a table and upstream that had not come through to it by then."""
    graph, since = project.graph, {name: as_of}
    models = graph.upstream_first({name, *graph.ancestors(name)})
    for model in reversed(models):
        build = build_before(tx, model, since[model] + _INSTANT)
        for parent in graph[model].parents:
            since[parent] = min(since.get(parent, as_of), build.at if build else since[model])
    return [e for model in models for e in edits_since(tx, project, [model], since[model], until)]


def reach_in(tx: Transaction, project: Project, name: str, edits: Iterable[Edit]) -> Reach:
    """What those edits can change in a table."""
    graph, reach = project.graph, defaultdict(Reach, {edit.asset: edit.reach for edit in edits})
    if reach:
        analyzer = ColumnAnalyzer(as_built(tx, graph, latest_versions(tx)), stored_columns(tx))
        for model in graph.upstream_first({name, *graph.ancestors(name)}):
            for drifting in [each for p in graph[model].parents for each in reach[p].inputs(p)]:
                usage = analyzer.read(model, drifting)
                reach[model] |= EVERYTHING if isinstance(usage, Unreadable) else usage.reach
    return reach[name]


def unseen_in(tx: Transaction, project: Project, name: str, edits: Iterable[Edit]) -> list[Edit]:
    """Those that reach a table, but no watched table above or below it, which would show them."""
    graph = project.graph
    watched = [*filter(project.is_watched, {*graph.ancestors(name), *graph.descendants(name)})]
    return [
        edit
        for edit in edits
        if reach_in(tx, project, name, [edit])
        and not any(reach_in(tx, project, each, [edit]) for each in watched)
    ]


def _built(tx: Transaction, versions: list[CompiledSql], until: datetime) -> list[CompiledSql]:
    """Without those that are only deployed. Until a revert is built, the table has the edit."""
    last = build_before(tx, versions[0].asset, until)
    return [versions[0], *(each for each in versions[1:] if last and each.at <= last.at)]


def _of_sql(project: Project, versions: list[CompiledSql]) -> Iterator[Edit]:
    before, after = versions[0], versions[-1]
    node = project.graph[before.asset]
    # An incremental model compiles to other SQL in a full refresh.
    if before is after or (node.keeps_history and before.template == after.template):
        return
    dialect = code.dialect if isinstance(code := node.code(), Sql) else "duckdb"
    if reach := _diff(before.sql, after.sql, dialect).reach:
        yield Edit(node.name, versions[1].at, before, after, reach, after.at)


def _of_code(
    tx: Transaction, name: str, last: Materialization | None, since: datetime
) -> Iterator[Edit]:
    before = last.code_version if last else None
    builds = builds_since(tx, [name], since + _INSTANT) if before else []
    after = builds[-1].code_version if builds else None
    if before and after and before != after:
        first = next(build for build in builds if build.code_version != before)
        yield Edit(name, first.began, before, after, EVERYTHING, builds[-1].began)
