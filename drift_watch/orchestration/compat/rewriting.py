"""Changed copies of the user's definitions. What does not change stays the very same object."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Mapping
from collections.abc import Set as AbstractSet
from copy import copy
from typing import Any

import dagster as dg
from dagster._core.decorator_utils import get_type_hints
from dagster._core.definitions.assets.definition import cacheable_assets_definition as cacheable
from dagster._core.definitions.declarative_automation.operators import (
    AnyDownstreamConditionsCondition,
    check_operators,
    dep_operators,
)
from dagster._core.definitions.decorators.op_decorator import DecoratedOpFunction
from dagster._core.definitions.resource_annotation import get_resource_args
from dagster._core.definitions.run_request import DagsterRunReaction
from dagster._core.definitions.sensor_definition import get_context_param_name
from dagster._core.definitions.target import AutomationTarget
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster_shared.record import as_dict, replace

from drift_watch.orchestration.compat import AssetGraph

Rewrite = Callable[[Any], Any]
EntityKeys = AbstractSet[dg.AssetKey | dg.AssetCheckKey]
_MOST_PASSES = 20  # of a run status sensor in one tick, which Dagster allows a minute


def _unchanged(given: Any) -> Any:
    return given


def rewritten(
    definitions: dg.Definitions,
    *,
    asset: Rewrite = _unchanged,
    selection: Rewrite = _unchanged,
    asset_job: Rewrite = _unchanged,
    sensor: Rewrite = _unchanged,
) -> dg.Definitions:
    """Apply each function to everything of its kind, also inside jobs, schedules and sensors.

    Schedules and sensors are copied, as `with_updated_job` drops the assets of a `target`.
    """
    asset = _once(asset)

    @_once
    def new_job(given: Any) -> Any:
        if not isinstance(given, UnresolvedAssetJobDefinition):
            return given
        return asset_job(_with(given, selection=selection(given.selection)))

    def new_target(given: Any) -> Any:
        assets, job = [*map(asset, given.assets_defs)], new_job(given.resolvable_to_job)
        return _with(given, assets_defs=assets, resolvable_to_job=job)

    @_once
    def new_schedule(given: Any) -> Any:
        if isinstance(given, dg.ScheduleDefinition):
            return _with(given, _target=new_target(given.target))
        return _with(given, job=new_job(given.job))  # of a partitioned job, not yet resolved

    @_once
    def new_sensor(given: Any) -> Any:
        is_multi_asset = isinstance(given, dg.MultiAssetSensorDefinition)
        if is_multi_asset and isinstance(given._monitored_assets, dg.AssetSelection):
            changed = _with(given, _monitored_assets=selection(given._monitored_assets))
            given = given if changed is given else changed.with_attributes()
        targets = [*map(new_target, given.targets)]
        selected = given.asset_selection and selection(given.asset_selection)
        return sensor(_with(given, _targets=targets, _asset_selection=selected))

    return replace(
        definitions,
        assets=[*map(asset, definitions.assets or ())],
        asset_checks=[*map(asset, definitions.asset_checks or ())],
        jobs=[*map(new_job, definitions.jobs or ())],
        schedules=[*map(new_schedule, definitions.schedules or ())],
        sensors=[*map(new_sensor, definitions.sensors or ())],
    )


def _once(rewrite: Rewrite) -> Rewrite:
    """Dagster allows a definition to be named in several places, but refuses two copies of it."""
    done: dict[int, tuple[Any, Any]] = {}  # with the original, whose id must not be reused

    def remembering(given: Any) -> Any:
        if id(given) not in done:
            done[id(given)] = given, rewrite(given)
        return done[id(given)][1]

    return remembering


def _with(given: Any, **fields: Any) -> Any:
    """A copy with these fields, or the object itself if it has them already."""
    changes = {n: new for n, new in fields.items() if not _is_same(new, getattr(given, n, None))}
    if not changes:
        return given
    if isinstance(given, AutomationTarget):
        return given._replace(**changes)
    if isinstance(given, tuple):  # as each of Dagster's records is
        return replace(given, **changes)
    changed = copy(given)
    vars(changed).update(changes)
    return changed


def _is_same(new: Any, old: Any) -> bool:
    if isinstance(new, dict):
        new, old = [*new.values()], old.values()
    return all(a is b for a, b in zip(new, old, strict=True)) if type(new) is list else new is old


def _step_with(step: dg.AssetsDefinition, **attributes: Any) -> dg.AssetsDefinition:
    own = step.get_attributes_dict()
    if all(_is_same(new, own[name]) for name, new in attributes.items()):
        return step
    with warnings.catch_warnings(action="ignore"):  # Dagster gave them when the user made it
        return type(step).dagster_internal_init(**own | attributes)


def with_function(step: dg.AssetsDefinition, wrap: Rewrite) -> dg.AssetsDefinition:
    """A copy of a step of one op, which runs `wrap(function)` in place of the op's function."""
    own: Any = step.op.compute_fn
    is_decorated = isinstance(own, DecoratedOpFunction)
    new = DecoratedOpFunction(wrap(own.decorated_fn)) if is_decorated else wrap(own)
    return _step_with(step, node_def=_with(step.op, _compute_fn=new))


