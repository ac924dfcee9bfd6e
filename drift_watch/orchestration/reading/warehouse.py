"""Where the project's tables are, reached by a connection that it already has."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import dagster as dg

from drift_watch.config.loading import LoadedConfig
from drift_watch.core.errors import DriftWatchError, unknown
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.loading.python import io_managers
from drift_watch.orchestration.reading.duckdb_locking import UserRun, user_run_under_way
from drift_watch.warehouse.adapters import registry
from drift_watch.warehouse.adapters.base import Limits, WarehouseAdapter
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation, read_target


class ProjectWarehouse:
    """The connection to the project's warehouse. Nothing is opened until it is needed."""

    def __init__(
        self, config: LoadedConfig, resources: Mapping[str, Any], dbt: DbtLocation | None
    ) -> None:
        self._config = config
        self._settings = settings = config.settings.warehouse
        self._resources = resources
        self._dbt = dbt
        self.limits = Limits(settings.tag, settings.timeout_seconds)
        if settings.resource and settings.resource not in resources:
            problem = unknown("resource", settings.resource, resources)
            raise config.origin.error(("warehouse", "resource"), problem)

    @property
    def exists(self) -> bool:
        settings, database = self._settings, self._config.settings.database
        return bool(database or settings.resource or settings.url_variable or self._dbt)

    @property
    def file(self) -> Path | None:
        """If it is a DuckDB file, which has to be shared with the user's runs."""
        try:
            return self._target.file if self._target else None
        except DriftWatchError:  # which the run that needs it will report
            return None

    @property
    def shares_a_file(self) -> bool:
        """Whether the user's runs open a DuckDB file, as the warehouse or through a resource."""
        return bool(self.file or any(map(io_managers.duckdb_file, self._resources.values())))

    @property
    def reruns_checks(self) -> bool:
        """By default not beside a DuckDB file, as the user's code cannot be interrupted."""
        chosen = self._config.settings.rerun_checks
        return not self.shares_a_file if chosen is None else chosen

    def stored_table(self, node: AssetNode) -> io_managers.StoredTable | None:
        """If a DuckDB IO manager keeps the asset. SQL on it can be interrupted; a load cannot."""
        return io_managers.duckdb_table(node, self._resources)

    def may_load(self, node: AssetNode) -> bool:
        """Whether the asset's IO manager may be run, at no risk of locking the user's runs out."""
        if self._config.settings.load_frames or not self.shares_a_file:
            return True
        return io_managers.leaves_duckdb_alone(io_managers.io_manager_of(node, self._resources))

    def awaited_run(
        self, instance: dg.DagsterInstance, location: str | None, *, or_queued: bool = False
    ) -> UserRun | None:
        """A run of the user's that may need the DuckDB file, if there is one."""
        if not self.shares_a_file:
            return None
        return user_run_under_way(instance, location, or_queued=or_queued)

    @property
    def concurrency(self) -> int:
        return self._settings.concurrency if self.exists and not self.shares_a_file else 1

    @contextmanager
    def connected(self, instance: dg.DagsterInstance | None) -> Iterator[WarehouseAdapter]:
        """An adapter that may write. To only read a DuckDB file, see `duckdb_locking`."""
        if not self.exists:
            problem = "This writes a table, and needs `database` or `warehouse` in the config."
            raise DriftWatchError(problem)
        if self._target:
            with registry.adapter_at(*self._target, self.limits) as adapter:
                yield adapter
            return
        name = str(self._settings.resource)
        quiet = dg.DagsterLogManager.create(loggers=[])
        with (
            dg.build_resources(self._needed_by(name), instance, log_manager=quiet) as built,
            registry.adapter_from(getattr(built, name), self.limits) as adapter,
        ):
            yield adapter

    @cached_property
    def _target(self) -> registry.ConnectionTarget | None:
        """None if the connection is a resource's to make."""
        settings, database = self._settings, self._config.settings.database
        if database:
            return registry.ConnectionTarget("duckdb", {"path": self._config.path(database)})
        if variable := settings.url_variable:
            if not (url := os.environ.get(variable)):
                raise DriftWatchError(f"The environment variable {variable} is not set.")
            return registry.target_of_url(url)
        if self.dbt_location:
            return read_target(self.dbt_location)
        return registry.target_of_resource(self._resources.get(settings.resource or ""), _value)

    @cached_property
    def dbt_location(self) -> DbtLocation | None:
        """If the connection is taken from a dbt profile."""
        settings = self._settings
        if self._config.settings.database or settings.url_variable:
            return None
        if settings.resource:
            resource = self._resources[settings.resource]
            return dbt_location_of(resource) if is_dbt(resource) else None
        if self._dbt is None:
            return None
        dbts = (r for r in self._resources.values() if is_dbt(r))
        own = (r for r in dbts if Path(_value(r.project_dir)).resolve() == self._dbt.project_dir)
        return next(map(dbt_location_of, own), self._dbt)

    def _needed_by(self, name: str) -> dict[str, Any]:
        needed = {name: self._resources[name]}
        for key in getattr(needed[name], "required_resource_keys", ()):
            needed |= self._needed_by(key)
        return needed


def is_dbt(resource: object) -> bool:
    return hasattr(resource, "profiles_dir")


def dbt_location_of(holder: Any) -> DbtLocation:
    """Of a DbtCliResource or a DbtProject."""
    profiles = _value(holder.profiles_dir)
    return DbtLocation(
        Path(_value(holder.project_dir)).resolve(),
        Path(profiles).resolve() if profiles else None,
        _value(holder.profile),
        _value(holder.target),
    )


def _value(setting: Any) -> Any:
    return setting.get_value() if isinstance(setting, dg.EnvVar) else setting
