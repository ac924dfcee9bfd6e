"""The grid of assets against kinds of check, its gaps, and the report of them."""

import json
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from drift_watch.core.documents import charts
from drift_watch.core.documents.blocks import Document, Grid, Item, Section, Span
from drift_watch.core.wording import in_prose, listed, plural
from drift_watch.incidents.incident import Incident
from drift_watch.reports.coverage.kinds import DIMENSIONS, CheckSource, Cover, Dimension
from drift_watch.reports.coverage.outline import Outline

_OF_DRIFT: dict[str, Dimension] = {"volume": "volume", "schema": "schema"}
MOST_ROWS = 100
_MOST_RANKED = 10


class Gap(NamedTuple):
    asset: str
    dimension: Dimension
    reports: tuple[str, ...]  # that lie behind it, or that it is


class Coverage:
    """Which kinds of check each table has, and which reports lie below it."""

    def __init__(self, outline: Outline, ignored: Collection[CheckSource] = ()) -> None:
        self.outline = outline
        graph = outline.graph()
        self._reports: dict[str, frozenset[str]] = {}
        for name in reversed(graph.upstream_first(outline.assets)):
            behind = (self._reports[dependant] for dependant in graph.dependants(name))
            self._reports[name] = frozenset([name] if graph[name].is_report else []).union(*behind)
        tables = graph.upstream_first(n for n, asset in outline.assets.items() if asset.is_table)
        self.covers = {
            name: [cover for cover in outline.assets[name].covers if cover.source not in ignored]
            for name in sorted(tables, key=lambda name: -len(self._reports[name]))
        }

    def cell(self, asset: str, dimension: Dimension | None) -> list[Cover]:
        return [cover for cover in self.covers.get(asset, ()) if cover.dimension == dimension]

    def reports_behind(self, asset: str) -> tuple[str, ...]:
        return tuple(sorted(self._reports.get(asset, ())))

    @property
    def gaps(self) -> list[Gap]:
        """Every missing kind of check, starting with the tables that most reports depend on."""
        return [self._gap(a, d) for a in self.covers for d in DIMENSIONS if not self.cell(a, d)]

    def passed_by(self, incident: Incident) -> list[Gap]:
        """The gaps where an incident first showed, and at each step that lost or added rows."""
        gaps = []
        for asset, dimension, column in _signs(incident):
            covers = self.cell(asset, dimension)
            if not any(c.column is None or c.column.casefold() == column for c in covers):
                gaps.append(self._gap(asset, dimension))
        return list(dict.fromkeys(gaps))

    def as_json(self) -> dict[str, Any]:
        def names(covers: list[Cover]) -> list[str]:
            return list(dict.fromkeys(f"{cover.source}: {cover.name}" for cover in covers))

        assets = {
            name: {d or "unclassified": names(self.cell(name, d)) for d in (*DIMENSIONS, None)}
            for name in self.covers
        }
        return {"assets": assets, "gaps": [gap._asdict() for gap in self.gaps]}

    def _gap(self, asset: str, dimension: Dimension) -> Gap:
        return Gap(asset, dimension, self.reports_behind(asset))


def _signs(incident: Incident) -> Iterator[tuple[str, Dimension, str | None]]:
    for finding in incident.findings:
        dimension = _OF_DRIFT.get(finding.kind, "distribution")
        if finding.metric == "rows" and not finding.observed:
            dimension = "freshness"
        yield incident.table, dimension, finding.column and finding.column.casefold()
    for step in incident.cause.steps if incident.cause else ():
        yield step.asset, "volume", None


