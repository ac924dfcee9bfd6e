"""`drift-watch exposure`: what breaks if this column changes?"""

from pathlib import Path
from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.errors import DriftWatchError


def exposure(
    sql: Annotated[
        Path, typer.Option(metavar="DIR", help="One SELECT to a file, named for its model.")
    ],
    schema: Annotated[
        Path, typer.Option(metavar="FILE", help="The sources' CREATE TABLE statements.")
    ],
    columns: Annotated[list[str] | None, typer.Argument(metavar="TABLE.COLUMN...")] = None,
    dialect: Annotated[str, typer.Option(metavar="NAME")] = "duckdb",
    every: Annotated[bool, typer.Option("--all", help="Every column of every source.")] = False,
    moved: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="FROM TO", help="The drift only turned some rows' FROM into TO."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Show the models that a column reaches. With no column, those that cannot be read."""
    from drift_watch.cli import exposure_reports as reports
    from drift_watch.cli.output import print_json
    from drift_watch.exposure.sql_folder import read_folder
    from drift_watch.incidents.what_if import WhatIf

    if every and columns:
        raise DriftWatchError("Give either columns or --all.")
    if moved and not (every or columns):
        raise DriftWatchError("--moved needs a TABLE.COLUMN.")
    what_if = WhatIf(read_folder(sql, schema, dialect), dialect)
    names = what_if.source_columns() if every else columns or []
    traces = {name: what_if.trace(name, moved) for name in names}
    unreadable = what_if.unreadable() if as_json or not traces else {}
    if as_json:
        print_json(reports.as_json(traces, unreadable))
    elif traces:
        reports.print_traces(traces)
    else:
        reports.print_unreadable(unreadable)
