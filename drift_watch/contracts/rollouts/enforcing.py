"""How a rollout changes the terms of a table's gate."""

from dataclasses import replace

from drift_watch.contracts.gate.in_force import ContractInForce
from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.rollouts.records import Rollout
from drift_watch.contracts.versioning.changes import diff_contracts


def under_rollout(in_force: ContractInForce, rollout: Rollout | None) -> ContractInForce:
    """Apply a rollout to a gate: it warns until enforced, and once frozen takes only patches."""
    if rollout is None:
        return in_force
    in_force = replace(in_force, only_warns=rollout.mode == "warn")
    if rollout.move is None:
        return in_force
    frozen = parse_contract(rollout.move.old, "the frozen contract", is_past=True)
    change = diff_contracts(frozen, in_force.contract)
    if change.kind in ("none", "patch"):
        return in_force
    warning = (
        f"Version {frozen.version} is frozen and takes fixes only, so this change belongs in"
        f" {rollout.move.table}: {change.changes[0].reason}"
    )
    return replace(in_force, contract=frozen, warning=warning)
