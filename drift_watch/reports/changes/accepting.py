"""Accept a change before it is deployed, with what it does to each table that is monitored."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import ALL_TIME, Window, now
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed
from drift_watch.incidents.review import signed
from drift_watch.lineage.impact.result import NotMeasuredError
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Version, profiles_between
from drift_watch.monitoring.revisions.foreseen import (
    ACCEPTANCES,
    FORESEEN,
    VALID_FOR,
    Acceptance,
    ForeseenRevision,
    Shifts,
    shifts_between,
    sql_digest,
)
from drift_watch.reports.changes.measuring import Evaluator
from drift_watch.reports.changes.outcome import Outcome
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.profiling.fingerprint import fingerprints
from drift_watch.warehouse.profiling.grouping import Grouping, by_period


class Accepted(NamedTuple):
    entry: Acceptance
    tables: list[str]
    left_out: dict[str, str]  # the tables that were not measured, and why


def accept(
    project: Project, outcome: Outcome, evaluator: Evaluator, name: str, reason: str
) -> Accepted:
    """Profile both versions of each monitored table that can change, and store how they differ."""
    edited = _edited_in_sql(project, outcome)
    entry = Acceptance(
        change=0,
        at=now(),
        name=signed("name", name),
        reason=signed("reason", reason),
        edited=tuple(edited),
    )
    monitored = (project.tables[model] for model in outcome.affected)
    foreseen, left_out = [], {}
    for table in (table for table in monitored if table.is_tracked):
        above = {table.name, *project.graph.ancestors(table.name)} & edited.keys()
        try:
            shifts = dict(_shifts(project, table, evaluator))
        except NotMeasuredError as error:
            left_out[table.name] = str(error)
            continue
        foreseen.append(
            ForeseenRevision(
                id=0,
                asset=table.name,
                accepted=entry,
                dialect=outcome.reach.head[table.name].definition.dialect,
                sql={model: edited[model] for model in sorted(above)},
                shifts=shifts,
            )
        )
    if not foreseen:
        why = "; ".join(f"{table}, because {why}" for table, why in left_out.items())
        problem = f"No table could be measured: {why}" if why else "It reaches no monitored table"
        raise DriftWatchError(f"{problem}. Nothing was accepted.")
    entry = project.store.commit(_store, entry, foreseen)
    return Accepted(entry, [each.asset for each in foreseen], left_out)


def _edited_in_sql(project: Project, outcome: Outcome) -> dict[str, tuple[str, ...]]:
    """Digests of each edited model's queries. Raises if the change cannot be accepted."""
    if project.store.production:
        raise DriftWatchError("A branch deployment cannot accept a change for production.")
    if any(change.is_broken for change in outcome.changes.values()):
        raise DriftWatchError("This change breaks a model, so it cannot be accepted.")
    if not outcome.edited:
        raise DriftWatchError("This change alters no model, so there is nothing to accept.")
    digests = {}
    for model in (outcome.reach.head[name] for name in outcome.edited if name in outcome.graph):
        name, definition = model.name, model.definition
        below = {name, *project.graph.descendants(name)}
        if definition.written and definition.queries:
            digest = partial(sql_digest, dialect=definition.dialect, is_of_dbt=model.is_of_dbt)
            digests[name] = tuple(map(digest, definition.queries))
        elif monitored := sorted(each for each in below if project.tables[each].is_tracked):
            raise DriftWatchError(
                f"The edit to {name} reaches {listed(monitored)}, and has no SQL by which"
                " production could recognise it. It cannot be accepted beforehand."
            )
    return digests


def _shifts(project: Project, table: Table, evaluator: Evaluator) -> Iterator[tuple[str, Shifts]]:
    privacy = PersonalColumns(project).privacy_of(table.name)
    stored = project.store.fetch(profiles_between, table.name, ALL_TIME.start, ALL_TIME.end)
    latest = max((each.period.end for each in stored if not each.period.is_snapshot), default=now())
    history = Window(start=latest - project.history, end=latest)
    periods = [*table.calendar.periods(history)] if table.calendar else []

    def versions(rows: Relation) -> Iterator[Version]:
        groups = (
            by_period(table.time_in(rows), periods, rows.adapter.dialect) if periods else Grouping()
        )
        profiles = rows.profile(groups, privacy, None, periods)
        prints = fingerprints(rows, groups, table.unstable_columns)
        for profile, own in zip(profiles, prints, strict=True):
            yield Version(profile=profile, fingerprint=own.hiding(profile), as_of=now())

    with evaluator.results(table.name) as (base, head):
        keys = [period.key for period in periods] or [""]
        pairs = [*zip(keys, versions(base), versions(head), strict=True)]
    if not any(old.profile.rows for _, old, _ in pairs):
        raise NotMeasuredError("its SQL gives no rows for the periods that are monitored")
    for key, old, new in pairs:
        if old.profile.rows:
            yield key, shifts_between(old, new, table.unstable_columns)


def _store(tx: Transaction, entry: Acceptance, foreseen: list[ForeseenRevision]) -> Acceptance:
    number = max((each.change for each in ACCEPTANCES.of(tx, None)), default=0) + 1
    entry = entry.model_copy(update={"change": number})
    ACCEPTANCES.append(tx, None, lambda _: entry)
    for old in FORESEEN.find(tx, order_by=tables.foreseen.c.id):
        if old.accepted.at + VALID_FOR < now():
            FORESEEN.remove(tx, old)
    for each in foreseen:
        FORESEEN.put(tx, each.model_copy(update={"id": number, "accepted": entry}))
    return entry
