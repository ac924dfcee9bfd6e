"""`drift-watch incidents`, `review` and `restate`: look at incidents, and act on them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

from typer import Argument, Context, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.deployment import Deployment, open_deployment, program
from drift_watch.cli.output import console, print_json, print_table, show, show_line, writing
from drift_watch.core.errors import DriftWatchError, printable
from drift_watch.core.wording import listed, named

if TYPE_CHECKING:
    from drift_watch.incidents.facts import OperatorActionKind, Reply
    from drift_watch.incidents.incident import Incident

app = Typer(name="incidents")

_HEADINGS = ("id", "state", "severity", "table", "partition", "drift in", "affected", "waits for")
_HELD_BUILDS = {"queued": "Waiting for a hold to end", "failed": "Failed after a hold"}


@app.callback(invoke_without_command=True)
def list_incidents(
    context: Context,
    settled_too: Annotated[bool, Option("--all", help="Include settled ones.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the incidents that are not settled, or `show` one."""
    if context.invoked_subcommand:
        return options.pass_on(context, config=config, as_json=as_json)
    from drift_watch.core.state import tasks
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.summary import incident_json
    from drift_watch.incidents.severity import severity_of
    from drift_watch.monitoring.profiling import unreadable

    with open_deployment(config).store.read() as tx:
        incidents = records.every(tx) if settled_too else records.unsettled(tx)
        problems = unreadable(tx)
        untraced = sorted({task.asset for task in tasks.find(tx, "triage")})
        held = [task for task in tasks.find(tx, "rebuild") if not task.incident]
        if as_json:
            builds = [task.model_dump(include={"asset", "partition", "error"}) for task in held]
            documents = [incident_json(tx, incident) for incident in incidents]
            others = {"not_checked": problems, "untraced": untraced, "held": builds}
            print_json({"incidents": documents, **others})
            return
    rows = [
        (
            incident.id,
            f"{incident.state}, snoozed" if incident.snoozed_until else incident.state,
            severity_of(incident).level,
            incident.table,
            incident.partition,
            ", ".join(incident.columns) or "rows",
            len(incident.trace.affected),
            ", ".join(dict.fromkeys(pending.owner for pending in incident.pending_reviews)),
        )
        for incident in incidents
    ]
    print_table(_HEADINGS, rows, "No incidents." if settled_too else "No unsettled incidents.")
    if untraced:
        console().print(printable(f"Drift is still being traced in: {', '.join(untraced)}."))
        console().print("If its run was lost, another takes over after five minutes.", style="dim")
    for state, words in _HELD_BUILDS.items():
        if names := listed(named(t.asset, t.partition) for t in held if t.state == state):
            console().print(printable(f"{words}: {names}."), style="yellow")
    for name, problem in problems.items():
        console().print(printable(f"Not checked: {name}: {problem}"), style="yellow")


