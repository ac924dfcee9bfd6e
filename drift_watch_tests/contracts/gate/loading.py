"""An asset that appends, and ways to make its run crash."""

from contextlib import contextmanager
from unittest.mock import patch

import dagster as dg

from drift_watch import gated_asset
from drift_watch.contracts.gate import batches
from drift_watch.orchestration.gate.table_gate import TableGate
from drift_watch_tests.contracts.writing import saved

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}
TEN = "select i as n, 'EUR' as currency from range(10) r(i)"
FIELDS = (
    "{name: n, logicalType: integer}",
    "{name: currency, logicalType: string, logicalTypeOptions: {pattern: '^[A-Z]+$'}}",
    "{name: loaded_at}",
)


class Loader:
    def __init__(self, checkout, **options):
        self.checkout, self.query, self.reader_fails = checkout, TEN, False
        saved(checkout.contract, *FIELDS)

        @gated_asset(checkout.contract, append=True, **options)
        def orders(staging):
            checkout.create(staging.table, self.query)

        @dg.asset(deps=[orders])
        def reader() -> None:
            assert not self.reader_fails

        checkout.start(orders, reader)

    def run(self, query=TEN, again=None):
        """`again` is the result of a run to re-execute."""
        self.query, instance = query, self.checkout.instance
        create = instance.create_run_for_job
        lineage = dict.fromkeys(("root_run_id", "parent_run_id"), again.run_id) if again else {}
        with patch.object(instance, "create_run_for_job", lambda **k: create(**k | lineage)):
            job = self.checkout.definitions.resolve_implicit_global_asset_job_def()
            return job.execute_in_process(
                QUIET,
                instance,
                asset_selection=[dg.AssetKey("orders"), dg.AssetKey("reader")],
                raise_on_error=False,
            )

    def crash(self, at, query=TEN):
        with crashing(at):
            result = self.run(query)
        assert not result.success
        return result

    def outcome(self):
        rows = self.checkout.sql("select count(*) from orders")[0][0]
        return rows, [batch.state for batch in self.checkout.batches()]


@contextmanager
def crashing(at):
    """Once: before the audit, just after the commit, or just before Dagster hears of it."""
    owner, name = {
        "written": (TableGate, "admit"),
        "committed": (batches, "mark_published"),
        "published": (TableGate, "_tidying"),
    }[at]
    working, calls = getattr(owner, name), []

    def once(*arguments):
        calls.append(arguments)
        return working(*arguments) if calls[1:] else 1 / 0

    with patch.object(owner, name, once):
        yield
