"""Compose the note on an incident: what broke, where, which reports are wrong, and what to do."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from drift_watch.core.documents.blocks import Document, Item, Line, Span, sections_of, sentence
from drift_watch.core.documents.fitting import fitted
from drift_watch.core.wording import in_prose, listed, moment, period_name
from drift_watch.incidents import facts
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.answers import question_items, standing_answers
from drift_watch.incidents.rendering.note.evidence import evidence_sections
from drift_watch.incidents.rendering.note.explanation import cause_items
from drift_watch.incidents.rendering.note.impact import report_items
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.rendering.note.restatement import restatement_items
from drift_watch.incidents.severity import severity_of
from drift_watch.monitoring.revisions.screening import MANY

BROKE, BEGAN, REPORTS = "What broke", "Where it began", "The effect on reports"
NEXT, ANSWERS = "What to do next", "Answers"
_MOST_CHARTS = 2
_MOST_IN_A_TITLE = 3  # columns
_ROWS, _WIDTH = 16, 135  # of text that Dagster's dialog shows in a window of 1366 by 768


def summary(incident: Incident, links: Links) -> Document:
    """What an owner needs to know, without the sections that have nothing to say."""
    steps = [*question_items(incident, links), *_next_steps(incident, links)]
    answers = list(standing_answers(incident, links))
    sections = {
        BROKE: _changes(incident),
        BEGAN: cause_items(incident),
        REPORTS: [*report_items(incident, links), *_blind_spots(incident)],
        NEXT if steps else ANSWERS: [*steps, *answers],
    }
    return Document(title_of(incident), lead_of(incident), sections_of(sections))


def short_note(incident: Incident, links: Links) -> Document:
    """The summary, cut to fit on one screen."""
    return fitted(summary(incident, links), _ROWS, _WIDTH, "in the evidence")


def compose(incident: Incident, links: Links) -> Document:
    """The whole note: the summary, and then the evidence."""
    note = summary(incident, links)
    return replace(note, sections=(*note.sections, *evidence_sections(incident, links)))


def title_of(incident: Incident) -> str:
    """One line that says what drifted, and where."""
    return f"Incident {incident.id}: {subject_of(incident)}"


def subject_of(incident: Incident) -> str:
    """Such as "currency drifted in orders, 2026-03-14"."""
    names = [*(["rows"] if incident.reach.rows else []), *incident.columns]
    if len(names) > _MOST_IN_A_TITLE:
        names[_MOST_IN_A_TITLE - 1 :] = [f"{len(names) - _MOST_IN_A_TITLE + 1} more columns"]
    if incident.rewrites_history:
        return f"{in_prose(names)} changed in {incident.table}"
    return f"{in_prose(names)} drifted in {incident.table}, {period_name(incident.partition)}"


def lead_of(incident: Incident) -> Line:
    """A line with the incident's state, and its severity or how it was settled."""
    state = Span(incident.state.capitalize(), "strong")
    if incident.state == "settled":
        return (state, Span(f". {_outcome(incident)}"))
    owners = in_prose(pending.owner for pending in incident.pending_reviews)
    more = {"waiting": f" for an answer from {owners}", "confirmed": " as a defect"}
    level, reason = severity_of(incident)
    snooze = f" Snoozed until {moment(until)}." if (until := incident.snoozed_until) else ""
    severity = f" {level.capitalize()} severity: {reason}.{snooze}"
    return (state, Span(f"{more.get(incident.state, '')}."), Span(severity, "faint"))


def status_line(incident: Incident) -> Line:
    """The lead, and what is left to do besides answering."""
    steps = (span for item in _next_steps(incident, Links()) for span in (Span(" "), *item.line))
    return (*lead_of(incident), *steps)


def _outcome(incident: Incident) -> str:
    if incident.is_withdrawn:
        return "Withdrawn: the rows were only late."
    if incident.merged_into:
        return f"It was caused by incident {incident.merged_into}, and was merged into it."
    if incident.is_answered("one_off"):
        return "It was answered as a one-off event."
    if incident.is_answered("not_defect"):
        return "It was answered as not a defect, and is the new baseline."
    return "The rows came late." if incident.was_late else "The data has been fixed."


