"""`drift-watch audit`: show the decisions behind an incident, or replay them."""

import json
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from drift_watch.cli import options
from drift_watch.cli.deployment import open_deployment
from drift_watch.cli.output import console, print_json, print_table, show_line
from drift_watch.core.documents.blocks import Span
from drift_watch.core.errors import DriftWatchError, printable
from drift_watch.core.wording import listed, moment, plural

if TYPE_CHECKING:
    from drift_watch.incidents.audit import AuditTrail, ChangedAction
    from drift_watch.incidents.decisions.actions import Action
    from drift_watch.incidents.decisions.tree import ModelCall
    from drift_watch.monitoring.revisions.foreseen import Acceptance

app = Typer(
    name="audit",
    help="Show the decisions behind an incident, or replay them.",
    no_args_is_help=True,
)

_Ids = Annotated[
    str, Argument(metavar="IDS", help="Such as 3, or 3,5,8-12; skipped; accepted; or all.")
]


@app.command("show")
def show_trails(
    ids: _Ids,
    sent: Annotated[bool, Option("--sent", help="Show what was sent to the models.")] = False,
    jsonl: Annotated[bool, Option("--jsonl", help="Print records as JSON Lines.")] = False,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Print every decision, in order."""
    from drift_watch.incidents.audit import AuditTrail, accepted_changes, selected_ids

    if jsonl and as_json:
        raise DriftWatchError("Give --jsonl or --json, not both.")
    store = open_deployment(config).store
    numbers = selected_ids(store, ids)
    with store.read() as tx:
        trails = [AuditTrail.of(tx, number) for number in numbers]
        accepted, damage = accepted_changes(tx, ids)
    entries = chain(
        (entry for trail in trails for entry in trail.entries()),
        ({"kind": "accepted", **each.model_dump(mode="json")} for each in accepted),
    )
    if as_json:
        print_json({"records": list(entries)})
    elif jsonl:
        for entry in entries:
            print(json.dumps(entry, allow_nan=False))
    else:
        for trail in trails:
            _print_trail(trail, with_messages=sent)
        if accepted or damage or not trails:
            _print_accepted(accepted, damage)


@app.command()
def replay(
    ids: _Ids,
    thresholds: Annotated[
        Path | None,
        Option(metavar="FILE", help="Show the actions that these thresholds would change."),
    ] = None,
    config: options.ConfigOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Recompute every action and lineage step from the stored answers. Exits 1 if one differs."""
    from drift_watch.config.loading import load_thresholds
    from drift_watch.incidents import records
    from drift_watch.incidents.audit import (
        accepted_changes,
        changes_under,
        first_difference,
        selected_ids,
    )

    others = load_thresholds(thresholds) if thresholds else None
    store = open_deployment(config).store
    numbers = selected_ids(store, ids)
    incidents, decisions, difference, changes = 0, 0, None, list["ChangedAction"]()
    number = None
    with store.read() as tx:
        for number in numbers:
            if text := first_difference(tx, number):
                difference = {"incident": number, "text": text}
                break
            recorded = records.decisions_of(tx, number)
            decisions += len(recorded)
            incidents += number is not None
            if others:
                changes += changes_under(others, recorded)
        whose = "The log of skipped columns" if number is None else f"Incident {number}"
        if not difference and (text := accepted_changes(tx, ids)[1]):
            difference, whose = {"incident": None, "text": text}, "The log of accepted changes"
    if as_json:
        result = {"passed": not difference, "incidents": incidents, "decisions": decisions}
        changed = {"changes": list(map(_change_json, changes))} if others else {}
        print_json({**result, "difference": difference, **changed})
    elif difference:
        show_line(Span(f"{whose} does not replay.", "alarm"), Span(f" {text}"))
    else:
        counts = f" Replayed {plural(decisions, 'decision')} and {plural(incidents, 'incident')}."
        show_line(Span("Every action follows from its answer.", "good"), Span(counts))
        if others:
            headings = ("incident", "id", "decision", "about", "answer", "was", "would be")
            print_table(headings, map(_change_row, changes), "No action would change.")
    raise Exit(int(difference is not None))


def _print_accepted(entries: "list[Acceptance]", damage: str | None) -> None:
    show_line(Span("Changes accepted beforehand", "strong"), Span("" if entries else ": none"))
    if damage:
        show_line(Span(damage, "alarm"), indent=2)
    for each in entries:
        text = f"{each.name} accepted the edit to {listed(each.edited)}. \u201c{each.reason}\u201d"
        if each.table:
            where = f"{plural(len(each.periods), 'period')} of " if each.periods else ""
            text = f"it revised {where}{each.table} as was foreseen."
        show_line(
            Span(f"change {each.change}", "strong"), Span(f", {moment(each.at)}: {text}"), indent=2
        )


def _print_trail(trail: "AuditTrail", *, with_messages: bool) -> None:
    from drift_watch.incidents.decisions.tree import ModelCall
    from drift_watch.incidents.rendering.note.compose import title_of

    calls = []
    title = title_of(trail.incident) if trail.incident else "Skipped by Scope"
    show_line(Span(title, "strong"), Span("" if trail.decisions else ": no decisions"))
    if trail.damage:
        show_line(Span(trail.damage, "alarm"), indent=2)
    for entry in trail.entries():
        if entry["kind"] == "reading":
            _print_reading(entry)
        else:
            _print_decision(entry)
        if entry["call"]:
            calls.append(call := ModelCall.model_validate(entry["call"]))
            show_line(Span(_cost(call), "faint"), indent=6)
            if with_messages and (call.requests or call.cached):
                for part, text in call.message:
                    console().print(printable(f"      {part}: {text}"), soft_wrap=True)
    if calls or with_messages:
        requests = sum(call.requests for call in calls)
        tokens = sum(call.input_tokens + call.output_tokens for call in calls)
        show_line(Span(f"Requests to models: {requests:,}. Tokens: {tokens:,}."), indent=2)


def _print_decision(entry: dict[str, Any]) -> None:
    bands, answer = entry["thresholds"], entry["answer"]
    said = "gives no answer" if answer is None else f"answers {answer}"
    said += f" ({entry['reason']})" if entry["reason"] else ""
    said += f"; {bands['low']:g} to {bands['high']:g} counts as unsure" if bands else ""
    action = _in_words(entry["action"], entry["assumed"])
    tier = ", strong tier" if entry["tier"] == "strong" else ""
    heading = Span(f"{entry['id']}. {entry['decision']}{tier}", "strong")
    show_line(heading, Span(f": {entry['subject']}"), indent=2)
    outcome = Span(action, "alarm" if entry["assumed"] else "strong")
    show_line(Span(f"{entry['decider']} {said}: "), outcome, indent=6)


def _print_reading(entry: dict[str, Any]) -> None:
    in_source = sum(candidate["is_in_source"] for candidate in entry["candidates"])
    found = f"gave {plural(len(entry['candidates']), 'quote')}, {in_source} found in the source"
    outcome = f"failed: {entry['failure']}" if entry["failure"] else found
    show_line(Span("reading", "strong"), Span(f": {entry['model']}"), indent=2)
    show_line(Span(f"model:{entry['reader']} {outcome}"), indent=6)


def _cost(call: "ModelCall") -> str:
    if call.requests:
        tries = f", in {call.requests} requests" if call.requests > 1 else ""
        tokens = f"{call.input_tokens:,} tokens in, {call.output_tokens:,} out"
        return f"{call.seconds:.2f} s{tries}; {tokens}."
    return "Sent earlier, and now answered from the cache." if call.cached else "Nothing was sent."


def _change_json(change: "ChangedAction") -> dict[str, Any]:
    stored, step = change
    was = stored.record.model_dump(include={"decision", "subject", "answer", "action"})
    would_be = step and step._asdict()
    return {"id": stored.id, "incident": stored.incident, **was, "would_be": would_be}


def _change_row(change: "ChangedAction") -> tuple[object, ...]:
    stored, record = change.stored, change.stored.record
    asked = stored.incident or "skipped", stored.id, record.decision, record.subject, record.answer
    would_be = _in_words(*change.step) if change.step else "not asked"
    return *asked, _in_words(record.action, record.assumed), would_be


def _in_words(action: "Action", assumed: bool) -> str:
    from drift_watch.incidents.audit import step_in_words
    from drift_watch.incidents.decisions.actions import ActionStep

    return step_in_words(ActionStep(action, assumed))
