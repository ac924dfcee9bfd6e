"""Who must answer, and what has been answered."""

from collections.abc import Iterator
from dataclasses import replace

from drift_watch.core.documents.blocks import Item, Span
from drift_watch.core.wording import listed, moment
from drift_watch.incidents import facts
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.recovery.plan import restates_anyway
from drift_watch.incidents.rendering.note.links import Links

_Act = facts.Review | facts.OperatorAction
_MOST_QUESTIONS = 3  # to one owner; more are put as one
_REPLIES = {
    "defect": "it is a defect",
    "not_defect": "it is not a defect",
    "one_off": "it is a one-off event",
    "restate": "restate",
    "no_restate": "do not restate",
}


def question_items(incident: Incident, links: Links) -> Iterator[Item]:
    """Each question that is open, with a link to answer it."""
    reports: dict[str, list[str]] = {}
    for pending in incident.pending_reviews:
        if pending.report:
            reports.setdefault(pending.owner, []).append(pending.report)
        else:
            line = (Span(pending.owner, "strong"), Span(": is this a defect, or a real change?"))
            yield Item(line, link=links.answer(incident.id))
    for owner, names in reports.items():
        for group in [names] if len(names) > _MOST_QUESTIONS else [[name] for name in names]:
            text = f": should {listed(group)} be restated, that is, rebuilt from fixed data?"
            yield Item((Span(owner, "strong"), Span(text)), link=links.answer(incident.id, *group))
    if not (incident.pending_reviews or incident.state == "settled" or incident.review_of(None)):
        text = " may say whether this is a defect. Nobody has to answer yet."
        yield Item(
            (Span(incident.platform_owner, "strong"), Span(text)), link=links.answer(incident.id)
        )


def standing_answers(incident: Incident, links: Links) -> Iterator[Item]:
    """The latest answer to each question, with a link to change it where that is allowed."""
    for review in {review.asset: review for review in incident.reviews}.values():
        can_reopen = review.reply in ("not_defect", "one_off", "no_restate")
        is_final = incident.state == "settled" and not can_reopen
        is_moot = incident.merged_into or (incident.is_harmless and review.asset)
        link = links.answer(incident.id, *filter(None, [review.asset]), instead_of=review.reply)
        yield replace(_review(incident, review), link=None if is_final or is_moot else link)


def answer_items(incident: Incident) -> Iterator[Item]:
    """All that people have said and done, unless the standing answers tell it all."""
    acts: list[_Act] = [*incident.reviews, *incident.operator_actions]
    if len(acts) > len({review.asset for review in incident.reviews}):
        for act in sorted(acts, key=lambda act: act.at):
            yield _review(incident, act) if isinstance(act, facts.Review) else _operator_action(act)


def _review(incident: Incident, review: facts.Review) -> Item:
    reply = f"{_REPLIES[review.reply]} {review.asset or ''}".strip()
    text = f", {moment(review.at)}: {reply}. \u201c{review.reason}\u201d"
    is_declining = review.reply == "no_restate" and review is incident.review_of(review.asset)
    warning = restates_anyway(incident, review.asset or "") if is_declining else None
    details = ((Span("Warning", "alarm"), Span(f": {warning}")),) if warning else ()
    return Item((Span(review.name, "strong"), Span(text)), details)


def _operator_action(action: facts.OperatorAction) -> Item:
    done = {
        "acknowledge": f"acknowledged it for {action.owner}",
        "snooze": f"snoozed it until {moment(action.until or action.at)}",
        "release": "released the builds that it held",
    }
    text = f", {moment(action.at)}: {done[action.action]}."
    return Item((Span(action.name, "strong"), Span(text)))
