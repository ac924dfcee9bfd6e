"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

DEFAULT_CONFIG = Path("drift_watch.yaml")


def _or_from_environment(config: Path | None) -> Path | None:
    """Typer's `envvar` would override a --config that comes before the subcommand."""
    named = os.environ.get("DRIFT_WATCH_CONFIG")
    return config or (Path(named) if named else None)


def in_panel(title: str) -> Callable[..., Any]:
    """`Option`, for those that `--help` lists under that title."""
    return partial(Option, rich_help_panel=title)


file_option = partial(Option, metavar="FILE")
JsonFlag = Annotated[bool, Option("--json", help="Print one JSON document.")]
ConfigOption = Annotated[
    Path | None,
    Option(
        callback=_or_from_environment,
        help="The config that names the store.",
        show_default=f"$DRIFT_WATCH_CONFIG, or {DEFAULT_CONFIG}",
    ),
]
Definitions = Annotated[
    str | None,
    Option(metavar="MODULE|FILE", help="Your Dagster definitions. By default, those found here."),
]
NameOption = Annotated[str, Option(help="Who you are.")]
Incidents = Annotated[
    str, Argument(metavar="IDS", help="Such as 3, or 3,5,8-12, or `all` for the unsettled.")
]
IncidentArgument = Annotated[int, Argument(metavar="ID", help="The incident's number.")]
AssetArgument = Annotated[str, Argument(help="Its key, such as revenue_daily or shop/orders.")]
Partition = Annotated[str, Argument(help="Its key or, if it has no partitions, a day.")]
TableFilter = Annotated[str | None, Option(help="Only the incidents that began in this table.")]
OfSeverity = Annotated[
    Literal["high", "low"] | None, Option(help="Only the incidents of this severity.")
]
SqlFolder = Annotated[
    Path | None, Option(metavar="DIR", help="A folder with one MODEL.sql for each model.")
]
Manifest = Annotated[Path | None, file_option(help="dbt's compiled manifest.json.")]
Catalog = Annotated[Path | None, file_option(help="dbt's catalog.json, for columns.")]
SchemaFile = Annotated[Path | None, file_option(help="CREATE TABLE for each source.")]
Dialect = Annotated[
    str | None, Option(metavar="NAME", help="The SQL dialect. By default duckdb, or dbt's.")
]
ReasonOption = Annotated[str, Option(help="Your reason, which is recorded.")]

# For the commands that read files.
_reading = in_panel("Reading the file")
_Many = list[str] | None
DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
File = Annotated[str, Argument(help="CSV, TSV, Parquet, JSON Lines, Excel or DuckDB; or a glob.")]
TableOption = Annotated[
    str | None, _reading(help="A DuckDB table, a workbook's sheet, or a list in a JSON object.")
]
Dates = Annotated[DateOrder | None, _reading(help="How to read 01/02/2026.")]
Decimal = Annotated[DecimalMark | None, _reading(help="How to read 1,234.")]
Encoding = Annotated[str | None, _reading(help="If not UTF-8, UTF-16 or Windows-1252.")]
TextOption = Annotated[_Many, _reading(metavar="COLUMN", help="Leave it as text. Repeatable.")]
Null = Annotated[_Many, _reading(metavar="WORD", help="Read it as null. Repeatable.")]
Sensitive = Annotated[_Many, Option(metavar="COLUMN", help="Never show its values. Repeatable.")]
SensitivityOption = Annotated[
    Literal["low", "normal", "high"], Option(help="Higher finds more, and alerts more.")
]
Mute = Annotated[_Many, Option(metavar="COLUMN", help="Report nothing about it. Repeatable.")]
FailOnDrift = Annotated[bool, Option("--fail-on-drift", help="Exit with 1 if anything drifted.")]
Meanings = Annotated[
    Path | None, file_option(help="Check columns against descriptions in YAML or dbt.")
]


def pass_on(group: Context, **given: object) -> None:
    """Make a group's options the defaults of its subcommand, so that they may come before it."""
    group.default_map = {str(group.invoked_subcommand): given}
