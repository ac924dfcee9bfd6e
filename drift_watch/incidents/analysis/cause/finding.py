"""Put together the cause of a drift whose origin is known."""

from collections.abc import Collection
from datetime import datetime

from drift_watch.core.periods import Window
from drift_watch.incidents.analysis.cause.code_changes import code_changes
from drift_watch.incidents.analysis.cause.record import Cause
from drift_watch.incidents.analysis.cause.steps import Steps
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.impact.budget import Budget
from drift_watch.monitoring.project import ProfileSource, Project
from drift_watch.monitoring.upstream import Readings, has_drift


def find_cause(
    project: Project,
    graph: LineageGraph,
    source: ProfileSource,
    readings: Readings,
    origin: str,
    below: Collection[str],
    window: Window,
    until: datetime,
) -> Cause:
    """The cause of a drift in `origin`. `below` are the affected models that were profiled."""
    finder = Steps(project, graph, source, readings, Budget(project.impact_seconds))
    steps = tuple(finder.among([origin, *below], window, origin))
    inputs = {parent: readings.stored(parent, window) for parent in graph[origin].parents}
    near = graph.upstream_first({*graph.ancestors(origin), origin, *below})
    with project.store.read() as tx:
        changes = tuple(code_changes(tx, near, window, until))
    return Cause(
        steps=steps,
        code_changes=changes,
        steady_inputs=tuple(
            n for n, r in inputs.items() if not (isinstance(r, str) or has_drift(r))
        ),
        not_checked={name: why for name, why in inputs.items() if isinstance(why, str)},
    )
