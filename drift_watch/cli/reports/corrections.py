"""`drift-watch corrections`: the log of restated partitions."""

from contextlib import suppress
from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError, unknown

app = typer.Typer(
    name="corrections",
)


@app.callback(invoke_without_command=True)
def corrections(
    context: typer.Context,
    table: Annotated[str | None, typer.Option(help="Only those of this table.")] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the published partitions that have been restated, or `add` one."""
    context.obj = (config, as_json)
    if context.invoked_subcommand:
        return
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import print_json, show
    from drift_watch.incidents.recovery.corrections import corrections as logged
    from drift_watch.reports.commitments.report import corrections_sheet
    from drift_watch.reports.coverage.outline import stored_outline

    with open_site(config).store.read() as tx:
        found, outline = logged(tx, table), stored_outline(tx) if table else None
    if table and outline and not found and table not in outline.assets:
        raise DriftWatchError(unknown("asset", table, outline.assets))
    if as_json:
        print_json({"corrections": [correction.as_json() for correction in found]})
    else:
        show(corrections_sheet(found))


@app.command()
def add(
    context: typer.Context,
    asset: options.AssetArgument,
    partition: options.Partition,
    name: options.NameOption,
    reason: options.ReasonOption,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Record a restatement that Dagster did not make. It cannot be taken back."""
    from drift_watch.cli.output import print_json
    from drift_watch.cli.project.outlines import find_outline
    from drift_watch.core.periods import ALL_TIME, now
    from drift_watch.incidents.recovery.corrections import Correction, log
    from drift_watch.incidents.review import signed
    from drift_watch.orchestration.loading.outlining import calendar_of
    from drift_watch.reports.coverage.outline import Periods

    store, outline = find_outline(config or context.obj[0], definitions)
    if asset not in outline.assets:
        raise DriftWatchError(unknown("asset", asset, outline.assets))
    calendar, period = calendar_of(outline.assets[asset].periods or Periods(timezone="UTC")), None
    with suppress(OverflowError):
        period = calendar.named(partition)
    if period is None or not ALL_TIME.start < period.start <= now():
        raise DriftWatchError(f"{asset} has no past period {partition!r}.")
    correction = Correction(
        asset=asset,
        partition=period.key,
        windows=(period.rows_window,),
        how="by_hand",
        at=now(),
        name=signed("name", name),
        reason=signed("reason", reason),
    )
    with store.write() as tx:
        correction = log(tx, correction)
    if as_json or context.obj[1]:
        print_json(correction.as_json())
    else:
        print(f"Recorded as correction {correction.id}.")
