from datetime import timedelta

import dagster as dg
import pytest

from drift_watch.core.errors import DriftWatchError
from drift_watch.incidents.rendering import badges
from drift_watch_tests.small_shop import DAILY, day

pytestmark = pytest.mark.stories


def owners(shop):
    return [pending.owner for pending in shop.incident().pending_reviews]


def copy_of(shop, parent, name="other", factor=lambda: 1):
    """An asset whose logic cannot be read."""
    shop.sql(f"create table if not exists {name} as select day, amount from {parent}")

    @dg.asset(name=name, deps=[parent], partitions_def=DAILY, metadata={"partition_expr": "day"})
    def copy(context) -> None:
        shop._replace(context, name, f"select day, amount * {factor()} from {parent}")

    return dg.Definitions([copy])


def test_drift_that_outlasts_its_supposed_cause_gets_an_incident_of_its_own(shop):
    shop.start(copy_of(shop, "orders", factor=lambda: 100), watch=["orders", "other"])
    shop.load(0, models=["other"], euro="eur")
    shop.settle()
    assert len(shop.incidents()) == 1

    shop.load(0, models=["other"])
    shop.settle()
    assert [(i.table, i.state) for i in shop.incidents()] == [
        ("orders", "settled"),
        ("other", "open"),
    ]


def test_drift_that_is_fixed_before_its_triage_is_still_traced(shop):
    shop.start().load(0, euro="eur")
    shop.daemon.execute(*shop.daemon.tick("drift_watch"), "drift_watch")
    shop.load(0, models=[])
    for request in sorted(shop.daemon.tick("drift_watch"), key=lambda r: r.job_name):
        shop.daemon.execute(request, "drift_watch")
    shop.settle()

    assert shop.incident().is_origin_fixed
    assert owners(shop) == ["platform", "finance"]


def test_a_report_first_built_in_the_fixing_run_asks_nobody(shop):
    shop.start().load(0, models=["staged"], euro="eur")
    shop.settle()
    shop.load(0)
    shop.settle()

    assert (shop.incident().state, shop.incident().asked) == ("settled", None)


def test_a_loss_on_a_sale_day_is_fixed_by_the_sale(shop):
    sale = {"name": "Sale", "from": day(0), "direction": "up", "percent": [100, 300]}
    shop.start(patterns=[sale])
    for rows in (130, 560):
        shop.load(0, models=[], rows=rows)
        shop.settle()

    assert shop.incident().state == "settled"


def test_what_a_person_found_is_not_fixed_by_rebuilding_the_same_data(shop):
    shop.sql(f"update orders set amount = amount * 2 where day >= '{day(-25)}'")
    named = {"table": "orders", "before": day(-30), "after": day(-2)}
    shop.start().daemon.launch("drift_watch_triage", config={"ops": {"scope": {"config": named}}})
    shop.load(-2, models=[], factor=2)
    shop.settle()

    assert shop.incident().state == "open"


def test_a_declined_report_that_passes_the_drift_on_reopens_the_incident(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    shop.load(0, models=["staged"])
    shop.settle()
    shop.answer("defect")
    assert shop.answer("no_restate", "revenue").state == "settled"

    shop.build("monthly", partition="2025-02-01")
    shop.settle()
    assert owners(shop) == ["board"]


def test_more_drift_published_into_the_same_month_asks_its_owner_again(shop):
    shop.start()
    for number in (0, 1):
        shop.load(number, euro="eur")
        shop.build("monthly", partition="2025-02-01")
        shop.settle()
        assert "board" in owners(shop)
        shop.answer("no_restate", "monthly")


def test_assets_may_come_and_go_during_an_incident(shop):
    shop.start(copy_of(shop, "staged")).load(0, models=["staged", "other"], euro="eur")
    shop.settle()

    shop.start(copy_of(shop, "staged", "newcomer"), reports={"newcomer": {"owner": "sales"}})
    shop.build("newcomer", partition=day(0))
    shop.settle()

    assert shop.badge("newcomer", "exposure") == "ERROR"
    assert owners(shop) == ["platform", "sales"]


def test_a_backfill_in_any_order_is_one_incident(shop):
    shop.start()
    for number in (0, 2, 1):
        shop.load(number, models=[], factor=100)
        shop.settle()

    assert len(shop.incident().origin) == 3


def test_a_partition_built_while_profiling_fails_is_evaluated_afterwards(shop):
    shop.start().start(database=shop.folder / "typo.duckdb").load(-3, euro="eur")
    shop.settle()
    assert "typo.duckdb does not exist" in shop.evaluation("orders", "drift").description

    shop.start().daemon.launch("drift_watch_profile")
    shop.settle()
    assert shop.incident().partition == day(-3)


def test_a_pass_is_withdrawn_when_the_sensor_fails_or_a_profile_waits_too_long(shop, monkeypatch):
    shop.start().load(0)
    monkeypatch.setattr(badges, "PENDING_LIMIT", timedelta())
    shop.daemon.tick("drift_watch")
    assert shop.evaluation("orders", "drift").description.startswith("Not checked since")

    shop.wrap(shop.user_definitions(), watch="counts", store=f"sqlite:///{shop.database}/store")
    with pytest.raises(DriftWatchError):
        shop.daemon.tick("drift_watch")
    assert shop.badge("counts", "drift") == "WARN"
