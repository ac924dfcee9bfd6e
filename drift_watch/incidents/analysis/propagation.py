"""Which partitions were built from the drifted data, and which of them are still affected.

Builds are replayed in order: each takes on whatever drift its parents had at that moment.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime

from drift_watch.core.periods import ALL_TIME, Window
from drift_watch.incidents.facts import AffectedPartition
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.logic import TimeReach
from drift_watch.monitoring.records import Materialization


def propagate(
    graph: LineageGraph,
    incident: Incident,
    builds: Sequence[Materialization],
    presumed: Iterable[AffectedPartition] = (),
) -> list[AffectedPartition]:
    """The partitions that were ever affected, from the builds since the drift began.

    `builds` are oldest first. `presumed` are affected from the start, though no build shows it.
    """
    replay = _Replay(graph, incident, {build.asset for build in builds})
    for affected in presumed:
        replay.partitions[affected.asset][affected.partition] = affected
    for build in builds:
        replay.apply(build)
    return replay.affected_partitions()


class _Replay:
    def __init__(self, graph: LineageGraph, incident: Incident, built: set[str]) -> None:
        self._graph = graph
        self._incident = incident
        self._affected = graph.upstream_first(n for n in incident.trace.affected if n in graph)
        # With no builds to go by, an external asset is taken to follow its parents, as a view does.
        silent = {name for name in self._affected if graph[name].is_external} - built
        self._followers = silent | {name for name in self._affected if graph[name].is_live}
        self.partitions: dict[str, dict[str | None, AffectedPartition]] = defaultdict(dict)
        self._taken: dict[tuple[str, str | None], set[Window]] = defaultdict(set)

    def apply(self, build: Materialization) -> None:
        if build.asset in self._followers or build.asset not in self._graph:
            return
        inherited = self._inherited(build.asset, build.at)
        windows = [window for window in inherited if window.overlaps(build.window or ALL_TIME)]
        earlier = self.partitions[build.asset].get(build.partition)
        keeps_rows = self._graph[build.asset].keeps_history and build.partition is None
        if windows:
            if earlier and earlier.is_affected and keeps_rows and not build.is_full_refresh:
                windows = list(dict.fromkeys((*earlier.windows, *windows)))
            taken = self._taken[build.asset, build.partition]
            is_more = not taken.issuperset(windows)
            taken.update(windows)
            self.partitions[build.asset][build.partition] = AffectedPartition(
                asset=build.asset,
                partition=build.partition,
                built_at=earlier.built_at if earlier and not is_more else build.at,
                windows=(build.window,) if build.window else tuple(windows),
                is_affected=True,
            )
        elif earlier and earlier.is_affected:
            is_refreshed = earlier.is_refreshed or build.is_full_refresh
            is_affected = self._is_rejected(build)
            if keeps_rows:
                is_affected = not self._is_shown_fixed(build, is_refreshed)
            flags = {"is_affected": is_affected, "is_refreshed": is_refreshed}
            rebuilt = earlier.model_copy(update={"rebuilt_at": build.at, **flags})
            self.partitions[build.asset][build.partition] = rebuilt

    def _is_rejected(self, build: Materialization) -> bool:
        """Whether a restated partition was still unusual, and nobody has accepted that."""
        restatement = self._incident.restatement
        if restatement is None or (restatement.accepted_at and build.at <= restatement.accepted_at):
            return False
        return any(
            (v.asset, v.partition, v.built_at) == (build.asset, build.partition, build.at)
            for v in self._incident.verifications
            if v.comparison.result == "failed"
        )

    def _is_shown_fixed(self, build: Materialization, is_refreshed: bool) -> bool:
        """Whether an incremental table's rebuild is known to have removed the drifted rows.

        A healthy profile proves that only if an earlier one saw the drift, or after a full refresh.
        """
        incident = self._incident
        passed = (v for v in incident.verifications if v.comparison.result == "passed")
        passes = any((v.asset, v.built_at) == (build.asset, build.at) for v in passed)
        own = (recheck for recheck in incident.rechecks if recheck.asset == build.asset)
        had_failed = any(recheck.comparison.result == "failed" for recheck in own)
        return passes and (is_refreshed or had_failed)

    def affected_partitions(self) -> list[AffectedPartition]:
        incident = self._incident
        found = {
            incident.table: [
                AffectedPartition(
                    asset=incident.table,
                    partition=s.period.key,
                    built_at=s.since,
                    windows=(s.period.rows_window,),
                    is_affected=s.fixed_at is None,
                    rebuilt_at=s.fixed_at,
                )
                for s in incident.origin
                if not s.is_withdrawn
            ]
        }
        for name in self._affected:
            found[name] = list(self.partitions[name].values())
            upstream = [c for parent in self._parents(name) for c in found.get(parent, [])]
            if name in self._followers and upstream:
                found[name] = [self._following(name, upstream)]
        return [affected for partitions in found.values() for affected in partitions]

    def _following(self, name: str, upstream: Sequence[AffectedPartition]) -> AffectedPartition:
        span = self._incident.trace.verdicts[name].span
        dates = [affected.built_at for affected in upstream if affected.built_at]
        fixes = [affected.rebuilt_at for affected in upstream if affected.rebuilt_at]
        is_affected = any(affected.is_affected for affected in upstream)
        is_fixed = self._graph[name].is_live and not is_affected
        return AffectedPartition(
            asset=name,
            partition=None,
            rebuilt_at=max(fixes, default=None) if is_fixed else None,
            built_at=max(dates, default=None) if self._graph[name].is_live else None,
            windows=tuple(dict.fromkeys(widened(w, span) for c in upstream for w in c.windows)),
            is_live=self._graph[name].is_live,
            is_affected=is_affected,
        )

    def _parents(self, name: str) -> tuple[str, ...]:
        """Its parents, and the origin if it reads that through a view or a function."""
        parents, origin = self._graph[name].parents, self._incident.table
        is_unseen = self._incident.trace.verdicts[name].through == origin and origin not in parents
        return (*parents, origin) if is_unseen else parents

    def _inherited(
        self, name: str, at: datetime, seen: dict[str, list[Window]] | None = None
    ) -> list[Window]:
        """The drifted stretches of time that a build of `name` would read."""
        seen = {} if seen is None else seen
        node, windows = self._graph[name], []
        for parent in self._parents(name):
            if parent not in seen:
                seen[parent] = self._drifted_in(parent, at, seen)
            # A partition mapping is the user's word for it, and outranks what the code suggests.
            span = node.spans.get(parent, self._incident.trace.verdicts[name].span)
            windows += [widened(window, span) for window in seen[parent]]
        return list(dict.fromkeys(windows))

    def _drifted_in(self, name: str, at: datetime, seen: dict[str, list[Window]]) -> list[Window]:
        if name == self._incident.table:
            return [
                s.period.rows_window
                for s in self._incident.origin
                if not s.is_withdrawn and s.since <= at and (s.fixed_at is None or at < s.fixed_at)
            ]
        if (gone_at := self._incident.gone_at(name)) and gone_at < at:
            return []
        if name in self._followers:
            return self._inherited(name, at, seen)
        built = self.partitions[name].values()
        return [window for each in built if each.is_affected for window in each.windows]


def widened(window: Window, span: TimeReach) -> Window:
    """The window as a dependant shows it. One that looks back a week shows it for a week."""
    if span == TimeReach():
        return window
    start = ALL_TIME.start if span.ahead is None else max(window.start - span.ahead, ALL_TIME.start)
    end = ALL_TIME.end if span.back is None else min(window.end + span.back, ALL_TIME.end)
    return Window(start=start, end=end)
