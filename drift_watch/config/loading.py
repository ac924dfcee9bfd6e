"""From a file or an object to a config that knows where each setting came from."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from dotenv import dotenv_values
from pydantic import BaseModel, ValidationError

from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.records import UnknownKeyError
from drift_watch.core.state.store import Store
from drift_watch.core.yaml_file import KeyPath, YamlOrigin, read_yaml
from drift_watch.incidents.decisions.actions import Thresholds

M = TypeVar("M", bound=BaseModel)

STORE_VARIABLE = "DRIFT_WATCH_STORE"
BRANCH_VARIABLE = "DRIFT_WATCH_BRANCH"
_SQLITE = "sqlite:///"


@dataclass(frozen=True)
class LoadedConfig:
    """The validated settings, and where they were read from."""

    settings: DriftWatchConfig
    folder: Path  # relative paths start here
    origin: YamlOrigin = field(default_factory=YamlOrigin)

    def path(self, given: Path) -> Path:
        return self.folder / given.expanduser()

    def open_store(self) -> Store:
        """The store of this deployment or branch. The environment overrides the config's URL."""
        url = self.settings.store
        if url.startswith(_SQLITE):
            url = f"{_SQLITE}{self.path(Path(url.removeprefix(_SQLITE)))}"
        url, production = os.environ.get(STORE_VARIABLE) or url, self.settings.deployment
        if branch := branch_name():
            return Store(url, f"{production}/{branch}", production)
        return Store(url, production)


def load_dotenv(*, overrides: bool = False) -> None:
    """Load the working directory's `.env`. Our own variables keep a value that they have."""
    for name, value in dotenv_values(".env").items():
        is_kept = name in os.environ and (not overrides or name.startswith("DRIFT_WATCH_"))
        if value is not None and not is_kept:
            os.environ[name] = value


def branch_name() -> str | None:
    """The name of this branch deployment, from DRIFT_WATCH_BRANCH or Dagster+, if it is one."""
    is_cloud_branch = os.environ.get("DAGSTER_CLOUD_IS_BRANCH_DEPLOYMENT", "") in ("1", "true")
    in_cloud = os.environ.get("DAGSTER_CLOUD_DEPLOYMENT_NAME", "branch")
    return os.environ.get(BRANCH_VARIABLE) or (in_cloud if is_cloud_branch else None)


def load_config(config: "str | os.PathLike[str] | DriftWatchConfig") -> LoadedConfig:
    """Read and validate a config file, or wrap a config object."""
    if isinstance(config, DriftWatchConfig):
        return LoadedConfig(config, Path.cwd())
    path = Path(config)
    document = read_yaml(path)
    origin = YamlOrigin(str(path), document.lines)
    settings = validated(DriftWatchConfig, _without_blanks(document.data), origin)
    return LoadedConfig(settings, path.resolve().parent, origin)


def load_thresholds(path: Path) -> Thresholds:
    """Read thresholds from a config, or from a file of only what goes under `thresholds`."""
    document = read_yaml(path)
    data, origin = document.data, YamlOrigin(str(path), document.lines)
    if isinstance(data, dict) and data.keys() & DriftWatchConfig.model_fields.keys():
        return validated(Thresholds, data.get("thresholds") or {}, origin, ("thresholds",))
    return validated(Thresholds, data, origin)


def validated(form: type[M], data: object, origin: YamlOrigin, within: KeyPath = ()) -> M:
    """Validate data as a model. The first mistake is raised with its file, line and key."""
    try:
        return form.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        place = (*first["loc"], cause.key) if isinstance(cause, UnknownKeyError) else first["loc"]
        raise origin.error((*within, *place), _explained(first)) from None


def _without_blanks(data: object) -> object:
    """A section whose entries are all commented out is as good as absent."""
    if not isinstance(data, dict):
        return data
    known = DriftWatchConfig.model_fields
    return {key: value for key, value in data.items() if value is not None or key not in known}


def _explained(error: Mapping[str, Any]) -> str:
    if error["type"] == "missing":
        return "this key is required."
    if error["type"] == "tuple_type":
        return "expected a list, such as [100, 300]."
    if error["type"] in ("model_type", "dict_type"):
        return "expected keys with values, one `key: value` per line."
    message = str(error["msg"]).removeprefix("Value error, ")
    return message[0].lower() + message[1:].rstrip(".") + ("" if message.endswith("?") else ".")
