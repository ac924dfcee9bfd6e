from datetime import UTC, datetime, timedelta

import dagster as dg
import pytest

from drift_watch.core import periods
from drift_watch.core.state import tasks
from drift_watch.monitoring.records import PROFILES
from drift_watch_tests.small_shop import DAILY, day, orders_sql

pytestmark = pytest.mark.stories


class Clock(datetime):
    moment = None

    @classmethod
    def now(cls, tz=None):
        cls.moment += timedelta(milliseconds=1)
        return cls.moment


@pytest.fixture
def late(shop, monkeypatch):
    """Each night's load brings 80% of the day before, and the rest over the next three nights."""
    monkeypatch.setattr(periods, "datetime", Clock)

    def load(night, share=1.0, catching_up=0):
        Clock.moment = datetime.fromisoformat(day(night + 1)).replace(hour=2, tzinfo=UTC)
        for age, rows in enumerate((round(160 * share), 20 + catching_up, 10, 10)):
            if night - age >= 0:
                shop.sql(f"insert into orders {orders_sql(day(night - age), rows=rows)}")
        with shop.store.write() as tx:
            tasks.enqueue(tx, tasks.Task(kind="profile", asset="orders", partition=day(night)))
        shop.settle()

    Clock.moment = datetime.fromisoformat(day(0)).replace(hour=2, tzinfo=UTC)
    shop.start(tables={"orders": {"late_hours": 73}})
    for night in range(7):
        load(night)
    return load


def test_late_rows_raise_no_alert_but_a_real_loss_is_found_at_once(shop, late):
    assert shop.incidents() == []

    late(7, share=0.69)

    assert (
        shop.incident().findings[0].sentence
        == "rows: 110 so far, which is 31% below the expected 160."
    )


def test_a_finding_that_late_rows_cure_withdraws_itself(shop, late):
    late(7, share=0.5)
    assert shop.incident().state == "open"

    late(8, catching_up=80)

    assert (shop.incident().state, shop.incident().is_withdrawn) == ("settled", True)


def test_a_repaired_partition_replaces_its_profile(shop):
    shop.start()
    for number, rows in ((0, 10), (0, 200), (1, 200)):
        shop.load(number, models=[], rows=rows)
        shop.settle()

    with shop.store.read() as tx:
        [repaired] = [run for run in PROFILES.find(tx) if run.period.key == day(0)]
    assert (repaired.profile.rows, repaired.evaluation.status, repaired.set_aside) == (
        200,
        "steady",
        (),
    )


def test_no_value_of_a_sensitive_column_is_stored_for_it_or_for_what_derives_from_it(
    shop, monkeypatch
):
    monkeypatch.setenv("DRIFT_WATCH_HASH_KEY", "a long secret")
    sql = "select day, lower(currency) as code from staged"
    shop.sql(f"create table renamed as {sql}")

    @dg.asset(
        deps=["staged"],
        partitions_def=DAILY,
        metadata={"partition_expr": "day", "drift_watch/sql": sql},
    )
    def renamed(context) -> None:
        shop._replace(context, "renamed", sql)

    shop.start(
        dg.Definitions([renamed]), tables={"orders": {"columns": {"currency": {"sensitive": True}}}}
    )
    shop.load(0, models=["staged", "renamed"], euro="XAU")
    runs = shop.settle()

    assert [r.comparison.result for r in shop.incident().rechecks] == ["failed", "failed"]
    stored = b"".join(path.read_bytes() for path in shop.folder.glob("store.db*")).decode("latin-1")
    logged = "".join(str(shop.instance.all_logs(run.run_id)) for run in runs)
    assert not any(text in stored + logged for text in ("XAU", "xau", "a long secret"))


def test_a_muted_column_opens_no_incident(shop):
    shop.start(tables={"orders": {"columns": {"currency": {"mute": True}}}}).load(0, euro="eur")
    shop.settle()
    assert shop.incidents() == []
