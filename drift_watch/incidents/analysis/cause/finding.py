"""Find a drift's origin among the tables upstream, and put its cause together."""

from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import NamedTuple

from drift_watch.core.periods import Window
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.analysis.cause.record import Cause, CodeChange
from drift_watch.incidents.analysis.cause.steps import Steps
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.records import ProfileResult, build_before, builds_over
from drift_watch.monitoring.upstream import Readings, has_drift


def find_cause(
    finder: Steps, origin: str, below: Collection[str], window: Window, until: datetime
) -> Cause:
    """The cause of a drift in `origin`. `below` are the affected models that were profiled."""
    graph, readings = finder.graph, finder.readings
    steps = tuple(finder.among([origin, *below], window, origin))
    inputs = {parent: readings.stored(parent, window) for parent in graph[origin].parents}
    near = graph.upstream_first({*graph.ancestors(origin), origin, *below})
    with finder.project.store.read() as tx:
        changes = tuple(code_changes(tx, near, window, until))
    steady = tuple(n for n, r in inputs.items() if not (isinstance(r, str) or has_drift(r)))
    unread = {name: why for name, why in inputs.items() if isinstance(why, str)}
    return Cause(steps=steps, code_changes=changes, steady_inputs=steady, not_checked=unread)


def code_changes(
    tx: Transaction, names: Iterable[str], window: Window, until: datetime
) -> Iterator[CodeChange]:
    """In a build of that time's rows, up to the moment at which the drift had been read."""
    for name in names:
        builds = [build for build in builds_over(tx, name, window) if build.at <= until]
        previous = build_before(tx, name, builds[0].at) if builds else None
        changes = []
        for build in builds:
            before, after = previous and previous.code_version, build.code_version
            if before and after and before != after:
                changes.append(CodeChange(asset=name, at=build.at, before=before, after=after))
            previous = build
        yield from changes[-1:]


class SuspectedOrigin(NamedTuple):
    result: ProfileResult
    columns: list[str | None]  # of its own, that reach the drift
    accounts_for: list[str | None]  # of the table where that was seen


def suspects(
    readings: Readings,
    what_if: WhatIf,
    asset: str,
    window: Window,
    columns: list[str | None] | None,
) -> Iterator[SuspectedOrigin]:
    """The drifted periods upstream that account for `columns`, or for any, upstream first."""
    graph, left = readings.project.graph, list(columns or ())
    for name in graph.upstream_first(graph.ancestors(asset)):
        reading, taken = readings.stored(name, window), list[str | None]()
        for result in () if isinstance(reading, str) else reading:
            drifted = dict.fromkeys(finding.column for finding in result.findings)
            reaches = {own: _reach_at(what_if, name, own, asset) for own in drifted}
            if columns is None:
                reaching = [own for own, reach in reaches.items() if reach]
            else:
                reaching = [own for own in reaches if any(map(reaches[own].includes, left))]
            if reaching:
                accounted = [c for c in left if any(reaches[own].includes(c) for own in reaching)]
                taken += accounted
                yield SuspectedOrigin(result, reaching, accounted)
        left = [column for column in left if column not in taken]


def _reach_at(what_if: WhatIf, table: str, column: str | None, asset: str) -> Reach:
    drift = Reach(rows=True) if column is None else Reach(columns=(column.casefold(),))
    model = what_if.walk(table, drift).verdicts.get(asset)
    return model.reach if model else Reach()
