"""A badge passes, and an incident settles, only on what has been read of the data as it is now."""

import shutil
import threading
from datetime import timedelta

import dagster as dg
import pytest

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import now
from drift_watch.incidents.review import consequence
from drift_watch.incidents.severity import severity_of
from drift_watch.orchestration import runs
from drift_watch_tests.small_shop import FIRST, Deployment, SmallShop, day, days_ago, orders_sql

pytestmark = pytest.mark.stories


class InterruptedShop(SmallShop):
    """Something can happen between a step's read and its write."""

    def __init__(self, folder):
        super().__init__(folder)
        self.meanwhile = {}

    def _replace(self, context, table, query):
        start, end = context.partition_time_window
        within = f"day >= '{start.date()}' and day < '{end.date()}'"
        self.sql(f"create or replace table next_{table} as from ({query}) where {within}")
        self.sql(f"delete from {table} where {within}")
        self.meanwhile.pop(table, lambda: None)()
        self.sql(f"insert into {table} from next_{table}")

    def in_another_run(self, work):
        def run():
            thread = threading.Thread(target=work)
            thread.start()
            thread.join()

        return run

    def crash(self, name, number):
        self.meanwhile[name] = lambda: 1 / 0
        with pytest.raises(ZeroDivisionError):
            self.build(name, partition=day(number))


@pytest.fixture
def shop(tmp_path):
    with InterruptedShop(tmp_path) as made:
        yield made.start()


def lose_store(site):
    for file in site.folder.glob("store.db*"):
        shutil.move(file, file.with_name(f"lost-{file.name}"))


def confirmed(shop, **fault):
    shop.load(0, **fault)
    shop.settle()
    shop.answer("defect")
    shop.answer("restate", "all")


def test_a_build_that_read_the_drift_and_ended_after_the_fix_is_still_affected(shop):
    confirmed(shop, euro="eur")
    shop.meanwhile["staged"] = shop.in_another_run(lambda: shop.load(0, models=()))
    shop.build("staged", "revenue", partition=day(0))
    shop.settle()
    assert [each.asset for each in shop.incident().to_rebuild] == ["staged", "revenue"]
    assert shop.badge("revenue", "exposure") == "ERROR"

    shop.build("staged", "revenue", partition=day(0))
    shop.settle()

    incident = shop.incident()
    assert incident.state == "settled"
    assert {v.asset: v.comparison.result for v in incident.latest_verifications} == {
        "staged": "passed",
        "revenue": "passed",
    }


def test_a_correct_rebuild_is_credited_though_its_input_was_replaced_before_it_was_read(shop):
    confirmed(shop, euro="eur")
    shop.load(0)
    shop.load(0, models=())
    shop.settle()

    assert shop.incident().state == "settled"


def test_a_rebuild_by_hand_that_is_still_wrong_settles_nothing(shop):
    confirmed(shop, euro="eur")
    shop.meanwhile["revenue"] = lambda: shop.sql("update next_revenue set amount = amount * 100")
    shop.load(0)
    shop.settle()

    assert [each.asset for each in shop.incident().to_rebuild] == ["revenue"]


def test_what_was_built_from_a_version_that_was_never_read_does_not_pass(shop):
    shop.load(0, euro="eur")
    shop.load(0, models=())
    shop.settle()
    assert (shop.incidents(), shop.badge("revenue", "exposure")) == ([], "WARN")

    shop.build("staged", "revenue", partition=day(0))
    shop.settle()

    assert shop.badge("revenue", "exposure") == "passed"


def test_a_rebuild_that_deletes_its_partition_and_fails_is_an_incident(shop):
    shop.load(0)
    shop.settle()
    shop.crash("orders", 0)
    shop.settle()
    assert (shop.badge("orders", "drift"), shop.incident().partition) == ("ERROR", day(0))


def test_a_dropped_table_withdraws_the_pass(shop):
    assert shop.badge("orders", "drift") == "passed"
    shop.sql("drop table orders")
    shop.tick_schedule()
    shop.settle()

    assert (shop.badge("orders", "drift"), shop.badge("revenue", "exposure")) == ("WARN", "WARN")


@pytest.mark.parametrize(("number", "extent"), [(0, "all 35"), (-30, "34 of 35")])
def test_a_step_that_replaces_the_table_with_its_partition_is_an_incident(shop, number, extent):
    shop.meanwhile["orders"] = lambda: shop.sql("delete from orders")
    shop.load(number)
    shop.settle()

    assert f"100% of rows are gone from {extent} days" in shop.note()


def test_an_early_partition_with_no_history_is_compared_with_its_last_version(shop):
    shop.feed = {"euro": "eur"}
    shop.build("orders", partition=(FIRST + timedelta(1)).isoformat())
    shop.settle()
    assert shop.incident().columns == ["currency"]

    shop.feed = {}
    shop.build("orders", partition=(FIRST + timedelta(1)).isoformat())
    shop.settle()

    assert shop.incident().state == "settled"


