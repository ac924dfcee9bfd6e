"""Coverage, for a terminal and for Dagster."""

import json
from collections.abc import Iterator, Sequence

from drift_watch.core.documents import pictures
from drift_watch.core.documents.blocks import Document, Grid, Item, Section, Span
from drift_watch.core.wording import in_prose, listed
from drift_watch.incidents.incident import Incident
from drift_watch.reports.coverage.gaps import Coverage, Gap
from drift_watch.reports.coverage.kinds import DIMENSIONS

MOST_ROWS = 100
_MOST_RANKED = 10


def coverage_sheet(
    coverage: Coverage, incident: Incident | None = None, most: int | None = MOST_ROWS
) -> Document:
    gaps, tables = coverage.gaps, list(coverage.covers)
    rows = [
        (
            name,
            *(
                ", ".join(dict.fromkeys(c.source for c in coverage.cell(name, d))) or "-"
                for d in DIMENSIONS
            ),
            str(len(coverage.reports_behind(name))),
        )
        for name in tables[:most]
    ]
    counts = {str(d): sum(bool(coverage.cell(name, d)) for name in tables) for d in DIMENSIONS}
    grid = Grid(("asset", *DIMENSIONS, "reports"), rows)
    sections = [
        Section(
            "Who checks what",
            tuple(_notes(coverage, len(rows))),
            grid,
            pictures.bars(counts, len(tables)),
        )
    ]
    closing = to_close(coverage, incident)
    if incident:
        nothing = Item((Span("None: a check of the right kind stood at each step."),))
        sections.append(
            Section(
                f"Gaps that incident {incident.id} passed through",
                tuple(_ranked(closing)) or (nothing,),
            )
        )
    if ranked := tuple(_ranked([gap for gap in gaps if gap.reports]))[:_MOST_RANKED]:
        sections.append(Section("Gaps with the most reports behind them", ranked))
    if config := closing_config(coverage, closing):
        sections.append(Section("To close them", code=config))
    lead = f"Assets: {len(tables):,}. Gaps: {len(gaps):,}."
    lead += f" With a report behind them: {sum(bool(gap.reports) for gap in gaps):,}."
    return Document("Coverage", (Span(lead),), tuple(sections))


def to_close(coverage: Coverage, incident: Incident | None) -> list[Gap]:
    """An incident's; or those before a report; or, where no report is known, all."""
    if incident:
        return coverage.passed_by(incident)
    return [gap for gap in coverage.gaps if gap.reports] or coverage.gaps


def closing_config(coverage: Coverage, gaps: Sequence[Gap]) -> str:
    """A JSON string is a YAML string too, whatever is in the name."""
    assets, names = coverage.outline.assets, list(dict.fromkeys(gap.asset for gap in gaps))
    untimed = {g.asset for g in gaps if g.dimension == "freshness" and not assets[g.asset].periods}
    lines = ["watch:  # merge with what you have", *(f"  - {json.dumps(name)}" for name in names)]
    settings = []
    for name in (name for name in names if name in assets):
        ours = {c.dimension for c in assets[name].covers if c.source == "drift-watch"}
        missing = {gap.dimension for gap in gaps if gap.asset == name} - ours
        is_muted = assets[name].is_watched and missing - (
            {"freshness"} if name in untimed else set()
        )
        own = ["    mute: false"] if is_muted else []
        own += ["    # time_column: NAME  # freshness needs one"] if name in untimed else []
        settings += [f"  {json.dumps(name)}:", *own] if own else []
    return "\n".join([*lines, *(["tables:", *settings] if settings else []), ""]) if names else ""


def _ranked(gaps: Sequence[Gap]) -> Iterator[Item]:
    for name, first in {gap.asset: gap for gap in gaps}.items():
        missing = in_prose(gap.dimension for gap in gaps if gap.asset == name)
        behind = f" Reports: {listed(first.reports)}." if first.reports else ""
        yield Item((Span(name, "strong"), Span(f": {missing}."), Span(behind, "faint")))


def _notes(coverage: Coverage, shown: int) -> Iterator[Item]:
    if rest := len(coverage.covers) - shown:
        yield Item((Span(f"{rest:,} more assets are shown by --all.", "faint"),))
    unknown = (
        f"{cover.name} on {name}" for name in coverage.covers for cover in coverage.cell(name, None)
    )
    if names := listed(unknown):
        mend = "Give each the metadata drift_watch/covers."
        yield Item(
            (
                Span(
                    f"Not counted, as their names do not say what they check: {names}. {mend}",
                    "faint",
                ),
            )
        )
