"""Where a rollout stands, and what blocks each step."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal

from drift_watch.contracts.gate import batches
from drift_watch.contracts.gate.in_force import ContractInForce
from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.rollouts import consumers
from drift_watch.contracts.rollouts.records import ROLLOUTS, Rollout, load
from drift_watch.contracts.versioning.changes import diff_contracts
from drift_watch.core.records import Json
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed, plural

RolloutStep = Literal["inventory", "enforce", "move", "retire", "retired"]
_STALE = timedelta(7)  # for a query log


@dataclass(frozen=True)
class RolloutStatus:
    """A rollout as of today: its next step, and what blocks each step."""

    rollout: Rollout
    today: date
    has_warned: bool  # a load has been through its gate
    quarantined: int  # batches of the new table

    @classmethod
    def of(cls, tx: Transaction, rollout: Rollout, today: date) -> "RolloutStatus":
        loads = batches.find(tx, "published", asset=rollout.table)
        quarantined = batches.find(tx, "held", asset=rollout.move.table) if rollout.move else []
        return cls(rollout, today, bool(loads), len(quarantined))

    @property
    def step(self) -> RolloutStep:
        """The step to take next."""
        rollout = self.rollout
        if rollout.move:
            return "retired" if rollout.retired_on else "retire"
        if rollout.coverage is None:
            return "inventory"
        return "move" if rollout.mode == "block" else "enforce"

    def blockers(self, step: RolloutStep) -> list[str]:
        of = {"enforce": self._for_enforce, "move": self._for_move, "retire": self._for_retire}
        return list(of[step]()) if step in of else []

    def as_json(self) -> Json:
        rollout, move = self.rollout, self.rollout.move
        states = [
            consumer.reader.as_json()
            | consumer.model_dump(mode="json", include={"owner", "contact", "move_by"})
            | {"state": consumers.state_of(consumer, rollout)}
            for _, consumer in sorted(rollout.consumers.items())
        ]
        kept = {"table", "owner", "warts", "mode", "retired_on", "events"}
        return rollout.model_dump(mode="json", include=kept) | {
            "next": self.step,
            "blockers": self.blockers(self.step),
            "warnings": list(rollout.coverage.warnings) if rollout.coverage else [],
            "move": move and move.model_dump(mode="json", include={"table", "starts", "ends"}),
            "consumers": states,
        }

    def _for_enforce(self) -> Iterator[str]:
        replay = self.rollout.replay
        if self.rollout.coverage is None:
            yield "Its consumers are not known yet. Run `drift-watch rollout inventory`."
        if not self.has_warned:
            yield "No load has been through its gate yet. Make it a @gated_asset, which will warn."
        if replay and not replay.loads:
            yield "There is no past load to replay."
        for partition, why in list(replay.good_held.items())[:5] if replay else ():
            yield f"The contract would have quarantined {partition}: {why}"
        if replay and len(replay.good_held) > 5:
            yield f"It would have quarantined {plural(len(replay.good_held) - 5, 'more load')}."

    def _for_move(self) -> Iterator[str]:
        if self.rollout.coverage is None:
            yield "Its consumers are not known yet. Run `drift-watch rollout inventory`."
        if self.rollout.mode != "block":
            yield "Version 1 only warns so far. Run `drift-watch rollout enforce`."
        reading = consumers.still_reading(self.rollout)
        unowned = (c for c in reading if not (c.gone or (c.owner and c.contact)))
        if names := listed(consumer.reader.name for consumer in unowned):
            yield f"These consumers need an owner and a contact: {names}."

    def _for_retire(self) -> Iterator[str]:
        rollout, move, seen = self.rollout, self.rollout.move, self.rollout.coverage
        if move is None or seen is None:
            yield "No move has been announced."
            return
        if self.today < move.ends:
            day, days = (self.today - move.starts).days, (move.ends - move.starts).days
            yield f"It is day {day} of a {days}-day notice, which ends on {move.ends}."
        if seen.last < max(self.today - _STALE, min(self.today, move.ends) - timedelta(1)):
            yield f"The query log only goes up to {seen.last}. Refresh the inventory."
        if seen.first > move.starts + timedelta(1):
            yield f"The query log has a gap in the notice period, up to {seen.first}."
        for consumer in consumers.still_reading(rollout):
            reader, due = consumer.reader, consumer.move_by
            if consumer.gone:
                until = max(reader.last_read, seen.first) + consumers.silence_until_gone(reader)
                fate = (
                    f"is marked as gone, but a query log with no gaps must confirm that on {until}"
                )
            else:
                is_late = due and due < self.today
                fate = f"has not moved, and {'was' if is_late else 'is'} due on {due}"
            yield f"{reader.name} {fate}. Last read: {reader.last_read}."
        if not move.reconciled:
            yield f"No run has reconciled {move.table} with {rollout.table} since {move.starts}."
        if apart := listed(
            key or "the whole table" for key, found in move.reconciled.items() if found
        ):
            yield f"The old and new data differ for {apart}."
        if self.quarantined:
            count = plural(self.quarantined, "batch", "batches")
            yield f"The gate of {move.table} has {count} in quarantine."


def retire(tx: Transaction, table: str, name: str, today: date) -> tuple[Rollout, list[str]]:
    """Retire the table if nothing blocks it. Return the rollout, and the reasons if not."""
    rollout = load(tx, table)
    reasons = [] if rollout.retired_on else RolloutStatus.of(tx, rollout, today).blockers("retire")
    if not (reasons or rollout.retired_on):
        rollout.retired_on = today
        rollout.note(f"Retired by {name}.")
        ROLLOUTS.put(tx, rollout)
    return rollout, reasons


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
