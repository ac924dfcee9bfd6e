"""Open what a command is about: a deployment's store and config, or the Dagster project."""

import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from drift_watch.cli.options import DEFAULT_CONFIG
from drift_watch.core.errors import DriftWatchError

if TYPE_CHECKING:
    from drift_watch.config.schema import DriftWatchConfig
    from drift_watch.core.state.store import Store
    from drift_watch.orchestration.context import ProjectContext
    from drift_watch.orchestration.inspection.locating import Target
    from drift_watch.reports.coverage.outline import Outline


@dataclass(frozen=True)
class Deployment:
    store: "Store"
    settings: "DriftWatchConfig"
    options: tuple[str, ...]  # the flags that lead another command to the same store

    def with_dbt(self, outline: "Outline | None") -> "DriftWatchConfig":
        """The settings, with those from dbt's schema.yml that the sensor has stored."""
        from drift_watch.config.schema import TableSettings

        assets = outline.assets.items() if outline else ()
        given = {name: asset.dbt_settings for name, asset in assets if asset.dbt_settings}
        return self.settings.over({n: TableSettings.model_validate(s) for n, s in given.items()})


def program() -> str:
    """How to call drift-watch again: by its path, if its environment is not activated."""
    is_script = Path(sys.argv[0]).name == "drift-watch"
    return sys.argv[0] if is_script and not shutil.which("drift-watch") else "drift-watch"


def open_deployment(path: Path | None) -> Deployment:
    """Open the existing store that the config names, or that the environment does."""
    from drift_watch.config.loading import STORE_VARIABLE, LoadedConfig, load_config, load_dotenv
    from drift_watch.config.schema import DriftWatchConfig

    load_dotenv()
    if path or DEFAULT_CONFIG.exists():
        config = load_config(path or DEFAULT_CONFIG)
    elif os.environ.get(STORE_VARIABLE):
        config = LoadedConfig(DriftWatchConfig(watch=("*",)), Path.cwd())
    else:
        problem = f"There is no {DEFAULT_CONFIG} here. Give --config FILE, or set {STORE_VARIABLE}."
        raise DriftWatchError(problem)
    store = config.open_store()
    if store.file and not store.file.exists():
        raise DriftWatchError(
            f"There is no store at {store.file}. The sensor's first tick creates it, and so does"
            " `drift-watch rollout describe`."
        )
    return Deployment(store, config.settings, ("--config", str(path)) if path else ())


def open_project(definitions: "str | Target | None") -> "ProjectContext":
    """Load the given Dagster definitions, or those that Dagster would find in this folder."""
    from drift_watch.orchestration.inspection.locating import Target, target_here
    from drift_watch.orchestration.inspection.project_loader import load_project

    target = Target.of(definitions) if isinstance(definitions, str) else definitions
    return load_project(target or target_here()).context
