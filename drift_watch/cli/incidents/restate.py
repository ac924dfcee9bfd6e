"""`drift-watch restate`: rebuild what an incident has affected."""

from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import printable


def restate(
    incident_id: options.IncidentArgument,
    name: Annotated[str, typer.Option(help="Who you are. A dry run needs none.")] = "",
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the plan.")] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Let what was rebuilt stand, though it is unusual.")
    ] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Have Dagster rebuild the affected partitions, in lineage order. Run it again to resume."""
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import console, print_json
    from drift_watch.core.documents.terminal import print_line
    from drift_watch.incidents import records
    from drift_watch.incidents.recovery.progress import start
    from drift_watch.incidents.rendering.note.restatement import plan_lines, verification_lines
    from drift_watch.incidents.rendering.summary import restatement_json

    store = open_site(config).store
    if not dry_run:
        start(store, incident_id, name, accepts=accept)
    with store.read() as tx:
        incident = records.load(tx, incident_id)
    if as_json:
        print_json(restatement_json(incident))
        return
    for line in (*verification_lines(incident), *plan_lines(incident)):
        print_line(console(), line)
    if incident.is_restating:
        print("It is under way: the sensor drift_watch_rebuilds launches the runs.")
    elif incident.restatement and incident.restatement.problem:
        print(printable(f"It has stopped: {incident.restatement.problem}."))
