"""What `drift-watch init` proposes for a project, and the config that says so."""

import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from drift_watch.config.loading import LoadedConfig
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.errors import describe
from drift_watch.core.periods import now
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.loading.resolve import ProjectResolver
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.orchestration.reading.warehouse import is_dbt
from drift_watch.warehouse.adapters.registry import target_of_resource

_LIKELY_FIRST = ("creat", "order", "event", "occur", "_at$", "date|day", "")
_UNLIKELY = re.compile("^(first|last)_|updat|modif|delet|birth|expir|until|_to$|end", re.IGNORECASE)
_STALE, _STATIC = timedelta(days=7), timedelta(days=60)
_MOST_EXAMINED = 200  # of the models; each is a query of the catalog


@dataclass
class ProposedTable:
    name: str
    time_column: str | None = None  # unless the asset declares one
    others: list[str] = field(default_factory=list)  # time columns that are less likely
    has_periods: bool = False
    latest: datetime | None = None
    problem: str | None = None


@dataclass
class Proposal:
    connection: dict[str, Any]
    has_warehouse: bool
    sql_folder: str | None
    tables: list[ProposedTable]
    timed: list[ProposedTable]  # the models downstream, for their time columns
    reports: list[str]

    @property
    def watched(self) -> list[ProposedTable]:
        return [table for table in self.tables if not self.why_left_out(table)] or self.tables

    def why_left_out(self, table: ProposedTable) -> str | None:
        """Why the table should not be watched, or None if it should."""
        newest = max((each.latest for each in self.tables if each.latest), default=None)
        if table.latest and newest and newest - table.latest > _STATIC:
            return f"it has had no rows since {table.latest:%Y-%m-%d}"
        if table.has_periods:
            return None
        untimed = "it has no time column, so every profile reads all of it"
        return "it could not be read" if table.problem else untimed


def propose(definitions: dg.Definitions, folder: Path) -> Proposal:
    """Look at a project's assets and tables, and propose what to watch and how to connect."""
    connection = _connection_in(definitions, folder)
    config = LoadedConfig(DriftWatchConfig.model_validate({"watch": "*", **connection}), folder)
    wrapped = ProjectResolver(config, definitions).resolve()
    graph = wrapped.project.graph
    roots = [name for name in wrapped.nodes if not graph[name].parents]
    leaves = sorted(n for n in wrapped.nodes if graph[n].parents and not _feeds_any(wrapped, n))
    with dg.DagsterInstance.ephemeral() as empty, AssetSource(wrapped, empty, None) as source:
        roots = sorted([name for name in roots if graph.dependants(name)] or roots)
        tables = [_examined(wrapped, source, name) for name in roots]
        below = graph.descendants(*(table.name for table in tables if table.has_periods))
        models = sorted(below & wrapped.nodes.keys(), key=lambda name: (name not in leaves, name))
        untimed = [name for name in models if not wrapped.project.tables[name].time_column]
        timed = [_examined(wrapped, source, n, is_watched=False) for n in untimed[:_MOST_EXAMINED]]
    sql_folder = _sql_folder(wrapped, folder)
    return Proposal(connection, wrapped.warehouse.exists, sql_folder, tables, timed, leaves)


def _feeds_any(wrapped: ProjectContext, name: str) -> bool:
    """Whether it has a dependant that is not a dbt metric."""
    dependants = wrapped.project.graph.dependants(name)
    kinds = (wrapped.dbt.resources.get(dependant) for dependant in dependants)
    return any(kind is None or kind.resource_type != "metric" for kind in kinds)


def _connection_in(definitions: dg.Definitions, folder: Path) -> dict[str, Any]:
    """The config keys that reach the warehouse. Empty if dbt's profile will do."""
    resources = dict(definitions.resources or {})
    if any(is_dbt(resource) for resource in resources.values()):
        return {}
    for key, resource in resources.items():
        kind = type(resource).__name__.lower()
        # Its settings name its warehouse. Their environment variables need not be set yet.
        if target_of_resource(resource, lambda _: ""):
            return {"warehouse": {"resource": key}}
        settings = vars(resource).values() if hasattr(resource, "__dict__") else ()
        if file := next((v for v in settings if type(v) is str and v.endswith(".duckdb")), None):
            return {"database": Path(os.path.relpath(file, folder)).as_posix()}
        if re.search("snowflake|postgres|spark", kind + key.lower()) and "iomanager" not in kind:
            return {"warehouse": {"resource": key}}
    files = [file.name for file in folder.glob("*.duckdb")]
    return {"database": files[0]} if len(files) == 1 else {}


