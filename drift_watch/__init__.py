"""Find column drift in Dagster, and recheck only the models it can reach."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from drift_watch.config.schema import DriftWatchConfig
    from drift_watch.contracts.gate.staging import Staging
    from drift_watch.contracts.producer.check import assert_keeps_contract
    from drift_watch.core.errors import DriftWatchError
    from drift_watch.orchestration.builder import with_drift_watch
    from drift_watch.orchestration.checks.reconciliation import reconciliation_check
    from drift_watch.orchestration.gate.gate_step import gated_asset
    from drift_watch.orchestration.loading.dbt.runs import save_dbt_run

__all__ = [
    "DriftWatchConfig",
    "DriftWatchError",
    "Staging",
    "assert_keeps_contract",
    "gated_asset",
    "reconciliation_check",
    "save_dbt_run",
    "with_drift_watch",
]

_HOMES = {
    "DriftWatchConfig": "drift_watch.config.schema",
    "DriftWatchError": "drift_watch.core.errors",
    "Staging": "drift_watch.contracts.gate.staging",
    "assert_keeps_contract": "drift_watch.contracts.producer.check",
    "gated_asset": "drift_watch.orchestration.gate.gate_step",
    "reconciliation_check": "drift_watch.orchestration.checks.reconciliation",
    "save_dbt_run": "drift_watch.orchestration.loading.dbt.runs",
    "with_drift_watch": "drift_watch.orchestration.builder",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that the command line does not wait for Dagster.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
