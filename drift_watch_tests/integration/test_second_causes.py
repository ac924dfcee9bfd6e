"""A second cause, while an incident is open: an answer accepts only what its note has shown."""

import pytest

from drift_watch.monitoring.records import PROFILES
from drift_watch_tests.integration.edits import (
    FILTER,
    MARKUP,
    SECOND_FILTER,
    TAX,
    TAX_IN_STAGING,
    confirm,
    edit,
    revert,
    states,
)
from drift_watch_tests.rebuilt_shop import MODELS, RebuiltShop
from drift_watch_tests.small_shop import days_ago

pytestmark = pytest.mark.stories


@pytest.fixture
def shop(tmp_path):
    with RebuiltShop(tmp_path, history=12) as made:
        yield made


@pytest.mark.parametrize(
    ("second", "said"),
    [(TAX, "19% above"), (MARKUP, "5% above"), (SECOND_FILTER, "14% of rows are gone")],
    ids=["another column", "the same total", "the same rows"],
)
def test_a_later_edit_is_not_accepted_with_the_first_and_ends_with_its_revert(shop, second, said):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *second).nightly()

    assert [each.table for each in shop.incidents()] == ["stg_orders", second[0]]
    assert said in shop.note(2).replace(".0%", "%")
    assert f"{second[0]} was edited" in shop.note(2)
    assert "stg_orders was edited" not in shop.note(2)

    shop.answer("not_defect")
    shop.settle()
    assert states(shop) == ["settled", "waiting"]
    assert shop.badge("revenue", "exposure") == "ERROR"

    confirm(shop, 2)
    revert(shop, *second).nightly()
    assert states(shop) == ["settled", "settled"]
    assert shop.badge("revenue", "exposure") == "passed"


def test_a_second_edit_can_be_fixed_before_the_first(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *MARKUP).nightly()
    confirm(shop, 2)

    revert(shop, *MARKUP).nightly()

    assert states(shop) == ["waiting", "settled"]


def test_two_edits_to_one_model_are_two_incidents_and_the_first_can_be_fixed_alone(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *TAX_IN_STAGING).nightly()
    confirm(shop, 1)

    revert(shop, *FILTER).nightly()

    assert states(shop) == ["settled", "waiting"]


def test_missing_rows_do_not_hide_a_later_fault_in_a_source_that_is_not_watched(shop):
    edit(shop.start(watch=["orders"]), *FILTER).nightly()

    shop.sql("update raw_orders set amount = amount * 1.19")
    shop.nightly()

    found = [(each.table, each.columns) for each in shop.incidents()]
    assert found == [("stg_orders", []), ("orders", ["amount"])]


@pytest.mark.parametrize(
    ("first", "then"),
    [
        (FILTER, "delete from raw_orders where order_id % 7 = 0"),
        (TAX, "update raw_orders set amount = amount * 100"),
        (TAX, "update raw_orders set amount = amount * 1.04"),
    ],
    ids=["rows", "amounts", "a few percent"],
)
def test_an_edit_does_not_hide_a_later_fault_in_the_same_figures(shop, first, then):
    edit(shop.start(watch=["orders"]), *first).nightly()
    shop.sql(then)
    shop.nightly()

    shop.answer("not_defect")
    shop.settle()

    assert states(shop) == ["settled", "waiting"]
    assert shop.badge("revenue", "exposure") == "ERROR"


def test_missing_rows_do_not_hide_a_further_edit_to_a_column_that_is_revised_already(shop):
    doubled = ("stg_orders", ", amount", ", amount * 2 as amount")
    shop.models["orders"] = MODELS["orders"].replace("o.*", "o.ordered_at, o.amount")
    edit(shop.start(watch=["raw_orders", "orders"]), *doubled).nightly()

    edit(edit(shop, *FILTER), "orders", "o.amount", "o.amount * 1.19 as amount").nightly()

    assert any(later.findings_in("orders", "amount") for later in shop.incidents()[1:])


@pytest.mark.parametrize("second", [TAX, TAX_IN_STAGING], ids=["another model", "the same model"])
def test_a_third_edit_is_not_taken_into_the_second(shop, second):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *second).nightly()

    edit(shop, second[0], "* 1.19", "* 119").nightly()

    assert [each.table for each in shop.incidents()] == ["stg_orders", second[0], second[0]]


@pytest.mark.parametrize("factor", ["1.9", "0.01"])
def test_a_third_edit_to_one_figure_is_not_taken_for_the_fix_of_the_first(shop, factor):
    edit(shop.start(watch=["raw_orders", "orders"]), *TAX).nightly()
    edit(shop, "orders", "* 1.19", "* 1.5").nightly()

    edit(shop, "orders", "* 1.5", f"* {factor}").nightly()

    assert [each.table for each in shop.incidents()] == ["orders"] * 3


