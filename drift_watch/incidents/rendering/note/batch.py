"""A batch that broke its contract, in words."""

from collections.abc import Iterable, Iterator

from drift_watch.contracts.gate.batches import UNFINISHED, Act, Batch
from drift_watch.contracts.gate.quarantine import SCHEMA
from drift_watch.contracts.model import Violation
from drift_watch.core.documents.blocks import Document, Item, Span, sections_of
from drift_watch.core.wording import moment, named

_MOST_SAMPLES = 3
_DONE = {"retry": "retried", "release": "released", "discard": "discarded"}
_ENDS_IN = {"release": "published", "discard": "discarded"}


def batch_note(batch: Batch) -> Document:
    """The note on a batch: its state, what it violated, and what people did about it."""
    sections = {
        f"Violations of {batch.contract}": violation_items(batch.violations),
        "Answers": (_answer(batch, act) for act in batch.acts),
    }
    state = "Unfinished" if batch.state in UNFINISHED else batch.state.capitalize()
    if batch.state == "published" and any(violation.blocks for violation in batch.violations):
        state = "Released"
    kept_in = batch.file or f"{SCHEMA}.{batch.table}"
    rows = "Its rows" if batch.rows is None else f"Its {batch.rows:,} rows"
    where = (Span(f" {rows} are in "), Span(kept_in, "code"), Span("."))
    after: tuple[Span, ...] = where if batch.is_kept else ()
    if batch.state == "publishing":
        after = (Span(" It is being published, or its run ended early. Retry it to find out."),)
    elif batch.published_by:
        after = (Span(f" Run {batch.published_by[:8]} had published the same rows already."),)
    title = f"Batch {batch.id}: {named(batch.asset, batch.partition)}"
    return Document(title, (Span(state, "strong"), Span("."), *after), sections_of(sections))


def _answer(batch: Batch, act: Act) -> Item:
    took_effect = act is batch.acts[-1] and batch.state == _ENDS_IN.get(act.verb)
    done = _DONE[act.verb] if took_effect or act.verb == "retry" else f"asked to {act.verb}"
    return Item((Span(act.name, "strong"), Span(f", {moment(act.at)}: {done} it. “{act.reason}”")))


def violation_items(violations: Iterable[Violation]) -> Iterator[Item]:
    """An item for each violation, with a few of the failing rows."""
    for violation in violations:
        label = Span("Error", "alarm") if violation.blocks else Span("Warning", "strong")
        samples = (
            (Span(", ".join(f"{c}={'null' if v is None else v}" for c, v in row.items()), "code"),)
            for row in violation.samples[:_MOST_SAMPLES]
        )
        yield Item((label, Span(f": {violation}")), tuple(samples))
