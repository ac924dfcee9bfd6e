"""The project whose lineage a command reads: SQL files, dbt's artifacts, or Dagster's."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import duckdb

from drift_watch.cli.deployment import open_project
from drift_watch.cli.options import DEFAULT_CONFIG
from drift_watch.cli.output import console
from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.code import DIALECTS
from drift_watch.lineage.graph import LineageGraph, cycles_explained
from drift_watch.lineage.sql_folder import read_folder
from drift_watch.lineage.versions import ProjectVersion
from drift_watch.monitoring.project import Table
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.adapters.dbt_profile import dbt_option
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.reasons import marked_in_dbt

if TYPE_CHECKING:
    from drift_watch.orchestration.context import ProjectContext

T = TypeVar("T")


class ProjectSource(NamedTuple):
    definitions: str | None
    manifest: Path | None
    catalog: Path | None
    sql: Path | None
    schema: Path | None
    dialect: str | None
    config: Path | None = None


@dataclass
class OpenedProject:
    what_if: WhatIf
    defined: LineageGraph  # without the SQL that a store has saved
    context: "ProjectContext | None" = None  # of Dagster definitions
    dbt_folder: Path | None = None
    manifest: Path | None = None  # if that is what was given
    is_compiled: bool = False  # its dbt manifest is
    variables: Mapping[str, object] | None = None  # of its dbt project
    selectors: Mapping[str, str] = field(default_factory=dict)  # dbt's, for what it builds
    # Without definitions, those that dbt's meta or the config names, each with its folder.
    contracts: Mapping[str, tuple[str, Path]] = field(default_factory=dict)

    def version(self) -> ProjectVersion:
        from drift_watch.reports.changes.versions import version_of

        contracted = self.context.terms if self.context else self.contracts
        return version_of(self.defined, self.what_if.personal.tables, contracted)


@contextmanager
def opened(
    source: ProjectSource, *, is_for_diff: bool = False, beside: OpenedProject | None = None
) -> Iterator[OpenedProject]:
    """A diff reads each model as it is defined now. `beside` is the head, for opening its base."""
    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # each model's reason says as much
    place = source.sql or source.manifest or Path(str(source.definitions))
    if beside:  # a copy from git has another path each time
        place = (beside.dbt_folder or Path()) / "base"
    with _kept_cache(place) as cache:
        if source.sql and source.schema:
            graph = read_folder(source.sql, source.schema, source.dialect or "duckdb", cache)
            project = OpenedProject(WhatIf(graph, cache=cache).masking({}, {}), graph)
        elif source.manifest:
            project = _of_dbt(source, source.manifest, cache, is_for_diff, beside)
        else:
            project = _of_dagster(str(source.definitions), cache, is_for_diff)
        yield _with_config(project, source.config) if is_for_diff else project


def _with_config(project: OpenedProject, path: Path | None) -> OpenedProject:
    """Without definitions, the config still names the reports, contracts and personal columns."""
    if project.context or not (path or DEFAULT_CONFIG.exists()):
        return project
    from drift_watch.config.loading import load_config

    config, graph, what_if = load_config(path or DEFAULT_CONFIG), project.defined, project.what_if
    settings = config.settings

    def named(given: Mapping[str, T]) -> dict[str, T]:
        """An asset's key may have a prefix that its model's name lacks."""
        pairs = ((k if k in graph else k.rpartition("/")[2], each) for k, each in given.items())
        return {name: each for name, each in pairs if name in graph}

    reports, tables = named(settings.reports), named(settings.tables)
    nodes = (
        replace(node, is_report=True, owners=(report.owner,) if report.owner else node.owners)
        if (report := reports.get(node.name))
        else node
        for node in graph
    )
    graph, marked = LineageGraph(nodes, graph.catalog), dict(what_if.personal.tables)
    for name, table in tables.items():
        own = {c: each.sensitive for c, each in table.columns.items() if each.sensitive is not None}
        marked[name] = replace(marked[name], sensitive={**marked[name].sensitive, **own})
    contracts = {name: (t.contract, config.folder) for name, t in tables.items() if t.contract}
    what_if = WhatIf(graph, what_if.analyzer.stored_columns, what_if.analyzer.cache)
    contracts = {**project.contracts, **contracts}
    return replace(project, what_if=what_if.masking(marked, {}), defined=graph, contracts=contracts)


def read_only_database(database: Path, seconds: float) -> DuckDBAdapter:
    if not database.is_file():
        raise DriftWatchError(f"{database}: there is no such file.")
    try:
        return DuckDBAdapter(database, Limits(seconds=seconds))
    except duckdb.Error as error:
        raise DriftWatchError(f"{database} cannot be opened. {describe(error)}") from None


def completed(source: ProjectSource) -> ProjectSource:
    """With the project in the current folder, if none was named."""
    if source.dialect and source.dialect not in DIALECTS:
        raise DriftWatchError(f"--dialect: choose one of {', '.join(DIALECTS)}.")
    if bool(source.sql) != bool(source.schema):
        raise DriftWatchError("Give --sql and --schema together.")
    if source.catalog and not source.manifest:
        raise DriftWatchError("--catalog needs --manifest.")
    given = [kind for kind in (source.sql, source.manifest, source.definitions) if kind]
    if len(given) > 1:
        raise DriftWatchError("Give only one of --definitions, --manifest and --sql.")
    if given:
        return source
    if Path("dbt_project.yml").is_file() and not DEFAULT_CONFIG.exists():
        folder = Path(dbt_option("TARGET_PATH") or "target")
        manifest, catalog = folder / "manifest.json", folder / "catalog.json"
        if not manifest.is_file():
            raise DriftWatchError(f"There is no {manifest}. Run `dbt docs generate` first.")
        return source._replace(manifest=manifest, catalog=catalog if catalog.is_file() else None)
    from drift_watch.orchestration.inspection.locating import target_in

    if target := target_in(Path.cwd()):
        return source._replace(definitions=str(target))
    raise DriftWatchError(
        "There is no Dagster or dbt project here."
        " Give --definitions MODULE, --manifest FILE, or --sql DIR with --schema FILE."
    )


def _of_dbt(
    source: ProjectSource, path: Path, cache: Cache, is_for_diff: bool, head: OpenedProject | None
) -> OpenedProject:
    from drift_watch.lineage.dbt import artifacts
    from drift_watch.lineage.dbt.project import COMPILE, DbtProject, dialect_of

    manifest = artifacts.read_artifact(path, artifacts.Manifest)
    models = [r for r in manifest.nodes.values() if r.is_built_by_code and r.language == "sql"]
    uncompiled = sum(not model.compiled_code for model in models)
    if models and uncompiled == len(models) and not is_for_diff:
        raise DriftWatchError(
            f"{path}: it has no compiled SQL (`dbt parse` writes none). {COMPILE}"
        )
    if uncompiled and not is_for_diff:
        counts = f"There is no compiled SQL for {uncompiled} of {len(models)} models"
        console(stderr=True).print(f"{counts}. A model without it is assumed exposed. {COMPILE}")
    stored = artifacts.read_artifact(source.catalog, artifacts.Catalog) if source.catalog else None
    folder = _folder_of(path, manifest.metadata.project_name)
    if head and folder == head.dbt_folder:  # so the base's manifest comes from somewhere else
        folder = None
    variables = head.variables if head else None
    variables = artifacts.project_variables(folder) if folder else variables
    dialect = source.dialect or dialect_of(manifest)
    project = DbtProject(manifest, dialect, stored, variables=variables, folder=folder)
    with cycles_explained(f"{path}: these models"):
        graph = LineageGraph(project.nodes())
    what_if = WhatIf(graph, project.stored_columns, cache)
    given = {project.names[i]: r.settings.get("drift_watch") for i, r in project.resources.items()}
    return OpenedProject(
        what_if.masking({table.name: table for table in _marked(path, project.names)}, {}),
        graph,
        dbt_folder=folder,
        manifest=path / "manifest.json" if path.is_dir() else path,
        is_compiled=uncompiled < len(models),
        variables=variables,
        selectors=project.selectors,
        contracts={
            name: (str(meta["contract"]), folder or Path())
            for name, meta in given.items()
            if isinstance(meta, dict) and meta.get("contract")
        },
    )


def _folder_of(manifest: Path, project: str) -> Path | None:
    """The dbt project that it was made from: the nearest above it, or else the one here."""
    from drift_watch.lineage.dbt.artifacts import PROJECT_FILE, read_project_file

    folders = (*manifest.resolve().parents[:3], Path.cwd().resolve())
    return next(
        (f for f in folders if read_project_file(f / PROJECT_FILE).get("name") == project), None
    )


def _marked(path: Path, names: Mapping[str, str]) -> Iterator[Table]:
    """A column that is recognised by its name needs no marking, which would hide more."""
    document = json.loads((path / "manifest.json" if path.is_dir() else path).read_bytes())
    for unique_id, described in (document["nodes"] | (document.get("sources") or {})).items():
        marked = {c: True for c in marked_in_dbt(described) if not category_by_name(c)}
        if marked and unique_id in names:
            yield Table(names[unique_id], sensitive=marked)


def _of_dagster(target: str, cache: Cache, is_for_diff: bool) -> OpenedProject:
    from drift_watch.monitoring.compiled_sql import with_sql
    from drift_watch.monitoring.privacy.columns import recognised_columns
    from drift_watch.monitoring.records import stored_catalog, stored_columns

    context = open_project(target)
    project, store, dbt = context.project, context.project.store, context.dbt
    location = dbt.location or context.warehouse.dbt_location
    found = partial(
        OpenedProject,
        defined=project.graph,
        context=context,
        dbt_folder=location.project_dir if location else None,
        is_compiled=any(resource.compiled_code for resource in dbt.resources.values()),
    )
    if store.file and not store.file.exists():
        what_if = WhatIf(with_sql(project.graph, {}, {}), cache=cache)
        return found(what_if.masking(project.tables, {}))
    project = project if is_for_diff else context.full_project(None)
    with store.read() as tx:
        if is_for_diff:  # a table that is stored has the columns of the base
            graph = LineageGraph(with_sql(project.graph, {}, {}), stored_catalog(tx))
            columns = {n: c for n, c in stored_columns(tx).items() if n in graph}
            columns = {n: c for n, c in columns.items() if not graph[n].parents}
            what_if = WhatIf(graph, columns, cache)
        else:
            what_if = WhatIf.as_built(tx, project.graph, cache)
        return found(what_if.masking(project.tables, recognised_columns(tx, project)))


@contextmanager
def _kept_cache(project: Path) -> Iterator[Cache]:
    """It only saves time, so a file that cannot be read or written is done without."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    name = hashlib.sha256(os.fsencode(project.resolve())).hexdigest()[:16]
    file = home / "drift-watch" / f"{name}.json"
    entries: dict[str, str] = {}
    with suppress(OSError, ValueError, AttributeError):
        entries = {slot: str(text) for slot, text in json.loads(file.read_bytes()).items()}
    cache = Cache(entries)
    yield cache
    with suppress(OSError):
        if cache.fresh:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft = file.with_suffix(f".{os.getpid()}")
            draft.write_text(json.dumps(entries | cache.fresh))
            draft.replace(file)
