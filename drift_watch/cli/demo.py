"""`drift-watch demo`: run an example through the real sensors and jobs."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from drift_watch.cli import options


class ExampleName(StrEnum):
    shop = "shop"
    flights = "flights"


def demo(
    example: ExampleName = ExampleName.shop,
    folder: Annotated[
        Path, typer.Option("--dir", help="The example gets a folder of its own in here.")
    ] = Path(".drift-watch"),
    as_json: options.Json = False,
) -> None:
    """Run an example on a persistent Dagster instance, and print its incidents."""
    from drift_watch.cli.demo_run import run_demo
    from drift_watch.cli.output import print_json
    from drift_watch.cli.site import open_site
    from drift_watch.incidents import records
    from drift_watch.incidents.summary import incident_json, skipped_json

    config = run_demo(example.value, folder / example.value)
    site = open_site(config)
    with site.store.read() as tx:
        incidents, skipped = records.every(tx), skipped_json(tx)
        documents = [incident_json(tx, incident) for incident in incidents]
    if as_json:
        print_json({"incidents": documents, "skipped": skipped})
        return
    for incident in incidents[:1]:
        site.show_note(incident)
    print()
    for other in incidents[1:]:
        print(f"Also incident {other.id}, {other.partition}, {other.findings[0].sentence}")
    for skip in skipped:
        subject = f"{skip['table']}, {skip['column'] or 'rows'}, {skip['partition']}"
        print(f"Skipped, as a documented pattern explains it: {subject}")
    print(f"See more with: drift-watch incidents {shlex.join(site.options)}")
