"""What `drift-watch init` proposes for a project: what to watch, and how to connect."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg

from drift_watch.config.loading import LoadedConfig
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.inspection.survey import (
    ROWS_LOOKED_AT,
    Survey,
    survey,
    written_table,
)
from drift_watch.orchestration.inspection.time_columns import STALE
from drift_watch.orchestration.loading.resolve import ProjectResolver
from drift_watch.orchestration.reading.source import AssetSource


@dataclass
class Proposal:
    connection: dict[str, Any]
    has_warehouse: bool
    sql_folder: str | None
    tables: dict[str, Survey]  # of every asset
    watched: dict[str, str]  # each with the reason
    left_out: dict[str, str]
    reports: list[str]

    @property
    def unread(self) -> list[Survey]:
        return [self.tables[name] for name in self.watched if self.tables[name].problem]


def propose(loaded: ProjectContext, instance: dg.DagsterInstance, folder: Path) -> Proposal:
    """Look at a project's assets and tables."""
    connection, sql_folder = _connection_in(loaded, folder), _sql_folder(loaded, folder)
    graph = loaded.project.graph
    written = ((name, written_table(loaded, name)) for name in loaded.nodes)
    renamed = {n: ".".join(t) for n, t in written if t and t[-1] != graph[n].table[-1].casefold()}
    named = {name: {"table": table} for name, table in renamed.items()}
    settings = {"watch": "*", "sql_folder": sql_folder, "tables": named, **connection}
    config = LoadedConfig(DriftWatchConfig.model_validate(settings), folder)
    wrapped = ProjectResolver(config, loaded.definitions).resolve()
    with AssetSource(wrapped, instance, None) as source:
        tables = {name: survey(wrapped, source, name) for name in sorted(wrapped.nodes)}
    for name, table in renamed.items():
        tables[name].table = table
    _without_static_times(tables)
    below = graph.descendants(*(name for name, each in tables.items() if each.is_table))
    reports = sorted(n for n in below & tables.keys() if not _feeds_any(wrapped, n))
    watched, left_out = {}, {}
    for name, why in _worth_watching(wrapped, tables, reports).items():
        if not tables[name].has_periods and tables[name].rows == ROWS_LOOKED_AT:
            left_out[name] = "it is large and has no time column, so each profile would read it all"
        else:
            watched[name] = why
    for name in (n for n in tables if not (graph[n].parents or tables[n].is_table)):
        left_out[name] = "it does not seem to be a table or a frame"
    if not watched:
        watched, left_out = dict.fromkeys(left_out, "nothing better was found"), {}
    has_warehouse = any(map(wrapped.warehouse.places_of, wrapped.nodes.values()))
    return Proposal(connection, has_warehouse, sql_folder, tables, watched, left_out, reports)


def _worth_watching(
    wrapped: ProjectContext, surveys: dict[str, Survey], reports: list[str]
) -> dict[str, str]:
    """Where data comes in, the tables that it is joined to, and what reports are built from."""
    graph = wrapped.project.graph
    tables = {name for name, each in surveys.items() if each.is_table}
    sources = [name for name in sorted(tables) if not graph.ancestors(name) & tables]
    found = dict.fromkeys(filter(graph.dependants, sources), "data comes in here")
    found = found or dict.fromkeys(sources, "data comes in here")
    stored = {name for name in tables if not graph[name].is_live}

    def is_joined(name: str) -> bool:
        return any(len(graph[reader].parents) > 1 for reader in graph.dependants(name))

    for name in sorted({*found, *stored}):
        if surveys[name].rows is not None and not surveys[name].has_periods and is_joined(name):
            found[name] = "a dimension table"
    for report in (*reports, *(node.name for node in graph if node.is_report)):
        read = graph.ancestors(report, unless=stored - {report})
        for name in sorted(read & stored):
            found.setdefault(name, f"{report} reads it")
    return found


def _without_static_times(tables: dict[str, Survey]) -> None:
    """A table that stopped growing long before the others is compared as a whole."""
    newest = max((each.latest for each in tables.values() if each.latest), default=None)
    for each in tables.values():
        is_static = each.latest and newest and newest - each.latest > STALE
        if is_static and each.time_column and not each.is_partitioned:
            each.time_column, each.others, each.latest, each.has_periods = None, [], None, False


def _feeds_any(wrapped: ProjectContext, name: str) -> bool:
    """Whether it has a dependant that is not a dbt metric."""
    dependants = wrapped.project.graph.dependants(name)
    kinds = (wrapped.dbt.resources.get(dependant) for dependant in dependants)
    return any(kind is None or kind.resource_type != "metric" for kind in kinds)


def _connection_in(wrapped: ProjectContext, folder: Path) -> dict[str, Any]:
    """The config keys for the warehouse that most assets use. Empty if dbt's profile will do."""
    if wrapped.dbt.nodes:
        return {}
    steps = (node.assets_def for node in wrapped.nodes.values() if node.is_materializable)
    uses = Counter(key for step in steps for key in step.required_resource_keys)
    resources = wrapped.definitions.resources or {}
    for key in sorted(resources, key=uses.__getitem__, reverse=True):
        if key in wrapped.warehouse.of_resources:
            return {"warehouse": {"resource": key}}
        settings = getattr(resources[key], "__dict__", {}).values()
        if file := next((v for v in settings if type(v) is str and v.endswith(".duckdb")), None):
            return {"database": Path(os.path.relpath(file, folder)).as_posix()}
    files = [file.name for file in folder.glob("*.duckdb")]
    return {"database": files[0]} if len(files) == 1 else {}


def _sql_folder(wrapped: ProjectContext, folder: Path) -> str | None:
    names = {node.key.path[-1] for n, node in wrapped.nodes.items() if n not in wrapped.dbt.nodes}
    folders = []
    for here, inner, files in os.walk(folder):
        inner[:] = [name for name in inner if not re.match(r"\.|venv|target|node_modules", name)]
        folders += [here] if any(f.endswith(".sql") and f[:-4] in names for f in files) else []
    common = os.path.commonpath(folders) if folders else None
    return common and Path(os.path.relpath(common, folder)).as_posix()
