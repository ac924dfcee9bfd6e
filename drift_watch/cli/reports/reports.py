"""`drift-watch commitments`, `corrections` and `coverage`: reports on the whole project."""

from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Context, Exit, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment, open_project
from drift_watch.cli.output import print_json, print_result, show
from drift_watch.core.errors import DriftWatchError, unknown

if TYPE_CHECKING:
    from drift_watch.core.state.store import Store
    from drift_watch.reports.coverage.outline import Outline

corrections_app = Typer(name="corrections")


class SourceChoice(StrEnum):  # Typer takes no list of a Literal
    drift_watch = "drift-watch"
    dagster = "dagster"
    dbt = "dbt"
    contract = "contract"


def commitments(
    as_of: Annotated[
        str | None, Option(metavar="TIME", help="Report as of this time.", show_default="now")
    ] = None,
    fail_on_miss: Annotated[
        bool, Option("--fail-on-miss", help="Exit with 1 if one is missed.")
    ] = False,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show each commitment's attainment, the days that missed, and the spare days left."""
    from drift_watch.core.periods import now, parse_time
    from drift_watch.orchestration.loading.outlining import attainment_of
    from drift_watch.reports.commitments.report import commitments_report

    at = parse_time(as_of) if as_of else now()
    store, outline = _find_outline(config, definitions)
    with store.read() as tx:
        results = [attainment_of(tx, outline, each, at) for each in outline.commitments]
    data = {"commitments": [result.as_json() for result in results]}
    print_result(as_json, data, commitments_report(results))
    raise Exit(int(fail_on_miss and any(result.state == "missed" for result in results)))


@corrections_app.callback(invoke_without_command=True)
def corrections(
    context: Context,
    table: Annotated[str | None, Option(help="Only those of this table.")] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the published partitions that have been restated, or `add` one."""
    if context.invoked_subcommand:
        return options.pass_on(context, config=config, as_json=as_json)
    from drift_watch.incidents.recovery.corrections import corrections as logged
    from drift_watch.reports.commitments.report import corrections_report
    from drift_watch.reports.coverage.outline import stored_outline

    with open_deployment(config).store.read() as tx:
        found, outline = logged(tx, table), stored_outline(tx) if table else None
    if table and outline and not found and table not in outline.assets:
        raise DriftWatchError(unknown("asset", table, outline.assets))
    data = {"corrections": [correction.as_json() for correction in found]}
    print_result(as_json, data, corrections_report(found))


@corrections_app.command()
def add(
    asset: options.AssetArgument,
    partition: options.Partition,
    name: options.NameOption,
    reason: options.ReasonOption,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Record a restatement that Dagster did not make. It cannot be taken back."""
    from drift_watch.core.periods import ALL_TIME, now
    from drift_watch.incidents.recovery.corrections import Correction, log
    from drift_watch.incidents.review import signed
    from drift_watch.orchestration.loading.outlining import calendar_of
    from drift_watch.reports.coverage.outline import Periods

    store, outline = _find_outline(config, definitions)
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
    correction = store.commit(log, correction)
    summary = f"Recorded as correction {correction.id}."
    print_result(as_json, correction.as_json(), [summary])


def coverage(
    incident: Annotated[
        int | None, Option(metavar="ID", help="Show the gaps that this incident passed through.")
    ] = None,
    ignore: Annotated[
        list[SourceChoice] | None, Option(help="Leave out these checks. Repeatable.")
    ] = None,
    everything: Annotated[bool, Option("--all", help="Show every asset.")] = False,
    definitions: options.Definitions = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show which assets have freshness, volume, schema and distribution checks."""
    from drift_watch.incidents import records
    from drift_watch.reports.coverage import report

    store, outline = _find_outline(config, definitions)
    grid, passing = report.Coverage(outline, [source.value for source in ignore or ()]), None
    if incident is not None:
        passing = store.fetch(records.load, incident)
    if not as_json:
        show(report.coverage_report(grid, passing, None if everything else report.MOST_ROWS))
        return
    gaps = report.to_close(grid, passing)
    passed = {"passed_through": [gap._asdict() for gap in gaps]} if passing else {}
    print_json(grid.as_json() | passed | {"config": report.closing_config(grid, gaps)})


def _find_outline(config: Path | None, definitions: str | None) -> "tuple[Store, Outline]":
    """The project's outline: from its definitions if they are here, or as last stored."""
    from drift_watch.orchestration.inspection.locating import target_in
    from drift_watch.orchestration.loading.outlining import outline_of
    from drift_watch.reports.coverage.outline import stored_outline

    if target := definitions or (None if config else target_in(Path.cwd())):
        context = open_project(target)
        return context.project.store, outline_of(context)
    store = open_deployment(config).store
    if (outline := store.fetch(stored_outline)) is None:
        raise DriftWatchError("The sensor has not run yet. Give --definitions.")
    return store, outline
