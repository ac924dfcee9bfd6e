"""Find the store that a command is about, and show what is in it."""

import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from drift_watch.cli.options import DEFAULT_CONFIG
from drift_watch.cli.output import console, print_json
from drift_watch.config.loading import STORE_VARIABLE, LoadedConfig, load_config
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.documents.terminal import print_line, print_note
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.store import Store
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import compose, standing
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.rendering.page.render import page_of
from drift_watch.incidents.rendering.summary import incident_json
from drift_watch.monitoring.records import site_of


@dataclass(frozen=True)
class Deployment:
    store: Store
    settings: DriftWatchConfig
    options: tuple[str, ...]  # that bring another command to the same store

    def show_note(self, incident: Incident) -> None:
        with self.store.read() as tx:
            links = Links(site_of(tx).location, program(), self.options)
        print_note(console(), compose(incident, links), self.settings.dagster_url)

    def page(self, incident: Incident) -> str:
        with self.store.read() as tx:
            return page_of(tx, incident, self.settings.dagster_url)

    def show_recorded(self, incidents: Sequence[Incident], *, is_one: bool, as_json: bool) -> None:
        if as_json:
            with self.store.read() as tx:
                documents = [incident_json(tx, incident) for incident in incidents]
            print_json(documents[0] if is_one else {"incidents": documents})
            return
        for incident in incidents:
            print(f"Recorded for incident {incident.id}.")
            print_line(console(), standing(incident))


def program() -> str:
    """How to call this command again, if it is in an environment that is not activated."""
    is_script = Path(sys.argv[0]).name == "drift-watch"
    return sys.argv[0] if is_script and not shutil.which("drift-watch") else "drift-watch"


def open_site(path: Path | None) -> Deployment:
    if path or DEFAULT_CONFIG.exists():
        config = load_config(path or DEFAULT_CONFIG)
    elif os.environ.get(STORE_VARIABLE):
        config = LoadedConfig(DriftWatchConfig(watch=("*",)), Path.cwd())
    else:
        raise DriftWatchError(
            f"There is no {DEFAULT_CONFIG} here. Give --config FILE, or set {STORE_VARIABLE}."
        )
    store = config.open_store()
    if store.file and not store.file.exists():
        raise DriftWatchError(
            f"There is no store at {store.file}. The sensor's first tick creates it, and so does"
            " `drift-watch rollout describe`."
        )
    return Deployment(store, config.settings, ("--config", str(path)) if path else ())
