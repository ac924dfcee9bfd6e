"""Fill in the page, with a diagram of the lineage. The template escapes all that it is given."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from statistics import fmean
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from drift_watch.core.documents.pictures import svg_uri
from drift_watch.core.errors import printable
from drift_watch.core.periods import now
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import figure, moment, share
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import compose
from drift_watch.incidents.rendering.note.impact import by_period, caveat, changed_models
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.severity import severity_of
from drift_watch.lineage.impact.result import amount, changed_measures, in_words
from drift_watch.monitoring.records import deployment_state

_MOST_CARDS = 4
_MOST_PAIRS = 3  # on a card
_QUESTIONS = {
    "scope": "Is the change unexplained?",
    "evidence": "Can this line change the model?",
    "conflict": "Does it contradict the documentation?",
    "another_round": "Is there more to check?",
    "person": "Has a report gone to its readers?",
}
WIDTH, HEIGHT = 176, 44
_GAP_X, _GAP_Y = 44, 10
_MOST_WITH_CLEAR = 40
_MOST_BOXES = 150
_MOST_LETTERS = 22


class Bar(NamedTuple):
    percent: float
    text: str


class Pair(NamedTuple):
    label: str
    right: Bar  # as it usually is, or should be
    wrong: Bar


class Card(NamedTuple):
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
        caveat=caveat(incident, incident.effects),
        changes=list(_change_cards(incident))[:_MOST_CARDS],
        picture=diagram_of(incident),
        box=(WIDTH, HEIGHT),
        decisions=[(_QUESTIONS[decision.decision], decision) for decision in decisions],
        dagster_url=dagster_url.rstrip("/"),
        written=moment(now()),
    )


def _report_cards(incident: Incident) -> Iterator[Card]:
    published = {publication.report for publication in incident.publications}
    changed = [] if incident.is_harmless else changed_models(incident)
    for name in [name for name in changed if name in incident.reports] or changed[-1:]:
        counts = incident.effects[name].counts
        for period, difference in by_period(incident.effects[name]):
            measures = changed_measures(difference).items()
            figures = dict(sorted(measures, key=lambda item: item[0] in counts))
            if difference.rows.now != difference.rows.repaired:
                figures["rows"] = difference.rows
            pairs = [_pair(label, f.repaired, f.now, amount) for label, f in figures.items()]
            is_pending = name in incident.reports and name not in published
            remark = "published" if name in published else "not published yet" if is_pending else ""
            subject = f"{name}, {period}" if period else name
            yield Card(subject, in_words(difference, counts), pairs[:_MOST_PAIRS], remark)


def _change_cards(incident: Incident) -> Iterator[Card]:
    first = incident.origin[0]
    for finding in first.findings:
        subject = f"{first.asset}, {first.period.key}"
        shares = first.shares.get(finding.column or "")
        if shares and finding.kind in ("values", "format"):
            top = max(max(s.usual, s.now) for s in shares)
            pairs = [_pair(s.value, s.usual, s.now, share, top) for s in shares]
            yield Card(subject, f"Share of rows by {finding.column}", pairs)
        elif finding.metric != "schema":
            label, text = finding.metric.replace("_", " "), partial(figure, finding.unit)
            pair = _pair(label, finding.expected, finding.observed, text)
            yield Card(subject, finding.column or "rows", [pair])


def _pair(
    label: str, right: float, wrong: float, text: Callable[[float], str], top: float | None = None
) -> Pair:
    top = top or max(abs(right), abs(wrong)) or 1
    return Pair(label, *(Bar(100 * abs(value) / top, text(value)) for value in (right, wrong)))


class Box(NamedTuple):
    name: str
    verdict: str
    caption: str
    x: int
    y: int

    @property
    def label(self) -> str:
        is_short = len(self.name) <= _MOST_LETTERS
        return self.name if is_short else f"…{self.name[1 - _MOST_LETTERS :]}"


class LineageDiagram(NamedTuple):
    boxes: list[Box]
    edges: list[tuple[str, bool]]  # a path, and whether the drift goes along it
    width: int
    height: int
    left_out: int


def diagram_of(incident: Incident) -> LineageDiagram:
    """Lay out the models that the walk reached, in columns by distance from the origin."""
    verdicts: dict[str, str] = {name: m.verdict for name, m in incident.trace.verdicts.items()}
    verdicts[incident.table] = "origin"
    names = [name for name in incident.lineage if name in verdicts]
    if len(names) > _MOST_WITH_CLEAR:
        names = [name for name in names if verdicts[name] != "clear"][:_MOST_BOXES]
    parents = {name: [p for p in incident.lineage[name].parents if p in names] for name in names}
    depth: dict[str, int] = {}
    for name in names:
        depth[name] = max((depth[parent] + 1 for parent in parents[name]), default=0)
    boxes: dict[str, Box] = {}
    for column in range(max(depth.values(), default=0) + 1):
        here = [name for name in names if depth[name] == column]
        level = {name: fmean([boxes[p].y for p in parents[name]] or [0]) for name in here}
        for row, name in enumerate(sorted(here, key=lambda n: (verdicts[n] == "clear", level[n]))):
            x, y = column * (WIDTH + _GAP_X), row * (HEIGHT + _GAP_Y)
            boxes[name] = Box(name, verdicts[name], _caption(incident, name, verdicts[name]), x, y)
    ends = ((boxes[parent], boxes[name]) for name in names for parent in parents[name])
    edges = [(_curve(a, b), "clear" not in (a.verdict, b.verdict)) for a, b in ends]
    return LineageDiagram(
        boxes=list(boxes.values()),
        edges=sorted(edges, key=lambda edge: edge[1]),
        width=max((box.x for box in boxes.values()), default=0) + WIDTH,
        height=max((box.y for box in boxes.values()), default=0) + HEIGHT,
        left_out=len(verdicts) - len(boxes),
    )


def _caption(incident: Incident, name: str, verdict: str) -> str:
    if (model := incident.trace.verdicts.get(name)) and model.rests_on:
        verdict += " (assumed)"
    if any(publication.report == name for publication in incident.publications):
        return f"{verdict} · published"
    return f"{verdict} · report" if name in incident.reports else verdict


def _curve(start: Box, end: Box) -> str:
    x1, y1, x2, y2 = start.x + WIDTH, start.y + HEIGHT // 2, end.x, end.y + HEIGHT // 2
    return f"M{x1} {y1}C{x1 + _GAP_X // 2} {y1} {x2 - _GAP_X // 2} {y2} {x2} {y2}"
