"""`drift-watch coverage`: the assets that nothing checks."""

from enum import StrEnum
from typing import Annotated

import typer

from drift_watch.cli import options


class SourceChoice(StrEnum):
    drift_watch = "drift-watch"
    dagster = "dagster"
    dbt = "dbt"
    contract = "contract"


def coverage(
    incident: Annotated[
        int | None, typer.Option(metavar="ID", help="The gaps that it passed through.")
    ] = None,
    ignore: Annotated[
        list[SourceChoice] | None, typer.Option(help="Leave out these checks. Repeatable.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Show every asset.")] = False,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show which assets have freshness, volume, schema and distribution checks."""
    from drift_watch.cli.output import print_json, show
    from drift_watch.cli.project.outlines import find_outline
    from drift_watch.incidents import records
    from drift_watch.reports.coverage.gaps import Coverage
    from drift_watch.reports.coverage.report import (
        MOST_ROWS,
        closing_config,
        coverage_sheet,
        to_close,
    )

    store, outline = find_outline(config, definitions)
    grid, passing = Coverage(outline, [source.value for source in ignore or ()]), None
    if incident is not None:
        with store.read() as tx:
            passing = records.load(tx, incident)
    if not as_json:
        show(coverage_sheet(grid, passing, None if everything else MOST_ROWS))
        return
    gaps = to_close(grid, passing)
    passed = {"passed_through": [gap._asdict() for gap in gaps]} if passing else {}
    print_json(grid.as_json() | passed | {"config": closing_config(grid, gaps)})
