"""`drift-watch commitments`: were the promises kept?"""

from typing import Annotated

import typer

from drift_watch.cli import options


def commitments(
    as_of: Annotated[
        str | None, typer.Option(metavar="TIME", help="As they stood then.", show_default="now")
    ] = None,
    fail_on_miss: Annotated[
        bool, typer.Option("--fail-on-miss", help="Exit with 1 if one is missed.")
    ] = False,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show each commitment's attainment, the days that missed, and the spare days left."""
    from drift_watch.cli.output import print_json, show
    from drift_watch.cli.project.outlines import find_outline
    from drift_watch.core.periods import now, parse_time
    from drift_watch.orchestration.loading.outlining import attainment_of
    from drift_watch.reports.commitments.report import commitments_sheet

    at = parse_time(as_of) if as_of else now()
    store, outline = find_outline(config, definitions)
    with store.read() as tx:
        results = [attainment_of(tx, outline, each, at) for each in outline.commitments]
    if as_json:
        print_json({"commitments": [result.as_json() for result in results]})
    else:
        show(commitments_sheet(results))
    raise typer.Exit(int(fail_on_miss and any(result.state == "missed" for result in results)))
