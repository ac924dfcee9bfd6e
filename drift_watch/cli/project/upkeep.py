"""The commands for keeping a deployment in order."""

from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError, printable, unknown


def dry_run(
    tables: Annotated[
        list[str] | None,
        typer.Argument(metavar="TABLE...", help="By default, all that are watched."),
    ] = None,
    period: Annotated[
        str | None, typer.Option(metavar="KEY", help="Such as 2026-03-14. By default the latest.")
    ] = None,
    definitions: options.Definitions = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the queries that profiling the watched tables would run, without running them."""
    from drift_watch.cli.output import print_json
    from drift_watch.monitoring.project import BusyError, NotBuiltError
    from drift_watch.orchestration.inspection.dry_run import planned_queries
    from drift_watch.orchestration.inspection.project_loader import (
        load_project,
        target_here,
        users_instance,
    )
    from drift_watch.orchestration.reading.source import AssetSource

    wrapped = load_project(definitions or target_here())
    known = {name: wrapped.project.tables[name] for name in wrapped.nodes}
    for name in set(tables or ()) - known.keys():
        raise DriftWatchError(unknown("asset", name, known))
    chosen = [known[name] for name in tables or ()] or wrapped.project.watched
    try:
        with users_instance() as instance, AssetSource(wrapped, instance, None) as source:
            queries = {table.name: planned_queries(source, table, period) for table in chosen}
    except (NotBuiltError, BusyError, OSError) as error:
        raise DriftWatchError(str(error) or "One of your runs is using the database.") from None
    if as_json:
        print_json({"queries": queries})
    for name, statements in () if as_json else queries.items():
        print(f"-- {printable(name)}", *(f"{sql};" for sql in statements), sep="\n", end="\n\n")


def prune(
    older_than: Annotated[
        int | None, typer.Option(metavar="DAYS", min=1, max=36600, help="By default, `keep_days`.")
    ] = None,
    location: Annotated[
        str | None, typer.Option(metavar="NAME", help="Forget a code location that is gone.")
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Remove old profiles from the store. Incidents and decisions are kept."""
    from datetime import timedelta

    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import print_json
    from drift_watch.incidents.retention import pruning
    from drift_watch.monitoring.locations import LOCATIONS, forget
    from drift_watch.reports.coverage.outline import OUTLINES, Outline

    site, removed = open_site(config), {}
    days = older_than or (None if location else site.settings.keep_days)
    if not (days or location):
        raise DriftWatchError("Give --older-than DAYS, or set `keep_days` in the config.")
    with site.store.write() as tx:
        if location:
            known = {each.name: each for each in LOCATIONS.find(tx)}
            if location not in known:
                raise DriftWatchError(unknown("code location", location, known))
            forget(tx, known[location])
            OUTLINES.remove(tx, Outline(location=location, assets={}))
            removed["locations"] = 1
        if days:
            removed |= pruning.prune(tx, timedelta(days), timedelta(site.settings.history_days))
    if as_json:
        print_json({"removed": removed})
    else:
        print(
            "Removed:", ", ".join(f"{what.replace('_', ' ')} {n:,}" for what, n in removed.items())
        )
        print("What a baseline or an unsettled incident rests on is kept, however old.")


def schema(_as_json: options.JsonFlag = False) -> None:
    """Print the JSON Schema of the config."""
    from drift_watch.config.json_schema import SCHEMA_FILE

    print(SCHEMA_FILE.read_text(encoding="utf-8"), end="")
