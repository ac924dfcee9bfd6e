"""Claims in the store, by which batches on any thread, process or host keep clear of each other.

A claim ends with its holder. On the holder's own host a file lock shows that at once. Elsewhere it
shows when Dagster has ended the run, or when the holder has stopped renewing the claim.
"""

import json
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout
from pydantic import Field
from tenacity import Retrying, retry_if_not_result, wait_fixed

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.core.records import Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Store, Transaction

_RENEWAL = timedelta(seconds=15)
SILENCE = 8 * _RENEWAL
_POLL_SECONDS = 0.25


class BatchClaim(Record):
    subject: str
    run_id: str
    partition: str | None = None
    id: str = Field(default_factory=lambda: uuid4().hex)
    renewed_at: datetime = Field(default_factory=now)
    is_abandoned: bool = False

    @property
    def slot(self) -> str:
        return f"gate/{self.subject} {self.id}"

    @property
    def keys_slot(self) -> str:
        """The keys are stored apart from the claim, which is rewritten at each renewal."""
        return f"gate/keys {self.id}"

    @property
    def file(self) -> Path:
        return Path(tempfile.gettempdir()) / f"drift-watch-{self.id}.lock"


class _StoredClaim(Record):
    slot: str
    text: str


_ENTRIES = Repository(tables.cache, _StoredClaim)


@dataclass(frozen=True)
class Claims:
    store: Store
    run_id: str
    has_ended: Callable[[str], bool]  # of a run

    @contextmanager
    def exclusive(self, name: str) -> Iterator[Callable[[], None]]:
        """Waits its turn. Yields a function that raises if the turn has been lost since."""
        claim = BatchClaim(subject=f"turn/{name}", run_id=self.run_id)
        with self._kept_alive(claim):
            until_taken = Retrying(retry=retry_if_not_result(bool), wait=wait_fixed(_POLL_SECONDS))
            until_taken(self._take, claim)
            try:
                yield lambda: self._renew(claim)
            finally:
                with suppress(DriftWatchError), self.store.write() as tx:  # or else it lapses
                    _remove(tx, claim)

    @contextmanager
    def reserving(
        self, asset: str, partition: str, hashes: Mapping[str, str]
    ) -> Iterator[list[tuple[str, Mapping[str, str] | None]]]:
        """Yields the other partitions that came first, each with the hashes of its keys.

        One whose write was cut short has none, and may or may not have been stored. After an
        error this partition is left as such a one.
        """
        claim = BatchClaim(subject=f"partition/{asset}", run_id=self.run_id, partition=partition)
        with self._kept_alive(claim):
            with self.store.write() as tx:
                others = [
                    (other.partition, json.loads(keys.text) if keys else None)
                    for other in self._claims_on(tx, claim.subject)
                    if other.partition and other.partition != partition
                    for keys in [_ENTRIES.get(tx, slot=other.keys_slot)]
                ]
                _save(tx, claim)
                _ENTRIES.add(tx, _StoredClaim(slot=claim.keys_slot, text=json.dumps(hashes)))
            yield others
            self.store.commit(_remove, claim)

    def forget_abandoned(self, asset: str, partition: str) -> None:
        """Drop a partition's abandoned claims, once it has been published."""
        with self.store.write() as tx:
            for claim in self._claims_on(tx, f"partition/{asset}"):
                if claim.is_abandoned and claim.partition == partition:
                    _remove(tx, claim)

    def _take(self, claim: BatchClaim) -> bool:
        with self.store.write() as tx:
            others = self._claims_on(tx, claim.subject)
            if not all(other.is_abandoned for other in others):
                return False
            for other in others:
                _remove(tx, other)
            _save(tx, claim)
        return True

    def _claims_on(self, tx: Transaction, subject: str) -> list[BatchClaim]:
        """The subject's claims. Those whose holder has gone are marked, and lose their keys."""
        prefix, found = tables.cache.c.slot.startswith(f"gate/{subject} ", autoescape=True), []
        stored = (BatchClaim.model_validate_json(entry.text) for entry in _ENTRIES.find(tx, prefix))
        for claim in (each for each in stored if each.subject == subject):
            if not claim.is_abandoned and self._is_gone(claim):
                _remove(tx, claim)
                claim = claim.model_copy(update={"is_abandoned": True})
                _save(tx, claim)
            found.append(claim)
        return found

    def _is_gone(self, claim: BatchClaim) -> bool:
        if self.has_ended(claim.run_id):
            return True
        try:
            if claim.file.exists():
                with FileLock(claim.file, timeout=0):
                    return True
        except Timeout:
            return False
        except PermissionError:  # it is another account's
            pass
        return now() - claim.renewed_at > SILENCE

    def _renew(self, claim: BatchClaim) -> None:
        with self.store.write() as tx:
            stored = _ENTRIES.get(tx, slot=claim.slot)
            if stored is None or BatchClaim.model_validate_json(stored.text).is_abandoned:
                raise DriftWatchError(
                    "This run stopped responding, so another run took over its lock."
                )
            _save(tx, claim)

    @contextmanager
    def _kept_alive(self, claim: BatchClaim) -> Iterator[None]:
        is_over = threading.Event()

        def renew() -> None:
            while not is_over.wait(_RENEWAL.total_seconds()):
                with suppress(Exception):  # a renewal that fails must not be the last
                    if self.has_ended(claim.run_id):
                        return
                    self._renew(claim)

        with FileLock(claim.file, thread_local=False):
            threading.Thread(target=renew, daemon=True).start()
            try:
                yield
            finally:
                is_over.set()


def _save(tx: Transaction, claim: BatchClaim) -> None:
    renewed = claim.model_copy(update={"renewed_at": now()})
    _ENTRIES.put(tx, _StoredClaim(slot=claim.slot, text=renewed.model_dump_json()))


def _remove(tx: Transaction, claim: BatchClaim) -> None:
    for slot in (claim.slot, claim.keys_slot):
        _ENTRIES.remove(tx, _StoredClaim(slot=slot, text=""))
    with suppress(PermissionError):
        claim.file.unlink(missing_ok=True)