def coverage_report(
    coverage: Coverage, incident: Incident | None = None, most: int | None = MOST_ROWS
) -> Document:
    """The report of who checks what, which gaps matter most, and how to close them."""
    gaps, tables = coverage.gaps, list(coverage.covers)
    rows = [_row(coverage, name) for name in tables[:most]]
    counts = {str(d): sum(bool(coverage.cell(name, d)) for name in tables) for d in DIMENSIONS}
    grid, bars = Grid(("asset", *DIMENSIONS, "reports"), rows), charts.bars(counts, len(tables))
    sections = [Section("Checks on each asset", tuple(_notes(coverage, len(rows))), grid, bars)]
    closing = to_close(coverage, incident)
    if incident:
        nothing = Item((Span("None: every step had a check of the right kind."),))
        heading = f"Gaps that incident {incident.id} passed through"
        sections.append(Section(heading, tuple(_ranked(closing)) or (nothing,)))
    if ranked := tuple(_ranked([gap for gap in gaps if gap.reports]))[:_MOST_RANKED]:
        sections.append(Section("Gaps that affect the most reports", ranked))
    if config := closing_config(coverage, closing):
        sections.append(Section("Config to close the gaps", code=config))
    lead = f"The checks of {plural(len(tables), 'asset')} leave {plural(len(gaps), 'gap')}."
    if gaps:
        affecting = sum(bool(gap.reports) for gap in gaps)
        lead += f" {plural(affecting, 'gap affects', 'gaps affect')} a report."
    return Document("Coverage", (Span(lead),), tuple(sections))


def to_close(coverage: Coverage, incident: Incident | None) -> list[Gap]:
    """The gaps to close first: the incident's, or else those above a report, or else all."""
    if incident:
        return coverage.passed_by(incident)
    return [gap for gap in coverage.gaps if gap.reports] or coverage.gaps


def closing_config(coverage: Coverage, gaps: Sequence[Gap]) -> str:
    """The YAML that closes these gaps. Names are quoted as JSON, which is valid YAML too."""
    assets, names = coverage.outline.assets, list(dict.fromkeys(gap.asset for gap in gaps))
    untimed = {g.asset for g in gaps if g.dimension == "freshness" and not assets[g.asset].periods}
    lines = ["watch:  # merge with what you have", *(f"  - {json.dumps(name)}" for name in names)]
    settings = []
    for name in (name for name in names if name in assets):
        own_checks = {c.dimension for c in assets[name].covers if c.source == "drift-watch"}
        missing = {gap.dimension for gap in gaps if gap.asset == name} - own_checks
        missing -= {"freshness"} if name in untimed else set()
        is_muted = assets[name].is_watched and missing
        own = ["    mute: false"] if is_muted else []
        own += ["    # time_column: NAME  # freshness needs one"] if name in untimed else []
        settings += [f"  {json.dumps(name)}:", *own] if own else []
    return "\n".join([*lines, *(["tables:", *settings] if settings else []), ""]) if names else ""


def _row(coverage: Coverage, name: str) -> list[str]:
    sources = (dict.fromkeys(cover.source for cover in coverage.cell(name, d)) for d in DIMENSIONS)
    return [name, *(", ".join(s) or "-" for s in sources), str(len(coverage.reports_behind(name)))]


def _ranked(gaps: Sequence[Gap]) -> Iterator[Item]:
    for name, first in {gap.asset: gap for gap in gaps}.items():
        missing = in_prose(gap.dimension for gap in gaps if gap.asset == name)
        behind = f" Reports: {listed(first.reports)}." if first.reports else ""
        lacks = Span(f": not checked for {missing}.")
        yield Item((Span(name, "strong"), lacks, Span(behind, "faint")))


def _notes(coverage: Coverage, shown: int) -> Iterator[Item]:
    if rest := len(coverage.covers) - shown:
        yield Item((Span(f"Use --all to show {plural(rest, 'more asset')}.", "faint"),))
    unknown = (f"{c.name} on {name}" for name in coverage.covers for c in coverage.cell(name, None))
    if names := listed(unknown):
        text = f"Checks not counted, because their names do not say what they check: {names}."
        yield Item((Span(f"{text} Give each the metadata drift_watch/covers.", "faint"),))
