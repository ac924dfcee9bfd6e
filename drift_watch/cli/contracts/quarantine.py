"""`drift-watch quarantine`: the batches that a gate has quarantined."""

import os
import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Exit, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment, open_project
from drift_watch.cli.output import console, print_json, print_result, print_table

if TYPE_CHECKING:
    from drift_watch.contracts.gate.batches import Batch, Verb

app = Typer(name="quarantine")

_Id = Annotated[int, Argument(metavar="ID", help="The batch's number.")]


@app.callback(invoke_without_command=True)
def list_batches(
    context: Context,
    everything: Annotated[
        bool, Option("--all", help="Include batches that are no longer quarantined.")
    ] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List the quarantined batches, or show, retry, release or discard one."""
    if context.invoked_subcommand:
        return options.pass_on(context, config=config, as_json=as_json)
    from drift_watch.contracts.gate import batches

    with open_deployment(config).store.read() as tx:
        found = batches.find(tx) if everything else batches.find(tx, *batches.KEPT)
    found = [batch for batch in found if batch.is_kept or batch.violations or batch.acts]
    if as_json:
        print_json({"batches": [batch.as_json() for batch in found]})
        return
    rows = [
        (
            str(batch.id),
            "unfinished" if batch.state in batches.UNFINISHED else batch.state,
            batch.asset,
            batch.partition or "",
            "" if batch.rows is None else f"{batch.rows:,}",
            ", ".join(f"{v.column or ''} {v.rule}".strip() for v in batch.violations),
        )
        for batch in found
    ]
    headings = ("id", "state", "table", "partition", "rows", "violations")
    print_table(headings, rows, "No batch is quarantined.")


@app.command("show")
def show_batch(
    number: _Id, config: options.ConfigOption = None, as_json: options.JsonFlag = False
) -> None:
    """Print a batch's violations, with sample rows."""
    from drift_watch.contracts.gate import batches

    _print_batch(open_deployment(config).store.fetch(batches.load, number), as_json=as_json)


def _add_command(verb: "Verb", text: str) -> None:
    @app.command(verb, help=text)
    def act(
        number: _Id,
        name: options.NameOption,
        reason: options.ReasonOption,
        definitions: options.Definitions = None,
        as_json: options.JsonFlag = False,
    ) -> None:
        from drift_watch.contracts.gate.batches import Act
        from drift_watch.incidents.review import signed
        from drift_watch.orchestration.gate.quarantined import act_on
        from drift_watch.orchestration.inspection.project_loader import users_instance

        action = Act(verb=verb, name=signed("name", name), reason=signed("reason", reason))
        project = open_project(definitions)
        warnings: list[str] = []
        with users_instance() as instance, redirect_stdout(sys.stderr):
            batch = act_on(project, instance, number, action, warnings.append)
        if not os.environ.get("DAGSTER_HOME"):
            warnings.append("DAGSTER_HOME is not set, so this was not recorded in Dagster.")
        for warning in warnings:
            console(stderr=True).print(warning, style="yellow")
        _print_batch(batch, as_json=as_json)
        raise Exit(int(batch.state == "held"))


_add_command("retry", "Check a batch's current rows again, and publish it if it passes.")
_add_command("release", "Publish a batch even though it breaks its contract.")
_add_command("discard", "Drop a batch's rows without publishing them.")


def _print_batch(batch: "Batch", *, as_json: bool) -> None:
    from drift_watch.incidents.rendering.note.batch import batch_note

    print_result(as_json, batch.as_json(), batch_note(batch))
