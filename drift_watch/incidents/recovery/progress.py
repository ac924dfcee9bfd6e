"""Carry a restatement forward, and make up for builds that were held, one run at a time."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import ALL_TIME, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Store, Transaction
from drift_watch.core.wording import named
from drift_watch.incidents import records
from drift_watch.incidents.facts import Recheck, Restatement
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.lifecycle import IncidentLifecycle
from drift_watch.incidents.recovery.holds import why_held
from drift_watch.incidents.recovery.plan import obstacles, plan
from drift_watch.incidents.review import signed
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import builds_since

# Gives an asset's partitions definition. Assets with the same one can share a run.
KindOf = Callable[[str], Hashable]
IsGone = Callable[[tasks.Task], bool]  # whether the task's partition has been deleted


def start(store: Store, incident_id: int, name: str, *, accepts: bool = False) -> Incident:
    """Start or resume a restatement. With `accepts`, unusual rebuilds count as fixed."""
    name = signed("name", name)
    with store.write() as tx:
        incident = records.load(tx, incident_id)
        if found := obstacles(incident):
            raise DriftWatchError(f"Incident {incident.id} cannot be restated. {' '.join(found)}")
        if not incident.is_restating:
            earlier = incident.restatement or Restatement(name=name)
            accepted = now() if accepts else earlier.accepted_at
            resumed = Restatement(name=name, began_at=earlier.began_at, accepted_at=accepted)
            IncidentLifecycle(tx).apply(incident, resumed)
    return incident


def conclude(project: Project) -> None:
    """End the restatements that have nothing left to do, or that must not go on."""
    with project.store.read() as tx:
        ending = [i.id for i in records.followed(tx) if i.is_restating and _ending(tx, i)]
    for number in ending:
        with project.store.write() as tx:
            incident = records.load(tx, number)
            if incident.restatement and (update := _ending(tx, incident)):
                ended = incident.restatement.model_copy(update=update)
                IncidentLifecycle(tx).apply(incident, ended)


def next_run(
    tx: Transaction, project: Project, kind_of: KindOf, is_gone: IsGone
) -> list[tasks.Task]:
    """The rebuilds for the next run: of a restatement, or else of builds whose hold has ended."""
    for incident in records.followed(tx):
        if incident.is_restating and not _is_busy(tx, incident) and not _ending(tx, incident):
            due = sorted(_due(incident), key=is_gone)  # which stop it, so the others go first
            is_verifying = any(not check.is_done for check in incident.verifications)
            # Nothing goes to readers until all that it is built from has been verified.
            there = [task for task in due if not is_gone(task)]
            ready = [task for task in there if task.asset not in incident.reports]
            reports = [task for task in there if task.asset in incident.reports]
            for candidates in (ready,) if is_verifying else (ready, reports, due[len(there) :]):
                if batch := _one_run(project, kind_of, candidates, due, incident):
                    return batch
    free = _released(tx, project)
    return _one_run(project, kind_of, free, free, None)


def awaits_a_reading(tx: Transaction, batch: Sequence[tasks.Task]) -> bool:
    """Whether the origin must be read before these rebuilds count, as when they read a source."""
    origins = {records.load(tx, task.incident).table for task in batch if task.incident}
    return any(task.asset in origins for task in tasks.unevaluated(tx))


def record_end(tx: Transaction, batch: Sequence[tasks.Task], problem: str | None) -> None:
    """Finish the tasks of a rebuild's run. Whatever it left undone stops its restatement."""
    tasks.finish(tx, batch)
    for task in batch if problem and not batch[0].incident else ():
        tasks.record_failure(tx, task, problem or "")  # a held build is tried again
    held = {(t.asset, t.partition) for t in tasks.find(tx, "rebuild", state="queued")}
    if not problem and any((task.asset, task.partition) in held for task in batch):
        problem = "it is held because of other drift, and will be built when that hold ends"
    for number in {task.incident for task in batch if task.incident}:
        incident, asked = records.load(tx, number), {task.subject for task in batch}
        # What it did rebuild is left to the verification.
        rebuilt = {(check.asset, check.partition) for check in _since_resuming(incident)}
        left = [t for t in _due(incident) if t.subject in asked]
        left = [task for task in left if (task.asset, task.partition) not in rebuilt]
        if left and incident.restatement and incident.is_restating:
            which = named(left[0].asset, left[0].partition)
            why = f"{which} was not fixed: {problem or 'it was not rebuilt from healthy data'}"
            update = {"state": "stopped", "problem": why}
            IncidentLifecycle(tx).apply(incident, incident.restatement.model_copy(update=update))


