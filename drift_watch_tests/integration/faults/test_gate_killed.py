import threading
from contextlib import contextmanager, suppress
from itertools import count

import duckdb
import pytest

from drift_watch.contracts.gate.batches import KEPT
from drift_watch_tests.contracts.gate.checkout import Checkout
from drift_watch_tests.integration.faults.gate_run import load_until
from drift_watch_tests.integration.faults.killing import is_killed
from drift_watch_tests.small_shop import day
from drift_watch_tests.warehouse.adapters.backends import Postgres

pytestmark = pytest.mark.faults

OLD, NEW = (10, "EUR", "USD"), (900, "EUR", "USD")


@contextmanager
def polling(checkout):
    """All that a reader sees of the published day. A DuckDB file is read whenever it is free."""
    seen, is_over = [], threading.Event()

    def poll():
        while not is_over.wait(0.005 if checkout.backend else 0.1):
            with suppress(duckdb.IOException):
                seen.append(checkout.published().get(day(0)))

    reader = threading.Thread(target=poll)
    reader.start()
    try:
        yield seen
    finally:
        is_over.set()
        reader.join()
    seen.append(checkout.published().get(day(0)))


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
@pytest.mark.parametrize("currency", ["EUR", "eur"])
def test_killed_at_each_step_no_reader_sees_a_part_and_no_row_is_lost(
    tmp_path, request, engine, currency
):
    backend = Postgres(request.getfixturevalue("new_database")()) if engine == "postgres" else None
    feed, states = {"rows": 900, "currency": currency}, set()
    with Checkout(tmp_path, backend) as checkout:
        checkout.start()
        for steps in count():
            checkout.load(0)
            known = len(checkout.batches())
            with polling(checkout) as seen:
                was_killed = is_killed(load_until, steps, tmp_path, backend and backend.url, feed)
            assert set(seen) <= ({OLD, NEW} if currency == "EUR" else {OLD})

            for batch in checkout.batches()[known:]:
                states.add(batch.state)
                if batch.state in KEPT and batch.state != "writing":
                    batch = checkout.act("retry", batch.id)
                if batch.state == "published":
                    assert checkout.published() == {day(0): NEW}
                else:
                    kept = f"select count(*) from drift_watch_quarantine.{batch.table}"
                    assert (checkout.sql(kept), checkout.published()) == ([(900,)], {day(0): OLD})
            if not was_killed:
                break
    ends = {"publishing", "published"} if currency == "EUR" else {"held"}
    assert states == {"writing", "written", *ends}