def _next_steps(incident: Incident, links: Links) -> Iterator[Item]:
    if incident.state == "settled":
        return
    if incident.failure:
        text = f"The triage could not finish ({incident.failure})."
        yield Item((Span(f"{text} Every asset downstream is assumed exposed."),))
    if incident.holding:
        yield Item((Span(f"Builds are held for {listed(incident.holding)}."),))
    yield _fix(incident, links)
    if incident.is_origin_fixed:
        if unread := listed(check.asset for check in incident.unverified):
            yield Item((Span(f"The rebuild of {unread} has not been verified yet."),))
        if running := listed(incident.building):
            yield Item((Span(f"A build of {running} that began before the fix is still running."),))
    yield from restatement_items(incident, links)


def _fix(incident: Incident, links: Links) -> Item:
    """The step that puts the origin right or, once it is, the rest."""
    table, origin = incident.table, incident.lineage.get(incident.table)
    built = (each.asset for each in incident.to_rebuild if not each.is_live)
    rebuild = listed(name for name in built if name != table)
    if incident.is_origin_fixed:
        has_a_plan = incident.restatement or incident.is_answered("defect")
        then = f" Rebuild {rebuild}." if rebuild and not has_a_plan else ""
        return Item((Span(f"The source is fixed.{then}"),))
    if origin and origin.gone_at:
        text = f"{table} is no longer defined, so a fix cannot be detected."
        return Item(
            (Span(f"{text} Once you have fixed it and the affected assets, answer one-off."),)
        )
    unfixed = [each.period for each in incident.origin if not each.fixed_at]
    keys = [period.key for period in unfixed if not period.is_snapshot]
    periods = f" for {in_prose(keys)}" if 0 < len(keys) < _MOST_IN_A_TITLE + 1 else ""
    verb = "load" if origin and origin.kind == "external" else "materialize"
    start = "Fix" if incident.is_answered("defect") else "If it is a defect, fix"
    text = f"{start} the cause, and {verb} {table} again{periods}."
    return Item(
        (Span(text),), link=links.asset(table) if origin and origin.kind != "live" else None
    )


def _blind_spots(incident: Incident) -> Iterator[Item]:
    if silent := listed(incident.trace.silent_locations):
        text = f": the sensor of {silent} had stopped, so some dependants may be missing here."
        yield Item((Span("Out of date", "alarm"), Span(text)))
    if unchecked := listed(incident.trace.unchecked):
        text = f", because the triage stopped: {unchecked}."
        yield Item((Span("Not checked", "alarm"), Span(text)))


def _changes(incident: Incident) -> Iterator[Item]:
    first, *later = incident.origin
    for number, finding in enumerate(first.findings):
        has_chart = number < _MOST_CHARTS and finding.recent
        seen_in = (Span(f"In {first.witness.asset}, "),) if first.witness else ()
        line = (*seen_in, *sentence(finding.sentence))
        yield Item(line, chart=finding.chart if has_chart else None)
    said = {finding.sentence for finding in first.findings}
    revisions = (f.sentence for each in later for f in each.findings if f.revision)
    yield from (Item(sentence(text)) for text in dict.fromkeys(revisions) if text not in said)
    if len(revised := [each.period.key for each in incident.origin if each.is_revision]) >= MANY:
        yield Item((Span(f"The revised periods are from {revised[0]} to {revised[-1]}."),))
        later = [each for each in later if not each.is_revision]
    if later:
        yield Item(
            (Span(f"The drift is also in {listed(period_name(s.period.key) for s in later)}."),)
        )
    yield from _conflicts(incident.conflicts)


def _conflicts(conflicts: Sequence[facts.Conflict]) -> Iterator[Item]:
    """Each documented claim that is no longer true, with the figure that breaks it."""
    for conflict in conflicts:
        if conflict.result == "unresolved":
            verb = "may contradict" if conflict.assumed else "contradicts"
            label = Span(f"{conflict.column} {verb} its documentation", "alarm")
            broken = " ".join(b.in_words for b in conflict.breaches) or f"“{conflict.meaning}”"
            outcome = conflict.failure or ("was unsure" if conflict.assumed else "decided this")
            by = [Span(f" The model {conflict.by} {outcome}.", "faint")] if conflict.by else []
            yield Item((label, *sentence(f": {broken}"), *by))
        if stale := " ".join(breach.in_words for breach in conflict.stale):
            label = Span(f"The documentation of {conflict.column} is out of date", "strong")
            yield Item((label, *sentence(f": {stale}")))