def _examined(
    wrapped: ProjectContext, source: AssetSource, name: str, *, is_watched: bool = True
) -> ProposedTable:
    table, found = wrapped.project.tables[name], ProposedTable(name)
    columns = declared.schema(wrapped.nodes[name])
    times = [column.name for column in columns if re.search("date|time", column.type.lower())]
    try:
        if source.is_frame(table):
            found.has_periods = table.is_partitioned
            return found
        with source.relation(table) as relation:
            times = [column.name for column in relation.columns if column.kind == "time"]
            if is_watched and (column := table.time_column or next(iter(_ranked(times)), None)):
                found.latest = relation.latest_time(relation.time_column(column), "UTC", now())
    except Exception as error:  # noqa: BLE001 - a proposal is made from whatever can be seen
        found.problem = describe(error)
    if times and not table.time_column:
        found.time_column, *found.others = _ranked(times)
    found.has_periods = bool(table.time_column or found.time_column)
    return found


def _ranked(columns: list[str]) -> list[str]:
    def rank(name: str) -> tuple[bool, int]:
        likely = next(n for n, word in enumerate(_LIKELY_FIRST) if re.search(word, name.lower()))
        return bool(_UNLIKELY.search(name)), likely

    return sorted(columns, key=rank)


def _sql_folder(wrapped: ProjectContext, folder: Path) -> str | None:
    names = {node.key.path[-1] for n, node in wrapped.nodes.items() if n not in wrapped.dbt.nodes}
    folders = []
    for here, inner, files in os.walk(folder):
        inner[:] = [name for name in inner if not re.match(r"\.|venv|target|node_modules", name)]
        folders += [here] if any(f.endswith(".sql") and f[:-4] in names for f in files) else []
    common = os.path.commonpath(folders) if folders else None
    return common and Path(os.path.relpath(common, folder)).as_posix()


def as_yaml(proposal: Proposal, schema_file: str) -> str:
    """The proposal as the text of a config file, with comments."""
    lines = [f"# yaml-language-server: $schema={schema_file}"]
    lines += ["# `drift-watch doctor` checks this file, and what it names."]
    for section in (_connection, _watch, _tables, _reports):
        lines += ["", *section(proposal)]
    lines += ["", "# Who says whether a drift is a defect.", "# platform_owner: team:data-platform"]
    lines += ["", "# Data may look different on this country's public holidays.", "# country: US"]
    lines += ["", "# The base URL of the links in a note.", "# dagster_url: http://localhost:3000"]
    lines += ["", "# If runs execute on other machines, set DRIFT_WATCH_STORE to a Postgres URL."]
    return "\n".join([*lines, "store: sqlite:///.drift-watch/store.db", ""])


def _connection(proposal: Proposal) -> Iterator[str]:
    if database := proposal.connection.get("database"):
        yield f"database: {_text(database)}"
    elif warehouse := proposal.connection.get("warehouse"):
        yield from ("warehouse:", f"  resource: {_text(warehouse['resource'])}")
    elif proposal.has_warehouse:
        yield "# Tables are read through dbt's own profile."
    else:
        yield "# Assets that return pandas frames are read as they are. For tables, set one of:"
        yield from ("# database: warehouse.duckdb", "# warehouse: {resource: KEY}")
    if proposal.sql_folder:
        yield f"sql_folder: {_text(proposal.sql_folder)}"


def _watch(proposal: Proposal) -> Iterator[str]:
    yield from ("# The tables where data comes in. Any Dagster selection will do.", "watch:")
    watched = proposal.watched
    yield from (f"  - {_text(table.name)}" for table in watched)
    for table in (table for table in proposal.tables if table not in watched):
        yield f"  # - {_text(table.name)}  # {proposal.why_left_out(table)}"


def _tables(proposal: Proposal) -> Iterator[str]:
    lines = []
    for table in (*proposal.watched, *proposal.timed):
        is_stale = table.latest and now() - table.latest > _STALE
        lines += [f"  {_text(table.name)}:"] if table.time_column or is_stale else []
        if table.time_column:
            others = f"  # or {', '.join(map(_text, table.others))}" if table.others else ""
            lines.append(f"    time_column: {_text(table.time_column)}{others}")
        if is_stale:
            advice = f"Its last rows are from {table.latest:%F}. If no more are due, add:"
            lines += [f"    # {advice}", "    # due_hours: 8760"]
    yield "# Time columns, by which tables are cut into days. Those set here are guesses."
    yield from ["tables:", *lines] if lines else ["# tables: {orders: {time_column: created_at}}"]


def _reports(proposal: Proposal) -> Iterator[str]:
    yield "# The assets that people read. Each one's owner is asked before an incident is settled."
    yield "# These have no dependants. dbt's exposures and metrics count without being listed."
    yield "reports:"
    yield from (f"  - {_text(name)}" for name in proposal.reports)


def _text(value: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z_][\w/.-]*", value) and value.lower() != "null"
    return value if is_plain else json.dumps(value)
