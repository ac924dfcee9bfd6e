"""`drift-watch demo`: run an example through the real sensors and jobs."""

import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from drift_watch.cli import options
from drift_watch.cli.deployment import open_site, program
from drift_watch.cli.incidents.incidents import show_note
from drift_watch.cli.output import print_json, show

_FOLDER = Path(".drift-watch")
_Example = Literal["shop", "shop-gate", "flights", "dbt"]


def demo(
    example: Annotated[_Example, typer.Option(help="Which one.")] = "shop",
    folder: Annotated[
        Path, typer.Option("--dir", help="The example gets a folder of its own in here.")
    ] = _FOLDER,
    as_json: options.JsonFlag = False,
) -> None:
    """Run an example on a persistent Dagster instance, and print its incidents."""
    from drift_watch.cli.project.demo_run import module_of, run_demo
    from drift_watch.contracts.gate import batches
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.note.batch import batch_note
    from drift_watch.incidents.rendering.summary import incident_json, skipped_json

    config = run_demo(example, folder / example)
    deployment = open_site(config)
    with deployment.store.read() as tx:
        incidents, skipped = records.every(tx), skipped_json(tx)
        documents = [incident_json(tx, incident) for incident in incidents]
        quarantined = batches.find(tx, "held")
    if as_json:
        quarantine = [batch.as_json() for batch in quarantined]
        print_json({"incidents": documents, "skipped": skipped, "quarantine": quarantine})
        return
    for batch in quarantined:
        show(batch_note(batch))
        print()
    for incident in incidents[:1]:
        show_note(deployment, incident)
    print()
    for other in incidents[1:]:
        print(f"Also incident {other.id}, {other.partition}, {other.findings[0].sentence}")
    for skip in skipped:
        subject = f"{skip['table']}, {skip['column'] or 'rows'}, {skip['partition']}"
        decider = skip["decisions"][-1]["decider"]
        why = "a documented pattern" if decider == "rule:documented_pattern" else decider
        print(f"Skipped, as {why} explains it: {subject}")
    print(f"\nList them with: {shlex.join([program(), 'incidents', *deployment.options])}")
    module = module_of(example)
    home = shlex.quote(str(config.parent.resolve()))
    variables = f"DAGSTER_HOME={home} DRIFT_WATCH_DEMO_DIR={shlex.quote(str(folder))}"
    is_default = example == "shop" and folder == _FOLDER and Path("workspace.yaml").exists()
    serve = "make ui" if is_default else f"{variables} dagster dev -m {module}"
    print(f"See them in Dagster with: {serve}")
