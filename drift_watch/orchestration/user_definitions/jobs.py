"""Keep the user's jobs, schedules and sensors selecting what they did before ours were added.

A wildcard such as `key:"*"` matches profile assets, and `all_asset_checks()` matches badges.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import Any, TypeVar

import dagster as dg

from drift_watch.orchestration.compat import (
    AssetGraph,
    AutomationTarget,
    CheckError,
    UnresolvedAssetJobDefinition,
    UnresolvedPartitionedAssetScheduleDefinition,
    replace,
)
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.user_definitions.assets import map_assets
from drift_watch.orchestration.user_definitions.conditions import ConditionRewriter

T = TypeVar("T")


def excluding(
    wrapped: ProjectContext,
    specs: Sequence[dg.AssetSpec],
    checks: Sequence[dg.AssetsDefinition],
) -> dg.Definitions:
    """The user's definitions. What would see nothing of ours is the very same object."""
    narrow = _Narrower(wrapped, specs, checks)
    definitions = map_assets(wrapped.definitions, narrow.conditions.asset)
    return replace(
        definitions,
        jobs=[*map(narrow.job, definitions.jobs or [])],
        schedules=[*map(narrow.schedule, definitions.schedules or [])],
        sensors=[*map(narrow.sensor, definitions.sensors or [])],
    )


class _Narrower:
    """Schedules and sensors are copied, as `with_updated_job` drops the assets of a `target`."""

    def __init__(
        self,
        wrapped: ProjectContext,
        specs: Sequence[dg.AssetSpec],
        checks: Sequence[dg.AssetsDefinition],
    ) -> None:
        self._definitions = wrapped.definitions
        self.conditions = ConditionRewriter(wrapped, checks)
        self._ours = [*(dg.AssetsDefinition(specs=[spec]) for spec in specs), *checks]
        self._keys = {spec.key for spec in specs}
        self._check_keys = {key for step in checks for key in step.check_keys}
        self._jobs: dict[int, Any] = {}

    def job(self, given: T) -> T:
        """One job may be named in several places, and must stay one."""
        if isinstance(given, UnresolvedAssetJobDefinition) and id(given) not in self._jobs:
            selection = self._selection(given.selection)
            is_same = selection is given.selection
            narrowed = given if is_same else replace(given, selection=selection)
            self._jobs[id(given)] = self.conditions.job(narrowed)
        result: T = self._jobs.get(id(given), given)
        return result

    def schedule(self, given: Any) -> Any:
        if isinstance(given, UnresolvedPartitionedAssetScheduleDefinition):
            job = self.job(given.job)
            return given if job is given.job else replace(given, job=job)
        return _with(given, _target=self._target(given.target))

    def sensor(self, given: dg.SensorDefinition) -> dg.SensorDefinition:
        if isinstance(given, dg.MultiAssetSensorDefinition):
            given = self._monitoring_theirs(given)
        targets = [*map(self._target, given.targets)]
        if any(new is not old for new, old in zip(targets, given.targets, strict=True)):
            return _with(given, _targets=targets)
        selection = given.asset_selection
        return _with(given, _asset_selection=selection and self._selection(selection))

    def _monitoring_theirs(self, given: dg.MultiAssetSensorDefinition) -> dg.SensorDefinition:
        """Or each profile would launch a run of theirs."""
        monitored = given._monitored_assets
        if not isinstance(monitored, dg.AssetSelection):
            return given
        narrowed = _with(given, _monitored_assets=self._selection(monitored))
        return given if narrowed is given else narrowed.with_attributes()

    def _target(self, given: AutomationTarget) -> AutomationTarget:
        job = self.job(given.resolvable_to_job)
        return given if job is given.resolvable_to_job else given._replace(resolvable_to_job=job)

    def _selection(self, given: dg.AssetSelection) -> dg.AssetSelection:
        """Badges go with the assets that a run builds, and so into no run of checks alone."""
        try:
            keys = given.resolve(self._graph, allow_missing=True)
            is_of_checks = keys <= self._keys
            checks = given.resolve_checks(self._graph, True) if is_of_checks else set()
        except (dg.DagsterError, CheckError, NotImplementedError):
            return given  # it is one that only the daemon can resolve, across code locations
        if assets := keys & self._keys:
            given -= dg.AssetSelection.assets(*sorted(assets))
        if badges := checks & self._check_keys:
            given -= dg.AssetSelection.checks(*sorted(badges))
        return given

    @cached_property
    def _graph(self) -> AssetGraph:
        """With theirs too: a selection may look up any key that it has chosen."""
        return AssetGraph.from_assets(
            [*self._definitions.resolve_asset_graph().assets_defs, *self._ours]
        )


def _with(given: T, **attributes: object) -> T:
    if all(getattr(given, name) is value for name, value in attributes.items()):
        return given
    changed = copy(given)
    vars(changed).update(attributes)
    return changed
