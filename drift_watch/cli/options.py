"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

DEFAULT_CONFIG = Path("drift_watch.yaml")

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ConfigOption = Annotated[
    Path | None,
    typer.Option(
        envvar="DRIFT_WATCH_CONFIG",
        help="The config that names the store.",
        show_default=str(DEFAULT_CONFIG),
    ),
]
Definitions = Annotated[
    str | None,
    typer.Option(
        metavar="MODULE|FILE",
        help="Your Dagster definitions. By default, those that Dagster would find here.",
    ),
]
NameOption = Annotated[str, typer.Option(help="Who you are.")]
Incidents = Annotated[
    str, typer.Argument(metavar="IDS", help="Such as 3, or 3,5,8-12, or `all` for the unsettled.")
]
IncidentArgument = Annotated[int, typer.Argument(metavar="ID", help="The incident's number.")]
AssetArgument = Annotated[
    str, typer.Argument(help="Its key, such as revenue_daily or shop/orders.")
]
Partition = Annotated[str, typer.Argument(help="Its key or, if it has no partitions, a day.")]
TableFilter = Annotated[
    str | None, typer.Option(help="Only the incidents that began in this table.")
]
OfSeverity = Annotated[
    Literal["high", "low"] | None, typer.Option(help="Only the incidents of this severity.")
]
ReasonOption = Annotated[str, typer.Option(help="Your reason, which is recorded.")]

# For the commands that read files.
_PANEL = "Reading the file"
DateOrder = Literal["day-first", "month-first"]
DecimalMark = Literal["point", "comma"]
File = Annotated[
    str, typer.Argument(help="CSV, TSV, Parquet, JSON Lines, Excel or DuckDB; or a glob.")
]
TableOption = Annotated[
    str | None,
    typer.Option(
        help="A DuckDB table, a workbook's sheet, or a list in a JSON object.",
        rich_help_panel=_PANEL,
    ),
]
Dates = Annotated[
    DateOrder | None, typer.Option(help="How to read 01/02/2026.", rich_help_panel=_PANEL)
]
Decimal = Annotated[
    DecimalMark | None, typer.Option(help="How to read 1,234.", rich_help_panel=_PANEL)
]
Encoding = Annotated[
    str | None, typer.Option(help="If not UTF-8, UTF-16 or Windows-1252.", rich_help_panel=_PANEL)
]
TextOption = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="Leave it as text. Repeatable.", rich_help_panel=_PANEL),
]
Null = Annotated[
    list[str] | None,
    typer.Option(metavar="WORD", help="Read it as null. Repeatable.", rich_help_panel=_PANEL),
]
Sensitive = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Never show its values. Repeatable.")
]
SensitivityOption = Annotated[
    Literal["low", "normal", "high"], typer.Option(help="Higher finds more, and alerts more.")
]
Mute = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Report nothing about it. Repeatable.")
]
FailOnDrift = Annotated[
    bool, typer.Option("--fail-on-drift", help="Exit with 1 if anything drifted.")
]
Meanings = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Check columns against descriptions in YAML or dbt."),
]