def with_metadata(event: Any, more: Mapping[str, Any]) -> Any:
    """A copy of an output, a materialization or a result, with these entries too."""
    metadata = {**(event.metadata or {}), **more}
    if isinstance(event, dg.MaterializeResult):
        return replace(event, metadata=metadata)
    return event.with_metadata(metadata)


class ConditionRewriter:
    """Makes automation conditions ignore some checks, which are given by the key of their asset.

    Each condition names only the checks within its reach, as Dagster stores it on every tick.
    Dagster leaves what a condition ignores out of the ids of its cursors, so those stay valid.
    """

    def __init__(self, graph: AssetGraph, ignored: Mapping[Any, set[dg.AssetCheckKey]]) -> None:
        self._graph = graph
        self._ignored = ignored
        self._everything = {node.key for node in graph.asset_nodes}
        self._is_any_borrowed = any(_borrows(n.automation_condition) for n in graph.asset_nodes)

    def asset(self, given: Any) -> Any:
        """Rewrite the conditions of anything that `Definitions` takes as an asset or a check."""
        if isinstance(given, cacheable.CacheableAssetsDefinition):
            return _RewrittenOnLoad(given, self.asset)
        if not isinstance(given, dg.AssetsDefinition):
            return self._spec(given) if isinstance(given, dg.SourceAsset) else given
        own = given.get_attributes_dict()
        checks = {name: self._spec(s) for name, s in own["check_specs_by_output_name"].items()}
        specs = [*map(self._spec, own["specs"])]
        return _step_with(given, specs=specs, check_specs_by_output_name=checks)

    def job(self, given: Any) -> Any:
        """Rewrite an asset job's condition. Only later versions of Dagster let it have one."""
        own = getattr(given, "automation_condition", None)
        return _with(given, automation_condition=self._condition(own, self._everything))

    def _spec(self, given: Any) -> Any:
        if (own := given.automation_condition) is None:
            return given
        keys = self._everything | {given.key} if self._is_any_borrowed else {given.key}
        return _with(given, automation_condition=self._condition(own, keys))

    def _condition(self, given: Any, keys: EntityKeys) -> Any:
        """`keys` are the assets or checks that it is evaluated for."""
        if isinstance(given, check_operators.ChecksAutomationCondition):
            checks = {check for key in keys for check in self._ignored.get(key, ())}
            checks -= set(_named_checks(given.allow_selection))
            if given.blocking_only or not checks:  # none of ours blocks
                return given
            return given.ignore(dg.AssetSelection.checks(*sorted(checks)))
        if isinstance(given, dep_operators.EntityMatchesCondition):
            keys = {given.key}
        elif isinstance(given, dep_operators.DepsAutomationCondition):
            keys = {parent for key in keys for parent in self._parents(given, key)}
        changes = {}
        # A class of the user's own has no fields that could be replaced.
        fields = as_dict(given) if type(given).__module__.startswith("dagster.") else {}
        for name, value in fields.items():
            if isinstance(value, dg.AutomationCondition):
                changes[name] = self._condition(value, keys)
            elif name == "operands":
                changes[name] = [self._condition(operand, keys) for operand in value]
        return _with(given, **changes)

    def _parents(self, condition: Any, key: Any) -> EntityKeys:
        if not self._graph.has(key):
            return set()
        if getattr(condition, "resolves_virtual_deps", False):
            return self._graph.get_non_virtual_ancestor_keys(key)
        return set(self._graph.get(key).parent_entity_keys)


