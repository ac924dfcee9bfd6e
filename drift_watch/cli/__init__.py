"""The command line. Each command imports what it needs when it runs, to keep `--help` quick."""

import sys
from typing import Annotated

import typer

from drift_watch.cli import demo, incidents, review
from drift_watch.errors import DriftWatchError

app = typer.Typer(
    help="Find column drift in Dagster, and recheck only the models it can reach.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(demo.demo)
app.add_typer(incidents.app, name="incidents")
app.command()(review.review)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("drift-watch"))
        raise typer.Exit


@app.callback()
def _options(
    _version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None: ...


def main() -> None:
    try:
        app(prog_name="drift-watch")
    except DriftWatchError as error:
        print(f"drift-watch: {error}", file=sys.stderr)
        sys.exit(2)
