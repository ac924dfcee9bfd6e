"""The project's outline: from its definitions if they are here, or as Dagster last had it."""

from pathlib import Path

from drift_watch.cli.deployment import open_site
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.state.store import Store
from drift_watch.reports.coverage.outline import Outline, stored_outline


def find_outline(config: Path | None, definitions: str | None) -> tuple[Store, Outline]:
    from drift_watch.orchestration.inspection.project_loader import load_project, target_in
    from drift_watch.orchestration.loading.outlining import outline_of

    if target := definitions or (None if config else target_in(Path.cwd())):
        wrapped = load_project(target)
        return wrapped.project.store, outline_of(wrapped)
    store = open_site(config).store
    with store.read() as tx:
        outline = stored_outline(tx)
    if outline is None:
        raise DriftWatchError("The sensor has not run yet. Give --definitions.")
    return store, outline
