"""What a message says. It is plain text throughout."""

from collections.abc import Iterator

from drift_watch.core.documents.blocks import Link, plain, sentence
from drift_watch.core.wording import listed
from drift_watch.incidents.facts import PendingReview
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.explanation import join_line, step_line
from drift_watch.incidents.rendering.note.impact import caveat, changed_models, effect_lines
from drift_watch.incidents.rendering.note.links import Links

_MOST_FINDINGS = 3
_MOST_MODELS = 3


def pending_reviews(incident: Incident, owner: str) -> list[PendingReview]:
    return [review for review in incident.pending_reviews if owner in incident.owners_of(review.report)]


def lines_for(incident: Incident, owner: str, *, is_brief: bool) -> Iterator[str]:
    """The body of a message to this owner. A digest takes the brief form."""
    findings = incident.origin[0].findings
    yield from (plain(sentence(f.sentence)) for f in findings[: 1 if is_brief else _MOST_FINDINGS])
    own = [name for name in incident.reports if owner in incident.owners_of(name)]
    changed = sorted(changed_models(incident), key=lambda name: name not in own)
    for name in changed[: 1 if is_brief else _MOST_MODELS]:
        effect = incident.impact.effects[name] if incident.impact else None
        yield from map(plain, effect_lines(incident, name, effect) if effect else ())
    if changed:
        yield plain(caveat(incident))
    for step in incident.cause.steps[:1] if incident.cause and not is_brief else ():
        yield " ".join(map(plain, (step_line(step), *map(join_line, step.joins))))
    if published := listed(publication.report for publication in incident.publications):
        yield f"Already published: {published}."
    if incident.holding:
        yield f"Builds are held for {listed(incident.holding)}."
    pending = pending_reviews(incident, owner)
    if any(question.report is None for question in pending):
        yield f"{owner}: is this a defect?"
    if reports := listed(question.report for question in pending if question.report):
        yield f"{owner}: restate {reports}?"


def link_for(incident: Incident, owner: str, links: Links) -> Link:
    """The link at which this owner answers."""
    reports = [question.report for question in pending_reviews(incident, owner) if question.report]
    return links.answer(incident.id, *([] if owner == incident.platform_owner else reports))
