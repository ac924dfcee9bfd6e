"""`drift-watch audit`: show the decisions behind an incident, or replay them."""

from pathlib import Path
from typing import Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError

app = typer.Typer(
    name="audit",
    help="Show the decisions behind an incident, or replay them.",
    no_args_is_help=True,
)

_Ids = Annotated[
    str, typer.Argument(metavar="IDS", help="Such as 3, or 3,5,8-12; or skipped; or all.")
]


@app.command()
def show(
    ids: _Ids,
    sent: Annotated[bool, typer.Option("--sent", help="With all that went to a model.")] = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Whole records, one to a line.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print every decision, in order."""
    import json

    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.incidents.audit_reports import print_trail
    from drift_watch.cli.output import print_json
    from drift_watch.incidents.audit.trail import Trail, named

    if jsonl and as_json:
        raise DriftWatchError("Give --jsonl or --json, not both.")
    store = open_site(config).store
    numbers = named(store, ids)
    with store.read() as tx:
        trails = [Trail.of(tx, number) for number in numbers]
    entries = (entry for trail in trails for entry in trail.entries())
    if as_json:
        print_json({"records": list(entries)})
    elif jsonl:
        for entry in entries:
            print(json.dumps(entry, allow_nan=False))
    else:
        for trail in trails:
            print_trail(trail, with_messages=sent)


@app.command()
def replay(
    ids: _Ids,
    thresholds: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Show the actions that these would have changed."),
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Recompute every action and the walk from the recorded answers. Exits 1 if one differs."""
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.incidents.audit_reports import ReplayResult
    from drift_watch.cli.output import print_json
    from drift_watch.config.loading import load_thresholds
    from drift_watch.incidents import records
    from drift_watch.incidents.audit.other_thresholds import changes_under
    from drift_watch.incidents.audit.replay import first_difference
    from drift_watch.incidents.audit.trail import named

    others = load_thresholds(thresholds) if thresholds else None
    store, result = open_site(config).store, ReplayResult(changes=[] if others else None)
    numbers = named(store, ids)
    with store.read() as tx:
        for number in numbers:
            if difference := first_difference(tx, number):
                result.difference = (number, difference)
                break
            decisions = records.decisions_of(tx, number)
            result.decisions += len(decisions)
            result.incidents += number is not None
            if others and result.changes is not None:
                result.changes += changes_under(others, decisions)
    if as_json:
        print_json(result.as_json())
    else:
        result.print()
    raise typer.Exit(int(result.difference is not None))
