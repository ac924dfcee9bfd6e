"""`drift-watch incidents`: list them, show one, or say how they are being handled."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from drift_watch.cli import options
from drift_watch.core.errors import DriftWatchError, printable

if TYPE_CHECKING:
    from drift_watch.incidents.facts import OperatorActionKind

app = typer.Typer(
    name="incidents",
)


@app.callback(invoke_without_command=True)
def list_incidents(
    context: typer.Context,
    settled_too: Annotated[bool, typer.Option("--all", help="Include settled ones.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the incidents that are not settled, or `show` one."""
    context.obj = (config, as_json)
    if context.invoked_subcommand:
        return
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import console, print_json, print_table
    from drift_watch.core.state import tasks
    from drift_watch.core.wording import listed, named
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.summary import incident_json
    from drift_watch.incidents.severity import severity_of
    from drift_watch.monitoring.profiling import unreadable

    with open_site(config).store.read() as tx:
        incidents = records.every(tx) if settled_too else records.unsettled(tx)
        problems = unreadable(tx)
        untraced = sorted({task.asset for task in tasks.find(tx, "triage")})
        held = [task for task in tasks.find(tx, "rebuild") if not task.incident]
        if as_json:
            builds = [task.model_dump(include={"asset", "partition", "error"}) for task in held]
            documents = [incident_json(tx, incident) for incident in incidents]
            print_json(
                {
                    "incidents": documents,
                    "not_checked": problems,
                    "untraced": untraced,
                    "held": builds,
                }
            )
            return
    rows = [
        (
            str(incident.id),
            f"{incident.state}, snoozed" if incident.snoozed_until else incident.state,
            severity_of(incident).level,
            incident.table,
            incident.partition,
            ", ".join(incident.columns) or "rows",
            str(len(incident.trace.affected)),
            ", ".join(dict.fromkeys(owed.owner for owed in incident.owed)),
        )
        for incident in incidents
    ]
    headings = (
        "id",
        "state",
        "severity",
        "table",
        "partition",
        "drift in",
        "affected",
        "waits for",
    )
    print_table(headings, rows, "No incidents." if settled_too else "No unsettled incidents.")
    if untraced:
        console().print(printable(f"Drift is still being traced in: {', '.join(untraced)}."))
        console().print("If its run was lost, another takes over after five minutes.", style="dim")
    for state, words in (
        ("queued", "Waiting for a hold to end"),
        ("failed", "Failed after a hold"),
    ):
        if names := listed(named(t.asset, t.partition) for t in held if t.state == state):
            console().print(printable(f"{words}: {names}."), style="yellow")
    for name, problem in problems.items():
        console().print(printable(f"Not checked: {name}: {problem}"), style="yellow")


@app.command()
def show(
    context: typer.Context,
    incident_id: options.IncidentArgument,
    file: Annotated[Path | None, typer.Argument(help="Where --html writes.")] = None,
    html: Annotated[bool, typer.Option("--html", help="One page, to pass on.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print an incident's note, or write it as a page."""
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import print_json
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.summary import incident_json

    group_config, group_json = context.obj
    if (file and not html) or (html and (as_json or group_json)):
        raise DriftWatchError("Give --html with or without a FILE, or else --json.")
    site = open_site(config or group_config)
    with site.store.read() as tx:
        incident = records.load(tx, incident_id)
        document = incident_json(tx, incident)
    if as_json or group_json:
        print_json(document)
    elif html:
        _write(site.page(incident), file, incident_id)
    else:
        site.show_note(incident)


def _write(page: str, file: Path | None, incident_id: int) -> None:
    if file is None and not sys.stdout.isatty():
        sys.stdout.buffer.write(page.encode())
        return
    file = file or Path(f"incident-{incident_id}.html")
    try:
        file.write_text(page, encoding="utf-8")
    except OSError as error:
        raise DriftWatchError(f"{file} cannot be written: {error.strerror}.") from None
    print(f"Wrote {file}.")


@app.command()
def acknowledge(
    context: typer.Context,
    ids: options.Incidents,
    name: options.NameOption,
    owner: Annotated[
        str | None, typer.Option(help="For whom. By default, the platform owner.")
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say that it is in hand. That owner gets no reminder, and their pager is told."""
    _handle(context, "acknowledge", ids, name, config, as_json, owner=owner)


@app.command()
def snooze(
    context: typer.Context,
    ids: options.Incidents,
    name: options.NameOption,
    until: Annotated[str, typer.Option(metavar="DATE", help="Such as 2026-03-20, in UTC.")],
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Send nothing about it until then. Badges and holds stay."""
    _handle(context, "snooze", ids, name, config, as_json, until=until)


@app.command()
def release(
    context: typer.Context,
    ids: options.Incidents,
    name: options.NameOption,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Let the builds that it holds go ahead, from the data as it is."""
    _handle(context, "release", ids, name, config, as_json)


def _handle(
    context: typer.Context,
    action: "OperatorActionKind",
    ids: str,
    name: str,
    config: Path | None,
    as_json: bool,
    owner: str | None = None,
    until: str | None = None,
) -> None:
    from drift_watch.cli.deployment import open_site
    from drift_watch.core.periods import parse_time
    from drift_watch.incidents.review import handle
    from drift_watch.incidents.selection import select

    group_config, group_json = context.obj
    site, end = open_site(config or group_config), parse_time(until) if until else None
    handled = handle(site.store, select(site.store, ids), action, name, owner, end)
    site.show_recorded(handled, is_one=ids.strip().isdecimal(), as_json=as_json or group_json)
