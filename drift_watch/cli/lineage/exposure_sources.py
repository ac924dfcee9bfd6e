"""The project that `drift-watch exposure` is about: SQL files, dbt's artifacts, or Dagster's."""

import hashlib
import json
import logging
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from drift_watch.cli.deployment import open_project
from drift_watch.cli.options import DEFAULT_CONFIG
from drift_watch.cli.output import console
from drift_watch.core.errors import DriftWatchError
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.cache import Cache
from drift_watch.lineage.code import DIALECTS
from drift_watch.lineage.graph import LineageGraph, cycles_explained
from drift_watch.lineage.sql_folder import read_folder
from drift_watch.monitoring.project import Table
from drift_watch.warehouse.adapters.dbt_profile import dbt_option
from drift_watch.warehouse.privacy.names import category_by_name
from drift_watch.warehouse.privacy.reasons import marked_in_dbt


class ProjectSource(NamedTuple):
    definitions: str | None
    manifest: Path | None
    catalog: Path | None
    sql: Path | None
    schema: Path | None
    dialect: str | None


@contextmanager
def opened(source: ProjectSource) -> Iterator[WhatIf]:
    logging.getLogger("sqlglot").setLevel(logging.ERROR)  # each model's reason says as much
    place = source.sql or source.manifest or Path(str(source.definitions))
    with _kept_cache(place) as cache:
        if source.sql and source.schema:
            graph = read_folder(source.sql, source.schema, source.dialect or "duckdb", cache)
            yield WhatIf(graph, cache=cache).masking({}, {})
        elif source.manifest:
            yield _of_dbt(source.manifest, source.catalog, source.dialect, cache)
        else:
            yield _of_dagster(str(source.definitions), cache)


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


def _of_dbt(path: Path, catalog: Path | None, dialect: str | None, cache: Cache) -> WhatIf:
    from drift_watch.lineage.dbt import artifacts
    from drift_watch.lineage.dbt.project import COMPILE, DbtProject, dialect_of

    manifest = artifacts.read_artifact(path, artifacts.Manifest)
    models = [r for r in manifest.nodes.values() if r.is_built_by_code and r.language == "sql"]
    uncompiled = sum(not model.compiled_code for model in models)
    if models and uncompiled == len(models):
        raise DriftWatchError(
            f"{path}: it has no compiled SQL (`dbt parse` writes none). {COMPILE}"
        )
    if uncompiled:
        counts = f"There is no compiled SQL for {uncompiled} of {len(models)} models"
        console(stderr=True).print(f"{counts}. A model without it is assumed exposed. {COMPILE}")
    stored = artifacts.read_artifact(catalog, artifacts.Catalog) if catalog else None
    target = path if path.is_dir() else path.parent
    variables = artifacts.project_variables(target.resolve().parent)
    project = DbtProject(manifest, dialect or dialect_of(manifest), stored, variables=variables)
    with cycles_explained(f"{path}: these models"):
        what_if = WhatIf(LineageGraph(project.nodes()), project.stored_columns, cache)
    return what_if.masking({table.name: table for table in _marked(path, project.names)}, {})


def _marked(path: Path, names: Mapping[str, str]) -> Iterator[Table]:
    """A column that is recognised by its name needs no marking, which would hide more."""
    document = json.loads((path / "manifest.json" if path.is_dir() else path).read_bytes())
    for unique_id, described in (document["nodes"] | (document.get("sources") or {})).items():
        marked = {c: True for c in marked_in_dbt(described) if not category_by_name(c)}
        if marked and unique_id in names:
            yield Table(names[unique_id], sensitive=marked)


def _of_dagster(target: str, cache: Cache) -> WhatIf:
    from drift_watch.monitoring.compiled_sql import with_sql
    from drift_watch.monitoring.privacy.columns import recognised_columns

    context = open_project(target)
    store = context.project.store
    if store.file and not store.file.exists():
        what_if = WhatIf(with_sql(context.project.graph, {}, {}), cache=cache)
        return what_if.masking(context.project.tables, {})
    project = context.full_project(None)
    with store.read() as tx:
        what_if = WhatIf.as_built(tx, project.graph, cache)
        return what_if.masking(project.tables, recognised_columns(tx, project))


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
