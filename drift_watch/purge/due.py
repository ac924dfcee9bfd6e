"""Which stored columns have become personal: by a marking, by their values, or by an upgrade."""

import hashlib
import time
from collections.abc import Iterator

from sqlalchemy import select

from drift_watch.gate import batches
from drift_watch.profiles.personal.reasons import Reason
from drift_watch.profiles.profile import ColumnProfile, TableProfile
from drift_watch.purge.stored import purge_table
from drift_watch.rollout.records import ROLLOUTS
from drift_watch.store import tables
from drift_watch.store.store import Transaction
from drift_watch.watching import records
from drift_watch.watching.personal import PersonalColumns
from drift_watch.watching.project import Project

_SECONDS_A_TICK = 15  # what is left waits for the next


def purge_what_is_due(project: Project, location: str) -> None:
    """Purge each table that has personal columns which it had not at the last call."""
    with project.store.read() as tx:
        states = {state.asset: state for state in records.TABLE_STATES.find(tx)}
        basis = _basis(project, states)
        if records.site_of(tx).purged.get(location) == basis:
            return
        names = _tables_with_records(tx) & project.tables.keys()
    deadline, personal, is_changed = (
        time.monotonic() + _SECONDS_A_TICK,
        PersonalColumns(project),
        False,
    )
    for name in (pending := project.graph.upstream_first(names)):
        is_changed |= _purge(project, personal, states.get(name) or records.TableState(asset=name))
        if is_changed and time.monotonic() > deadline and name != pending[-1]:
            break
    else:
        with project.store.write() as tx:
            site = records.site_of(tx)
            records.SITES.put(
                tx, site.model_copy(update={"purged": site.purged | {location: basis}})
            )
    if is_changed:
        project.store.erase_deleted()


def _basis(project: Project, states: dict[str, records.TableState]) -> str:
    marked = [(n, sorted(t.sensitive.items())) for n, t in project.tables.items() if t.sensitive]
    found = [(n, sorted(state.personal)) for n, state in states.items() if state.personal]
    return hashlib.sha256(repr((sorted(marked), sorted(found))).encode()).hexdigest()[:16]


def _tables_with_records(tx: Transaction) -> set[str]:
    stores = (tables.profiles, tables.batches, tables.rollouts, tables.fingerprints)
    queries = (select(t.c.asset).where(t.c.deployment == tx.deployment).distinct() for t in stores)
    return {row.asset for query in queries for row in tx.connection.execute(query)}


def _purge(project: Project, personal: PersonalColumns, state: records.TableState) -> bool:
    """Whether any record was changed."""
    name, privacy = state.asset, personal.privacy_of(state.asset)
    is_first = state.purged is None
    with project.store.read() as tx:
        profiles = list(_stored_profiles(tx, name, most=None if is_first else 1))
    found = privacy.personal_in(profiles)
    for column in (*state.personal, *project.tables[name].sensitive):
        if column.casefold() not in map(str.casefold, found) and (
            why := personal.reason(name, column)
        ):
            found[column] = why
    # That code on the way cannot be read today is no ground for losing what was learnt.
    found = {c: why for c, why in found.items() if why.by != "lineage" or why.source}
    if not is_first and set(found) == set(state.purged or ()):
        return False
    with project.store.write() as tx:
        is_due = is_first or not set(found) <= set(state.purged or ())
        is_changed = is_due and purge_table(tx, name, privacy, found)
        known: dict[str, Reason] = found | records.state_of(tx, name).personal
        records.update_state(tx, name, personal=known, purged=tuple(sorted(found)))
    return is_changed


def _stored_profiles(tx: Transaction, asset: str, most: int | None) -> Iterator[TableProfile]:
    """With what batches and rollouts show of its columns, in the same form."""
    column = tables.profiles.c
    ours = (column.asset == asset) & (column.deployment == tx.deployment)
    runs = records.OBSERVATIONS.find(tx, ours, order_by=column.start.desc(), limit=most)
    yield from (run.profile for run in runs)
    seen: dict[str, dict[str, int]] = {}
    for batch in batches.find(tx, asset=asset):
        for row in (row for violation in batch.violations for row in violation.samples):
            for name, value in row.items():
                seen.setdefault(name, {}).update({value: 1} if value else {})
    rollout = ROLLOUTS.get(tx, asset=asset)
    for consumer in rollout.consumers.values() if rollout else ():
        for name, values in consumer.reader.literals.items():
            seen.setdefault(name, {}).update(dict.fromkeys(values, 1))
    for name in rollout.categories if rollout else ():
        seen.setdefault(name, {})
    profiled = {name for run in runs for name in run.profile.columns}
    columns = {
        c: ColumnProfile(kind="text", values=v) for c, v in seen.items() if c not in profiled
    }
    yield TableProfile(rows=1, columns=columns)