class _RewrittenOnLoad(cacheable.WrappedCacheableAssetsDefinition):
    """Assets that Dagster builds only as it loads the definitions. Their cache keeps its id."""

    def __init__(self, given: cacheable.CacheableAssetsDefinition, rewrite: Rewrite) -> None:
        super().__init__(given.unique_id, given)
        self._rewrite = rewrite

    def transformed_assets_def(self, assets_def: dg.AssetsDefinition) -> Any:
        return self._rewrite(assets_def)


def _borrows(condition: Any) -> bool:
    """Whether it evaluates other assets' conditions, as `any_downstream_conditions` does."""
    if isinstance(condition, AnyDownstreamConditionsCondition):
        return True
    return condition is not None and any(map(_borrows, condition.children))


def _named_checks(selection: object) -> Iterator[dg.AssetCheckKey]:
    """The checks that a selection names by key. A condition that allows one is meant to see it."""
    yield from getattr(selection, "selected_asset_check_keys", ())
    for operand in getattr(selection, "operands", ()):
        yield from _named_checks(operand)


def ignoring_runs(given: Any, is_ignored: Callable[[dg.DagsterRun, set[str]], bool]) -> Any:
    """Make a run status sensor skip some runs. Any other sensor is returned as it is.

    `is_ignored` takes a run, and the names of the jobs that the sensor was told to monitor.
    """
    if not isinstance(given, dg.RunStatusSensorDefinition):
        return given
    monitored = given._monitored_jobs
    if monitored and all(isinstance(j, dg.JobDefinition | dg.GraphDefinition) for j in monitored):
        return given
    names = {getattr(job, "job_name", "") or getattr(job, "name", "") for job in monitored}

    def is_skipped(run: dg.DagsterRun | None) -> bool:
        return run is not None and is_ignored(run, names)

    def is_of_skipped_run(result: object) -> bool:
        return isinstance(result, DagsterRunReaction) and is_skipped(result.dagster_run)

    guarded = _with(given, _run_status_sensor_fn=_unless(is_skipped, given._run_status_sensor_fn))
    evaluate = guarded.with_attributes()._evaluation_fn

    def tick(context: dg.SensorEvaluationContext) -> list[Any]:
        """Dagster handles five runs at a time. If all were skipped, the next must not wait."""
        for _ in range(_MOST_PASSES):
            results = list(evaluate(context))
            kept = [result for result in results if not is_of_skipped_run(result)]
            if kept or not results:
                break
        return kept

    def with_attributes(**changes: Any) -> Any:
        """Dagster rebuilds a sensor from the user's function when it binds resources to its job."""
        return ignoring_runs(given.with_attributes(**changes), is_ignored)

    return _with(given, _evaluation_fn=tick, with_attributes=with_attributes)


def _unless(is_skipped: Callable[[dg.DagsterRun], bool], function: Any) -> Callable[..., Any]:
    """Wrap a sensor's function, keeping the signature that tells Dagster its resources."""
    name = get_context_param_name(function)  # it may take no context

    def guarded(drift_watch_context: dg.RunStatusSensorContext, **resources: Any) -> Any:
        if is_skipped(drift_watch_context.dagster_run):
            return None
        return function(**({name: drift_watch_context} if name else {}), **resources)

    first, _ = inspect.signature(guarded).parameters.values()
    types = get_type_hints(function)  # as an annotation that is a string means nothing here
    wanted = get_resource_args(function)
    resources = [p.replace(kind=p.KEYWORD_ONLY, annotation=types[p.name]) for p in wanted]
    guarded.__signature__ = inspect.Signature([first, *resources])  # type: ignore[attr-defined]
    guarded.__annotations__ = {each.name: each.annotation for each in resources}
    return guarded
