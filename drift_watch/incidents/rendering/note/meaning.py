"""What the note says of the documentation: each claim, with the figure that breaks it."""

from collections.abc import Iterable, Iterator, Sequence

from drift_watch.core.documents.blocks import Item, Span, sentence
from drift_watch.core.wording import listed
from drift_watch.incidents.facts import Conflict
from drift_watch.monitoring.meaning.claim import Breach


def meaning_items(conflicts: Sequence[Conflict]) -> Iterator[Item]:
    for conflict in conflicts:
        if conflict.result == "unresolved":
            verb = "may be" if conflict.assumed else "is"
            lead = Span(f"{conflict.column} {verb} at odds with its documentation", "alarm")
            told = _quoted(conflict.breaches) or f"“{conflict.meaning}”"
            outcome = conflict.failure or ("was unsure" if conflict.assumed else "judged so")
            by = [Span(f" The model {conflict.by} {outcome}.", "faint")] if conflict.by else []
            yield Item((lead, *sentence(f": {told}"), *by))
        if conflict.stale:
            lead = Span(f"The documentation of {conflict.column} is stale", "strong")
            yield Item((lead, *sentence(f": {_quoted(conflict.stale)}")))
        if claims := " ".join(f"“{claim}”" for claim in conflict.unchecked):
            text = f"Not checked, as the profile of {conflict.column} cannot tell: {claims}"
            yield Item((Span(text, "faint"),))
    unread = [
        c for c in conflicts if c.result != "unresolved" and not c.is_read and not c.unchecked
    ]
    for why, columns in (
        ("for want of documentation", [c for c in unread if not c.meaning]),
        (
            "as the column is new or gone",
            [c for c in unread if c.meaning and c.result != "accepted"],
        ),
        ("as no rule can read the documentation", [c for c in unread if c.result == "accepted"]),
    ):
        if names := listed(conflict.column for conflict in columns):
            yield Item((Span(f"Meaning not checked, {why}: {names}.", "faint"),))


def _quoted(breaches: Iterable[Breach]) -> str:
    return " ".join(breach.told for breach in breaches)
