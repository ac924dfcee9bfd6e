"""`drift-watch impact`: how would each model differ after a repair?"""

from pathlib import Path
from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError


def impact(
    column: Annotated[str, typer.Argument(metavar="TABLE.COLUMN", help="The column to repair.")],
    repair: Annotated[
        str, typer.Option(metavar="EXPRESSION", help="SQL for what the column should have been.")
    ],
    sql: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder with one MODEL.sql for each model.")
    ] = None,
    database: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A DuckDB file. It is only read.")
    ] = None,
    incident: Annotated[
        int | None, typer.Option(metavar="ID", help="Have Dagster estimate it for this incident.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=0.001, help="The time limit, with --sql.")] = 120,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Estimate how wrong each model is, by evaluating it with and without a repair."""
    from drift_watch.cli.output import print_json

    if incident is not None and not (sql or database):
        from drift_watch.cli.deployment import open_deployment
        from drift_watch.incidents.review import give_repair

        deployment = open_deployment(config)
        give_repair(deployment.store, incident, column, repair, deployment.settings.dialect)
        if as_json:
            print_json({"incident": incident, "requested": True})
        else:
            print(
                f"Recorded. Dagster will measure it and add it to the note of incident {incident}."
            )
        return
    if not (sql and database) or incident is not None:
        raise DriftWatchError("Give either --sql DIR with --database FILE, or --incident ID.")
    from drift_watch.cli.lineage.impact_of_folder import measure_folder, print_effects

    effects, clear = measure_folder(sql, database, column, repair, seconds)
    if as_json:
        print_json(
            {"models": {n: effect.as_json() for n, effect in effects.items()}, "clear": clear}
        )
    else:
        print_effects(effects, clear)
