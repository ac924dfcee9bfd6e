"""What the audit commands print."""

from dataclasses import dataclass
from typing import Any

from drift_watch.cli.output import console, print_table
from drift_watch.core.documents.blocks import Span
from drift_watch.core.documents.terminal import print_line
from drift_watch.core.errors import printable
from drift_watch.incidents.audit.other_thresholds import ChangedAction
from drift_watch.incidents.audit.replay import step_in_words
from drift_watch.incidents.audit.trail import Trail
from drift_watch.incidents.decisions.actions import ActionStep
from drift_watch.incidents.decisions.calls import ModelCall
from drift_watch.incidents.rendering.note.compose import title_of


def print_trail(trail: Trail, *, with_messages: bool) -> None:
    out, calls = console(), []
    title = title_of(trail.incident) if trail.incident else "Skipped by Scope"
    print_line(out, (Span(title, "strong"), Span("" if trail.decisions else ": no decisions")))
    if trail.damage:
        print_line(out, (Span(trail.damage, "alarm"),), indent=2)
    for entry in trail.entries():
        heading, outcome = _reading(entry) if entry["kind"] == "reading" else _decision(entry)
        print_line(out, heading, indent=2)
        print_line(out, outcome, indent=6)
        if entry["call"]:
            calls.append(call := ModelCall.model_validate(entry["call"]))
            print_line(out, (Span(_cost(call), "faint"),), indent=6)
            for part, text in (
                call.message if with_messages and (call.requests or call.cached) else ()
            ):
                out.print(printable(f"      {part}: {text}"), soft_wrap=True)
    if calls or with_messages:
        requests = sum(call.requests for call in calls)
        tokens = sum(call.input_tokens + call.output_tokens for call in calls)
        print_line(out, (Span(f"Requests to models: {requests:,}. Tokens: {tokens:,}."),), indent=2)


def _decision(entry: dict[str, Any]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    bands, answer = entry["thresholds"], entry["answer"]
    said = "gives no answer" if answer is None else f"answers {answer}"
    said += f" ({entry['reason']})" if entry["reason"] else ""
    said += f"; unsure is {bands['low']:g} to {bands['high']:g}" if bands else ""
    action = step_in_words(ActionStep(entry["action"], entry["assumed"]))
    tier = ", strong tier" if entry["tier"] == "strong" else ""
    return (
        (
            Span(f"{entry['id']}. {entry['decision']}{tier}", "strong"),
            Span(f": {entry['subject']}"),
        ),
        (
            Span(f"{entry['decider']} {said}: "),
            Span(action, "alarm" if entry["assumed"] else "strong"),
        ),
    )


def _reading(entry: dict[str, Any]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    true = sum(candidate["is_in_source"] for candidate in entry["candidates"])
    found = f"quoted {len(entry['candidates'])}, of which {true} in the source"
    outcome = f"failed: {entry['failure']}" if entry["failure"] else found
    heading = (Span("reading", "strong"), Span(f": {entry['model']}"))
    return heading, (Span(f"model:{entry['reader']} {outcome}"),)


def _cost(call: ModelCall) -> str:
    if not call.requests:
        return (
            "Sent earlier, and now answered from the cache." if call.cached else "Nothing was sent."
        )
    tries = f", in {call.requests} requests" if call.requests > 1 else ""
    return (
        f"{call.seconds:.2f} s{tries}; {call.input_tokens:,} tokens in, {call.output_tokens:,} out."
    )


@dataclass
class ReplayResult:
    incidents: int = 0
    decisions: int = 0
    difference: tuple[int | None, str] | None = None
    changes: list[ChangedAction] | None = None  # if other thresholds were given

    def as_json(self) -> dict[str, Any]:
        incident, text = self.difference or (None, None)
        document = {
            "passed": text is None,
            "incidents": self.incidents,
            "decisions": self.decisions,
            "difference": text and {"incident": incident, "text": text},
        }
        if self.changes is None:
            return document
        changes = [
            {
                "id": stored.id,
                "incident": stored.incident,
                **stored.record.model_dump(include={"decision", "subject", "answer", "action"}),
                "would_be": step and step._asdict(),
            }
            for stored, step in self.changes
        ]
        return document | {"changes": changes}

    def print(self) -> None:
        out = console()
        if self.difference:
            number, text = self.difference
            whose = "What Scope skipped" if number is None else f"Incident {number}"
            print_line(out, (Span(f"{whose} does not replay.", "alarm"), Span(f" {text}")))
            return
        counts = f" Incidents: {self.incidents:,}. Decisions: {self.decisions:,}."
        print_line(out, (Span("Every action follows from its answer.", "good"), Span(counts)))
        if self.changes is not None:
            headings = ("incident", "id", "decision", "about", "answer", "was", "would be")
            print_table(headings, list(map(_row, self.changes)), "Those thresholds change none.")


def _row(change: ChangedAction) -> tuple[str, ...]:
    stored, record = change.stored, change.stored.record
    return (
        str(stored.incident or "skipped"),
        str(stored.id),
        record.decision,
        record.subject,
        str(record.answer),
        step_in_words(ActionStep(record.action, record.assumed)),
        step_in_words(change.step) if change.step else "not asked",
    )
