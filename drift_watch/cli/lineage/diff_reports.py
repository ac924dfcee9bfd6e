"""What `drift-watch diff` prints."""

import sys
from dataclasses import replace

from drift_watch.cli.lineage.diff_run import Result
from drift_watch.cli.output import print_json, show
from drift_watch.core.documents.blocks import Item, Span, sections_of
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.errors import printable
from drift_watch.core.records import Json
from drift_watch.core.wording import listed
from drift_watch.monitoring.revisions.foreseen import VALID_FOR
from drift_watch.reports.changes.accepting import Accepted
from drift_watch.reports.changes.document import change_document


def print_outcome(result: Result, *, as_json: bool, markdown: bool, select: bool) -> None:
    outcome, accepted = result.outcome, result.accepted
    if as_json:
        more = {"accepted": _accepted_json(accepted)} if accepted else {}
        print_json(outcome.as_json() | {"selection": selection(result)} | more)
    elif select:
        print(printable(selection(result)))
        for failure in outcome.failures:
            print(printable(failure), file=sys.stderr)
    else:
        document = change_document(outcome, is_short=markdown)
        own = sections_of({"Accepted": _accepted_items(accepted) if accepted else ()})
        document = replace(document, sections=(*document.sections, *own))
        if markdown:
            print(to_markdown(document), end="")
        else:
            show(document)


def selection(result: Result) -> str:
    """The affected models that can be built, as Dagster or dbt selects them."""
    head, names = result.head, result.outcome.to_build
    if head.context:
        nodes = head.context.nodes
        built = (name for name in names if name in nodes and nodes[name].is_materializable)
        return " or ".join(f'key:"{name}"' for name in built)
    if head.selectors:
        return " ".join(head.selectors[name] for name in names if name in head.selectors)
    return " ".join(names)


def _accepted_json(accepted: Accepted) -> Json:
    until = (accepted.entry.at + VALID_FOR).isoformat()
    more = {"tables": accepted.tables, "not_measured": accepted.left_out}
    return {"change": accepted.entry.change, "until": until, **more}


def _accepted_items(accepted: Accepted) -> list[Item]:
    entry = accepted.entry
    until, tables = f"{entry.at + VALID_FOR:%Y-%m-%d}", listed(accepted.tables)
    promise = f"If it is deployed by {until} and moves {tables} as measured, no incident opens."
    texts = [f"{entry.name} has accepted this as change {entry.change}. {promise}"]
    texts += (
        f"{table} was not measured, because {why}. A revision there still opens an incident."
        for table, why in accepted.left_out.items()
    )
    return [Item((Span(text),)) for text in texts]
