"""Which partitions were built from the drifted data, and which of them are still affected.

A build may have read any version of its inputs that existed between its step's start and its end.
So each asset's builds are replayed against the *spells* in which its parents had the drift.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from drift_watch.core.periods import ALL_TIME, Window
from drift_watch.incidents.facts import AffectedPartition, Recheck
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import TimeReach
from drift_watch.monitoring.records import Materialization

_NEVER = ALL_TIME.end


class Propagation(NamedTuple):
    partitions: list[AffectedPartition]  # that were ever affected
    to_verify: list[Recheck]  # for each partition, the latest build that should have fixed it


@dataclass
class _Spell:
    """A time in which the rows of one window of a table had the drift, or may have had."""

    window: Window
    start: datetime
    sure_until: datetime = _NEVER  # when the fix may first have been written
    end: datetime = _NEVER
    fixed_in: str | None = None  # a run, whose later steps waited for the fix

    def may_be_read_by(self, build: Materialization) -> bool:
        has_waited = self.fixed_in and self.fixed_in == build.run_id and self.end <= build.at
        is_meanwhile = self.start <= build.at and build.began < self.end
        return is_meanwhile and not has_waited and build.may_write(self.window)


def propagate(
    graph: LineageGraph,
    incident: Incident,
    builds: Sequence[Materialization],
    presumed: Iterable[AffectedPartition] = (),
    is_watched: Callable[[str], bool] = lambda _: False,
) -> Propagation:
    """What follows from the builds since the drift began, which are oldest first.

    `presumed` are affected from the start, though no build shows it.
    """
    own: dict[str, dict[str | None, list[Materialization]]] = defaultdict(dict)
    for build in builds:
        own[build.asset].setdefault(build.partition, []).append(build)
    from_the_start = {(each.asset, each.partition): each for each in presumed}
    for name, partition in from_the_start:
        own[name].setdefault(partition, [])
    spells, partitions = _of_the_origin(incident)
    to_verify: list[Recheck] = []
    for name in graph.upstream_first(n for n in incident.trace.affected if n in graph):
        node, parents = graph[name], _parents(graph, incident, name)
        # A partition mapping is the user's word for it, and outranks what the code suggests.
        inputs = [
            replace(spell, window=widened(spell.window, span).within(segment))
            for parent in parents
            for span in [node.spans.get(parent, incident.trace.verdicts[name].span)]
            for spell in spells[parent]
            for segment in [node.segment_from(parent, spell.window.segment)]
        ]
        # With no builds to go by, an external asset is taken to follow its parents, as a view does.
        if node.is_live or (node.is_external and not any(own[name].values())):
            spells[name] = list({(*vars(spell).values(),): spell for spell in inputs}.values())
            upstream = [each for parent in parents for each in partitions[parent]]
            partitions[name] = [_following(graph, incident, name, upstream)] if upstream else []
        else:
            for partition, attempts in own[name].items():
                start = from_the_start.get((name, partition))
                replay = _Replay(node, is_watched(name), incident, inputs, start)
                for build, following in zip(attempts, [*attempts[1:], None], strict=False):
                    replay.apply(build, following)
                spells[name] += replay.spells
                partitions[name] += filter(None, [replay.partition])
                to_verify += filter(None, [replay.to_verify])
        for spell in spells[name] if (gone_at := incident.gone_at(name)) else ():
            spell.end = min(spell.end, gone_at or _NEVER)
    order = (incident.table, *graph.upstream_first(partitions.keys() - {incident.table}))
    return Propagation([each for name in order for each in partitions[name]], to_verify)


def _of_the_origin(
    incident: Incident,
) -> tuple[dict[str, list[_Spell]], dict[str, list[AffectedPartition]]]:
    spells, partitions = defaultdict(list), defaultdict(list)
    for each in (each for each in incident.origin if not each.is_withdrawn):
        spell = _Spell(each.period.rows_window, each.since)
        if each.fix and each.fixed_at:
            spell = _Spell(
                spell.window, each.since, each.fix.earliest, each.fixed_at, each.fix.run_id
            )
        spells[incident.table].append(spell)
        partitions[incident.table].append(
            AffectedPartition(
                asset=incident.table,
                partition=each.period.key,
                since=each.since,
                built_at=each.since,
                windows=(spell.window,),
                is_affected=each.fixed_at is None,
                rebuilt_at=each.fixed_at,
            )
        )
    return spells, partitions


class _Replay:
    """The builds of one partition, in the order in which they ended."""

    def __init__(
        self,
        node: LineageNode,
        is_watched: bool,
        incident: Incident,
        inputs: Sequence[_Spell],
        presumed: AffectedPartition | None,
    ) -> None:
        self._node, self._is_watched = node, is_watched
        self._incident, self._inputs = incident, inputs
        self.partition = presumed
        self.spells = [_Spell(w, ALL_TIME.start) for w in (presumed.windows if presumed else ())]
        self.to_verify: Recheck | None = None
        self._taken: set[Window] = set()
        self._last_affected = ALL_TIME.start  # the end of the latest build that took in the drift

    def apply(self, build: Materialization, following: Materialization | None) -> None:
        node, earlier = self._node, self.partition
        read = [spell for spell in self._inputs if spell.may_be_read_by(build)]
        windows = list(dict.fromkeys(spell.window for spell in read))
        was_affected = earlier is not None and earlier.is_affected
        keeps_rows = node.keeps_history and build.partition is None
        if build.has_failed:
            # dbt skips the models below a failure, and writes a table either in full or not at all.
            if read and not (node.is_whole or node.keeps_history):
                self._take(build, windows, keeps_rows=True)
            return
        # Of two builds that overlap, the one that ended last need not have written last.
        is_overtaken = was_affected and build.began < self._last_affected
        if not (read or is_overtaken):
            if was_affected:
                self._rebuild(build, self._is_fixed_by(build, keeps_rows=keeps_rows))
            return
        windows = windows or list(earlier.windows if earlier else ())
        is_in_doubt = all(s.sure_until < build.at and s.end < _NEVER for s in read)
        if is_in_doubt and not keeps_rows:
            check = self._verification_of(build)
            if following is None:
                self.to_verify = _to_verify(build, windows, is_in_doubt=True)
            if _is_cleared(check, following):
                if was_affected:
                    self._rebuild(build, is_fixed=True, is_verified=True)
                return
        self._take(build, windows, keeps_rows=keeps_rows and not build.is_full_refresh)

    def _take(self, build: Materialization, windows: list[Window], *, keeps_rows: bool) -> None:
        earlier = self.partition
        if earlier and earlier.is_affected and keeps_rows:
            windows = list(dict.fromkeys((*earlier.windows, *windows)))
        is_more = not self._taken.issuperset(windows)
        self._taken.update(windows)
        self._last_affected = build.at
        built_at = None if build.has_failed else build.at
        self.partition = AffectedPartition(
            asset=build.asset,
            partition=build.partition,
            since=earlier.since if earlier else build.at,
            built_at=(earlier.built_at if earlier and not is_more else None) or built_at,
            windows=_written_by(build, windows),
            is_affected=True,
        )
        if self.to_verify and self.to_verify.built_at != build.at:
            self.to_verify = None
        self._end_spells(build, apart_from=set(self.partition.windows))
        lasting = {spell.window for spell in self.spells if spell.end == _NEVER}
        self.spells += (_Spell(w, build.began) for w in self.partition.windows if w not in lasting)

    def _rebuild(
        self, build: Materialization, is_fixed: bool, *, is_verified: bool = False
    ) -> None:
        assert self.partition, "it was affected"
        is_refreshed = self.partition.is_refreshed or build.is_full_refresh
        update = {"rebuilt_at": build.at, "is_affected": not is_fixed, "is_refreshed": is_refreshed}
        self.partition = self.partition.model_copy(update=update)
        if not is_verified:
            self.to_verify = _to_verify(build, self.partition.windows)
        if is_fixed:
            self._end_spells(build)

    def _end_spells(self, build: Materialization, apart_from: Iterable[Window] = ()) -> None:
        for spell in self.spells:
            if spell.end == _NEVER and spell.window not in apart_from:
                spell.sure_until, spell.end, spell.fixed_in = build.began, build.at, build.run_id

    def _is_fixed_by(self, build: Materialization, *, keeps_rows: bool) -> bool:
        """Whether a build from healthy inputs counts. It does unless its verification says not.

        A table that keeps its rows needs a healthy profile. That proves the fix only if an earlier
        one saw the drift, or after a full refresh.
        """
        incident, check = self._incident, self._verification_of(build)
        result = check.comparison.result if check else "pending"
        restatement = incident.restatement
        accepted_at = restatement and restatement.accepted_at
        is_accepted = bool(accepted_at and build.at <= accepted_at)
        if check and check.comparison.edited and is_accepted:
            result = "passed"  # it has what its SQL gives, and that SQL is accepted
        if keeps_rows:
            is_refreshed = build.is_full_refresh or (self.partition and self.partition.is_refreshed)
            return result == "passed" and bool(is_refreshed or incident.was_seen_in(build.asset))
        is_seen_anyway = self._is_watched and not (check and check.comparison.is_by_sql)
        if is_seen_anyway and not (restatement and restatement.began_at <= build.at):
            return True  # drift that is still there gets an incident of its own
        return result != "failed" or is_accepted

    def _verification_of(self, build: Materialization) -> Recheck | None:
        wanted = (build.asset, build.partition, build.at)
        own = (
            v for v in self._incident.verifications if (v.asset, v.partition, v.built_at) == wanted
        )
        return next(own, None)


def _is_cleared(check: Recheck | None, following: Materialization | None) -> bool:
    """Whether a build in doubt counts as healthy. While its verification waits, nothing settles."""
    if check is None or not check.is_done:
        return following is None
    is_of_that_build = not (following and check.compared_at and following.began < check.compared_at)
    return check.comparison.result == "passed" and is_of_that_build


def _to_verify(
    build: Materialization, windows: Iterable[Window], *, is_in_doubt: bool = False
) -> Recheck:
    return Recheck(
        asset=build.asset,
        partition=build.partition,
        built_at=build.at,
        windows=_written_by(build, windows),
        is_in_doubt=is_in_doubt,
    )


def _written_by(build: Materialization, read: Iterable[Window]) -> tuple[Window, ...]:
    windows = [build.window] if build.window else read
    return tuple(dict.fromkeys(window.within(build.segment) for window in windows))


def _following(
    graph: LineageGraph, incident: Incident, name: str, upstream: Sequence[AffectedPartition]
) -> AffectedPartition:
    span, is_live = incident.trace.verdicts[name].span, graph[name].is_live
    dates = [affected.built_at for affected in upstream if affected.built_at]
    fixes = [affected.rebuilt_at for affected in upstream if affected.rebuilt_at]
    is_affected = any(affected.is_affected for affected in upstream)
    windows = (graph.rows_below(each.asset, w, name) for each in upstream for w in each.windows)
    return AffectedPartition(
        asset=name,
        partition=None,
        since=min((each.since for each in upstream if each.since), default=None),
        rebuilt_at=max(fixes, default=None) if is_live and not is_affected else None,
        built_at=max(dates, default=None) if is_live else None,
        windows=tuple(dict.fromkeys(widened(window, span) for window in windows)),
        is_live=is_live,
        is_affected=is_affected,
    )


def _parents(graph: LineageGraph, incident: Incident, name: str) -> tuple[str, ...]:
    """Its parents, and the origin if it reads that through a view or a function."""
    parents, origin = graph[name].parents, incident.table
    is_unseen = incident.trace.verdicts[name].through == origin and origin not in parents
    return (*parents, origin) if is_unseen else parents


def widened(window: Window, span: TimeReach) -> Window:
    """The window as a dependant shows it. One that looks back a week shows it for a week."""
    if span == TimeReach():
        return window
    start = ALL_TIME.start if span.ahead is None else max(window.start - span.ahead, ALL_TIME.start)
    end = ALL_TIME.end if span.back is None else min(window.end + span.back, ALL_TIME.end)
    return Window(start=start, end=end, segment=window.segment)


def span_between(
    graph: LineageGraph, table: str, asset: str, incident: Incident | None
) -> TimeReach:
    """The longest that any path between them reaches into other periods."""
    spans = {table: TimeReach()}
    verdicts = incident.trace.verdicts if incident else {}
    for name in graph.upstream_first(graph.descendants(table) & {asset, *graph.ancestors(asset)}):
        node, own = graph[name], verdicts[name].span if name in verdicts else TimeReach()
        spans[name] = TimeReach()
        for parent in filter(spans.__contains__, node.parents):
            spans[name] |= spans[parent] + node.spans.get(parent, own)
    return spans.get(asset, TimeReach())
