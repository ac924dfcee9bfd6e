"""The health report: one HTML page that needs no other file. The browser draws its charts."""

import json
import zlib
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from importlib.resources import files
from typing import NamedTuple

from drift_watch.core.documents.blocks import Document
from drift_watch.core.documents.charts import chart_library
from drift_watch.core.documents.html import render_page
from drift_watch.core.errors import printable
from drift_watch.core.periods import now
from drift_watch.core.records import Json
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import duration
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.charts import Marker, title_of_figure
from drift_watch.incidents.rendering.note.compose import summary
from drift_watch.incidents.rendering.note.damage import damage_in_brief
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.severity import severity_of
from drift_watch.monitoring.annotations import annotations_of
from drift_watch.monitoring.detection.finding import Tuning
from drift_watch.monitoring.records import deployment_state, profiles_before, state_of
from drift_watch.monitoring.series import MOST_PERIODS, Figure, TableSeries
from drift_watch.reports.health.overview import STATUSES, Overview, time_to_detect, time_to_settle
from drift_watch.reports.health.periods import PERIOD_STATUSES, Freshness
from drift_watch.reports.health.report import headline

_CHART_BYTES = 5_000_000  # of all tables, compressed. In the page they are a third larger
_MOST_CHARTS = 400  # of one table
_MOST_NOTES = 200


class Charts(NamedTuple):
    packed: str  # lines of JSON, compressed and in base 64
    is_complete: bool


class IncidentRow(NamedTuple):
    incident: Incident
    note: Document
    severity: str
    damage: str
    to_detect: str
    to_settle: str


def health_page(
    tx: Transaction,
    overview: Overview,
    fresh: Mapping[str, Freshness],
    reports: Sequence[Document],
    tuning_of: Callable[[str], Tuning],
    dagster_url: str,
    on_table: Callable[[], None],
) -> str:
    """The page. `reports` follow the tables, and `on_table` is called as each of those is done."""
    incidents, charts, left = [*overview.unsettled, *overview.settled], {}, _CHART_BYTES
    specs: list[Json] = []
    for done, table in enumerate(overview.tables):
        figures = _figures(tx, table.name, tuning_of(table.name), incidents, specs)
        charts[table.name] = _packed(figures, left // (len(overview.tables) - done))
        left -= len(charts[table.name].packed) * 3 // 4
        on_table()
    links = Links(deployment_state(tx).location)
    scripts = [chart_library(), files(__package__).joinpath("page.js").read_text("utf-8")]
    return render_page(
        __package__,
        dagster_url,
        headline=headline(overview),
        overview=overview,
        statuses=STATUSES,
        period_statuses=PERIOD_STATUSES,
        owners=sorted(
            {
                *(o for t in overview.tables for o in t.owners),
                *(o for i in incidents for o in i.owners),
            }
        ),
        fresh=fresh,
        charts=charts,
        unsettled=[_row(incident, links) for incident in overview.unsettled[:_MOST_NOTES]],
        settled=[_row(incident, links) for incident in overview.settled],
        reports=reports,
        asset_path=lambda name: links.asset(name).path,
        specs=specs,
        scripts=scripts,
        digests=[b64encode(sha256(script.encode()).digest()).decode() for script in scripts],
    )


def _row(incident: Incident, links: Links) -> IncidentRow:
    to_settle = time_to_settle(incident)
    return IncidentRow(
        incident,
        summary(incident, links),
        severity_of(incident).level,
        damage_in_brief(incident),
        duration(time_to_detect(incident)),
        duration(now() - incident.opened_at if to_settle is None else to_settle),
    )


def _figures(
    tx: Transaction, table: str, tuning: Tuning, incidents: Sequence[Incident], specs: list[Json]
) -> Iterator[Json]:
    """The table's charts, the most wanted first, as there may not be room for all.

    Each names one of `specs`, to which any new one is added.
    """
    state, annotations = state_of(tx, table), annotations_of(tx, table)
    drifted = {c for i in incidents for o in i.occurrences if o.asset == table for c in o.columns}
    for segment in state.segments or [()]:
        if not (periods := profiles_before(tx, table, now(), MOST_PERIODS, segment)):
            continue
        history = TableSeries(periods, tuning, state.personal)
        marker = Marker(table, [each.period for each in periods], incidents, annotations)
        for group, figure in _in_order(history, drifted):
            series, title = marker.marked(figure).series, title_of_figure(figure, segment)
            if (spec := series.spec()) not in specs:
                specs.append(spec)
            chart = {"group": group, "title": printable(title), "spec": specs.index(spec)}
            yield chart | {"data": series.datasets()}


def _in_order(history: TableSeries, drifted: set[str | None]) -> Iterator[tuple[str, Figure]]:
    yield "Rows", history.rows()
    for name in sorted(history.columns, key=lambda name: name not in drifted):
        yield from (("Columns", figure) for figure in history.of_column(name))
    for figures in (history.rows_of_segments(), history.sizes_in_segments()):
        yield from ((f"Segments by {figure.segment[0][0]}", figure) for figure in figures)


def _packed(charts: Iterator[Json], most_bytes: int) -> Charts:
    compressor, packed, is_complete = zlib.compressobj(9), b"", True
    for number, chart in enumerate(charts):
        if number and (len(packed) >= most_bytes or number >= _MOST_CHARTS):
            is_complete = False
            break
        line = json.dumps(chart, separators=(",", ":"), allow_nan=False) + "\n"
        packed += compressor.compress(line.encode()) + compressor.flush(zlib.Z_SYNC_FLUSH)
    return Charts(b64encode(packed + compressor.flush()).decode() if packed else "", is_complete)
