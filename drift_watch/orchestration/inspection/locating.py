"""Find the definitions that `dagster dev` or `dg dev` would load in a folder."""

import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.yaml_file import MAX_BYTES, read_yaml

_PLACES = {
    "python_module": "module_name",
    "python_package": "package_name",
    "python_file": "relative_path",
}


class Target(NamedTuple):
    """A module or a file, and the name of the definitions in it, if one is given."""

    place: str
    attribute: str = ""
    working_directory: Path = Path()  # from which its imports are found

    @classmethod
    def of(cls, text: str) -> "Target":
        """From `PLACE` or `PLACE:ATTRIBUTE`. `dg` looks for a module under `src`."""
        place, _, attribute = text.rpartition(":")
        is_named = place and attribute.isidentifier()
        home = Path("src" if dg_settings(Path()) and Path("src").is_dir() else "")
        return cls(place, attribute, home) if is_named else cls(text, "", home)

    def __str__(self) -> str:
        return ":".join(filter(None, (self.place, self.attribute)))


def target_here() -> Target:
    """The definitions of the project in the working directory. Raises if there is none."""
    if target := target_in(Path.cwd()):
        return target
    raise DriftWatchError(
        "There is no Dagster project here. Go to one, or give --definitions. In a dbt project, run"
        " `drift-watch init`."
    )


def target_in(folder: Path) -> Target | None:
    """The definitions that Dagster would load there. Raises if it would load several."""
    dg, tool = dg_settings(folder), _tool(folder, "dagster")
    if projects := [str(each.get("path")) for each in dg.get("workspace", {}).get("projects", ())]:
        raise DriftWatchError(
            f"This is a workspace. Go to one of its projects: {', '.join(projects)}."
        )
    found = _in_workspace_file(folder)
    modules = [tool.get("module_name"), *(each.get("name") for each in tool.get("modules", ()))]
    found = found or [*filter(None, [dg_target(folder)])]
    found = found or [Target(str(module)) for module in modules if module]
    if len(found) > 1:
        choices = ", ".join(map(str, found))
        raise DriftWatchError(f"Give --definitions, as one of these: {choices}.")
    if found:
        return found[0]
    return Target("definitions.py") if (folder / "definitions.py").is_file() else None


def dg_target(folder: Path) -> Target | None:
    """The definitions that `dg dev` would load there."""
    project = dg_settings(folder).get("project", {})
    if not (root := project.get("root_module")):
        return None
    return Target.of(str(project.get("code_location_target_module") or f"{root}.definitions"))


def dg_settings(folder: Path) -> dict[str, Any]:
    """The folder's settings for `dg`. Empty if it is no project or workspace of that tool."""
    return _toml(folder / "dg.toml") or _tool(folder, "dg")


def _tool(folder: Path, name: str) -> dict[str, Any]:
    return dict(_toml(folder / "pyproject.toml").get("tool", {}).get(name, {}))


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(file, MAX_BYTES)) if file.is_file() else {}
    except tomllib.TOMLDecodeError as error:
        raise DriftWatchError(f"{file}: {error}") from None


def _in_workspace_file(folder: Path) -> list[Target]:
    file = folder / "workspace.yaml"
    data = read_yaml(file).data if file.is_file() else None
    entries = data.get("load_from") if isinstance(data, dict) else None
    found = []
    for entry in (each for each in entries or () if isinstance(each, dict)):
        for kind, key in _PLACES.items():
            given = entry.get(kind)
            if isinstance(given, dict) and given.get(key):
                home = Path(given.get("working_directory") or "")
                found.append(Target(given[key], given.get("attribute") or "", home))
            elif isinstance(given, str):
                found.append(Target(given))
    return found
