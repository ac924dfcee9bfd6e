"""The overview as documents, for Dagster and for a terminal, and as JSON."""

from collections.abc import Iterator, Mapping

from drift_watch.core.documents.blocks import (
    Document,
    Grid,
    Item,
    Line,
    Link,
    Section,
    Span,
    sections_of,
    sentence,
)
from drift_watch.core.records import Json
from drift_watch.core.wording import in_prose, moment, plural
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import lead_of, title_of
from drift_watch.incidents.rendering.note.damage import damage_in_brief
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.reports.health.overview import STATUSES, Overview, in_iso, incident_in_brief
from drift_watch.reports.health.periods import PERIOD_STATUSES, Freshness

MOST_SETTLED = 5
_MOST_LISTED = 50  # incidents
_MOST_ROWS = 500
_IN_A_TERMINAL = 14  # periods


def headline(overview: Overview) -> str:
    """Such as "2 open incidents. Of 3 watched tables: 1 affected and 2 healthy"."""
    incidents = plural(len(overview.unsettled), "open incident")
    counts = (
        f"{count:,} {'with an incident' if status == 'incident' else STATUSES[status].lower()}"
        for status, count in overview.counts.items()
        if count
    )
    tables = f" Of {plural(len(overview.tables), 'watched table')}: {in_prose(counts)}."
    first = incidents if overview.unsettled else "No open incidents"
    return f"{first}.{tables if overview.tables else ''}"


def incidents_report(overview: Overview, links: Links) -> Document:
    """The open incidents, each with its damage and a way to answer, and the latest settled ones."""
    unsettled = [_item(incident, links) for incident in overview.unsettled[:_MOST_LISTED]]
    if more := len(overview.unsettled) - len(unsettled):
        unsettled.append(Item(sentence(f"And {more:,} more. `drift-watch incidents` lists all.")))
    settled = (_item(incident, links) for incident in overview.settled[:MOST_SETTLED])
    sections = sections_of({"Open": unsettled, "Recently settled": settled})
    return Document("Incidents", (Span(headline(overview)),), sections)


def tables_report(overview: Overview) -> Document:
    """Each watched table's status, the worst first."""
    by_status: dict[str, list[Item]] = {}
    for table in overview.tables[:_MOST_ROWS]:
        text = f" ({', '.join(table.owners)}): {table.detail}"
        item = Item((Span(table.name, "strong"), *sentence(text)))
        by_status.setdefault(STATUSES[table.status], []).append(item)
    if (more := len(overview.tables) - _MOST_ROWS) > 0:
        by_status["More"] = [Item(sentence(f"`drift-watch status` lists the other {more:,}."))]
    return Document("Watched tables", (), sections_of(by_status), is_compact=True)


def status_report(overview: Overview, fresh: Mapping[str, Freshness], links: Links) -> Document:
    """Both, with each table's freshness and recent periods, as `drift-watch status` prints it."""
    rows, used = [], set[str]()
    for table in overview.tables:
        periods, latest, read_at = fresh[table.name]
        statuses = [period.status for period in periods[-_IN_A_TERMINAL:]]
        strip = "".join(PERIOD_STATUSES[status][1] for status in statuses)
        read = moment(read_at) if read_at else "never"
        rows.append((table.name, STATUSES[table.status], latest or "none", read, strip))
        used.update(statuses)
    key = "  ".join(f"{sign} {words}" for s, (words, sign) in PERIOD_STATUSES.items() if s in used)
    unknown = (t for t in overview.tables if t.status in ("not_checked", "learning"))
    notes = [Item((Span(key, "faint"),))] if key else []
    notes += (Item((Span(t.name, "strong"), *sentence(f": {t.detail}"))) for t in unknown)
    grid = Grid(("table", "status", "latest rows", "last read", "recent periods"), rows)
    incidents = incidents_report(overview, links).sections
    sections = (Section("Watched tables", tuple(notes), grid), *incidents)
    return Document("Status", (Span(headline(overview)),), sections)


def status_json(overview: Overview, fresh: Mapping[str, Freshness]) -> Json:
    tables = [
        table._asdict()
        | {
            "latest_period": fresh[table.name].latest,
            "read_at": in_iso(fresh[table.name].read_at),
            "periods": [period._asdict() for period in fresh[table.name].periods],
        }
        for table in overview.tables
    ]
    return {
        "tables": tables,
        "incidents": [incident_in_brief(incident) for incident in overview.unsettled],
        "settled": [incident_in_brief(incident) for incident in overview.settled],
    }


def _item(incident: Incident, links: Links) -> Item:
    return Item(
        (Span(title_of(incident), "strong"),),
        tuple(_details(incident)),
        link=_link(incident, links),
    )


def _details(incident: Incident) -> Iterator[Line]:
    yield lead_of(incident)
    if not incident.is_harmless:
        yield (Span(damage_in_brief(incident)),)


def _link(incident: Incident, links: Links) -> Link | None:
    if not (pending := incident.pending_reviews):
        return None if incident.state == "settled" else links.note(incident.id, incident.table)
    return links.answer(incident.id, *filter(None, [pending[0].report]))
