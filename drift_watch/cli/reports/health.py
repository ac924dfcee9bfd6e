"""`drift-watch status` and `report`: the health of every watched table, from the store alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from drift_watch.cli import options
from drift_watch.cli.deployment import Deployment, open_deployment, program
from drift_watch.cli.output import console, print_result, writing
from drift_watch.core.errors import DriftWatchError

if TYPE_CHECKING:
    from drift_watch.core.state.store import Transaction
    from drift_watch.reports.coverage.outline import Outline
    from drift_watch.reports.health.overview import Overview
    from drift_watch.reports.health.periods import Freshness


def status(config: options.ConfigOption = None, as_json: options.JsonFlag = False) -> None:
    """Show each watched table's status and freshness, and the open incidents."""
    from drift_watch.incidents.rendering.note.links import Links
    from drift_watch.reports.health.report import status_json, status_report

    deployment = open_deployment(config)
    with deployment.store.read() as tx:
        _, overview, fresh = _read(tx, deployment)
    links = Links(None, program(), deployment.options)
    print_result(as_json, status_json(overview, fresh), status_report(overview, fresh, links))


def report(
    html: Annotated[Path, Option(metavar="FILE", help="Where to write the page.")],
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Write the health report: one web page with every watched table, its charts and incidents."""
    from functools import partial

    from rich.progress import Progress

    from drift_watch.core.periods import now
    from drift_watch.incidents.recovery.corrections import corrections
    from drift_watch.orchestration.loading.outlining import attainment_of
    from drift_watch.reports.commitments.report import commitments_report, corrections_report
    from drift_watch.reports.coverage.report import MOST_ROWS, Coverage, coverage_report
    from drift_watch.reports.health.page import health_page

    deployment, terminal = open_deployment(config), console(stderr=True)
    with writing(html):
        html.open("a").close()  # before the work, which can take a while
    progress = Progress(console=terminal, transient=True, disable=not terminal.is_terminal)
    with deployment.store.read() as tx, progress:
        outline, overview, fresh = _read(tx, deployment)
        reports = [
            commitments_report([attainment_of(tx, outline, c, now()) for c in outline.commitments]),
            corrections_report(corrections(tx), MOST_ROWS),
            coverage_report(Coverage(outline)),
        ]
        task = progress.add_task("Charting tables", total=len(overview.tables))
        tuning_of, url = deployment.with_dbt(outline).tuning_of, deployment.settings.dagster_url
        done = partial(progress.advance, task)
        page = health_page(tx, overview, fresh, reports, tuning_of, url, done)
    with writing(html):
        size = html.write_bytes(page.encode())
    print_result(as_json, {"file": str(html), "bytes": size}, [f"Wrote {html}."])


def _read(
    tx: "Transaction", deployment: Deployment
) -> "tuple[Outline, Overview, dict[str, Freshness]]":
    from drift_watch.incidents.rendering.badges import Badges
    from drift_watch.reports.coverage.outline import stored_outline, stored_project
    from drift_watch.reports.health.overview import overview_of
    from drift_watch.reports.health.periods import freshness_of

    if (outline := stored_outline(tx)) is None:
        raise DriftWatchError(
            "The sensor drift_watch has not run yet. Start Dagster, and try again."
        )
    project = stored_project(tx, outline, deployment.store, deployment.settings.platform_owner)
    watched = [name for name, asset in outline.assets.items() if asset.is_watched]
    overview = overview_of(Badges(tx, project), project, watched)
    incidents = [*overview.unsettled, *overview.settled]
    return outline, overview, {name: freshness_of(tx, name, incidents) for name in watched}
