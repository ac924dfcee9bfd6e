"""Batches of one asset that are at the gate at the same time."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import dagster as dg
import pandas as pd
import pytest

from drift_watch import DriftWatchError, gated_asset
from drift_watch.contracts.gate import claims
from drift_watch.contracts.gate.claims import Claims
from drift_watch.core.periods import now
from drift_watch.orchestration.gate import table_gate
from drift_watch.orchestration.gate.frame_gate import FrameGate
from drift_watch.orchestration.local_daemon import open_instance
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.small_shop import DAILY, day

pytestmark = pytest.mark.stories


class Frames(dg.IOManager):
    """A pandas asset that is its own IO manager. `meanwhile` happens in the middle of a write."""

    def __init__(self, checkout):
        self.checkout, self.stored, self.ids, self.meanwhile = checkout, {}, {}, []
        saved(checkout.contract, "{name: id, unique: true}")
        persist(checkout)

        @gated_asset(checkout.contract, partitions_def=DAILY)
        def orders(context):
            return pd.DataFrame({"id": self.ids[context.partition_key]})

        definitions = dg.Definitions([orders], resources={"io_manager": self})
        checkout.wrap(definitions, watch="orders", database=None)

    def load(self, number, ids):
        self.ids[day(number)] = ids
        with ThreadPoolExecutor(1) as thread:
            thread.submit(self.checkout.build, "orders", partition=day(number)).result()

    def handle_output(self, context, obj):
        self.stored[context.partition_key] = obj
        if self.meanwhile:
            self.meanwhile.pop()()

    def load_input(self, context):
        return self.stored[context.partition_key]


def persist(checkout):
    """An instance in memory cannot be shared by threads."""
    # Capturing a quick step's output starts a `tail` that can miss its signal to end.
    uncaptured = (
        "{module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}"
    )
    settings = f"telemetry: {{enabled: false}}\ncompute_logs: {uncaptured}"
    (checkout.folder / "dagster.yaml").write_text(settings)
    checkout.instance = open_instance(str(checkout.folder))


def claimed(checkout):
    with checkout.store.read() as tx:
        return tx.connection.exec_driver_sql("select body from cache").scalars().all()


def test_a_frame_is_held_for_keys_that_another_partition_is_writing(checkout):
    frames, seen = Frames(checkout), []

    def others():
        seen.extend(claimed(checkout))
        frames.load(1, [7770002.0, 0.5])
        frames.load(2, [4, 5])

    frames.meanwhile.append(others)
    frames.load(0, [7770001, 7770002])

    assert set(frames.stored) == {day(0), day(2)}
    [held] = checkout.batches("held")
    assert [(v.column, v.rule, v.rows) for v in held.violations] == [("id", "unique", 1)]
    assert (len(seen), "777000" in str(seen), claimed(checkout)) == (2, False, [])


def test_a_frame_is_held_for_keys_that_were_published_during_its_audit(checkout, monkeypatch):
    frames, audit = Frames(checkout), FrameGate._audit

    def overtaken(self, *arguments):
        audit(self, *arguments)
        if self.batch.partition == day(0):
            frames.load(1, [2, 3])

    monkeypatch.setattr(FrameGate, "_audit", overtaken)
    frames.load(0, [1, 2])
    assert set(frames.stored) == {day(1)}


def test_the_keys_of_a_write_that_failed_count_only_while_they_are_stored(checkout):
    frames = Frames(checkout)
    frames.meanwhile.append(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        frames.load(0, [1])

    frames.load(1, [1])
    assert checkout.broken() == [("id", "unique", 1)]
    del frames.stored[day(0)]
    assert checkout.act("retry", 1).state == "published"


def test_sql_batches_on_two_threads_cannot_both_publish_a_key(checkout, monkeypatch):
    persist(checkout)
    checkout.start().load(0)
    checkout.feed, publish, take = {"first": 9}, table_gate.publish, Claims._take
    has_come, seconds = threading.Event(), []

    def publish_after_the_other_has_come(*arguments):
        if not seconds:
            seconds.append(threads.submit(checkout.build, "orders", partition=day(2)))
            seconds[0].add_done_callback(lambda _: has_come.set())
            has_come.wait()
        publish(*arguments)

    monkeypatch.setattr(table_gate, "publish", publish_after_the_other_has_come)
    monkeypatch.setattr(Claims, "_take", lambda *given: take(*given) or has_come.set())
    with ThreadPoolExecutor(1) as threads:
        checkout.build("orders", partition=day(1))
        seconds[0].result()

    assert set(checkout.published()) == {day(0), day(1)}
    assert checkout.broken() == [("order_id", "unique", 10)]


def others_of(store, has_ended=lambda _: False):
    with Claims(store, "second", has_ended).reserving("orders", "b", {}) as others:
        return others


def test_a_claim_ends_when_its_process_is_killed(checkout):
    program = f"""
import os
from drift_watch.contracts.gate.claims import Claims
from drift_watch.core.state.store import Store
claims = Claims(Store({checkout.store_url!r}, "default"), "first", lambda _: False)
with claims.exclusive("orders"), claims.reserving("orders", "a", {{"id": "hashes"}}):
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", program], check=False)
    with Claims(checkout.store, "second", lambda _: False).exclusive("orders"):
        assert others_of(checkout.store) == [("a", None)]


@pytest.mark.parametrize("sign", ["its run has ended", "it is not renewed"])
def test_a_claim_from_another_host_lasts_until_its_holder_has_gone(checkout, monkeypatch, sign):
    first, store = Claims(checkout.store, "first", lambda _: False), checkout.store
    with first.exclusive("orders") as confirm, first.reserving("orders", "a", {"id": "hashes"}):
        monkeypatch.setattr(claims.tempfile, "tempdir", str(checkout.folder))
        assert others_of(store) == [("a", {"id": "hashes"})]

        def has_ended(run):
            return (run, sign) == ("first", "its run has ended")

        if sign == "it is not renewed":
            monkeypatch.setattr(
                claims, "now", lambda: now() + claims.SILENCE + timedelta(seconds=1)
            )
        assert others_of(store, has_ended) == [("a", None)]
        second = Claims(store, "second", has_ended)
        with second.exclusive("orders"), pytest.raises(DriftWatchError, match="took over its"):
            confirm()
        monkeypatch.undo()
