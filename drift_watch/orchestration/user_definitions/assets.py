"""Replace some of the user's assets, wherever their definitions hold them."""

from collections.abc import Callable
from copy import copy
from typing import Any

import dagster as dg

from drift_watch.orchestration.compat import dedupe_object_refs, replace


def map_assets(definitions: dg.Definitions, change: Callable[[Any], Any]) -> dg.Definitions:
    """`change` is called once for each object, as one asset may be named in several places."""
    changed: dict[int, Any] = {}

    def asset(given: Any) -> Any:
        if id(given) not in changed:
            changed[id(given)] = change(given)
        return changed[id(given)]

    def target(given: Any) -> Any:
        return given._replace(assets_defs=list(map(asset, given.assets_defs)))

    def automation(given: Any) -> Any:
        """One that was given assets as its target carries their definitions."""
        is_schedule = isinstance(given, dg.ScheduleDefinition)
        targets = [given.target] if is_schedule else getattr(given, "targets", [])
        if all(asset(each) is each for old in targets for each in old.assets_defs):
            return given
        result = copy(given)
        if is_schedule:
            result._target = target(given.target)
        else:
            result._targets = list(map(target, targets))
        return result

    return replace(
        definitions,
        assets=list(map(asset, definitions.assets or ())),
        asset_checks=list(map(asset, definitions.asset_checks or ())),
        # Dagster allows one to be listed twice, but would refuse two copies of it.
        schedules=list(map(automation, dedupe_object_refs(definitions.schedules))),
        sensors=list(map(automation, dedupe_object_refs(definitions.sensors))),
    )
