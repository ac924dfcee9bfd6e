"""Faults that need no server and no killing."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from threading import Barrier

import dagster as dg
import pytest
from sqlalchemy import Engine, event

from drift_watch import DriftWatchError
from drift_watch.core.state import tasks
from drift_watch.incidents.triage.triage import Triage
from drift_watch.orchestration import runs as our_runs
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.jobs import handlers
from drift_watch.orchestration.reading import duckdb_locking
from drift_watch_tests.integration.faults.incident_run import is_green, minutes_later
from drift_watch_tests.small_shop import DAILY, MODELS, day

pytestmark = pytest.mark.faults

LOCKER = "import duckdb, sys; db = duckdb.connect(sys.argv[1]); print(flush=True); sys.stdin.read()"


@contextmanager
def locked(database):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", LOCKER, database], **pipes) as locker:
        locker.stdout.readline()
        yield


@contextmanager
def full_disk():
    """SQLite may not grow its file, and fails as it does on a disk that is full."""

    def on_connect(connection, _record):
        if connection.execute("pragma database_list").fetchone()[2].endswith("store.db"):
            connection.execute("pragma max_page_count = 1")

    event.listen(Engine, "connect", on_connect)
    try:
        yield
    finally:
        event.remove(Engine, "connect", on_connect)


def step(shop):
    for request in shop.daemon.tick("drift_watch"):
        shop.daemon.execute(request, "drift_watch")


def without_reports(shop):
    kept = [a for a in shop.user_definitions().assets if a.key.path[0] in ("orders", "staged")]
    return shop.wrap(dg.Definitions(kept), watch="orders")


def test_a_locked_file_is_not_checked_and_then_is(shop, monkeypatch):
    monkeypatch.setattr(duckdb_locking, "LOCK_WAITS", ())
    shop.start().load(0, euro="eur")
    with locked(shop.database):
        shop.settle()
    assert (shop.incidents(), is_green(shop)) == ([], False)
    assert "warehouse.duckdb cannot be opened" in shop.evaluation("orders", "drift").description

    shop.tick_schedule()
    with locked(shop.database):  # a triage needs no database, but its rechecks do
        shop.settle()
    assert {recheck.comparison.result for recheck in shop.incident().rechecks} == {"not_checked"}

    shop.tick_schedule()
    shop.settle()
    assert {recheck.comparison.result for recheck in shop.incident().rechecks} == {"failed"}
    assert shop.incident().impact.effects["revenue"].changed


def test_a_full_disk_loses_no_incident_and_no_answer(shop):
    shop.start().load(0, euro="eur")
    shop.sql("checkpoint")
    with full_disk(), suppress(DriftWatchError):
        shop.settle()
    assert (shop.incidents(), is_green(shop)) == ([], False)

    with minutes_later():
        shop.tick_schedule()
        shop.settle()
    answered = 0
    with full_disk(), pytest.raises(DriftWatchError, match="disk is full"):
        while True:
            shop.command("review", 1, "defect", "--name", "on call", "--reason", "x" * 2000)
            answered += 1
    assert len(shop.incident().reviews) == answered
    assert len(shop.answer("defect").reviews) == answered + 1


def test_answers_from_two_places_at_once_are_each_kept_once(shop, store_url):
    shop.store_url = store_url
    shop.start().load(0, euro="eur")
    for _ in range(2):
        step(shop)
    together, said = Barrier(2), {"incident": 1, "answer": "defect", "reason": "r"}

    def in_a_terminal():
        together.wait()
        for _ in range(12):
            shop.answer("restate", "revenue")
            time.sleep(0.05)

    with ThreadPoolExecutor() as threads:
        other = threads.submit(in_a_terminal)
        together.wait()
        for name in "ab":
            config = {"ops": {"answer": {"config": said | {"name": name}}}}
            assert shop.daemon.launch("drift_watch_review", config=config).success
            step(shop)  # the rechecks write to the same incident
        other.result()

    incident = shop.incident()
    assert sorted(review.name for review in incident.reviews) == ["a", "b", *["on call"] * 12]
    assert (incident.pending_reviews, {r.comparison.result for r in incident.rechecks}) == (
        [],
        {"failed"},
    )


def test_a_run_that_is_only_slow_keeps_its_work_and_one_taken_for_dead_stores_nothing(
    shop, monkeypatch
):
    shop.start().load(0, euro="eur")
    whole, silent = handlers.profile_table, []

    def slowly(*arguments):
        time.sleep(1.5)
        silent.append(our_runs.has_gone_silent(shop.instance, shop.instance.get_runs(limit=1)[0]))
        return whole(*arguments)

    monkeypatch.setattr(handlers, "profile_table", slowly)
    monkeypatch.setattr(our_runs, "BEAT", timedelta(seconds=0.05))
    monkeypatch.setattr(our_runs, "SILENCE", timedelta(seconds=1.4))
    step(shop)
    assert silent == [False]

    [request] = shop.daemon.tick("drift_watch")
    wrapped = wrapped_in(shop.definitions)
    with shop.store.read() as tx:
        work = tasks.in_batch(tx, request.run_key)
    with minutes_later():
        shop.settle()
    decisions = shop.decisions()
    with shop.store.read() as tx:
        late = Triage.of_requests(tx, wrapped.project, wrapped.new_tree(), work)
    late.scope()
    with pytest.raises(DriftWatchError, match="another run"):
        late.commit()
    assert shop.decisions() == decisions


def test_a_profile_that_wakes_late_leaves_its_successors_work_alone(shop, monkeypatch):
    shop.start().load(0, euro="eur")
    whole, successor = handlers.profile_table, []

    def after_a_long_sleep(*arguments):
        with minutes_later():
            successor.extend(shop.daemon.tick("drift_watch"))
        return whole(*arguments)

    [request] = shop.daemon.tick("drift_watch")
    with monkeypatch.context() as patch:
        patch.setattr(handlers, "profile_table", after_a_long_sleep)
        assert not shop.daemon.execute(request, "drift_watch").success
    with shop.store.read() as tx:
        assert "profile" in [task.kind for task in tasks.in_batch(tx, successor[0].run_key)]
        assert tasks.find(tx, "triage") == []

    assert shop.daemon.execute(successor[0], "drift_watch").success
    shop.settle()
    assert shop.incident().columns == ["currency"]


@pytest.mark.parametrize("steps", [1, 2, 9], ids=["untraced", "unchecked", "waiting"])
def test_the_watched_asset_is_renamed_in_mid_incident(shop, steps):
    shop.start().load(0, euro="eur")
    for _ in range(steps):
        step(shop)
    shop.sql("alter table orders rename to sales")
    source = dg.AssetSpec("sales", partitions_def=DAILY, metadata={"partition_expr": "day"})
    models = [
        shop._model(name, parent.replace("orders", "sales"), *rest)
        for name, (parent, partitions, query) in MODELS.items()
        for rest in [(partitions, query.replace("from orders", "from sales"))]
    ]
    shop.wrap(dg.Definitions([source, *models]), watch="sales", reports=["revenue"]).settle()

    incident = shop.incident()
    assert (incident.table, incident.state) == ("orders", "waiting" if steps > 1 else "failed")
    assert bool(incident.publications) == (steps > 1)
    assert "orders is no longer defined" in shop.note()
    assert shop.badge("revenue", "exposure") != "passed"
    assert shop.answer("one_off").state == "settled"


@pytest.mark.parametrize("steps", [2, 9], ids=["unchecked", "waiting"])
def test_an_affected_report_is_removed_in_mid_incident(shop, steps):
    shop.start().load(0, euro="eur")
    for _ in range(steps):
        step(shop)
    without_reports(shop).settle()
    shop.tick_schedule()
    assert shop.settle() == []  # what is gone is not tried again
    assert shop.badge("staged", "exposure") == "ERROR"
    assert "revenue" in shop.note()

    shop.answer("defect")
    shop.load(0, models=["staged"])
    shop.settle()
    assert [pending.report for pending in shop.incident().pending_reviews] == [
        "revenue"
    ]  # it was published
    assert shop.answer("no_restate", "revenue").state == "settled"


def test_a_model_between_is_renamed_in_mid_incident(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.sql("alter table staged rename to tidy")
    [orders, *_] = shop.user_definitions().assets
    tidy = shop._model("tidy", *MODELS["staged"])
    revenue = shop._model("revenue", "tidy", DAILY, MODELS["revenue"][2].replace("staged", "tidy"))
    shop.wrap(dg.Definitions([orders, tidy, revenue]), watch="orders", reports=["revenue"]).settle()
    assert [copy.asset for copy in shop.incident().to_rebuild] == ["orders", "tidy", "revenue"]

    shop.answer("defect")
    shop.answer("restate", "revenue")
    shop.load(0, models=["revenue"])  # from the renamed table, which still has the drifted rows
    shop.settle()
    assert shop.badge("revenue", "exposure") == "ERROR"

    shop.answer("restate", "revenue")
    shop.command("restate", 1, "--name", "on call")
    shop.settle()
    assert shop.incident().state == "settled"
    assert shop.sql(f"select count(*) from revenue where day = '{day(0)}'") == [(200,)]


def test_a_report_that_is_missing_from_one_deployment_is_still_to_be_restated(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.answer("defect")
    shop.answer("restate", "revenue")
    shop.load(0, models=["staged"])
    without_reports(shop).settle()
    assert shop.incident().state == "settled"

    shop.start()
    assert [copy.asset for copy in shop.incident().to_rebuild] == ["revenue"]
    assert (shop.incident().state, shop.badge("revenue", "exposure")) == ("confirmed", "ERROR")


@pytest.mark.parametrize("change", ["drop currency", "rename currency to code"])
def test_a_drifted_column_that_goes_away_is_not_fixed(shop, change):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.sql(f"alter table orders {change}")
    shop.instance.report_runless_asset_event(dg.AssetMaterialization("orders", partition=day(0)))
    shop.settle()

    first = shop.incidents()[0]
    assert (first.is_origin_fixed, first.state, is_green(shop)) == (False, "waiting", False)
