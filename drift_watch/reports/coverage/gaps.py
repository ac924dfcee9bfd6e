"""The grid of assets against kinds of check."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from drift_watch.incidents.incident import Incident
from drift_watch.reports.coverage.kinds import DIMENSIONS, CheckSource, Cover, Dimension
from drift_watch.reports.coverage.outline import Outline

_OF_DRIFT: dict[str, Dimension] = {"volume": "volume", "schema": "schema"}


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
