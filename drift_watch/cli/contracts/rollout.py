"""`drift-watch rollout`: bring a legacy table under contract, in four steps."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.contracts import consumers as log
from drift_watch.cli.deployment import open_deployment, open_project
from drift_watch.cli.output import console, print_json, print_result, show, writing
from drift_watch.core.errors import DriftWatchError, printable
from drift_watch.core.wording import plural

if TYPE_CHECKING:
    from drift_watch.core.state.store import Store

app = Typer(name="rollout", help="Bring a legacy table under contract.", no_args_is_help=True)

_Table = Annotated[str, Argument(help="The legacy table's asset.")]


@app.command()
def status(
    table: Annotated[str | None, Argument(help="By default, every rollout.")] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show a rollout's progress, and what blocks the next step."""
    _show_status(open_deployment(config).store, table, as_json)


@app.command()
def describe(
    table: _Table,
    owner: Annotated[str, Option(help="The table's owner.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Output file.", show_default="contracts/TABLE.odcs.yaml"),
    ] = None,
    definitions: options.Definitions = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Step 1: name an owner, write contract 1.0.0 from past data, and list data quirks."""
    from drift_watch.incidents.review import signed
    from drift_watch.orchestration.gate import rollouts
    from drift_watch.orchestration.inspection.project_loader import users_instance

    context = open_project(definitions)
    file = out or context.config.folder / "contracts" / f"{table.replace('/', '_')}.odcs.yaml"
    with users_instance() as instance:
        rollouts.describe(context, instance, table, signed("owner", owner), file)
    message = "The table keeps its contract." if table in context.terms else f"Wrote {file}."
    console(stderr=True).print(message, soft_wrap=True)
    _show_status(context.project.store, table, as_json)


@app.command()
def inventory(
    table: _Table,
    query_log: log.QueryLog,
    schema: Annotated[Path | None, Option(metavar="FILE", help=log.SCHEMA_HELP)] = None,
    dialect: Annotated[
        str | None, Option(help="The log's SQL dialect.", show_default="the config's")
    ] = None,
    days: log.Days = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Step 2: record its consumers from a query log. Run it again to see who has moved."""
    from drift_watch.contracts.rollouts import consumers, records
    from drift_watch.core.periods import now
    from drift_watch.lineage.query_logs.catalog import LogCatalogEntry

    deployment = open_deployment(config)
    known = deployment.store.fetch(records.load, table)
    names = {table: known.sql_name}
    if known.move:
        names[known.move.table] = known.move.sql_name
    folded = {asset: tuple(map(str.casefold, name)) for asset, name in names.items()}
    entries = {asset: LogCatalogEntry(name, known.columns) for asset, name in folded.items()}
    survey = log.survey(query_log, schema, dialect or deployment.settings.dialect, None, days)
    own = deployment.settings.warehouse.tag
    database = log.database_in(deployment.settings.warehouse.url_variable)
    survey = replace(survey, own_tag=own, latest=now().date(), views=known.views, database=database)
    found = survey.of(entries)
    found[table] = found[table].with_literals_of(known.categories)
    with records.changing(deployment.store, table) as rollout:
        consumers.refresh(rollout, found[table], found[known.move.table] if known.move else None)
    if known.coverage:  # this log may only be the latest part
        _show_status(deployment.store, table, as_json)
    else:
        log.show_inventory(found[table], as_json=as_json)


@app.command()
def consumer(
    table: _Table,
    patterns: Annotated[list[str], Argument(metavar="NAME...", help="Or a glob: 'bi/*'.")],
    owner: Annotated[str | None, Option(help="The consumer's owner.")] = None,
    contact: Annotated[str | None, Option(help="An address or a channel.")] = None,
    move_by: Annotated[
        str | None, Option(metavar="DATE", help="The last day it may read the old table.")
    ] = None,
    gone: Annotated[
        str | None, Option(metavar="REASON", help="The consumer will not read either table again.")
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Record a consumer's owner, contact or moving date."""
    from drift_watch.contracts.rollouts import consumers, records
    from drift_watch.core.periods import now, parse_time
    from drift_watch.incidents.review import signed

    texts = {"owner": owner, "contact": contact, "gone": gone}
    given: dict[str, object] = {k: signed(k, text) for k, text in texts.items() if text is not None}
    given |= {"move_by": parse_time(move_by).date()} if move_by else {}
    given |= {"gone_on": now().date()} if gone else {}
    if move_by and parse_time(move_by).date() < now().date():
        raise DriftWatchError(f"--move-by: {move_by} is in the past.")
    if not given:
        raise DriftWatchError("Give --owner, --contact, --move-by or --gone.")
    with records.changing(open_deployment(config).store, table) as rollout:
        names = consumers.update_consumers(rollout, patterns, given)
    summary = f"Recorded for {len(names)} of {plural(len(rollout.consumers), 'consumer')}."
    print_result(as_json, {"recorded": sorted(names)}, [summary])


@app.command()
def enforce(
    table: _Table,
    last: Annotated[int, Option(min=1, help="How many past loads to replay.")] = 30,
    bad: Annotated[
        list[str] | None, Option(metavar="PARTITION", help="A load known to be bad. Repeatable.")
    ] = None,
    warn: Annotated[bool, Option("--warn", help="Go back to only warning.")] = False,
    definitions: options.Definitions = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Step 3: replay the contract over past loads, and enforce it if no good load fails."""
    from drift_watch.orchestration.gate import rollouts
    from drift_watch.orchestration.inspection.project_loader import users_instance

    context = open_project(definitions)
    with users_instance() as instance:
        reasons = rollouts.enforce(context, instance, table, 0 if warn else last, bad or ())
    if reasons and not as_json:
        print(f"The gate of {table} is left as it was.", *map(printable, reasons), sep="\n- ")
    else:
        _show_status(context.project.store, table, as_json)
    raise Exit(int(bool(reasons)))


@app.command()
def plan(
    table: _Table,
    contract: Annotated[str, Argument(help="The file of version 2.")],
    definitions: options.Definitions = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show which consumers each change in version 2 would break, silent breaks first."""
    from drift_watch.contracts.odcs.loading import load_schema
    from drift_watch.contracts.rollouts import breaks, records, report
    from drift_watch.contracts.versioning.changes import diff_contracts
    from drift_watch.orchestration.gate.rollouts import contract_of

    context = open_project(definitions)
    old, rollout = contract_of(context, table), context.project.store.fetch(records.load, table)
    if rollout.coverage is None:
        raise DriftWatchError("No consumer is known yet. Run `drift-watch rollout inventory`.")
    new, schema = load_schema(contract, old.schema.name)
    found = breaks.breaks(old.schema, schema, rollout)
    needed = diff_contracts(old.contract, new).required_version
    data = {"required_version": str(needed), "breaks": [each._asdict() for each in found]}
    print_result(as_json, data, report.breaks_report(table, found, len(rollout.consumers)))
    if not as_json:
        print(f"\nThe version must be at least {needed}. The new contract has {new.version}.")


@app.command()
def announce(
    table: _Table,
    to: Annotated[str, Option(metavar="ASSET", help="The gated table of version 2.")],
    definitions: options.Definitions = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Step 4: freeze version 1, start the notice, and give each consumer a date."""
    from drift_watch.orchestration.gate import rollouts

    context = open_project(definitions)
    rollouts.announce(context, table, to)
    _show_status(context.project.store, table, as_json)


@app.command()
def notices(
    table: _Table,
    out: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write the notices here, as Markdown.")
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Write the notice for each owner whose consumers have yet to move. None is sent."""
    from drift_watch.contracts.rollouts import records, report
    from drift_watch.core.documents.markdown import to_markdown

    notes = report.notices(open_deployment(config).store.fetch(records.load, table))
    texts = {owner: to_markdown(note) for owner, note in notes.items()}
    files = _write_each(texts, out) if out else {}
    if as_json:
        each = ({"owner": o, "markdown": text, "file": files.get(o)} for o, text in texts.items())
        print_json({"notices": list(each)})
    elif not notes:
        print("No consumer still needs a notice.")
    elif files:
        print(*files.values(), sep="\n")
    else:
        for note in notes.values():
            show(note)
            print()


@app.command()
def retire(
    table: _Table,
    name: options.NameOption,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Record the retirement and print the DROP statement, or refuse with the reasons."""
    from drift_watch.contracts.rollouts import steps
    from drift_watch.core.periods import now
    from drift_watch.incidents.review import signed

    with open_deployment(config).store.write() as tx:
        rollout, reasons = steps.retire(tx, table, signed("name", name), now().date())
    statement = None if reasons else f"DROP TABLE {rollout.qualified};"
    if as_json:
        print_json({"retired": not reasons, "reasons": reasons, "statement": statement})
    elif reasons:
        print(f"{rollout.table} cannot be retired yet.", *map(printable, reasons), sep="\n- ")
    else:
        print(f"{rollout.table} is retired, and nothing was dropped.")
        print("Take its asset out of the definitions, drop or repoint its views, and then run:")
        print(statement)
    raise Exit(int(bool(reasons)))


def _show_status(store: "Store", table: str | None, as_json: bool) -> None:
    from drift_watch.contracts.rollouts import records, report, steps
    from drift_watch.core.periods import now

    with store.read() as tx:
        rollouts = [records.load(tx, table)] if table else records.ROLLOUTS.find(tx)
        found = [steps.RolloutStatus.of(tx, rollout, now().date()) for rollout in rollouts]
    if as_json:
        print_json(found[0].as_json() if table else {"rollouts": [s.as_json() for s in found]})
        return
    for status in found:
        show(report.status_report(status))
    if not found:
        command = "drift-watch rollout describe TABLE --owner NAME"
        print(f"No rollout has started. Start one with: {command}")


def _write_each(texts: dict[str, str], folder: Path) -> dict[str, str]:
    files = {}
    for number, (owner, text) in enumerate(texts.items(), start=1):
        file = folder / f"{number:02}-{re.sub(r'[^A-Za-z0-9]+', '-', owner)[:60]}.md"
        with writing(file):
            folder.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        files[owner] = str(file)
    return files
