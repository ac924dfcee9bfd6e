"""A run of the gate, in which each write to the database or the store is a step."""

from drift_watch.contracts.gate import batches
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch.warehouse.adapters.postgres import PostgresAdapter
from drift_watch_tests.contracts.gate.checkout import Checkout
from drift_watch_tests.integration.faults.killing import fuse
from drift_watch_tests.warehouse.adapters.backends import Postgres


class _Stepping:
    def __init__(self, inner, step):
        self._inner, self._step = inner, step

    def __getattr__(self, name):
        if name in ("execute", "commit"):
            self._step()
        if name == "cursor":
            return lambda: _Stepping(self._inner.cursor(), self._step)
        return getattr(self._inner, name)


def load_until(steps, folder, url, feed):
    step, save = fuse(steps), batches.save
    batches.save = lambda *arguments: (step(), save(*arguments))
    for engine in (DuckDBAdapter, PostgresAdapter):

        def write(self, *statements, whole=engine.write):
            own = self.connection
            # Only the writes that move rows are cut between their statements.
            self.connection = _Stepping(own, step) if statements[1:] else own
            step()
            try:
                whole(self, *statements)
            finally:
                self.connection = own

        engine.write = write
    with Checkout(folder, url and Postgres(url)) as checkout:
        checkout.start().load(0, **feed)
