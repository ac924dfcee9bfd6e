"""Fill in the page. The template escapes all that it is given."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from drift_watch.core.documents.chart import svg_uri
from drift_watch.core.errors import printable
from drift_watch.core.periods import now
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import figure, moment, share
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import compose
from drift_watch.incidents.rendering.note.impact import by_period, caveat, changed_models
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.rendering.page import lineage
from drift_watch.incidents.severity import severity_of
from drift_watch.lineage.impact.wording import amount, in_words, changed_measures
from drift_watch.monitoring.detection.finding import Finding
from drift_watch.monitoring.records import deployment_state

_MOST_CARDS = 4
_MOST_PAIRS = 3  # on a card
_QUESTIONS = {
    "scope": "Is the change unexplained?",
    "evidence": "Can this line change the model?",
    "conflict": "Is it at odds with the documentation?",
    "another_round": "Is there more to check?",
    "person": "Has a report gone to its readers?",
}


class Bar(NamedTuple):
    percent: float
    text: str


class Pair(NamedTuple):
    label: str
    right: Bar  # as it usually is, or should be
    wrong: Bar


@dataclass(frozen=True)
class Card:
    subject: str
    headline: str
    pairs: Sequence[Pair]
    remark: str = ""


def page_of(tx: Transaction, incident: Incident, dagster_url: str) -> str:
    """The incident as one HTML page that needs no other file."""
    decisions = [stored.record for stored in records.decisions_of(tx, incident.id)]
    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"printable": printable, "chart": svg_uri}
    note = compose(incident, Links(deployment_state(tx).location))
    return templates.get_template("page.html").render(
        note=note,
        sections={section.heading: section for section in note.sections},
        state=incident.state,
        severity=severity_of(incident).level,
        reports=list(_report_cards(incident))[:_MOST_CARDS],
        caveat=caveat(incident),
        changes=list(_change_cards(incident))[:_MOST_CARDS],
        picture=lineage.diagram_of(incident),
        box=(lineage.WIDTH, lineage.HEIGHT),
        decisions=[(_QUESTIONS[decision.decision], decision) for decision in decisions],
        dagster_url=dagster_url.rstrip("/"),
        written=moment(now()),
    )


def _report_cards(incident: Incident) -> Iterator[Card]:
    published = {publication.report for publication in incident.publications}
    changed = [] if incident.is_harmless else changed_models(incident)
    for name in [name for name in changed if name in incident.reports] or changed[-1:]:
        effect = incident.impact.effects[name] if incident.impact else None
        for period, difference in by_period(effect) if effect else ():
            counts = effect.counts if effect else ()
            figures = dict(sorted(changed_measures(difference).items(), key=lambda item: item[0] in counts))
            if difference.rows.now != difference.rows.repaired:
                figures["rows"] = difference.rows
            pairs = [
                Pair(label, *_bars(f.repaired, f.now, amount(f.repaired), amount(f.now)))
                for label, f in figures.items()
            ]
            is_pending = name in incident.reports and name not in published
            remark = "published" if name in published else "not published yet" if is_pending else ""
            subject = f"{name}, {period}" if period else name
            yield Card(subject, in_words(difference, counts), pairs[:_MOST_PAIRS], remark)


def _change_cards(incident: Incident) -> Iterator[Card]:
    first = incident.origin[0]
    for finding in first.findings:
        subject = f"{first.asset}, {first.period.key}"
        if (shares := first.shares.get(finding.column or "")) and finding.kind in (
            "values",
            "format",
        ):
            top = max(max(s.usual, s.now) for s in shares)
            pairs = [
                Pair(s.value, *_bars(s.usual, s.now, share(s.usual), share(s.now), top))
                for s in shares
            ]
            yield Card(subject, f"Share of rows by {finding.column}", pairs)
        elif finding.metric != "schema":
            yield Card(subject, finding.column or "rows", [_pair_of(finding)])


def _pair_of(finding: Finding) -> Pair:
    texts = figure(finding.unit, finding.expected), figure(finding.unit, finding.observed)
    return Pair(
        finding.metric.replace("_", " "), *_bars(finding.expected, finding.observed, *texts)
    )


def _bars(
    right: float, wrong: float, right_text: str, wrong_text: str, top: float | None = None
) -> tuple[Bar, Bar]:
    top = top or max(abs(right), abs(wrong)) or 1
    return Bar(100 * abs(right) / top, right_text), Bar(100 * abs(wrong) / top, wrong_text)
