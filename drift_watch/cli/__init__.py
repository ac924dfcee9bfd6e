"""The command line.

To keep `--help` quick, a command imports what is slow when it runs. `options`, `deployment` and
`output` are light: with them a command takes its flags, opens the store or project, and prints.
"""

import io
import sys
from collections.abc import Callable
from typing import Annotated

from typer import Exit, Option, Typer

from drift_watch.cli.contracts import consumers, contract, quarantine, rollout
from drift_watch.cli.files import files
from drift_watch.cli.incidents import alerts, audit, explain, incidents
from drift_watch.cli.lineage import diff, exposure, impact
from drift_watch.cli.project import demo, init, upkeep
from drift_watch.cli.reports import annotate, backtest, health, reports
from drift_watch.core.errors import DriftWatchError, printable

app = Typer(
    help="Find column drift in Dagster, and recheck only the models it can reach.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_ON_FILES = (files.scan, files.profile, files.compare)
_PANELS: dict[str, list[Callable[..., None] | Typer]] = {
    "Getting started": [demo.demo, init.init, upkeep.doctor],
    "Files and SQL, with no project": [*_ON_FILES, exposure.exposure, impact.impact, diff.diff],
    "Health and incidents": [
        health.status,
        health.report,
        incidents.app,
        explain.explain,
        incidents.review,
        incidents.restate,
        alerts.alerts,
        audit.app,
    ],
    "Contracts": [contract.app, quarantine.app, consumers.consumers, rollout.app],
    "Quality": [
        reports.commitments,
        reports.corrections_app,
        backtest.backtest,
        annotate.annotate,
        reports.coverage,
    ],
    "Maintenance": [upkeep.dry_run, upkeep.prune, upkeep.schema],
}
for panel, commands in _PANELS.items():
    for command in commands:
        if isinstance(command, Typer):
            app.add_typer(command, rich_help_panel=panel)
        else:
            app.command(rich_help_panel=panel)(command)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("drift-watch"))
        raise Exit


_VERSION = Option("--version", help="Print the version.", callback=_version, is_eager=True)


@app.callback()
def _options(_wanted: Annotated[bool, _VERSION] = False) -> None: ...


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal may not have the letters or blocks
    try:
        app(prog_name="drift-watch")
    except DriftWatchError as error:
        print(f"drift-watch: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
