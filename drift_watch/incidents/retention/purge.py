"""Which stored columns have become personal: by a marking, by their values, or by an upgrade."""

import hashlib
import time
from collections.abc import Iterator
from functools import partial

from sqlalchemy import select

from drift_watch.contracts.gate import batches
from drift_watch.contracts.rollouts.records import ROLLOUTS
from drift_watch.core.state import tables
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.lineage import with_removed_tables
from drift_watch.incidents.retention.scrubber import Scrubber
from drift_watch.incidents.retention.stored import purge_table
from drift_watch.monitoring import records
from drift_watch.monitoring.locations import LOCATIONS
from drift_watch.monitoring.privacy.columns import PersonalColumns
from drift_watch.monitoring.project import Project
from drift_watch.warehouse.privacy.recognition import doubted_in_samples
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

_SECONDS_A_TICK = 15  # what is left waits for the next


def purge_what_is_due(project: Project, location: str) -> list[str]:
    """Purge each table that has new personal columns. Returns those whose profiles changed."""
    with project.store.read() as tx:
        states = {state.asset: state for state in records.TABLE_STATES.find(tx)}
        basis = _basis(project, states)
        if records.deployment_state(tx).purged.get(location) == basis:
            return []
        names, is_alone = _tables_with_records(tx), len(LOCATIONS.find(tx)) < 2
    # With other code locations, an unknown table may be theirs, and have markings of its own.
    project = with_removed_tables(project, names - project.tables.keys()) if is_alone else project
    deadline, personal = time.monotonic() + _SECONDS_A_TICK, PersonalColumns(project)
    changed: list[str] = []
    for name in project.graph.upstream_first(names & project.tables.keys()):
        state = states.get(name) or records.TableState(asset=name)
        if _purge(project, personal, state, changed) and time.monotonic() > deadline:
            return changed
    if names:
        project.store.erase_deleted()
    with project.store.write() as tx:
        deployment = records.deployment_state(tx)
        purged = deployment.purged | {location: basis}
        records.DEPLOYMENT_STATES.put(tx, deployment.model_copy(update={"purged": purged}))
    return changed


def _basis(project: Project, states: dict[str, records.TableState]) -> str:
    """A digest of all that makes a column personal, so that a purge runs only when it changes."""
    own = project.tables.items()
    marked = [(n, sorted(t.sensitive.items())) for n, t in own if t.sensitive]
    marked += [(n, [(c, True) for c in sorted(t.tagged)]) for n, t in own if t.tagged]
    found = [(n, sorted(state.personal)) for n, state in states.items() if state.personal]
    return hashlib.sha256(repr((sorted(marked), sorted(found))).encode()).hexdigest()[:16]


def _tables_with_records(tx: Transaction) -> set[str]:
    stores = (tables.profiles, tables.batches, tables.rollouts, tables.fingerprints)
    queries = (select(t.c.asset).where(t.c.deployment == tx.deployment).distinct() for t in stores)
    return {row.asset for query in queries for row in tx.connection.execute(query)}


def _purge(
    project: Project, personal: PersonalColumns, state: records.TableState, changed: list[str]
) -> bool:
    """Purge one table, and say if it needed that. It joins `changed` if its profiles change."""
    name, privacy = state.asset, personal.privacy_of(state.asset)
    is_first = state.purged is None
    with project.store.read() as tx:
        profiles = list(_stored_profiles(tx, name, most=None if is_first else 1))
    found = privacy.personal_in(profiles)
    for column in (*state.personal, *project.tables[name].sensitive):
        is_found = column.casefold() in map(str.casefold, found)
        if not is_found and (why := personal.reason(name, column)):
            found[column] = why
    # A column that is only assumed personal, as some code above it cannot be read, keeps its past.
    found = {c: why for c, why in found.items() if not why.is_assumed}
    # A column in doubt is purged only if the period in doubt has its values stored.
    doubts = {
        column: doubt
        for profile in profiles
        for column, doubt in privacy.doubts_in([profile]).items()
        if column not in found and not profile.columns[column].sensitive
    }
    if not (is_first or doubts) and set(found) == set(state.purged or ()):
        return False
    with project.store.write() as tx:
        if is_first or doubts or not set(found) <= set(state.purged or ()):
            new_scrubber = partial(Scrubber, name, privacy, found, doubts)
            changed += [name] if purge_table(tx, new_scrubber) else []
        known = found | records.state_of(tx, name).personal
        records.update_state(tx, name, personal=known, purged=tuple(sorted(found)))
    return True


def _stored_profiles(tx: Transaction, asset: str, most: int | None) -> Iterator[TableProfile]:
    """A table's latest profiles, and one made up of the values in its batches and rollouts."""
    column = tables.profiles.c
    scope = (column.asset == asset) & (column.deployment == tx.deployment)
    results = records.PROFILES.find(tx, scope, order_by=column.start.desc(), limit=most)
    yield from (result.profile for result in results)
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
    profiled = {name for result in results for name in result.profile.columns}
    columns = {
        name: ColumnProfile(kind="text", values=values, doubt=doubted_in_samples(name, values))
        for name, values in seen.items()
        if name not in profiled
    }
    yield TableProfile(rows=1, columns=columns)
