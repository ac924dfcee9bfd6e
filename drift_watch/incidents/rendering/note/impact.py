"""How wrong the numbers are, in words."""

from collections.abc import Iterator, Sequence

from drift_watch.core.documents.blocks import Item, Span, sentence
from drift_watch.core.wording import MOST_LISTED, in_prose, listed
from drift_watch.incidents.facts import Impact
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.damage import (
    caveat,
    changed_models,
    damages,
    unmeasured_reports,
)
from drift_watch.incidents.rendering.note.links import Links


def report_items(incident: Incident, links: Links) -> Iterator[Item]:
    """What the drift did to each report, and how to get a figure where there is none."""
    if incident.is_harmless:
        return
    if not incident.reports:
        reached = listed(incident.trace.affected)
        rest = f" The drift reaches only {reached}." if reached else ""
        yield Item((Span("No report is affected.", "good"), Span(rest)))
        return
    yield from _effect_items(incident, list(incident.reports))
    effects = incident.effects
    if unknown := [name for name in unmeasured_reports(incident) if name not in effects]:
        is_due = incident.impact is None and not (incident.is_origin_fixed or incident.failure)
        text = "The impact is being measured" if is_due else "Impact unknown"
        yield Item((Span(text, "strong"), Span(f": {listed(unknown)}.")))
    yield from _repair_items(incident, links)


def model_items(incident: Incident, links: Links) -> Iterator[Item]:
    """The same for the models that are not reports."""
    if not incident.is_harmless:
        names = [name for name in incident.effects if name not in incident.reports]
        yield from _effect_items(incident, names)
        yield from () if incident.reports else _repair_items(incident, links)


def _effect_items(incident: Incident, names: Sequence[str]) -> Iterator[Item]:
    effects = {name: effect for name, effect in incident.effects.items() if name in names}
    changed = [name for name in changed_models(incident) if name in effects]
    yield from (Item(damage.line) for damage in damages(incident, changed[:MOST_LISTED]))
    if rest := changed[MOST_LISTED:]:
        yield Item((Span(f"Also changed: {listed(rest)}."),))
    reasons: dict[str, list[str]] = {}
    for name, effect in effects.items():
        if effect.not_measured:
            reasons.setdefault(effect.not_measured, []).append(name)
    for reason, alike in list(reasons.items())[:MOST_LISTED]:
        text = f" for {listed(alike)}, because {reason}."
        yield Item((Span("Impact unknown", "strong"), *sentence(text)))
    if same := [name for name, e in effects.items() if e.differences and not e.changed]:
        yield Item((Span("Checked and unchanged", "good"), Span(f": {listed(same)}.")))
    estimated = [each.model for each in damages(incident, changed) if each.stage != "restated"]
    if basis := caveat(incident, estimated if incident.state == "settled" else effects):
        yield Item(basis)


def _repair_items(incident: Incident, links: Links) -> Iterator[Item]:
    impact, effects = incident.impact or Impact(), incident.effects
    measured = {effect.basis for effect in effects.values() if not effect.not_measured}
    if not (impact.unrepaired and incident.trace.affected) or "revision" in measured:
        return
    column = next((c for c in impact.unrepaired if c in incident.columns), None)
    if "repair" in measured:
        yield Item((Span(f"These figures leave out the drift in {in_prose(impact.unrepaired)}."),))
    if column and not incident.is_origin_fixed:
        is_unknown = not measured or unmeasured_reports(incident) == list(incident.reports) != []
        aim = "To estimate the impact" if is_unknown else "For a closer figure"
        text = f"{aim}, say how the values of {column} should be corrected."
        yield Item((Span(text),), link=links.repair(incident.id, column))
