"""Fill in the page: first what a report's owner needs, and then the engineers' part, folded."""

from collections.abc import Iterator

from drift_watch.core.documents.blocks import Picture
from drift_watch.core.documents.charts import NARROW
from drift_watch.core.documents.html import render_page
from drift_watch.core.periods import ALL_TIME
from drift_watch.core.state.store import Transaction
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.charts import Marker, title_of_figure
from drift_watch.incidents.rendering.note import compose
from drift_watch.incidents.rendering.note.damage import changed_models, damages
from drift_watch.incidents.rendering.note.evidence import decisions_note, evidence_sections
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.rendering.page.lineage import lineage_of
from drift_watch.incidents.severity import severity_of
from drift_watch.monitoring.annotations import annotations_of
from drift_watch.monitoring.detection.finding import Tuning
from drift_watch.monitoring.records import (
    deployment_state,
    profiles_before,
    profiles_between,
    state_of,
)
from drift_watch.monitoring.series import MOST_PERIODS, Figure, TableSeries

_MOST_CARDS = 4
_MOST_CHARTS = 4
_PERIODS_AFTER = 14


def page_of(tx: Transaction, incident: Incident, dagster_url: str, tuning: Tuning) -> str:
    """The incident as one HTML page that needs no other file. `tuning` is that of its origin."""
    links = Links(deployment_state(tx).location)
    note = compose.summary(incident, links)
    sections = {section.heading: section for section in note.sections}
    changed = [] if incident.is_harmless else changed_models(incident)
    found = damages(incident, (name for name in changed if name in incident.reports))
    cards = [damage for damage in found if damage.stage != "not_built"][:_MOST_CARDS]
    reports = sections.get(compose.REPORTS)
    shown = {card.line for card in cards}
    decisions = [stored.record for stored in records.decisions_of(tx, incident.id)]
    return render_page(
        __package__,
        dagster_url,
        note=note,
        state=incident.state,
        severity=severity_of(incident).level,
        cards=cards,
        about_reports=[i for i in reports.items if i.line not in shown] if reports else [],
        steps=[sections[each] for each in (compose.NEXT, compose.ANSWERS) if each in sections],
        broke=sections.get(compose.BROKE),
        began=sections.get(compose.BEGAN),
        charts=list(_charts(tx, incident, tuning)),
        lineage=lineage_of(incident),
        evidence=evidence_sections(incident, links),
        decisions=decisions_note(incident.id, decisions),
    )


def _charts(tx: Transaction, incident: Incident, tuning: Tuning) -> Iterator[tuple[str, Picture]]:
    """The figures that drifted, from long before the incident until a little after it began."""
    table, period = incident.table, incident.origin[0].period
    earlier = profiles_before(tx, table, period.start, MOST_PERIODS, period.segment)
    later = profiles_between(tx, table, period.start, ALL_TIME.end, period.segment)
    if (
        len(
            periods := [
                *earlier,
                *later[: MOST_PERIODS if incident.rewrites_history else _PERIODS_AFTER],
            ]
        )
        < 2
    ):
        return
    history = TableSeries(periods, tuning, state_of(tx, table).personal)
    marker = Marker(table, [each.period for each in periods], [incident], annotations_of(tx, table))
    figures = [history.rows()] if None in incident.origin[0].columns else []
    for column in (name for name in incident.columns if name in history.columns):
        own = list(history.of_column(column))
        figures += [figure for figure in own if _is_telling(incident, figure)] or own[:1]
    for figure in map(marker.marked, figures[:_MOST_CHARTS]):
        yield title_of_figure(figure, period.segment), figure.series.picture(NARROW)


def _is_telling(incident: Incident, figure: Figure) -> bool:
    """Whether it is a figure that was found to drift, or a value whose share moved."""
    first = incident.origin[0]
    if figure.value is None:
        return any((f.column, f.metric) == (figure.column, figure.metric) for f in first.findings)
    shares = first.shares.get(figure.column or "", ())
    return any(s.value == figure.value and abs(s.now - s.usual) > 0.02 for s in shares)
