"""The commands for setting drift-watch up."""

from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError, printable

_MARKS = {"ok": "green", "warning": "yellow", "failed": "bold red"}


def init(
    definitions: options.Definitions = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing config.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Look at the Dagster or dbt project in this folder, and write a config for it."""
    from drift_watch.cli.output import print_json
    from drift_watch.cli.project.first_config import write_first_config

    done = write_first_config(definitions, force=force)
    if as_json:
        print_json(done._asdict())
        return
    print(f"Wrote {', '.join(done.written)}.")
    print(
        printable(f"It watches {', '.join(done.watched[:8])}{', ...' if done.watched[8:] else '.'}")
    )
    print("\nNext:", *(f"{n}. {step}" for n, step in enumerate(done.steps, start=1)), sep="\n")


def doctor(definitions: options.Definitions = None, as_json: options.JsonFlag = False) -> None:
    """Check the config, the warehouse, the store and the sensors. Exits 1 if any has failed."""
    from rich.text import Text

    from drift_watch.cli.output import console, print_json
    from drift_watch.orchestration.inspection.diagnosis import Diagnosis, diagnose
    from drift_watch.orchestration.inspection.project_loader import (
        load_project,
        target_here,
        users_instance,
    )

    target = definitions or target_here()
    try:
        wrapped = load_project(target)
        with users_instance() as instance:
            found = list(diagnose(wrapped, instance))
    except DriftWatchError as error:
        is_missing = f"{options.DEFAULT_CONFIG}" in str(error) and "No such file" in str(error)
        advice = (
            "`drift-watch init` writes one." if is_missing else "Mend that, and run this again."
        )
        found = [Diagnosis("config", "failed", str(error), advice)]
    if as_json:
        print_json({"checks": [diagnosis._asdict() for diagnosis in found]})
    for subject, result, text, mend in () if as_json else found:
        line = Text.assemble((f"{result:8}", _MARKS[result]), printable(f"{subject}: {text}"))
        console().print(line, *([Text(f"\n{'':8}{mend}", "dim")] if mend else []), soft_wrap=True)
    if any(diagnosis.result == "failed" for diagnosis in found):
        raise typer.Exit(1)
