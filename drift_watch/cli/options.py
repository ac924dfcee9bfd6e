"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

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
    str, typer.Argument(metavar="IDS", help="Such as 3, or 3,5,8-12, or all that are unsettled.")
]
IncidentArgument = Annotated[int, typer.Argument(metavar="ID", help="The incident's number.")]
AssetArgument = Annotated[
    str, typer.Argument(help="Its key, such as revenue_daily or shop/orders.")
]
Partition = Annotated[str, typer.Argument(help="Its key or, if it has no partitions, a day.")]
TableFilter = Annotated[
    str | None, typer.Option(help="Only the incidents that began in this table.")
]


class SeverityChoice(StrEnum):
    high = "high"
    low = "low"


OfSeverity = Annotated[
    SeverityChoice | None, typer.Option(help="Only the incidents of this severity.")
]
ReasonOption = Annotated[str, typer.Option(help="Why.")]
