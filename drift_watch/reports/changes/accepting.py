"""Accept a change before it is deployed, with what it does to each table that is monitored."""

from collections.abc import Iterator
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
                reach=outcome.changes[table.name].diff.reach,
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
    edited = [name for name in outcome.edited if name in outcome.graph]
    definitions = {name: outcome.reach.head[name].definition for name in edited}
    if not definitions:
        raise DriftWatchError("This change alters no model, so there is nothing to accept.")
    return {
        name: tuple(sql_digest(sql, each.dialect) for sql in each.queries if each.written)
        for name, each in definitions.items()
        if each.written or _refuse_if_read(project, name)
    }


def _refuse_if_read(project: Project, name: str) -> bool:
    below = {name, *project.graph.descendants(name)}
    if monitored := sorted(each for each in below if project.tables[each].is_tracked):
        raise DriftWatchError(
            f"The edit to {name} reaches {listed(monitored)}, and is not one of SQL. Production"
            " cannot recognise it, so it cannot be accepted beforehand."
        )
    return False


def _shifts(project: Project, table: Table, evaluator: Evaluator) -> Iterator[tuple[str, Shifts]]:
    privacy = PersonalColumns(project).privacy_of(table.name)
    stored = project.store.fetch(profiles_between, table.name, ALL_TIME.start, ALL_TIME.end)
    latest = max((each.period.end for each in stored if not each.period.is_snapshot), default=now())
    with evaluator.results(table.name) as sides:
        if table.calendar is None:
            keys, profiles = [""], [[side.profile_all(privacy)] for side in sides]
        else:
            history = Window(start=latest - project.history, end=latest)
            periods = [*table.calendar.periods(history)]
            keys = [period.key for period in periods]
            profiles = [s.profile_periods(table.time_in(s), periods, privacy) for s in sides]
        if not any(profile.rows for profile in profiles[0]):
            raise NotMeasuredError("its SQL gives no rows for the periods that are monitored")
    for key, old, new in zip(keys, *profiles, strict=True):
        if old.rows:
            before, after = (Version(profile=each, as_of=now()) for each in (old, new))
            yield key, shifts_between(before, after, table.unstable_columns)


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