def obsolete_rebuilds(tx: Transaction, project: Project, is_gone: IsGone) -> list[tasks.Task]:
    """The tasks of held builds that have since been made, or whose asset or partition is gone."""
    held = [t for t in tasks.find(tx, "rebuild") if not t.incident and t.state != "launched"]
    return [
        task
        for task in held
        if (task.asset not in project.graph and len(project.locations) < 2)
        or is_gone(task)
        or any(b.partition == task.partition for b in builds_since(tx, [task.asset], task.cause_at))
    ]


def _released(tx: Transaction, project: Project) -> list[tasks.Task]:
    """The builds that were skipped, and that neither are held now nor need one that is."""
    graph, waiting = project.graph, tasks.find(tx, "rebuild")
    skipped = [t for t in waiting if not t.incident and _can_build(project, t)]
    windows = {t: project.tables[t.asset].rows_of(t.partition) for t in skipped}
    held = [
        t for t in skipped if t.state != "queued" or why_held(tx, project, t.asset, t.partition)
    ]
    for task in list(held):
        step = project.tables[task.asset].built_with
        behind = {*step, *graph.descendants(task.asset, *step)}
        rows = partial(graph.rows_below, task.asset, windows[task])
        held += (t for t in skipped if t.asset in behind and windows[t].overlaps(rows(t.asset)))
    free = set(skipped) - set(held)
    rank = {name: n for n, name in enumerate(graph.upstream_first(task.asset for task in free))}
    return sorted(free, key=lambda t: (rank[t.asset], windows[t].start, t.partition or ""))


def _can_build(project: Project, task: tasks.Task) -> bool:
    return task.asset in project.graph and project.is_built_here(task.asset)


def _due(incident: Incident) -> list[tasks.Task]:
    return [incident.task("rebuild", i.affected) for i in plan(incident) if i.action == "rebuild"]


def _since_resuming(incident: Incident) -> list[Recheck]:
    since = incident.restatement.resumed_at if incident.restatement else ALL_TIME.end
    return [check for check in incident.verifications if check.built_at and check.built_at >= since]


def _is_busy(tx: Transaction, incident: Incident) -> bool:
    """Whether one of its rebuilds is running, or its origin has data that is not evaluated yet."""
    is_running = any(t.incident == incident.id for t in tasks.find(tx, "rebuild", state="launched"))
    return is_running or any(task.asset == incident.table for task in tasks.unevaluated(tx))


def _ending(tx: Transaction, incident: Incident) -> dict[str, str] | None:
    if incident.restatement is None or _is_busy(tx, incident):
        return None
    if found := obstacles(incident):
        return {"state": "stopped", "problem": " ".join(found).rstrip(".")}
    for check in _since_resuming(incident):
        if check.comparison.result == "failed":
            which = named(check.asset, check.partition)
            return {"state": "stopped", "problem": f"{which} was rebuilt, but still shows drift"}
    is_over = not _due(incident) and all(check.is_done for check in incident.verifications)
    return {"state": "done"} if is_over else None


def _one_run(
    project: Project,
    kind_of: KindOf,
    candidates: Sequence[tasks.Task],
    due: Sequence[tasks.Task],
    incident: Incident | None,
) -> list[tasks.Task]:
    """The candidates that can share a run: of one partition, and waiting for nothing outside it."""
    graph, batch, before = project.graph, dict[str, tasks.Task](), dict[str, set[str]]()
    lineage = incident.lineage.values() if incident else ()
    is_plain = incident is not None and not any(asset.reads_other_periods for asset in lineage)
    ancestors = cache(graph.ancestors)

    def place(task: tasks.Task) -> tuple[Hashable, str | None]:
        return kind_of(task.asset), task.partition

    def is_read_by(task: tasks.Task, other: tasks.Task) -> bool:
        if other.asset not in ancestors(task.asset):
            return False
        between = ancestors(task.asset) & {other.asset, *graph.descendants(other.asset)}
        is_apart = is_plain and task.partition != other.partition
        return not (is_apart and {*map(kind_of, between)} == {place(task)[0]})

    earliest = {task.asset: task for task in reversed(due)}
    for task in candidates:
        is_next = earliest[task.asset] is task and _can_build(project, task)
        if not is_next or (batch and place(task) != place(next(iter(batch.values())))):
            continue
        parents = [parent for parent in graph[task.asset].parents if parent in batch]
        ordered = {name for parent in parents for name in (parent, *before[parent])}
        together = [other for other in due if other.asset in project.tables[task.asset].built_with]
        unit = [task, *(other for other in together if other.partition == task.partition)]
        awaited = (o for o in due if o not in unit and any(is_read_by(own, o) for own in unit))
        if all(other.asset in ordered and batch[other.asset] is other for other in awaited):
            for own in unit:
                batch[own.asset], before[own.asset] = own, ordered
    return list(batch.values())
