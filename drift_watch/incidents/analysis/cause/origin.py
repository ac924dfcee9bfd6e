"""Find the tables upstream whose own drift can reach the drift that was seen."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from drift_watch.core.periods import Window
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import ProfileResult
from drift_watch.monitoring.upstream import Readings


class SuspectedOrigin(NamedTuple):
    run: ProfileResult
    columns: list[str | None]  # of its own, that reach the drift
    accounts_for: list[str | None]  # of the table where that was seen


def suspects(
    project: Project,
    readings: Readings,
    what_if: WhatIf,
    asset: str,
    window: Window,
    columns: Sequence[str | None] | None,
) -> Iterator[SuspectedOrigin]:
    """The drifted periods upstream that account for `columns`, or for any, upstream first."""
    graph, left = project.graph, list(columns or ())
    for name in graph.upstream_first(graph.ancestors(asset)):
        reading, taken = readings.stored(name, window), list[str | None]()
        for run in () if isinstance(reading, str) else reading:
            findings = run.evaluation.findings if run.evaluation else ()
            drifted = dict.fromkeys(finding.column for finding in findings)
            reaches = {own: _reach_at(what_if, name, own, asset) for own in drifted}
            reaching = [
                own
                for own, reach in reaches.items()
                if (reach if columns is None else any(map(reach.includes, left)))
            ]
            if reaching:
                accounted = [c for c in left if any(reaches[own].includes(c) for own in reaching)]
                taken += accounted
                yield SuspectedOrigin(run, reaching, accounted)
        left = [column for column in left if column not in taken]


def _reach_at(what_if: WhatIf, table: str, column: str | None, asset: str) -> Reach:
    drift = Reach(rows=True) if column is None else Reach(columns=(column.casefold(),))
    model = what_if.walk(table, drift).verdicts.get(asset)
    return model.reach if model else Reach()
