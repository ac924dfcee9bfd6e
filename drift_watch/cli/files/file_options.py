"""Options of the commands that read files."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

_PANEL = "Reading the file"


class DateOrder(StrEnum):
    day_first = "day-first"
    month_first = "month-first"


class DecimalMark(StrEnum):
    point = "point"
    comma = "comma"


class SensitivityChoice(StrEnum):
    low = "low"
    normal = "normal"
    high = "high"


class GrainChoice(StrEnum):
    hour = "hour"
    day = "day"
    week = "week"
    month = "month"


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
    typer.Option(metavar="WORD", help="Stands for no value. Repeatable.", rich_help_panel=_PANEL),
]
Sensitive = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Never show its values. Repeatable.")
]
SensitivityOption = Annotated[
    SensitivityChoice, typer.Option(help="Higher finds more, and alerts more.")
]
Mute = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Report nothing about it. Repeatable.")
]
FailOnDrift = Annotated[
    bool, typer.Option("--fail-on-drift", help="Exit with 1 if anything drifted.")
]
Meanings = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Hold columns to their descriptions, in YAML or from dbt."),
]
