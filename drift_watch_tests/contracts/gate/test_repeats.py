"""The cost of telling whether a batch has been appended before."""

from datetime import timedelta

from drift_watch.contracts.gate import publications, quarantine, repeats
from drift_watch.contracts.gate.batches import Batch
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter


class Counting(DuckDBAdapter):
    scans = 0

    def fetch(self, query):
        self.scans += " except " in query
        return super().fetch(query)


def scans_to_retry(later_batches):
    with Counting() as engine:
        quarantine.prepare(engine)
        for name, start in (("orders", 0), ("held", 1000)):
            columns = "range as id, range * 3 as amount, range % 2 as shop"
            engine.write(
                f"create table {name} as select {columns} from range({start}, {start + 9})"
            )
        batch = Batch(asset="orders", run_id="held", root_run_id="held", table="held", rows=9)
        batch.held_at, at = batch.at, publications.milliseconds(batch.at + timedelta(hours=1))
        for n in range(later_batches):
            later = publications.Publication(n, n, at, "orders", "", "", f"{n}", f"{n}", f"5:{n}")
            engine.write(publications.recording(engine, later))
        rows, table = engine.find(("held",)), engine.find(("orders",))

        assert repeats.Delivery(batch, rows, table, True, ()).earlier(lambda _: "succeeded") is None
        return engine.scans


def test_a_retry_reads_the_table_as_often_however_many_batches_came_since():
    assert scans_to_retry(later_batches=30) == scans_to_retry(later_batches=1) > 0
