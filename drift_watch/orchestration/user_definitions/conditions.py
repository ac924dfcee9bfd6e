"""Keep the user's automation conditions deciding on their own checks, and not on the badges.

Dagster leaves what a condition ignores out of the ids of its cursors, so those stay valid.
"""

from collections.abc import Iterable, Iterator
from collections.abc import Set as AbstractSet
from copy import copy
from functools import cached_property
from typing import Any

import dagster as dg

from drift_watch.orchestration.checks.badges import DESCRIPTIONS, MEANING
from drift_watch.orchestration.compat import (
    AnyDownstreamConditionsCondition,
    CacheableAssetsDefinition,
    ChecksAutomationCondition,
    DepsAutomationCondition,
    EntityMatchesCondition,
    WrappedCacheableAssetsDefinition,
    as_dict,
    disable_dagster_warnings,
    replace,
)
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.sensors.in_run import JUDGED

_ON_USERS_ASSETS = {*DESCRIPTIONS, JUDGED} - {MEANING}
EntityKeys = AbstractSet[dg.AssetKey | dg.AssetCheckKey]


class ConditionRewriter:
    """Gives back the very same object, unless it has a condition that could see a badge.

    Each condition names only the badges within its reach, as Dagster stores it on every tick.
    """

    def __init__(self, wrapped: ProjectContext, checks: Iterable[dg.AssetsDefinition]) -> None:
        self._graph = wrapped.definitions.resolve_asset_graph()
        self._everything = {node.key for node in wrapped.nodes.values()}
        self._badges: dict[object, set[dg.AssetCheckKey]] = {
            # Another code location may build it, and give it any of them.
            node.key: {dg.AssetCheckKey(node.key, name) for name in _ON_USERS_ASSETS}
            for node in wrapped.nodes.values()
            if not node.is_materializable
        }
        for key in (key for step in checks for key in step.check_keys):
            self._badges.setdefault(key.asset_key, set()).add(key)

    def asset(self, given: Any) -> Any:
        if isinstance(given, CacheableAssetsDefinition):
            return _Rewritten(given, self)
        if isinstance(given, dg.SourceAsset):
            condition = self._condition(given.automation_condition, self._start(given.key))
            if condition is not given.automation_condition:
                given = copy(given)
                given.automation_condition = condition
        if not isinstance(given, dg.AssetsDefinition):
            return given
        attributes = given.get_attributes_dict()
        own, own_checks = [*attributes["specs"]], attributes["check_specs_by_output_name"]
        specs = [*map(self._spec, own)]
        checks = {name: self._spec(spec) for name, spec in own_checks.items()}
        if _are_same([*specs, *checks.values()], [*own, *own_checks.values()]):
            return given
        with disable_dagster_warnings():
            return type(given).dagster_internal_init(
                **attributes | {"specs": specs, "check_specs_by_output_name": checks}
            )

    def job(self, given: Any) -> Any:
        """Later versions of Dagster let an asset job have a condition."""
        own = getattr(given, "automation_condition", None)
        condition = self._condition(own, self._everything)
        return given if condition is own else replace(given, automation_condition=condition)

    def _spec(self, given: Any) -> Any:
        own = given.automation_condition
        condition = own and self._condition(own, self._start(given.key))
        return given if condition is own else replace(given, automation_condition=condition)

    def _condition(self, given: Any, keys: EntityKeys) -> Any:
        """`keys` are the assets or checks that it is evaluated for."""
        if isinstance(given, ChecksAutomationCondition):
            badges = {badge for key in keys for badge in self._badges.get(key, ())}
            badges -= set(_named_checks(given.allow_selection))
            if given.blocking_only or not badges:  # no badge blocks
                return given
            return given.ignore(dg.AssetSelection.checks(*sorted(badges)))
        if isinstance(given, EntityMatchesCondition):
            keys = {given.key}
        elif isinstance(given, DepsAutomationCondition):
            keys = {parent for key in keys for parent in self._parents(given, key)}
        changes = {}
        for name, value in _fields(given).items():
            if isinstance(value, dg.AutomationCondition):
                if (operand := self._condition(value, keys)) is not value:
                    changes[name] = operand
            elif name == "operands":
                operands = [self._condition(operand, keys) for operand in value]
                changes |= {} if _are_same(operands, value) else {name: operands}
        return replace(given, **changes) if changes else given

    def _parents(self, condition: Any, key: Any) -> EntityKeys:
        if not self._graph.has(key):
            return set()
        if getattr(condition, "resolves_virtual_deps", False):
            return self._graph.get_non_virtual_ancestor_keys(key)
        return set(self._graph.get(key).parent_entity_keys)

    def _start(self, key: dg.AssetKey | dg.AssetCheckKey) -> EntityKeys:
        return self._everything | {key} if self._are_conditions_borrowed else {key}

    @cached_property
    def _are_conditions_borrowed(self) -> bool:
        """`any_downstream_conditions` evaluates one asset's condition for another."""
        return any(_borrows(node.automation_condition) for node in self._graph.asset_nodes)


class _Rewritten(WrappedCacheableAssetsDefinition):
    """Assets that Dagster builds only as it loads the definitions. Their cache keeps its id."""

    def __init__(self, given: CacheableAssetsDefinition, rewriter: ConditionRewriter) -> None:
        super().__init__(given.unique_id, given)
        self._rewriter = rewriter

    def transformed_assets_def(self, assets_def: dg.AssetsDefinition) -> Any:
        return self._rewriter.asset(assets_def)


def _borrows(condition: Any) -> bool:
    if isinstance(condition, AnyDownstreamConditionsCondition):
        return True
    return condition is not None and any(map(_borrows, condition.children))


def _fields(condition: object) -> dict[str, Any]:
    """A class of the user's own has none that could be replaced."""
    return dict(as_dict(condition)) if type(condition).__module__.startswith("dagster.") else {}


def _named_checks(selection: object) -> Iterator[dg.AssetCheckKey]:
    """A condition that allows a badge by its key is meant to see it."""
    yield from getattr(selection, "selected_asset_check_keys", ())
    for operand in getattr(selection, "operands", ()):
        yield from _named_checks(operand)


def _are_same(new: Iterable[object], old: Iterable[object]) -> bool:
    return all(a is b for a, b in zip(new, old, strict=True))
