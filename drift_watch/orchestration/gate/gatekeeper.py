"""What the gates of tables and of frames share: a batch's audit, its verdict and its state."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import dagster as dg

from drift_watch.contracts.gate import batches, in_force, repeated_hour, repeats
from drift_watch.contracts.gate.validation.audit import AuditReport, AuditSubject
from drift_watch.contracts.model import Violation
from drift_watch.contracts.rollouts.records import ROLLOUTS
from drift_watch.contracts.rollouts.steps import under_rollout
from drift_watch.core.errors import DriftWatchError, without_values
from drift_watch.core.periods import now
from drift_watch.monitoring.records import state_of
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.gate.gate_site import GateSite
from drift_watch.warehouse.adapters.base import Rows
from drift_watch.warehouse.privacy.policy import marking_of

# Publishing such a batch would change its values, or the rows of another partition.
_NEVER_RELEASED = {"partition", "stored_type"}
# These may double or lose rows, so a release overrules them only after they have been shown.
_RELEASED_ONCE_KNOWN = {repeats.RULE, repeated_hour.RULE}


def contract_of_today(wrapped: ProjectContext, asset: str) -> in_force.ContractInForce:
    """The contract that the asset is under today. It records the version that it is given."""
    contract = wrapped.terms[asset].contract
    with wrapped.project.store.write() as tx:
        for name, terms in wrapped.terms.items():
            if terms.contract.id == contract.id:
                in_force.register(tx, name, terms.contract)
        days = wrapped.config.settings.notice_days
        found = in_force.contract_in_force(tx, asset, contract, days, now().date())
        return under_rollout(found, ROLLOUTS.get(tx, asset=asset))


class Gatekeeper:
    def __init__(self, site: GateSite, batch: batches.Batch, suite: object = None) -> None:
        self._site = site
        self._store = site.wrapped.project.store
        is_path = isinstance(suite, str | Path)
        self._suite = site.wrapped.config.folder / str(suite) if is_path else suite
        self._is_taken_up = bool(batch.acts)
        self._known = batch.violations  # to whoever took it up
        self.batch = batch
        self.report: AuditReport | None = None
        self.warning: str | None = None

    def set_state(self, state: batches.BatchState) -> None:
        self.batch.state = state
        self._store.commit(batches.save, self.batch)

    def reported(self) -> None:
        """Dagster has its materialization."""
        self.batch.is_reported = True
        self.set_state("published")

    def _may_publish(self) -> bool:
        blocking = [violation for violation in self.batch.violations if violation.blocks]
        if not (self._is_taken_up and self.batch.acts[-1].verb == "release"):
            return not blocking
        is_news = any(v.rule in _RELEASED_ONCE_KNOWN and v not in self._known for v in blocking)
        return not (is_news or any(v.rule in _NEVER_RELEASED for v in blocking))

    def _audit(self, subject: AuditSubject, beside: Callable[[], Iterable[Rows]]) -> None:
        site, batch = self._site, self.batch
        table = site.wrapped.project.tables[site.asset]
        try:
            belongs = site.rows_of_partition(subject.rows)
        except DriftWatchError:  # it lacks the column that would tell
            belongs = "false"
        with self._store.read() as tx:  # a small batch may not show what its table's history has
            personal = state_of(tx, site.asset).personal
        hidden = (c for c in personal if marking_of(table.sensitive, c) is not False)
        subject = replace(
            subject,
            as_of=min(now(), table.rows_of(site.partition).end),
            timezone=table.calendar.timezone if table.calendar else "UTC",
            belongs=belongs,
            beside=beside,
            sensitive={**table.sensitive, **dict.fromkeys(hidden, True)},
            suite=self._suite,
            timeout_seconds=site.wrapped.warehouse.limits.seconds,
        )
        current = contract_of_today(site.wrapped, site.asset)
        name = site.wrapped.terms[site.asset].schema.name
        try:
            report = in_force.evaluate_batch(subject, current, name, batch.version, now().date())
        except DriftWatchError:
            raise
        except Exception as error:  # noqa: BLE001 - the database's own words may quote a value
            message = f"the batch could not be checked. {without_values(error)}"
            failure = Violation(column=None, rule="audit", rows=0, message=message)
            report = AuditReport(0, (failure,), ())
        if current.only_warns:
            report = report.as_warnings()
        batch.rows, batch.violations = report.rows or batch.rows or 0, report.violations
        batch.contract = f"{current.contract.id} {current.contract.version}"
        self.report, self.warning = report, current.warning

    def _quarantine(self) -> None:
        self.batch.held_at = self.batch.held_at or now()
        self.set_state("held")

    def _published(self) -> None:
        self._store.commit(batches.mark_published, self.batch)

    def _stored(self) -> batches.Batch:
        return self._store.fetch(batches.load, self.batch.id)

    @contextmanager
    def _tidying(self) -> Iterator[None]:
        """The batch is published, so nothing that fails here may fail its step."""
        try:
            yield
        except Exception as error:  # noqa: BLE001 - each driver has its own
            dg.get_dagster_logger().warning(
                f"Batch {self.batch.id} was published, but its tables in the quarantine could not"
                f" be dropped. {without_values(error)}"
            )