def test_a_corrected_answer_has_the_days_in_between_evaluated_again(shop):
    shop.load(0, factor=1.19)
    shop.settle()
    assert severity_of(shop.incident()).level == "high"
    shop.answer("not_defect")
    shop.load(1, factor=1.19)
    shop.settle()
    with pytest.raises(DriftWatchError, match="was answered not-defect, so no report needs"):
        shop.answer("restate", "revenue")

    said = consequence(shop.answer("defect"))
    shop.settle()

    assert said.startswith("It replaces the answer not-defect. It reopens the incident.")
    assert [each.period.key for each in shop.incident().origin] == [day(0), day(1)]
    shop.answer("restate", "all")
    for number, state in enumerate(["confirmed", "settled"]):
        shop.load(number)
        shop.settle()
        assert shop.incident().state == state
    with pytest.raises(DriftWatchError, match="is settled, and the answer not-defect would not"):
        shop.answer("not_defect")


def test_a_second_fault_while_the_triage_waits_is_added_to_the_first(shop):
    held = []
    for fault in ({"euro": "eur"}, {"dollar": "usd"}):
        shop.load(0, **fault)
        for _ in range(3):
            for request in shop.daemon.tick("drift_watch"):
                if request.job_name == runs.TRIAGE_JOB:
                    held.append(request)
                else:
                    shop.daemon.execute(request, "drift_watch")
    for request in held:
        shop.daemon.execute(request, "drift_watch")
    shop.settle()

    assert {finding.value for finding in shop.incident().findings} == {"eur", "usd"}


@pytest.mark.parametrize("is_source_fixed", [False, True])
def test_a_lost_store_opens_its_unsettled_incidents_again(shop, is_source_fixed):
    confirmed(shop, euro="eur")
    shop.load(1)
    if is_source_fixed:
        shop.load(0, models=())
    shop.settle()
    lose_store(shop)
    shop.start()

    incident = shop.incident()
    assert (incident.partition, incident.is_origin_fixed) == (day(0), is_source_fixed)
    assert shop.badge("revenue", "exposure") == "ERROR"
    shop.answer("defect")
    shop.answer("restate", "all")
    shop.load(0)
    shop.settle()
    assert shop.incident().state == "settled"


def test_time_in_dagster_s_queue_does_not_make_a_run_lost(shop):
    run = shop.instance.add_run(dg.DagsterRun(runs.PROFILE_JOB))
    shop.instance.report_dagster_event(dg.DagsterEvent("PIPELINE_START", run.job_name), run.run_id)
    record = shop.instance.get_run_record_by_id(run.run_id)

    assert runs.why_lost(shop.instance, record, now() - timedelta(hours=3)) is None


@pytest.mark.parametrize(
    ("time", "store_lost"), [("null", None), ("'1970-01-01'", "before"), ("'2099-12-31'", "after")]
)
def test_rows_with_a_null_or_implausible_time_are_an_incident_until_they_are_gone(
    tmp_path, time, store_lost
):
    @dg.asset
    def orders() -> None: ...

    def start():
        lose_store(site)
        tables = {"orders": {"time_column": "day"}}
        site.wrap(dg.Definitions([orders]), watch="orders", tables=tables)
        site.settle()

    with Deployment(tmp_path) as site:
        site.sql(f"create table orders as {orders_sql(days_ago(20), 19)}")
        start()
        site.sql(f"insert into orders select {time}, 'usd', -1 from range(50000)")
        site.sql(f"insert into orders {orders_sql(days_ago(1))}")
        site.build("orders")
        (start if store_lost == "before" else site.settle)()
        assert "50,000 more rows have a null or implausible day" in site.note()
        if store_lost == "after":
            start()
            assert site.badge("orders", "drift") == "ERROR"

        site.sql("delete from orders where amount < 0")
        site.build("orders")
        site.settle()

        assert (site.incident().state, site.badge("orders", "drift")) == ("settled", "passed")


def test_good_loads_do_not_settle_a_defect_by_diluting_it(tmp_path):
    def load(rows, bad=0):
        currency = f"case when i < {bad} then 'eur' when i % 10 < 3 then 'EUR' else 'USD' end"
        site.sql(f"insert into orders select {currency} from range({rows}) t(i)")
        site.instance.report_runless_asset_event(dg.AssetMaterialization("orders"))
        site.settle()

    with Deployment(tmp_path) as site:
        site.sql("create table orders (currency varchar)")
        site.wrap(dg.Definitions([dg.AssetSpec("orders")]), watch="orders").settle()
        for _ in range(8):
            load(100)
        load(100, bad=30)
        site.answer("defect")
        for rows in (2000, 20_000, 20_000):
            load(rows)
        assert site.incidents()[0].state == "confirmed"

        site.sql("update orders set currency = upper(currency)")
        load(0)

        assert site.incidents()[0].state == "settled"
