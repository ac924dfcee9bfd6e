"""Notice that dbt is run on another target than the one that drift-watch reads."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

import dagster as dg

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state import tasks
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.compat.definitions import functions_of
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading.dbt import arguments
from drift_watch.orchestration.loading.dbt.arguments import PROFILES_DIR, UNSEEN, Option, options_in
from drift_watch.orchestration.loading.declared import metadata, name_of
from drift_watch.orchestration.loading.python.functions import UNKNOWN
from drift_watch.orchestration.reading.warehouse import dbt_location_of, is_dbt
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation, builds_elsewhere

OTHER_TARGET_KEY = "drift_watch/other_dbt_target"
RULED_OUT_KEY = "drift_watch/ruled_out_dbt_target"  # by a run that built the target that is read
_LOCATION_OPTIONS = ("project_dir", PROFILES_DIR, "--profile", "--target")  # as in DbtLocation
_DEFAULT = "no --target"
_DOUBTS: "WeakKeyDictionary[ProjectContext, dict[int, str]]" = WeakKeyDictionary()  # by step


def other_target(wrapped: ProjectContext, project_dir: Path, command: Sequence[str]) -> str | None:
    """Those of dbt's arguments that choose its target, if that is not the one that is read."""
    where, options = wrapped.warehouse.dbt_location, dict(options_in(command))  # the last counts
    if where is None or where.project_dir != project_dir.resolve():
        return None
    used = where._replace(profile=None, target=None)  # a resource adds its own to the arguments
    is_elsewhere = (options or used != where) and builds_elsewhere(where, used, options)
    return (_written(options.items()) or _DEFAULT) if is_elsewhere else None


def doubted_target(wrapped: ProjectContext, asset: str) -> str:
    """The options by which the asset's code may choose another target than the one that is read."""
    where, node = wrapped.warehouse.dbt_location, wrapped.nodes.get(asset)
    if not (where and node and node.is_materializable and asset in wrapped.dbt.nodes):
        return ""
    step, known = node.assets_def, _DOUBTS.setdefault(wrapped, {})
    if id(step) not in known:
        known[id(step)] = _written(sorted(set(_doubts(wrapped, where, node))))
    return known[id(step)]


def _doubts(wrapped: ProjectContext, where: DbtLocation, node: AssetNode) -> Iterator[Option]:
    home, step = metadata(node, "dagster_dbt/project"), node.assets_def
    available = wrapped.definitions.resources or {}
    resources = [available[key] for key in step.required_resource_keys if key in available]
    own = [dbt_location_of(resource) for resource in resources if is_dbt(resource)]
    options = {each for f in functions_of(step) for each in arguments.options_in_code(f, resources)}
    for used in own or [dbt_location_of(home) if home else where]:
        # A resource passes these last, so they count.
        fixed = {"--target": used.target, "--profile": used.profile} if own else {}
        if used != where and builds_elsewhere(where, used, {}):
            differing = zip(_LOCATION_OPTIONS, where, used, strict=True)
            yield from ((name, str(new or UNKNOWN)) for name, old, new in differing if old != new)
        for name, value in options:
            option = {"--profiles-dir" if name == PROFILES_DIR else name: value}
            if not fixed.get(name) and (value == UNKNOWN or builds_elsewhere(where, used, option)):
                yield name, value


def ruled_out_target(wrapped: ProjectContext, folder: Path, assets: Iterable[dg.AssetKey]) -> str:
    """The doubted options that a run clears, given that `other_target` found none in it."""
    where = wrapped.warehouse.dbt_location
    doubt = max((doubted_target(wrapped, name_of(key)) for key in assets), default="")
    is_shown = where and where.project_dir == folder.resolve()
    return doubt if is_shown and PROFILES_DIR not in doubt.split() else ""


def refuse_other_target(wrapped: ProjectContext, instance: dg.DagsterInstance, asset: str) -> None:
    """Raise if dbt may build the asset, or a model that reads this source, on another target."""
    where, dbt = wrapped.warehouse.dbt_location, wrapped.dbt
    if where is None or asset not in dbt.nodes:
        return
    keys = {wrapped.key(asset)}
    if not dbt.resources[asset].is_built_by_code:
        keys |= wrapped.nodes[asset].child_keys
    doubts = {doubted_target(wrapped, name_of(key)) for key in keys} - {""}
    for record in instance.get_asset_records([*keys]):
        build = record.asset_entry.last_materialization
        event = build.asset_materialization if build else None
        marks = {key: str(mark.value) for key, mark in (event.metadata if event else {}).items()}
        mark = marks.get(OTHER_TARGET_KEY)
        command = shlex.split(mark) if mark and mark != _DEFAULT else []
        # The resource may have been given that target since.
        if mark and other_target(wrapped, where.project_dir, command):
            raise DriftWatchError(
                f"dbt was last run with `{mark}`, which is not the target that drift-watch"
                " reads. Set the target on your DbtCliResource instead"
            )
        doubts.discard(marks.get(RULED_OUT_KEY, ""))
    if doubts:
        is_unseen = UNSEEN in min(doubts).split()
        what = "arguments that its code does not show" if is_unseen else f"`{min(doubts)}`"
        other_way = "write them in the code" if is_unseen else "set that on your DbtCliResource"
        raise DriftWatchError(
            f"dbt may be run with {what}, and no run has shown that it builds the target that"
            f" drift-watch reads. Build a model once, or {other_way}"
        )


def request_profiles(wrapped: ProjectContext) -> None:
    """Queue profiles of dbt's watched sources, or their badges would wait for the next sweep."""
    with wrapped.project.store.write() as tx:
        for table in wrapped.project.watched:
            if table.name in wrapped.dbt.nodes and wrapped.project.graph[table.name].is_external:
                tasks.enqueue(tx, tasks.Task(kind="profile", asset=table.name))


def _written(options: Iterable[Option]) -> str:
    return " ".join(w if w == UNKNOWN else shlex.quote(w) for option in options for w in option)
