"""A batch that broke its contract, in words."""

from collections.abc import Iterable, Iterator

from drift_watch.contracts.gate.batches import UNFINISHED, Act, Batch
from drift_watch.contracts.gate.quarantine import SCHEMA
from drift_watch.contracts.violation import Violation
from drift_watch.core.documents.blocks import Document, Item, Section, Span
from drift_watch.core.wording import moment, named

_MOST_SAMPLES = 3
_DONE = {"retry": "retried", "release": "released", "discard": "discarded"}
_ENDS_IN = {"release": "published", "discard": "discarded"}


def batch_note(batch: Batch) -> Document:
    acts = (
        Item(
            (
                Span(act.name, "strong"),
                Span(f", {moment(act.at)}: {_done(batch, act)} it. “{act.reason}”"),
            )
        )
        for act in batch.acts
    )
    sections = {
        f"Against {batch.contract}": tuple(violation_items(batch.violations)),
        "Answers": tuple(acts),
    }
    state = "Unfinished" if batch.state in UNFINISHED else batch.state.capitalize()
    if batch.state == "published" and any(violation.blocks for violation in batch.violations):
        state = "Released"
    rows = "Its rows" if batch.rows is None else f"Its {batch.rows:,} rows"
    where = (
        Span(f" {rows} are in "),
        Span(batch.file or f"{SCHEMA}.{batch.table}", "code"),
        Span("."),
    )
    after: tuple[Span, ...] = where if batch.is_kept else ()
    if batch.state == "publishing":
        after = (Span(" It is being published, or its run ended meanwhile. A retry finds out."),)
    elif batch.published_by:
        after = (Span(f" Run {batch.published_by[:8]} had published the same rows already."),)
    return Document(
        f"Batch {batch.id}: {named(batch.asset, batch.partition)}",
        (Span(state, "strong"), Span("."), *after),
        tuple(Section(heading, items) for heading, items in sections.items() if items),
    )


def _done(batch: Batch, act: Act) -> str:
    took_effect = act is batch.acts[-1] and batch.state == _ENDS_IN.get(act.verb)
    return _DONE[act.verb] if took_effect or act.verb == "retry" else f"asked to {act.verb}"


def violation_items(violations: Iterable[Violation]) -> Iterator[Item]:
    for violation in violations:
        lead = Span("Breaks", "alarm") if violation.blocks else Span("Warns", "strong")
        samples = (
            (Span(", ".join(f"{c}={'null' if v is None else v}" for c, v in row.items()), "code"),)
            for row in violation.samples[:_MOST_SAMPLES]
        )
        yield Item((lead, Span(f": {violation}")), tuple(samples))
