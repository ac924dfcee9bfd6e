"""The one call that adds drift-watch to a project."""

import os
import warnings
from collections.abc import Callable
from functools import partial
from typing import TypeVar, cast

import dagster as dg

from drift_watch.config.loading import load_config
from drift_watch.config.schema import DriftWatchConfig
from drift_watch.core.errors import DriftWatchError
from drift_watch.orchestration.checks.badges import badge_readers, badge_step
from drift_watch.orchestration.checks.in_run import evaluation_step
from drift_watch.orchestration.checks.user_checks import own_checks_sensor
from drift_watch.orchestration.compat.definitions import changed_on_load
from drift_watch.orchestration.jobs.manual import manual_jobs
from drift_watch.orchestration.jobs.profile_step import profile_steps
from drift_watch.orchestration.jobs.quality import quality_job, quality_schedule, reports_step
from drift_watch.orchestration.jobs.reading import profile_job, recheck_job
from drift_watch.orchestration.jobs.triage import publication_job, triage_job
from drift_watch.orchestration.loading.dbt.steps import saving_dbt_runs
from drift_watch.orchestration.loading.resolve import ProjectResolver
from drift_watch.orchestration.sensors.alerts import alerts_sensor
from drift_watch.orchestration.sensors.main import main_sensor, sweep_schedule
from drift_watch.orchestration.sensors.rebuilds import rebuilds_sensor
from drift_watch.orchestration.user_definitions.guards import with_guards
from drift_watch.orchestration.user_definitions.jobs import ignoring_our_assets, ignoring_our_runs

Defs = TypeVar("Defs", dg.Definitions, Callable[..., dg.Definitions])
_Config = str | os.PathLike[str] | DriftWatchConfig


def with_drift_watch(defs: Defs, config: _Config) -> Defs:
    """Return `defs` with profiles, badges, jobs, sensors and a schedule added.

    `defs` is a `Definitions`, or a `@dg.definitions` function, which stays one.

    `config` is the path of a YAML file, or the same settings as an object. Your assets are left
    as they are, except that those which a table may hold get a guard, dbt's save their SQL, and
    automation conditions ignore the badges. Neither the database nor the store is opened. Raises
    `DriftWatchError` if the config names a key, an asset or a column that does not exist.
    """
    if isinstance(defs, dg.Definitions):
        return _watched(defs, config)
    if (lazy := changed_on_load(defs, partial(_watched, config=config))) is None:
        raise DriftWatchError(
            "with_drift_watch takes Definitions or a @dg.definitions function, and not"
            f" {type(defs).__name__}."
        )
    return cast("Callable[..., dg.Definitions]", lazy)


def _watched(defs: dg.Definitions, config: _Config) -> dg.Definitions:
    if any(sensor.name == "drift_watch" for sensor in defs.sensors or []):
        raise DriftWatchError("These definitions are wrapped already. Call with_drift_watch once.")
    wrapped = ProjectResolver(load_config(config), defs).resolve()
    assets, readers = [*profile_steps(wrapped), reports_step(wrapped)], badge_readers(wrapped)
    jobs = [make(wrapped) for make in (profile_job, triage_job, recheck_job, publication_job)]
    wrapped.sensor = main_sensor(wrapped, jobs, readers)
    holding = [name for name, table in wrapped.config.settings.tables.items() if table.may_hold]
    checks = [badge_step(wrapped, readers)] if readers else []
    checks += (evaluation_step(wrapped, n) for n in holding if wrapped.nodes[n].is_materializable)
    alerts = wrapped.config.settings.alerts
    quality = quality_job(wrapped)
    ours = dg.Definitions(
        assets=assets,
        asset_checks=checks,
        jobs=[*jobs, *manual_jobs(wrapped), quality],
        sensors=[
            wrapped.sensor,
            own_checks_sensor(wrapped),
            rebuilds_sensor(wrapped),
            *([alerts_sensor(wrapped)] if alerts.routes or alerts.shadow else []),
        ],
        schedules=[sweep_schedule(wrapped, jobs[0]), quality_schedule(wrapped, quality)],
    )
    for warning in wrapped.hold_warnings:
        warnings.warn(f"drift-watch: {warning}", stacklevel=3)
    theirs = saving_dbt_runs(ignoring_our_assets(wrapped, assets, checks), wrapped)
    theirs = with_guards(theirs, wrapped)
    return dg.Definitions.merge(ignoring_our_runs(theirs), ours)
