"""`drift-watch explain`: why does this partition look wrong?"""

from pathlib import Path
from typing import TYPE_CHECKING

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment, open_project
from drift_watch.cli.output import console, print_result
from drift_watch.core.errors import DriftWatchError

if TYPE_CHECKING:
    from drift_watch.core.state.store import Store
    from drift_watch.incidents.analysis.cause.explanation import Explanation


def explain(
    asset: options.AssetArgument,
    partition: options.Partition,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Trace a partition that looks wrong upstream, to where the problem began."""
    from drift_watch.incidents.rendering.note.explanation import explanation_note

    found = _from_config(config, asset, partition) or _from_project(definitions, asset, partition)
    data = {
        "origins": [origin.as_json(asset) for origin in found.origins],
        "steady": found.steady,
        "not_checked": found.not_checked,
        "code_changes": [change.model_dump(mode="json") for change in found.code_changes],
    }
    print_result(as_json, data, explanation_note(asset, partition, found))


def _from_config(config: Path | None, asset: str, partition: str) -> "Explanation | None":
    try:
        store = open_deployment(config).store
    except DriftWatchError:
        if config and not config.is_file():
            raise
        return None  # the definitions will say what is wrong, if anything is
    return _from_store(store, asset, partition)


def _from_store(store: "Store", asset: str, partition: str) -> "Explanation | None":
    from drift_watch.incidents.analysis.cause.explanation import Explanation, from_incidents

    origins = store.fetch(from_incidents, asset, partition)
    return Explanation(origins) if origins else None


def _from_project(definitions: str | None, asset: str, partition: str) -> "Explanation":
    from drift_watch.incidents.analysis.cause.explanation import from_the_data
    from drift_watch.monitoring.project import BusyError
    from drift_watch.orchestration.inspection.locating import target_in
    from drift_watch.orchestration.inspection.project_loader import users_instance
    from drift_watch.orchestration.reading.source import AssetSource

    if not (target := definitions or target_in(Path.cwd())):
        raise DriftWatchError(
            f"No incident is known to reach {asset}, {partition}. To look at the data, run this"
            " in the Dagster project or give --definitions."
        )
    context = open_project(target)
    if known := _from_store(context.project.store, asset, partition):
        return known
    with (
        console(stderr=True).status("Profiling upstream"),
        users_instance() as instance,
        AssetSource(context, instance, None) as source,
    ):
        try:
            return from_the_data(context.full_project(None), source, asset, partition)
        except BusyError:
            raise DriftWatchError("One of your runs is using the database. Try later.") from None
