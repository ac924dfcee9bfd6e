"""`drift-watch impact`: how would each model differ after a repair?"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment
from drift_watch.cli.output import print_json, print_result
from drift_watch.core.errors import DriftWatchError


def impact(
    column: Annotated[str, Argument(metavar="TABLE.COLUMN", help="The column to repair.")],
    repair: Annotated[
        str, Option(metavar="EXPRESSION", help="SQL for what the column should have been.")
    ],
    sql: options.SqlFolder = None,
    database: Annotated[
        Path | None, Option(metavar="FILE", help="A DuckDB file. It is only read.")
    ] = None,
    incident: Annotated[
        int | None, Option(metavar="ID", help="Have Dagster estimate it for this incident.")
    ] = None,
    seconds: Annotated[float, Option(min=0.001, help="The time limit, with --sql.")] = 120,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Estimate how wrong each model is, by evaluating it with and without a repair."""
    if incident is not None and not (sql or database):
        from drift_watch.incidents.review import give_repair

        deployment = open_deployment(config)
        give_repair(deployment.store, incident, column, repair, deployment.settings.dialect)
        text = f"Recorded. Dagster will measure it and add it to the note of incident {incident}."
        print_result(as_json, {"incident": incident, "requested": True}, [text])
        return
    if not (sql and database) or incident is not None:
        raise DriftWatchError("Give either --sql DIR with --database FILE, or --incident ID.")
    from drift_watch.cli.lineage.impact_of_folder import measure_folder, print_effects

    effects, clear = measure_folder(sql, database, column, repair, seconds)
    if as_json:
        print_json({"models": {name: e.as_json() for name, e in effects.items()}, "clear": clear})
    else:
        print_effects(effects, clear)
