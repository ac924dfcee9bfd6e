"""How a rollout changes the terms of a table's gate."""

from dataclasses import replace

from drift_watch.contracts.gate.in_force import ContractInForce
from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.rollouts.records import Rollout
from drift_watch.contracts.versioning.changes import difference


def under_rollout(standing: ContractInForce, rollout: Rollout | None) -> ContractInForce:
    """It warns until a replay lets it block. Once frozen, its contract takes only patches."""
    if rollout is None:
        return standing
    standing = replace(standing, only_warns=rollout.mode == "warn")
    if rollout.move is None:
        return standing
    frozen = parse_contract(rollout.move.old, "the frozen contract", is_past=True)
    change = difference(frozen, standing.contract)
    if change.kind in ("none", "patch"):
        return standing
    warning = (
        f"Version {frozen.version} is frozen and takes fixes only, so this change belongs in"
        f" {rollout.move.table}: {change.changes[0].reason}"
    )
    return replace(standing, contract=frozen, warning=warning)