@app.command("show")
def show_incident(
    incident_id: options.IncidentArgument,
    file: Annotated[Path | None, Argument(help="Where --html writes.")] = None,
    html: Annotated[bool, Option("--html", help="Write an HTML page to share.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print an incident's note, or write it as a page."""
    from drift_watch.incidents import records
    from drift_watch.incidents.rendering.page.render import page_of
    from drift_watch.incidents.rendering.summary import incident_json
    from drift_watch.reports.coverage.outline import stored_outline

    if (file and not html) or (html and as_json):
        raise DriftWatchError("Give --html or --json, not both. A FILE needs --html.")
    deployment = open_deployment(config)
    with deployment.store.read() as tx:
        incident = records.load(tx, incident_id)
        document = incident_json(tx, incident)
        tuning = deployment.with_dbt(stored_outline(tx)).tuning_of(incident.table)
        page = page_of(tx, incident, deployment.settings.dagster_url, tuning) if html else None
    if as_json:
        print_json(document)
    elif page:
        _write_page(page, file, incident_id)
    else:
        show_note(deployment, incident)


def show_note(deployment: Deployment, incident: "Incident", *, in_full: bool = True) -> None:
    """Print an incident's note, with commands that lead to this deployment."""
    from drift_watch.incidents.rendering.note.compose import compose, summary
    from drift_watch.incidents.rendering.note.links import Links
    from drift_watch.monitoring.records import deployment_state

    links = Links(deployment.store.fetch(deployment_state).location, program(), deployment.options)
    show((compose if in_full else summary)(incident, links))


def _write_page(page: str, file: Path | None, incident_id: int) -> None:
    if file is None and not sys.stdout.isatty():
        sys.stdout.buffer.write(page.encode())
        return
    file = file or Path(f"incident-{incident_id}.html")
    with writing(file):
        file.write_text(page, encoding="utf-8")
    print(f"Wrote {file}.")


@app.command()
def acknowledge(
    ids: options.Incidents,
    name: options.NameOption,
    owner: Annotated[
        str | None, Option(help="On whose behalf. By default, the platform owner.")
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Acknowledge incidents, which stops reminders to that owner and updates their pager."""
    _handle("acknowledge", ids, name, config, as_json, owner=owner)


@app.command()
def snooze(
    ids: options.Incidents,
    name: options.NameOption,
    until: Annotated[str, Option(metavar="DATE", help="Such as 2026-03-20, in UTC.")],
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Pause the alerts about incidents until a date. Badges and holds stay."""
    _handle("snooze", ids, name, config, as_json, until=until)


@app.command()
def release(
    ids: options.Incidents,
    name: options.NameOption,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """End the holds of incidents, so that builds go ahead with the data as it is."""
    _handle("release", ids, name, config, as_json)


def _handle(
    action: "OperatorActionKind",
    ids: str,
    name: str,
    config: Path | None,
    as_json: bool,
    owner: str | None = None,
    until: str | None = None,
) -> None:
    from drift_watch.core.periods import parse_time
    from drift_watch.incidents.review import handle, select

    deployment, end = open_deployment(config), parse_time(until) if until else None
    handled = handle(deployment.store, select(deployment.store, ids), action, name, owner, end)
    _show_recorded(deployment, handled, ids, as_json)


def review(
    ids: options.Incidents,
    answer: Annotated[
        Literal["defect", "not-defect", "one-off", "restate", "no-restate"],
        Argument(
            metavar="ANSWER",
            help="defect, not-defect or one-off; with --report, restate or no-restate.",
        ),
    ],
    name: options.NameOption,
    reason: options.ReasonOption,
    report: Annotated[
        list[str] | None, Option(help="A report to restate, or not. Repeat it, or give `all`.")
    ] = None,
    table: options.TableFilter = None,
    severity: options.OfSeverity = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say whether incidents are defects, or whether a report is to be restated."""
    from drift_watch.incidents import review as reviews
    from drift_watch.incidents.recovery.plan import restates_anyway

    deployment, reports = open_deployment(config), report or []
    chosen = reviews.select(deployment.store, ids, table, severity)
    reply = cast("Reply", answer.replace("-", "_"))
    answered = reviews.review(deployment.store, chosen, reply, reports, name, reason)
    _show_recorded(deployment, answered, ids, as_json)
    for incident in answered:
        if text := reviews.consequence(incident):
            console(stderr=as_json).print(printable(f"Incident {incident.id}: {text}"))
    if answer == "no-restate":
        named = (
            (i, each) for i in answered for each in (i.reports if reports == ["all"] else reports)
        )
        warnings = (restates_anyway(incident, each) for incident, each in named)
        for warning in dict.fromkeys(filter(None, warnings)):
            console(stderr=as_json).print(printable(f"Warning: {warning}"), style="yellow")


def restate(
    incident_id: options.IncidentArgument,
    name: Annotated[str, Option(help="Who you are. A dry run needs none.")] = "",
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the plan.")] = False,
    accept: Annotated[
        bool, Option("--accept", help="Accept the rebuilt data, even if it is unusual.")
    ] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Have Dagster rebuild the affected partitions, in lineage order. Run it again to resume."""
    from drift_watch.incidents import records
    from drift_watch.incidents.recovery.plan import plan
    from drift_watch.incidents.recovery.progress import start
    from drift_watch.incidents.rendering.note.restatement import plan_lines, verification_lines
    from drift_watch.incidents.rendering.summary import restatement_json

    store = open_deployment(config).store
    if not dry_run:
        start(store, incident_id, name, accepts=accept)
    incident = store.fetch(records.load, incident_id)
    if as_json:
        print_json(restatement_json(incident))
        return
    for line in (*verification_lines(incident), *plan_lines(incident)):
        show_line(*line)
    if incident.is_restating and not any(item.action == "rebuild" for item in plan(incident)):
        print("There is nothing that a restatement can rebuild now.")
    elif incident.is_restating:
        print("The restatement is under way: the sensor drift_watch_rebuilds launches its runs.")
    elif incident.restatement and incident.restatement.problem:
        print(printable(f"The restatement has stopped: {incident.restatement.problem}."))


def _show_recorded(
    deployment: Deployment, incidents: "Sequence[Incident]", ids: str, as_json: bool
) -> None:
    from drift_watch.incidents.rendering.note.compose import status_line
    from drift_watch.incidents.rendering.summary import incident_json

    if as_json:
        with deployment.store.read() as tx:
            documents = [incident_json(tx, incident) for incident in incidents]
        print_json(documents[0] if ids.strip().isdecimal() else {"incidents": documents})
        return
    for incident in incidents:
        print(f"Recorded for incident {incident.id}.")
        show_line(*status_line(incident))
