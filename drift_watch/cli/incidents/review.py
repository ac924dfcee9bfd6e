"""`drift-watch review`: answer an incident."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, cast

import typer

from drift_watch.cli import options

if TYPE_CHECKING:
    from drift_watch.incidents.facts import Reply


class AnswerChoice(StrEnum):
    defect = "defect"
    not_defect = "not-defect"
    one_off = "one-off"
    restate = "restate"
    no_restate = "no-restate"


def review(
    ids: options.Incidents,
    answer: Annotated[
        AnswerChoice,
        typer.Argument(
            metavar="ANSWER",
            help="defect, not-defect or one-off; of a report, restate or no-restate.",
        ),
    ],
    name: options.NameOption,
    reason: options.ReasonOption,
    report: Annotated[
        list[str] | None, typer.Option(help="A report to restate, or not. Repeat it for more.")
    ] = None,
    table: options.TableFilter = None,
    severity: options.OfSeverity = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Say whether incidents are defects, or whether a report is to be restated."""
    from drift_watch.cli.deployment import open_site
    from drift_watch.cli.output import console
    from drift_watch.core.errors import printable
    from drift_watch.incidents import review as reviews
    from drift_watch.incidents.recovery.plan import restates_anyway
    from drift_watch.incidents.selection import select

    site, reports = open_site(config), report or []
    chosen = select(site.store, ids, table, severity)
    answered = reviews.review(site.store, chosen, cast("Reply", answer.name), reports, name, reason)
    site.show_recorded(answered, is_one=ids.strip().isdecimal(), as_json=as_json)
    if answer is AnswerChoice.no_restate:
        warnings = (restates_anyway(incident, each) for incident in answered for each in reports)
        for warning in dict.fromkeys(filter(None, warnings)):
            console(stderr=as_json).print(printable(f"Warning: {warning}"), style="yellow")
