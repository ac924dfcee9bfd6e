"""Whether a rebuild fixed an affected partition, going by its data."""

from collections.abc import Sequence
from contextlib import suppress

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Period
from drift_watch.core.state.store import Transaction
from drift_watch.incidents.facts import Recheck, RecheckOutcome
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.chain import Chain
from drift_watch.lineage.impact.comparison import compare
from drift_watch.lineage.impact.parameters import PartitionParameters
from drift_watch.lineage.impact.result import Budget, Difference, NotMeasuredError, largest_error
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project, Table
from drift_watch.monitoring.records import attempts_since, state_of
from drift_watch.warehouse.adapters.base import Relation

_ROUNDING = 0.005  # of a total, as a table may store its numbers in a narrower type
_PASSED = RecheckOutcome(result="passed")
_WRONG = RecheckOutcome(
    result="failed", detail="It differs from what its SQL gives.", is_by_sql=True
)
_OUTDATED = RecheckOutcome(
    result="not_checked",
    detail="it differs from what its SQL gives now, but its inputs may have changed since",
)
_UNPROVEN = RecheckOutcome(
    result="not_checked", detail="its build may have read its input before the fix"
)


def verified(
    project: Project,
    source: ProfileSource,
    incident: Incident,
    check: Recheck,
    periods: Sequence[Period],
    profiled: RecheckOutcome,
) -> RecheckOutcome:
    """The outcome of a verification, given what the partition's profile showed.

    The model's SQL is run only where the profile leaves a doubt. In a restatement, a person
    decides about a partition that still looks unusual.
    """
    restatement = incident.restatement
    is_restated = restatement and check.built_at and restatement.began_at <= check.built_at
    is_unusual = profiled.result == "failed"
    if not check.is_in_doubt and (profiled.result == "passed" or (is_unusual and is_restated)):
        return profiled
    differences = _against_its_inputs(project, source, project.tables[check.asset], periods)
    if differences is not None and not any(each.changed for each in differences):
        return _PASSED
    if is_unusual:
        return profiled
    if check.is_in_doubt:
        has_recovered = profiled.result == "passed" and incident.was_seen_in(check.asset)
        return _PASSED if differences is None and has_recovered else _UNPROVEN
    if not any(largest_error(each) > _ROUNDING for each in differences or ()):
        return profiled
    is_wrong = project.store.fetch(_has_the_same_inputs, project, check)
    return _WRONG if is_wrong else _OUTDATED


def _has_the_same_inputs(tx: Transaction, project: Project, check: Recheck) -> bool:
    """Whether its parents are known to be as they were when it was built, and it keeps no rows."""
    node = project.graph[check.asset]
    if node.keeps_history or not check.built_at or any(map(project.is_silent, node.parents)):
        return False
    is_building = any(state_of(tx, name).building_since for name in node.parents)
    return not (is_building or attempts_since(tx, (*node.parents, node.name), check.built_at)[1:])


def _against_its_inputs(
    project: Project, source: ProfileSource, table: Table, periods: Sequence[Period]
) -> list[Difference] | None:
    """How the table differs from what its SQL gives now. None if that cannot be told."""
    with project.store.read() as tx:
        graph = as_built(tx, project.graph, latest_versions(tx))
    own = PartitionParameters(tuple(periods), project.time_columns_near(table.name))
    chain = Chain(graph, table.name, (), {table.name: own} if table.is_partitioned else {})
    with suppress(NotMeasuredError, NotBuiltError, DriftWatchError):
        query = chain.query(table.name)
        if not source.is_in_warehouse(table):
            return None
        with (
            source.relation(table) as stored,
            Budget(project.impact_seconds).spent_on(stored.adapter),
        ):
            adapter, statement = stored.adapter, chain.statement(table.name)
            given = {column.name.casefold() for column in adapter.describe(query)}
            given -= {*map(str.casefold, table.unstable_columns), *statement.stamps}

            def differences_in(names: set[str]) -> list[Difference]:
                columns = [column for column in stored.columns if column.name.casefold() in names]
                now, again = (
                    Relation(adapter, s, columns) for s in (stored.sql, f"({query}) as again")
                )
                return compare(now, again, table.time_in if table.time_column else None, periods)

            found, ordered = differences_in(given), given - statement.row_numbers
            may_be_ties = ordered and ordered != given and any(each.changed for each in found)
            if not may_be_ties or any(each.changed for each in differences_in(ordered)):
                return found
    return None
