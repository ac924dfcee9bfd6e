"""The check that two versions of a table agree."""

from collections.abc import Sequence

import dagster as dg

from drift_watch.contracts.rollouts.reconciling import Reconciliation, Side, reconcile
from drift_watch.contracts.rollouts.records import ROLLOUTS
from drift_watch.core.errors import DriftWatchError, without_values
from drift_watch.orchestration.context import wrapped_with_contract
from drift_watch.orchestration.gate.gate_site import GateSite
from drift_watch.orchestration.gate.rollouts import contract_of, within
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.warehouse.adapters.base import WarehouseAdapter

RECONCILED = "drift_watch_reconciled"


def reconciliation_check(
    old: dg.AssetsDefinition, new: dg.AssetsDefinition, *, key: str | Sequence[str]
) -> dg.AssetChecksDefinition:
    """A check on `new` that it has the rows of `old`, changed only as their contracts say.

    Both are gated SQL assets, and `key` names the old table's columns that identify a row.
    """
    names = name_of(old.key), name_of(new.key)
    if not (keys := [key] if isinstance(key, str) else list(key)):
        raise DriftWatchError("Give the `key` by which rows are matched.")

    @dg.asset_check(asset=new, name=RECONCILED, additional_deps=[old])
    def check(context: dg.AssetCheckExecutionContext) -> dg.AssetCheckResult:
        """Fails if this table's rows differ from those of the version that it replaces."""
        if (wrapped := wrapped_with_contract(names[1])) is None:
            raise dg.Failure(f"{names[1]} must be gated, and wrapped by with_drift_watch.")
        partition = context.run.tags.get("dagster/partition") if new.partitions_def else None
        sites = [GateSite(wrapped, context.instance, name, partition) for name in names]
        try:
            with sites[0].adapter() as adapter:
                result = reconcile(_side(adapter, sites[0]), _side(adapter, sites[1]), keys)
        except Exception as error:  # noqa: BLE001 - the database's own words may quote a value
            why = str(error) if isinstance(error, DriftWatchError) else without_values(error)
            result = Reconciliation(0, (f"The tables could not be compared. {why}",), ())
        with wrapped.project.store.write() as tx:
            rollout = ROLLOUTS.get(tx, asset=names[0])
            if rollout and rollout.move and rollout.move.table == names[1]:
                # Only what fails is kept for long, beside the latest that passed.
                failing = {name: found for name, found in rollout.move.reconciled.items() if found}
                rollout.move.reconciled = failing | {partition or "": result.problems}
                ROLLOUTS.put(tx, rollout)
        return dg.AssetCheckResult(
            passed=not result.problems,
            description=" ".join(result.problems) or f"{result.rows:,} rows agree with {names[0]}.",
            metadata={"not compared": ", ".join(result.not_compared)},
        )

    return check


def _side(adapter: WarehouseAdapter, site: GateSite) -> Side:
    if (table := site.destination(appends=False).find(adapter)) is None:
        raise DriftWatchError(f"{site.asset} is not in the warehouse.")
    rows = within(table, site.rows_of_partition(table) or "true")
    return Side(rows, contract_of(site.wrapped, site.asset).schema)
