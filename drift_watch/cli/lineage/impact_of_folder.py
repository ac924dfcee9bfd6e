"""The impact of a repair on a folder of SQL over a DuckDB file."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import duckdb

from drift_watch.cli.lineage.project_sources import read_only_database
from drift_watch.cli.output import console, show_line
from drift_watch.core.documents.blocks import Span
from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.catalog import WarehouseCatalog
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import NO_SOURCE, LineageGraph, LineageNode, given
from drift_watch.lineage.impact.chain import Chain
from drift_watch.lineage.impact.comparison import Estimator
from drift_watch.lineage.impact.repair import AppliedRepair, Repair, checked_expression, repaired
from drift_watch.lineage.impact.result import Budget, Effect, in_words
from drift_watch.lineage.sql_folder import over_tables
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter


def measure_folder(
    folder: Path, database: Path, subject: str, expression: str, seconds: float
) -> tuple[dict[str, Effect], list[str]]:
    """The effect on each affected model, and the dependants that are clear."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    expression = checked_expression(expression, "duckdb")
    with read_only_database(database, seconds) as adapter:
        stored = list(_tables_in(adapter))
        catalog = WarehouseCatalog.of({}, adapter.functions(), (), "duckdb")
        what_if = WhatIf(LineageGraph(over_tables(folder, stored, "duckdb", Cache({})), catalog))
        graph, (origin, column) = what_if.graph, what_if.split(subject)
        affected = graph.upstream_first(what_if.trace(subject).affected)
        built = {node.name.casefold() for node in stored if len(node.table) == 1}
        unbuilt = {n.name for n in graph if n.is_whole and n.name.casefold() not in built}
        if (table := adapter.find(("main", *graph[origin].table)[-2:])) is None:
            problem = f"{database} has no table {origin}. Repair a column of a table that it has."
            raise DriftWatchError(problem)
        repair = Repair(column=column, expression=expression)
        repaired_origin = _repaired_table(table, repair, subject)
        chain = Chain(graph, origin, {*affected, *unbuilt})
        estimator = Estimator(adapter, chain, repaired_origin, Budget(seconds))
        with console(stderr=True).status("Evaluating") as status:
            effects = {}
            for number, model in enumerate(affected, start=1):
                status.update(f"Evaluating model {number} of {len(affected)}")
                effects[model] = estimator.effect_on(model)
    return effects, graph.upstream_first(graph.descendants(origin) - set(affected))


def print_effects(effects: Mapping[str, Effect], clear: Sequence[str]) -> None:
    show_line(Span("These figures are estimates, based on your repair.", "faint"))
    for name, effect in effects.items():
        for difference in effect.changed:
            show_line(Span(name, "strong"), Span(f": {in_words(difference, effect.counts)}"))
    if same := [n for n, effect in effects.items() if effect.differences and not effect.changed]:
        show_line(Span("Checked and unchanged", "good"), Span(f": {', '.join(same)}."))
    for name, effect in effects.items():
        if effect.not_measured:
            show_line(
                Span("Not measured", "alarm"), Span(f": {name}, because {effect.not_measured}.")
            )
    if clear:
        show_line(Span(f"Clear, and not evaluated: {', '.join(clear)}.", "faint"))
    if not effects:
        show_line(Span("No model uses that column."))


def _tables_in(adapter: DuckDBAdapter) -> Iterator[LineageNode]:
    """A view may stand between a source and a model, so its SQL is followed too."""
    query = "select schema_name, view_name, sql from duckdb_views() where not internal"
    views = {(schema, name): sql for schema, name, sql in adapter.connection.sql(query).fetchall()}
    tables = {name[-2:]: columns for name, columns in adapter.tables([]).items()}
    uses = Counter(name.casefold() for _, name in tables)
    for (schema, name), columns in tables.items():
        table = (name,) if schema == "main" else (schema, name)
        view = views.get((schema, name))
        yield LineageNode(
            name=name if uses[name.casefold()] == 1 else ".".join(table),
            table=table,
            code=given(Sql(view, f"the view {name}") if view else NO_SOURCE),
            columns=tuple(column.name for column in columns),
            is_external=not view,
        )


def _repaired_table(table: Relation, repair: Repair, subject: str) -> str:
    """SQL for the repaired table. It is run once, as a failure here is the user's mistake."""
    try:
        query = repaired(table, [AppliedRepair(repair)])
        column = table.adapter.dialect.quote(repair.column or "")
        table.adapter.execute(f"select count({column}) from ({query})")
    except duckdb.Error as error:
        raise DriftWatchError(f"The repair of {subject} fails. {describe(error)}") from None
    return query
