"""All that the simulator knows of the product's internals."""

import os
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import get_args
from unittest.mock import patch

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.core import periods
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Store
from drift_watch.incidents import records
from drift_watch.incidents.rendering.summary import incident_json
from drift_watch.incidents.review import review
from drift_watch.monitoring.records import TABLE_STATES
from drift_watch.orchestration.context import wrapped_in
from drift_watch.warehouse.adapters import registry
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch_tests.simulation.projects import CATALOG

SENSOR, SCHEDULE = "drift_watch", "drift_watch_sources"
BADGES = ("drift_watch_drift", "drift_watch_exposure")
_URL_VARIABLE = "SIMULATED_WAREHOUSE"


class ServerAdapter(DuckDBAdapter):
    """DuckDB as a server, like Postgres: it has no file to wait for, so reads overlap writes."""

    name, URL_SCHEMES = "simulated", ("simulated",)

    @classmethod
    def settings_from_url(cls, url):
        return {"path": url.removeprefix("simulated://")}

    @classmethod
    def local_file(cls, settings):
        return None

    @classmethod
    def connect(cls, settings, limits):
        return cls(Path(settings["path"]), limits, writes=True)


def _dagsters_now():
    from dagster._time import get_current_datetime

    return get_current_datetime()


class Product:
    def __init__(self, database, store_file):
        self._database, self._url = database, f"sqlite:///{store_file}"
        self._store = Store(self._url, "default")
        self._store.fetch(records.every)  # which creates it
        self._wrapped = {}

    @contextmanager
    def simulated(self):
        """With Dagster's clock, and the server among its warehouses."""
        # Its code is swapped, as modules and field defaults hold the function itself.
        real, periods.now.__code__ = periods.now.__code__, _dagsters_now.__code__
        try:
            with (
                patch.dict(registry.ADAPTERS, simulated=ServerAdapter),
                patch.dict(os.environ, {_URL_VARIABLE: f"simulated://{self._database}"}),
            ):
                yield
        finally:
            periods.now.__code__ = real

    def load(self, project, edits, setup):
        """The wrapped definitions, as a code location that has just started has them."""
        key = (project, *edits.items(), setup.is_file, setup.reads_all)
        if key not in self._wrapped:
            server = {"warehouse": {"url_variable": _URL_VARIABLE, "concurrency": 1}}
            where = {"database": self._database} if setup.is_file else server
            settings = project.settings
            for table in settings["tables"].values() if setup.reads_all else ():
                table["reread_periods"] = 120
            config = DriftWatchConfig(store=self._url, **where, **settings)
            self._wrapped[key] = with_drift_watch(project.definitions(edits), config)
        context = wrapped_in(self._wrapped[key])
        vars(context).update({each.name: each.default for each in fields(context) if not each.init})
        vars(context.project)["loaded_at"] = periods.now()
        return self._wrapped[key]

    def incidents(self):
        with self._store.read() as tx:
            return [incident_json(tx, incident) for incident in records.every(tx)]

    def backlog(self):
        """Whether any work is left, and the tables that are still to be read."""
        with self._store.read() as tx:
            left = [
                task for task in tasks.find(tx, *get_args(tasks.TaskKind)) if task.state != "failed"
            ]
        unread = {task.asset for task in left if task.kind == "profile"}
        return bool(left), unread | {CATALOG for task in left if task.kind == "presence"}

    def tables_read(self):
        return {state.asset for state in self._store.fetch(TABLE_STATES.find) if state.read_at}

    def answer(self, incident, reply, report=None):
        review(self._store, [incident], reply, [report] if report else [], "On call", "Checked")
