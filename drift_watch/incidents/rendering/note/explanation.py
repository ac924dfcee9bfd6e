"""Why a partition looks wrong, in words."""

from collections.abc import Iterator

from drift_watch.core.documents.blocks import Document, Item, Section, Span, sentence
from drift_watch.core.wording import in_prose, listed
from drift_watch.incidents.analysis.cause.explanation import Explanation, Origin
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.rendering.note.cause import cause_items, code_change_items, of_incident
from drift_watch.incidents.rendering.note.impact import caveat, effect_lines


def explanation_note(asset: str, partition: str, found: Explanation) -> Document:
    sections = [Section(_heading(o), tuple(_of_origin(asset, o))) for o in found.origins]
    if rest := tuple(_the_rest(found)):
        sections.append(Section("What else was looked at", rest))
    lead = "No drift was found that reaches it."
    if found.origins:
        lead = f"Drift reaches it from {in_prose(origin.table for origin in found.origins)}."
        if all(origin.is_held for origin in found.origins):
            lead = f"Its build is held, for drift in {in_prose(o.table for o in found.origins)}."
    elif not found.steady:
        lead = "Nothing could be checked."
    return Document(f"{asset}, {partition}", (Span(lead),), tuple(sections))


def _heading(origin: Origin) -> str:
    known = f"Incident {i.id} ({i.state}): " if (i := origin.incident) else ""
    return f"{known}{origin.table}, {origin.partition}"


def _of_origin(asset: str, origin: Origin) -> Iterator[Item]:
    for finding in origin.findings:
        yield Item(sentence(finding.sentence), chart=finding.chart if finding.recent else None)
    if len(origin.path) > 1:
        yield Item((Span(f"By way of {' → '.join(origin.path)}."),))
    incident = origin.incident
    if incident is None:
        yield from cause_items(origin.table, origin.has_inputs, origin.cause or Cause(), ())
        return
    yield from of_incident(incident)
    if effect := incident.impact.effects.get(asset) if incident.impact else None:
        yield from map(Item, effect_lines(incident, asset, effect))
        if effect.not_measured:
            yield Item(sentence(f"The effect on it was not measured, as {effect.not_measured}."))
        else:
            yield from [] if effect.changed else [Item((Span("Checked and unchanged.", "good"),))]
            yield Item(caveat(incident))


def _the_rest(found: Explanation) -> Iterator[Item]:
    if found.steady:
        yield Item((Span("As usual", "good"), Span(f": {listed(found.steady)}.")))
    reasons: dict[str, list[str]] = {}
    for name, reason in found.not_checked.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        yield Item((Span("Not checked", "strong"), *sentence(f": {listed(names)}, as {reason}.")))
    yield from code_change_items(found.code_changes)
