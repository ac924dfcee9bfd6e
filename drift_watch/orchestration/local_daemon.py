"""A daemon in this process: ticks the real sensors, and runs the jobs that they ask for."""

from collections.abc import Callable, Mapping
from typing import Any

import dagster as dg

from drift_watch.core.errors import DriftWatchError

_MOST_TICKS = 200
QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def open_instance(home: str) -> dg.DagsterInstance:
    """Open the Dagster instance in that folder."""
    return dg.DagsterInstance.from_config(home)


class LocalDaemon:
    def __init__(
        self,
        definitions: dg.Definitions,
        instance: dg.DagsterInstance,
        location: str | None = None,
        on_run: Callable[[str], None] = lambda _job: None,
    ) -> None:
        self.instance = instance
        self._repository = definitions.get_repository_def()
        self._on_run = on_run
        self._cursors: dict[str, str | None] = {}
        # With these tags the UI lists a run under its job.
        repository = f"{self._repository.name}@{location}"
        tags = {".dagster/repository": repository, "dagster/code_location": location or ""}
        self._tags = tags if location else {}

    def tick(self, sensor: str) -> list[dg.RunRequest]:
        """Evaluate a sensor once, and return the runs that it asks for."""
        repository, cursor = self._repository, self._cursors.get(sensor)
        with (
            dg.build_sensor_context(
                self.instance, cursor, repository_def=repository, sensor_name=sensor
            ) as context,
            dg.partition_loading_context(dynamic_partitions_store=self.instance),
        ):
            result = repository.get_sensor_def(sensor).evaluate_tick(context)
        self._cursors[sensor] = result.cursor
        return list(result.run_requests or [])

    def settle(self) -> list[dg.ExecuteInProcessResult]:
        """Tick until the sensors ask for nothing more."""
        sensors = [s.name for s in self._repository.sensor_defs if s.name.startswith("drift_watch")]
        results: list[dg.ExecuteInProcessResult] = []
        quiet_ticks = 0
        for _ in range(_MOST_TICKS):
            runs = [self.execute(request, name) for name in sensors for request in self.tick(name)]
            results += runs
            # What one sensor collects, the other shows on its next tick.
            quiet_ticks = 0 if runs else quiet_ticks + 1
            if quiet_ticks == 2:
                return results
        raise DriftWatchError(f"The sensors still ask for runs after {_MOST_TICKS} ticks.")

    def execute(self, request: dg.RunRequest, sensor: str) -> dg.ExecuteInProcessResult:
        """Run what a sensor asked for, in this process."""
        targets = self._repository.get_sensor_def(sensor).targets
        job = self._repository.get_job(request.job_name or targets[0].job_name)
        if request.asset_selection or request.asset_check_keys:
            job = job.get_subset(
                asset_selection=set(request.asset_selection or ()),
                asset_check_selection=set(request.asset_check_keys or ()),
            )
        return self._run(job, request.run_config, {**request.tags, "dagster/sensor_name": sensor})

    def launch(
        self, job: str, partition: str | None = None, config: Mapping[str, Any] | None = None
    ) -> dg.ExecuteInProcessResult:
        tags = {"dagster/partition": partition} if partition else {}
        return self._run(self._repository.get_job(job), config or {}, tags)

    def _run(
        self, job: dg.JobDefinition, config: Mapping[str, Any], tags: Mapping[str, str]
    ) -> dg.ExecuteInProcessResult:
        self._on_run(job.name)
        config, tags = {**QUIET, **config}, {**self._tags, **tags}
        return job.execute_in_process(config, self.instance, tags=tags, raise_on_error=False)
