"""Take the batch of a SQL asset from the quarantine to its table, exactly once.

Each change of state is stored before the step that it announces, so a batch whose run was killed
can be taken up again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import dagster as dg

from drift_watch.contracts.gate import batches, publications, quarantine, repeated_hour, repeats
from drift_watch.contracts.gate.publications import Publication
from drift_watch.contracts.gate.publishing import PublishTarget, misfits, publish
from drift_watch.contracts.gate.validation.audit import AuditSubject
from drift_watch.contracts.model import Violation
from drift_watch.core.errors import DriftWatchError, describe, without_values
from drift_watch.core.periods import now
from drift_watch.orchestration.compat.instance import events_of
from drift_watch.orchestration.gate.gatekeeper import Gatekeeper
from drift_watch.warehouse.adapters.base import Relation, WarehouseAdapter


class TableGate(Gatekeeper):
    def admit(self) -> bool:
        """Audit the batch, and publish or quarantine it. Returns whether it was published."""
        with self._turn() as (adapter, confirm_turn):
            self._reload()
            is_published = self.batch.state == "published"
            if not (is_published or self._audit_and_publish(adapter, confirm_turn)):
                quarantine.keep_violations(adapter, self.batch.table, self.batch.violations)
                self._quarantine()
                return False
            with self._tidying():
                quarantine.drop(adapter, self.batch.table)
                self._supersede(adapter)
        return True

    def discard(self) -> None:
        with self._turn() as (adapter, _):
            if self._stored().state == "published":
                why = "its rows are in the table"
                raise DriftWatchError(f"Batch {self.batch.id} cannot be discarded: {why}.")
            quarantine.drop(adapter, self.batch.table)
            quarantine.drop(adapter, repeated_hour.copy_name(self.batch.table))
            self.set_state("discarded")

    @contextmanager
    def _turn(self) -> Iterator[tuple[WarehouseAdapter, Callable[[], None]]]:
        """Connect, wait for the asset's other batches, and settle any that a dead run left."""
        with self._site.adapter() as adapter:
            self._site.prepare(adapter)
            with self._site.alone(adapter, self.batch.asset) as confirm_turn:
                self._recover(adapter)
                yield adapter, confirm_turn

    def forget_if_unwritten(self) -> None:
        with suppress(Exception), self._site.adapter() as adapter:
            if not quarantine.find(adapter, self.batch.table):
                self.set_state("discarded")

    def _reload(self) -> None:
        state = self._stored().state
        # A run that is still alive was not left unfinished, and its batch is treated as any other.
        is_alive = self.batch.appends and not self._is_taken_up
        if state == "discarded" or (state == "replaced" and not is_alive):
            raise DriftWatchError(f"Batch {self.batch.id} has already been {state}.")
        self.batch.state = state

    def _audit_and_publish(self, adapter: WarehouseAdapter, confirm: Callable[[], None]) -> bool:
        batch, destination = self.batch, self._site.destination(appends=self.batch.appends)
        if (rows := quarantine.find(adapter, batch.table)) is None:
            raise DriftWatchError(f"There is no table {quarantine.SCHEMA}.{batch.table}.")
        batch.rows, found = rows.count(), list(misfits(rows, destination))
        if hour := self._site.repeated_hour(rows):
            destination, obstacle = hour.plan(destination)
            found += filter(None, [obstacle])
        earlier = self._earlier(rows, destination) if batch.appends and not found else None
        batch.published_by = earlier.run_id if isinstance(earlier, Publication) else None

        def beside() -> Iterator[tuple[Relation, str]]:
            if table := destination.find(adapter):
                stays = f"not coalesce({destination.replaces(table)}, false)"
                yield table, "false" if batch.published_by else stays  # its own keys are there
            yield from ((copy, destination.replaces(copy)) for copy in destination.restores)

        self._audit(AuditSubject(rows), beside)
        if isinstance(earlier, Publication):
            adapter.write(self._recording(adapter, batch))
            self._published()
            return True
        batch.violations += (*found, *filter(None, [earlier]))
        if not self._may_publish():
            return False
        old_copy = hour.keep_copy(rows, batch.table) if hour else None
        records = [self._recording(adapter, batch)] if batch.appends or hour else []
        confirm()
        if not self._publish(rows, destination, records):
            return False
        self._published()
        with self._tidying():
            if old_copy:
                quarantine.drop(adapter, old_copy)
        return True

    def _earlier(self, rows: Relation, target: PublishTarget) -> Publication | Violation | None:
        self.batch.fingerprint = repeats.fingerprint(rows)
        if (table := target.find(rows.adapter)) is None:
            return None
        # A delivery that was sent again after a fix differs where this one broke its contract.
        unstable = [
            *self._site.wrapped.project.tables[self.batch.asset].unstable_columns,
            *(violation.column for violation in self._known if violation.column),
        ]
        delivery = repeats.Delivery(self.batch, rows, table, self._is_taken_up, unstable)
        return delivery.earlier(self._outcome_of)

    def _outcome_of(self, publication: Publication) -> repeats.DeliveryOutcome:
        instance, key = self._site.instance, self._site.wrapped.key(publication.asset)
        if run := instance.get_run_by_id(publication.run_id):
            if run.is_success:
                return "succeeded"
            events = events_of(instance, run.run_id, dg.DagsterEventType.ASSET_MATERIALIZATION)
            is_reported = any(event.get_dagster_event().asset_key == key for event in events)
            return "in doubt" if is_reported else "unreported"
        with self._store.read() as tx:  # the run was deleted, or on an instance that kept nothing
            batch = batches.get(tx, publication.batch_id)
        if batch is None or batch.table != publication.batch_table:
            return "in doubt"
        was_left_unfinished = batch.acts and not batch.held_at
        return "succeeded" if batch.is_reported and not was_left_unfinished else "unreported"

    def _publish(self, rows: Relation, destination: PublishTarget, records: list[str]) -> bool:
        if self.batch.appends and not rows.adapter.SUPPORTS_TRANSACTIONS:
            table = destination.find(rows.adapter)
            self.batch.rows_before = table.count() if table else 0
        self.set_state("publishing")
        try:
            publish(rows, destination, self._site.wrapped.terms[self.batch.asset].schema, records)
        except Exception as error:  # noqa: BLE001 - each driver has its own
            if self._was_published(rows.adapter, self.batch):  # it raises too, if it cannot tell
                self._record_if_missing(rows.adapter, self.batch)
                return True
            why = describe(error) if isinstance(error, DriftWatchError) else without_values(error)
            failure = Violation(column=None, rule="publishing", rows=0, message=f"it failed. {why}")
            self.batch.violations += (failure,)
            return False
        return True

    def _recover(self, adapter: WarehouseAdapter) -> None:
        """Find out what became of the batches whose runs died while publishing them."""
        interrupted = self._store.fetch(batches.find, "publishing", asset=self.batch.asset)
        for batch in interrupted:
            if self._was_published(adapter, batch):
                self._record_if_missing(adapter, batch)
                self._store.commit(batches.mark_published, batch)
                quarantine.drop(adapter, batch.table)
            else:
                batch.state = "held" if batch.held_at and batch.violations else "written"
                self._store.commit(batches.save, batch)

    def _was_published(self, adapter: WarehouseAdapter, batch: batches.Batch) -> bool:
        """Whether it was published: its table is empty, or without transactions the target grew."""
        rows = quarantine.find(adapter, batch.table)
        if rows is None or (batch.rows and not rows.count()):
            return True
        if batch.rows_before is None:
            return False
        table = self._site.destination(appends=True).find(adapter)
        return table is not None and table.count() != batch.rows_before

    def _record_if_missing(self, adapter: WarehouseAdapter, batch: batches.Batch) -> None:
        if batch.appends and not publications.latest(adapter, batch.asset, batch_table=batch.table):
            adapter.write(self._recording(adapter, batch))

    def _recording(self, adapter: WarehouseAdapter, batch: batches.Batch) -> str:
        last = publications.latest(adapter, batch.asset)
        publication = Publication(
            batch_order=last.batch_order + 1 if last else 1,
            batch_id=batch.id,
            published_at=publications.milliseconds(now()),
            asset=batch.asset,
            partition_key=batch.partition or "",
            batch_table=batch.table,
            run_id=batch.run_id,
            root_run_id=batch.root_run_id,
            fingerprint=batch.fingerprint,
        )
        return publications.recording(adapter, publication)

    def _supersede(self, adapter: WarehouseAdapter) -> None:
        """An earlier batch that has been delivered again is no longer waited for."""
        if not self.batch.appends or self._is_taken_up:
            return
        with self._store.read() as tx:
            waiting = batches.find(tx, "writing", "written", "held", asset=self.batch.asset)
        for other in (other for other in waiting if other.id < self.batch.id):
            may_be_meant_twice = any(v.rule == repeats.RULE for v in other.violations)
            rows = None if may_be_meant_twice else quarantine.find(adapter, other.table)
            if rows and repeats.fingerprint(rows) == self.batch.fingerprint:
                other.state = "replaced"
                self._store.commit(batches.save, other)
