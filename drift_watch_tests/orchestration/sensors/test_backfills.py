import dagster as dg
import pytest

from drift_watch import gated_asset
from drift_watch_tests.backfilling import backfilling, launching_instance
from drift_watch_tests.contracts.gate.checkout import Checkout, orders_of
from drift_watch_tests.small_shop import DAILY, day

pytestmark = pytest.mark.stories


def summary_of(parent, built):
    """In a run of its own, which the backfill asks for only when every day is there."""

    @dg.asset(deps=[parent])
    def summary() -> None:
        built.append("summary")

    return summary


def test_a_backfill_ends_without_its_held_day_and_succeeds_once_the_hold_is_over(shop):
    shop.instance, built = launching_instance(shop.folder), []
    shop.start(dg.Definitions([summary_of("staged", built)]), tables={"orders": {"hold": True}})
    shop.load(0, models=[])
    shop.load(1, models=[], euro="eur")

    with backfilling(shop, ["staged", "summary"], [day(0), day(1)]) as backfill:
        assert backfill.run() == "COMPLETED_FAILED"
        assert backfill.failed() == {("staged", day(1)), ("summary", None)}
        assert shop.built(2) == [("staged", day(0))]

        shop.answer("not_defect")
        shop.settle()
        assert (backfill.run(), backfill.failed()) == ("COMPLETED_SUCCESS", set())
        assert shop.built(3) == [("staged", day(1)), ("summary", None)]


def test_a_backfill_ends_without_its_quarantined_day_and_succeeds_once_it_is_released(tmp_path):
    with Checkout(tmp_path) as checkout:
        checkout.instance = launching_instance(tmp_path)
        dated = {"partitions_def": DAILY, "metadata": {"partition_expr": "day"}}

        @gated_asset(checkout.contract, retry_policy=dg.RetryPolicy(max_retries=2), **dated)
        def orders(context, staging):
            key = context.partition_key
            checkout.create(
                staging.table, orders_of(key, currency="eur" * (key == day(0)) or "EUR")
            )

        checkout.start(orders, summary_of("revenue", checkout.reads))
        with backfilling(checkout, ["orders", "revenue", "summary"], [day(0), day(1)]) as backfill:
            assert backfill.run() == "COMPLETED_FAILED"
            assert backfill.failed() == {("orders", day(0)), ("revenue", day(0)), ("summary", None)}
            assert (checkout.reads, len(checkout.batches())) == ([day(1)], 2)

            checkout.act("release", checkout.batches("held")[0].id)
            checkout.settle()
            assert (backfill.run(), backfill.failed()) == ("COMPLETED_SUCCESS", set())
            assert checkout.reads == [day(1), day(0), "summary"]
