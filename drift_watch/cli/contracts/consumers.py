"""`drift-watch consumers`: who reads a table, by its query log."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import parse_qs, unquote, urlsplit

from typer import Argument, Option

from drift_watch.cli import options
from drift_watch.cli.output import console, print_json, show

if TYPE_CHECKING:
    from drift_watch.lineage.query_logs.query_log import Query
    from drift_watch.lineage.query_logs.reader import Inventory
    from drift_watch.lineage.query_logs.survey import Survey

QueryLog = Annotated[
    list[Path], Option(metavar="FILE", help="CSV or Parquet, or Postgres's csvlog. Repeatable.")
]
SCHEMA_HELP = "CREATE TABLE and CREATE VIEW statements, such as a dump."
Days = Annotated[
    int | None,
    Option(min=1, max=36_500, help="How many days of the log to read.", show_default="13 months"),
]


def consumers(
    table: Annotated[str, Argument(help="The table's name in SQL.")],
    query_log: QueryLog,
    schema: Annotated[Path, Option(metavar="FILE", help=SCHEMA_HELP)],
    dialect: Annotated[str, Option(help="The log's SQL dialect.")] = "duckdb",
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Last day to read.", show_default="log's end")
    ] = None,
    days: Days = None,
    as_json: options.JsonFlag = False,
) -> None:
    """List a table's readers, with the columns that they read and the values they filter on."""
    found = survey(query_log, schema, dialect, as_of, days).of({table: None})
    show_inventory(found[table].without_personal_literals(), as_json=as_json)


def survey(
    logs: list[Path], schema: Path | None, dialect: str, as_of: str | None, days: int | None
) -> "Survey":
    from drift_watch.core.periods import parse_time
    from drift_watch.lineage.query_logs.survey import Survey

    until = parse_time(as_of).date() if as_of else None
    return Survey(logs, schema, dialect, until, days, progress=_with_progress_bar)


def database_in(url_variable: str | None) -> str | None:
    """The database that the warehouse's Postgres URL names, if the variable is set here."""
    with suppress(ValueError):
        url = urlsplit(os.environ.get(url_variable or "", ""))
        named = parse_qs(url.query).get("dbname", [unquote(url.path[1:])])[-1]
        return named if named and url.scheme.startswith("postgres") else None
    return None


def show_inventory(inventory: "Inventory", *, as_json: bool) -> None:
    from drift_watch.contracts.rollouts.report import inventory_report

    if not as_json:
        show(inventory_report(inventory))
        return
    for warning in (*inventory.warnings, *inventory.notes):
        console(stderr=True).print(f"Warning: {warning}", soft_wrap=True)
    print_json(inventory.as_json())


def _with_progress_bar(queries: "Iterable[Query]", total: int | None) -> "Iterable[Query]":
    from rich.progress import track

    terminal = console(stderr=True)
    if not terminal.is_terminal:
        return queries
    label = "Reading the queries" if total else "Looking for views"
    return track(queries, label, total, console=terminal, transient=True)
