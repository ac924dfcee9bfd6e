"""For the command line: find the user's Dagster project, and load it as Dagster would."""

import os
import sys
import tomllib
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import dagster as dg

from drift_watch.config.loading import load_config
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.errors import DriftWatchError, describe
from drift_watch.core.yaml_file import read_yaml
from drift_watch.orchestration.compat.definitions import definitions_in
from drift_watch.orchestration.context import ProjectContext, wrapped_in
from drift_watch.orchestration.loading.resolve import ProjectResolver


def load_project(target: str) -> ProjectContext:
    """Import the user's project: a module or a file, with `:attribute` if it has several."""
    # dagster-dbt looks for dbt on the PATH, and this environment may not be activated.
    os.environ["PATH"] = f"{os.environ.get('PATH', '')}{os.pathsep}{Path(sys.executable).parent}"
    try:
        with redirect_stdout(sys.stderr):
            definitions = _chosen_definitions(target)
    except DriftWatchError:
        raise
    except Exception as error:  # noqa: BLE001 - it is the user's code
        if isinstance(error.__cause__, DriftWatchError):
            raise error.__cause__ from None
        raise DriftWatchError(f"{target} cannot be loaded: {describe(error)}") from None
    everything = load_config(DriftWatchConfig(watch=("*",)))
    return wrapped_in(definitions) or ProjectResolver(everything, definitions).resolve()


def _chosen_definitions(target: str) -> dg.Definitions:
    place, _, attribute = target.rpartition(":")
    if not (place and attribute.isidentifier()):
        place, attribute = target, ""
    found = definitions_in(place)
    name = attribute or ("defs" if "defs" in found or len(found) != 1 else next(iter(found)))
    if name not in found:
        others = f" It has {', '.join(found)}: write {place}:NAME." if found else ""
        raise DriftWatchError(f"{place} has no Definitions called {name}.{others}")
    chosen = found[name]
    return chosen if isinstance(chosen, dg.Definitions) else chosen()


def users_instance() -> dg.DagsterInstance:
    """Open the instance that DAGSTER_HOME names, or else an empty one."""
    try:
        has_home = os.environ.get("DAGSTER_HOME")
        return dg.DagsterInstance.get() if has_home else dg.DagsterInstance.ephemeral()
    except Exception as error:  # noqa: BLE001 - its storage may be of any kind
        raise DriftWatchError(f"DAGSTER_HOME cannot be opened: {describe(error)}") from None


def target_here() -> str:
    """The definitions of the project in the working directory. Raises if there is none."""
    if target := target_in(Path.cwd()):
        return target
    raise DriftWatchError(
        "There is no Dagster project here. Go to one, or give --definitions. In a dbt project, run"
        " `drift-watch init`."
    )


def target_in(folder: Path) -> str | None:
    """The definitions that `dagster dev` or `dg dev` would load there."""
    if (workspace := folder / "workspace.yaml").is_file():
        data = read_yaml(workspace).data
        entries = data.get("load_from") if isinstance(data, dict) else None
        targets = list(filter(None, map(_of_workspace, entries or ())))
        if len(targets) > 1:
            raise DriftWatchError(f"Give --definitions, as one of these: {', '.join(targets)}.")
        if targets:
            return targets[0]
    if (pyproject := folder / "pyproject.toml").is_file():
        try:
            tools = tomllib.loads(pyproject.read_text(encoding="utf-8-sig")).get("tool", {})
        except ValueError as error:
            raise DriftWatchError(f"{pyproject}: {error}") from None
        project = tools.get("dg", {}).get("project", {})
        module = tools.get("dagster", {}).get("module_name")
        if module := module or project.get("code_location_target_module"):
            return str(module)
        if root := project.get("root_module"):
            return f"{root}.definitions"
    return "definitions.py" if (folder / "definitions.py").is_file() else None


def _of_workspace(entry: Any) -> str | None:
    kinds = {"python_module": "module_name", "python_package": "package_name"}
    for kind, key in (kinds | {"python_file": "relative_path"}).items():
        given = entry.get(kind) if isinstance(entry, dict) else None
        if isinstance(given, dict):
            return ":".join(filter(None, (given.get(key), given.get("attribute"))))
        if given:
            return str(given)
    return None
