"""Keep the user's run status sensors from firing on our runs."""

import inspect
from collections.abc import Callable
from copy import copy
from typing import Any

import dagster as dg

from drift_watch.orchestration.compat import (
    DagsterRunReaction,
    get_context_param_name,
    get_resource_args,
    get_type_hints,
    replace,
)
from drift_watch.orchestration.sensors.batches import OUR_JOBS, is_our_run

_MOST_PASSES = 20  # in one tick, which Dagster allows a minute


def ignoring_our_runs(definitions: dg.Definitions) -> dg.Definitions:
    sensors = [
        _ignoring(sensor) if isinstance(sensor, dg.RunStatusSensorDefinition) else sensor
        for sensor in definitions.sensors or ()
    ]
    return replace(definitions, sensors=sensors)


def _ignoring(given: dg.RunStatusSensorDefinition) -> dg.RunStatusSensorDefinition:
    """It still fires on a job of ours that it names.

    Listing the user's jobs in `monitored_jobs` would not do, as it may watch other code locations.
    """
    monitored = given._monitored_jobs
    if monitored and all(isinstance(j, dg.JobDefinition | dg.GraphDefinition) for j in monitored):
        return given
    named = OUR_JOBS & {getattr(j, "job_name", "") or getattr(j, "name", "") for j in monitored}

    def is_ignored(run: dg.DagsterRun | None) -> bool:
        return run is not None and is_our_run(run) and run.job_name not in named

    guarded = copy(given)
    guarded._run_status_sensor_fn = _unless(is_ignored, given._run_status_sensor_fn)
    evaluate = guarded.with_attributes()._evaluation_fn

    def tick(context: dg.SensorEvaluationContext) -> list[Any]:
        """Dagster handles five runs at a time. If all were ours, theirs must not wait a tick."""
        for _ in range(_MOST_PASSES):
            results = list(evaluate(context))
            theirs = [
                result
                for result in results
                if not (isinstance(result, DagsterRunReaction) and is_ignored(result.dagster_run))
            ]
            if theirs or not results:
                break
        return theirs

    def with_attributes(**changes: Any) -> dg.RunStatusSensorDefinition:
        """Dagster rebuilds a sensor from the user's function when it binds resources to its job."""
        return _ignoring(given.with_attributes(**changes))

    sensor = copy(given)
    vars(sensor).update(_evaluation_fn=tick, with_attributes=with_attributes)
    return sensor


def _unless(
    is_ignored: Callable[[dg.DagsterRun], bool], function: Callable[..., Any]
) -> Callable[..., Any]:
    """Dagster reads its signature for the resources to pass. The user's may take no context."""
    name = get_context_param_name(function)

    def guarded(drift_watch_context: dg.RunStatusSensorContext, **resources: Any) -> Any:
        if is_ignored(drift_watch_context.dagster_run):
            return None
        return function(**({name: drift_watch_context} if name else {}), **resources)

    first, _ = inspect.signature(guarded).parameters.values()
    types = get_type_hints(function)  # as an annotation that is a string means nothing here
    resources = [
        each.replace(kind=each.KEYWORD_ONLY, annotation=types[each.name])
        for each in get_resource_args(function)
    ]
    guarded.__signature__ = inspect.Signature([first, *resources])  # type: ignore[attr-defined]
    guarded.__annotations__ = {each.name: each.annotation for each in resources}
    return guarded
