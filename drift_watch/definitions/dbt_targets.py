"""Notice that dbt was run on another target than the one that drift-watch reads."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import dagster as dg

from drift_watch.config.dbt_profile import builds_elsewhere
from drift_watch.definitions.wrapped import Wrapped
from drift_watch.errors import DriftWatchError
from drift_watch.store import tasks

OTHER_TARGET_KEY = "drift_watch/other_dbt_target"
_OPTION = re.compile(r"(--target|--profile|--profiles-dir)(?:=(.*))?|-t(.+)?")


def other_target(wrapped: Wrapped, project_dir: Path, arguments: Sequence[str]) -> str | None:
    """Those of dbt's arguments that choose its target, if that is not the one that is read."""
    where, options = wrapped.warehouse.dbt_location, _options_in(arguments)
    is_read = where and where.project_dir == project_dir.resolve()
    if where and is_read and options and builds_elsewhere(where, options):
        return shlex.join(word for option in options.items() for word in option)
    return None


def refuse_other_target(wrapped: Wrapped, instance: dg.DagsterInstance, asset: str) -> None:
    """Raises if dbt last built the asset elsewhere; or, for a source, a model that reads it."""
    where, dbt = wrapped.warehouse.dbt_location, wrapped.dbt
    if where is None or asset not in dbt.nodes:
        return
    keys = {wrapped.key(asset)}
    if not dbt.resources[asset].is_built_by_code:
        keys |= wrapped.nodes[asset].child_keys
    for record in instance.get_asset_records([*keys]):
        build = record.asset_entry.last_materialization
        event = build.asset_materialization if build else None
        mark = event.metadata.get(OTHER_TARGET_KEY) if event else None
        # The resource may have been given that target since.
        if mark and other_target(wrapped, where.project_dir, shlex.split(str(mark.value))):
            raise DriftWatchError(
                f"dbt was last run with `{mark.value}`, which is not the target that drift-watch"
                " reads. Set the target on your DbtCliResource instead"
            )


def request_profiles(wrapped: Wrapped) -> None:
    """Of dbt's sources, or their badges would show their last result until the next sweep."""
    with wrapped.project.store.write() as tx:
        for table in wrapped.project.watched:
            if table.name in wrapped.dbt.nodes and wrapped.project.graph[table.name].is_external:
                tasks.enqueue(tx, tasks.Task(kind="profile", asset=table.name))


def _options_in(arguments: Sequence[str]) -> dict[str, str]:
    """Of an option that is given twice, dbt takes the last."""
    return {
        found[1] or "--target": found[2] or found[3] or following
        for argument, following in zip(arguments, [*arguments[1:], ""], strict=True)
        if (found := _OPTION.fullmatch(argument))
    }