def test_the_fix_of_the_first_edit_opens_nothing_when_it_reaches_a_report_late(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *MARKUP).nightly()

    revert(shop, *FILTER).build("stg_orders")
    for models in (["revenue"], ["orders", "revenue"]):
        shop.build(*models)
        shop.settle()

    assert [each.table for each in shop.incidents()] == ["stg_orders", "revenue"]


def test_a_revert_that_is_not_built_is_not_blamed_for_an_edit_that_is_deployed_with_it(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *TAX_IN_STAGING).nightly()
    shop.build("stg_orders")

    shop.models["stg_orders"] = MODELS["stg_orders"]
    edit(shop, *TAX).build("orders", "revenue")
    shop.settle()

    assert [each.table for each in shop.incidents()] == ["stg_orders", "orders"]


def test_a_fault_in_a_source_is_not_taken_into_a_second_edit(shop):
    edit(shop.start(watch=["orders"]), *FILTER).nightly()
    edit(shop, *TAX).nightly()

    shop.sql("update raw_orders set amount = amount * 100")
    shop.nightly()

    assert states(shop) == ["waiting"] * 3


def test_a_filtered_oldest_day_that_changes_again_is_not_taken_to_have_expired(shop):
    edit(shop.start(watch=["orders"]), *FILTER).nightly()

    shop.sql(f"update raw_orders set amount = amount * 100 where ordered_at < '{days_ago(13)}'")
    shop.nightly()

    oldest = shop.store.fetch(PROFILES.get, asset="orders", period=str(days_ago(14)))
    assert oldest.revised == {None, "amount"}


def test_a_filter_that_catches_a_few_more_rows_is_still_one_incident(shop):
    edit(
        shop.start(watch=["orders"]),
        "stg_orders",
        "raw_orders",
        "raw_orders where customer % 3 > 0",
    )
    shop.nightly()

    shop.sql("update raw_orders set customer = 0 where order_id % 50 = 0")
    shop.nightly()

    assert shop.incident().table == "stg_orders"


@pytest.mark.parametrize("order", [(1, 2), (2, 1)])
def test_a_second_edit_that_is_called_a_defect_after_all_ends_with_its_revert(shop, order):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    edit(shop, *MARKUP).nightly()
    for number in order:
        shop.answer("not_defect", incident=number)
        shop.settle()
    confirm(shop, 2)

    revert(shop, *MARKUP).nightly()

    assert states(shop) == ["settled", "settled"]


def test_the_impact_of_a_second_edit_leaves_the_first_out(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()

    edit(shop, *MARKUP).nightly()

    totals = [d.measures["total"] for d in shop.incidents()[1].effects["revenue"].differences]
    assert totals
    assert [each.now / each.repaired for each in totals] == pytest.approx([1.05] * len(totals))


def test_an_edit_that_meets_a_known_fault_on_its_way_down_is_an_incident_of_its_own(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).build("stg_orders", "orders")
    shop.settle()

    edit(shop, *MARKUP).nightly()

    assert [each.table for each in shop.incidents()] == ["stg_orders", "revenue"]


def test_two_edits_in_one_build_are_both_quoted_in_the_note(shop):
    edit(edit(shop.start(watch=["raw_orders", "orders"]), *FILTER), *TAX).nightly()

    assert shop.incident().table == "stg_orders"
    assert "The logic also changed in orders." in shop.note()
    assert "+ select o.* replace (o.amount * 1.19 as amount)" in shop.note()


@pytest.mark.parametrize("watch", [["raw_orders", "orders"], ["raw_orders"]])
def test_an_edit_stays_in_the_note_when_it_alone_is_reverted(shop, watch):
    edit(edit(shop.start(watch=watch), *FILTER), *TAX).nightly()

    revert(shop, *TAX).load(1).nightly()

    assert "+ select o.* replace (o.amount * 1.19 as amount)" in shop.note()


def test_a_fix_of_a_part_and_a_harmless_edit_open_nothing_more(shop):
    edit(shop.start(watch=["raw_orders", "orders"]), *FILTER).nightly()
    shop.edit("revenue", MODELS["revenue"].replace("sum(amount)", "round(sum(amount), 2)"))
    shop.load(1).nightly()

    edit(shop, "stg_orders", ">= 29", ">= 10").nightly()

    assert shop.incident().table == "stg_orders"
    assert "order_id % 100 >= 10" in shop.note()
