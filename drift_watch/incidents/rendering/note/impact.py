"""How wrong the numbers are, in words."""

from collections.abc import Iterable, Iterator

from drift_watch.core.documents.blocks import Item, Line, Span, sentence
from drift_watch.core.wording import MOST_LISTED, in_prose, listed
from drift_watch.incidents.facts import Impact
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.lineage.impact.result import Difference, Effect, in_words, summed, when

_MOST_PERIODS = 2  # of one model, that get a line each


def impact_items(incident: Incident, links: Links) -> Iterator[Item]:
    """The items of "How wrong the numbers are"."""
    impact, effects = incident.impact or Impact(), incident.effects
    if incident.is_harmless or not (incident.trace.affected or effects):
        return
    changed = changed_models(incident)
    for name in changed[:MOST_LISTED]:
        yield from map(Item, effect_lines(incident, name, effects[name]))
    if rest := changed[MOST_LISTED:]:
        yield Item((Span(f"Also changed: {listed(rest)}."),))
    if same := [n for n, e in effects.items() if e.differences and not e.changed]:
        yield Item((Span("Checked and unchanged", "good"), Span(f": {listed(same)}.")))
    reasons: dict[str, list[str]] = {}
    for name, effect in effects.items():
        if effect.not_measured:
            reasons.setdefault(effect.not_measured, []).append(name)
    for reason, names in list(reasons.items())[:MOST_LISTED]:
        yield Item((Span("Not measured", "strong"), *sentence(f": {listed(names)}, as {reason}.")))
    if measured := {effect.basis for effect in effects.values() if not effect.not_measured}:
        yield Item(caveat(incident, effects))
    if impact.unrepaired and "revision" not in measured:
        drift = f"the drift in {in_prose(impact.unrepaired)}"
        label = "Not in this estimate" if "repair" in measured else "Impact unknown"
        text = f"{label}: no repair is known for {drift}."
        if measured == {"baseline"}:
            text = f"For a closer estimate, give a repair for {drift}."
        column = next((c for c in impact.unrepaired if c in incident.columns), None)
        link = links.repair(incident.id, column) if column else None
        yield Item((Span(text),), link=None if incident.is_origin_fixed else link)


def changed_models(incident: Incident) -> list[str]:
    """The models whose numbers the drift changed, published reports first."""
    published = {publication.report for publication in incident.publications}
    changed = (name for name, effect in incident.effects.items() if effect.changed)
    return sorted(changed, key=lambda name: (name not in published, name not in incident.reports))


def by_period(effect: Effect) -> Iterator[tuple[str, Difference]]:
    """Each changed period by its name or, if there are many, all of them as one."""
    changed = effect.changed
    for group in [changed] if len(changed) > _MOST_PERIODS else [[d] for d in changed]:
        periods = [difference.period for difference in group if difference.period]
        yield when(periods) if periods else "", summed(group)


def effect_lines(incident: Incident, name: str, effect: Effect) -> Iterator[Line]:
    """Lines that say how far off a model's numbers are, by period."""
    is_built = any(each.asset == name for each in incident.affected_partitions)
    once = "" if is_built else ", if it is built from this data"
    for period, difference in by_period(effect):
        words = in_words(difference, effect.counts, with_totals=effect.basis == "revision")
        words = f"roughly, {words}" if effect.basis == "baseline" else words
        yield (Span(name, "strong"), Span(f"{f', {period}' if period else ''}: {words}{once}."))


def caveat(incident: Incident, names: Iterable[str]) -> Line:
    """A line that says what the figures of those models rest on, such as a repair."""
    repairs = "; ".join(incident.impact.repairs) if incident.impact else ""
    texts = {
        "repair": f"This estimate assumes the following repair: {repairs}.",
        "revision": "The figures before and after were both read from the table.",
        "baseline": "A rough figure compares the model with its usual totals.",
    }
    effects = incident.effects
    bases = {effects[name].basis for name in names if not effects[name].not_measured}
    return sentence(" ".join(text for basis, text in texts.items() if basis in bases))
