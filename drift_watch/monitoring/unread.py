"""Follow what was built from a version of a watched table that was replaced before it was read.

Nothing is known of such a version, so nothing that was built from it passes until it is rebuilt.
"""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime

from drift_watch.core.state.store import Transaction
from drift_watch.monitoring import records
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, UnreadInput


def note_unread_versions(
    tx: Transaction, project: Project, table: Table, since: datetime, read_at: datetime
) -> None:
    """Mark the readers of the table's builds since then, but for the last of each partition."""
    own: dict[str | None, list[Materialization]] = defaultdict(list)
    for build in records.attempts_since(tx, [table.name], since):
        own[build.partition] += [build] if build.at <= read_at else []
    new = [(builds[0], builds[-1]) for builds in own.values() if len(builds) > 1]
    if not ((known := records.state_of(tx, table.name).replaced) or new):
        return
    # They are kept for the steps that may have read them, and have yet to end.
    below = project.graph.descendants(table.name)
    readers = (state for state in records.TABLE_STATES.find(tx) if state.asset in below)
    running = filter(None, (state.building_since for state in readers))
    kept = (pair for pair in known if pair[1].at > min([since, *running]) and pair not in new)
    records.update_state(tx, table.name, replaced=(*kept, *new))
    if new:
        pass_on(tx, project, records.attempts_since(tx, below, min(f.began for f, _ in new)))


def pass_on(tx: Transaction, project: Project, builds: Sequence[Materialization]) -> None:
    """Give each build the mark of its parents, or clear its own. `builds` are oldest first."""
    states = records.TABLE_STATES.find(tx)
    marks = {state.asset: dict(state.unread_inputs) for state in states if state.unread_inputs}
    replaced = [pair for state in states for pair in state.replaced]
    if not (marks or replaced):
        return
    graph, changed = project.graph, set[str]()
    stored = {node.name for node in graph if not node.is_live}
    for build in (each for each in builds if each.asset in stored):
        inputs = graph.ancestors(build.asset, unless=stored - {build.asset})
        above = [(name, mark) for name in sorted(inputs) for mark in marks.get(name, {}).values()]
        above += (
            (first.asset, UnreadInput(table=first.asset, window=first.rows, replaced_at=last.at))
            for first, last in replaced
            if first.asset in inputs and _may_have_read(build, first, last)
        )
        read = [
            mark.model_copy(update={"window": graph.rows_below(name, mark.window, build.asset)})
            for name, mark in above
        ]
        own, key = marks.setdefault(build.asset, {}), build.partition or ""
        # The rows that a watched model keeps are evaluated there.
        keeps_rows = graph[build.asset].keeps_history and not (
            key or project.is_watched(build.asset)
        )
        if not build.has_failed and (earlier := own.pop(key, None)):
            changed.add(build.asset)
            is_recent = build.at - earlier.replaced_at < project.history
            read += [earlier] if keeps_rows and is_recent and not build.is_full_refresh else []
        for mark in [mark for mark in read if build.may_write(mark.window)][:1]:
            kept_in = mark.kept_in or (build.asset if keeps_rows else None)
            update = {
                "window": (build.window or mark.window).within(build.segment),
                "kept_in": kept_in,
            }
            own[key] = mark.model_copy(update=update)
            changed.add(build.asset)
    for name in changed:
        records.update_state(tx, name, unread_inputs=marks[name])


def _may_have_read(build: Materialization, first: Materialization, last: Materialization) -> bool:
    """A table without partitions mostly adds rows, so a partition's rows are still in it."""
    has_waited = last.run_id and last.run_id == build.run_id and last.at <= build.at
    is_between = first.began <= build.at and build.began < last.at and not has_waited
    return is_between and bool(first.partition or not build.partition)
