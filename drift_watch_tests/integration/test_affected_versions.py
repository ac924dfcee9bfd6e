"""A table that is first watched during an incident, so that none of its versions is healthy."""

import pytest

from drift_watch_tests.integration.edits import (
    MARKUP,
    SECOND_FILTER,
    TAX,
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


def watched_during(shop, fault, watch=("raw_orders", "products")):
    """With an incident that reaches orders, which is watched only after that."""
    shop.start(watch=[*watch], reports=[])
    fault(shop, True)
    shop.nightly()
    shop.settings["watch"].append("orders")
    return shop.deploy()


def repeated_key(shop, is_wrong):
    if is_wrong:
        shop.sql("insert into products from products where sku = 'SKU-1'")
    else:
        shop.sql("create or replace table products as select distinct * from products")


def lost_rows(shop, is_wrong):
    if is_wrong:
        shop.sql("create table lost as from raw_orders where order_id % 100 < 14")
        shop.sql("delete from raw_orders where order_id % 100 < 14")
    else:
        shop.sql("insert into raw_orders from lost")


def other_unit(shop, is_wrong):
    shop.sql(f"update raw_orders set amount = amount {'*' if is_wrong else '/'} 128")


def fix_the_source_under(shop, second, fault, **watch):
    """Both incidents are confirmed, and only the edit is left."""
    edit(watched_during(shop, fault, **watch), *second).nightly()
    shop.answer("defect", incident=1)
    shop.answer("defect", incident=2)
    fault(shop, False)
    shop.nightly()


@pytest.mark.parametrize(("second", "said"), [(SECOND_FILTER, "14% of rows"), (TAX, "19% above")])
def test_an_edit_is_found_in_a_table_that_was_first_watched_during_an_incident(shop, second, said):
    shop.start(watch=["raw_orders", "products"], reports=[])
    shop.sql("update products set type = 'drink' where type = 'beverage'")
    shop.nightly()
    shop.settings["watch"].append("orders")
    shop.deploy()

    edit(shop, *second).nightly()
    assert [each.table for each in shop.incidents()] == ["products", "orders"]
    assert said in shop.note(2).replace(".0%", "%")

    shop.answer("defect", incident=1)
    shop.answer("defect", incident=2)
    shop.sql("update products set type = 'beverage' where type = 'drink'")
    revert(shop, *second).load(1).nightly()
    assert states(shop) == ["settled", "settled"]


@pytest.mark.parametrize("order", [(1, 2), (2, 1)], ids=["source first", "edit first"])
@pytest.mark.parametrize(
    ("fault", "second", "said"),
    [
        (repeated_key, SECOND_FILTER, "14% of rows"),
        (lost_rows, SECOND_FILTER, "14% of rows"),
        (lost_rows, TAX, "19% above"),
        (other_unit, TAX, "19% above"),
    ],
    ids=["fan-out", "rows", "rows hide amounts", "amounts"],
)
def test_an_edit_is_found_in_what_the_incident_reaches_too(shop, fault, second, said, order):
    edit(watched_during(shop, fault), *second).nightly()
    assert [each.table for each in shop.incidents()][1:] == ["orders"]
    assert said in shop.note(2).replace(".0%", "%")
    shop.answer("defect", incident=1)
    shop.answer("defect", incident=2)
    fixes = {1: lambda: fault(shop, False), 2: lambda: revert(shop, *second)}

    fixes[order[0]]()
    shop.nightly()
    assert len(states(shop)) == 2
    assert states(shop)[order[1] - 1] == "confirmed"
    assert shop.badge("orders", "exposure") != "passed" or shop.badge("orders", "drift") != "passed"

    fixes[order[1]]()
    shop.load(1).nightly()
    assert states(shop) == ["settled", "settled"]


@pytest.mark.parametrize("fault", [repeated_key, lost_rows])
@pytest.mark.parametrize("is_in_one_build", [True, False])
def test_a_harmless_edit_is_not_blamed_for_the_fix_of_such_a_table(shop, fault, is_in_one_build):
    harmless = ("orders", "p.sku = o.sku", "p.sku = o.sku and o.order_id > 0")
    edit(watched_during(shop, fault), *harmless).answer("defect")
    if not is_in_one_build:
        shop.nightly()

    fault(shop, False)
    shop.load(1).nightly()

    assert states(shop) == ["settled"]


def test_a_day_that_goes_wrong_in_the_build_that_fixes_both_is_found(shop):
    edit(watched_during(shop, repeated_key, watch=["products"]), *SECOND_FILTER).nightly()
    repeated_key(revert(shop, *SECOND_FILTER), False)

    shop.sql(f"update raw_orders set amount = amount * 100 where ordered_at >= '{days_ago(2)}'")
    shop.nightly()

    assert shop.badge("orders", "drift") != "passed"
    assert any(each.findings_in("orders", "amount") for each in shop.incidents())


def test_a_third_cause_after_the_first_fix_has_an_incident_that_ends_with_its_revert(shop):
    fix_the_source_under(shop, TAX, lost_rows)

    edit(shop, "orders", "* 1.19", "* 119").nightly()
    assert states(shop) == ["settled", "confirmed", "open"]

    shop.answer("defect", incident=3)
    edit(shop, "orders", "* 119", "* 1.19").nightly()
    assert states(shop) == ["settled", "confirmed", "settled"]

    revert(shop, *TAX).nightly()
    assert states(shop) == ["settled"] * 3


def test_two_edits_end_with_one_revert(shop):
    fix_the_source_under(shop, TAX, lost_rows)
    edit(shop, "orders", "* 1.19", "* 119").nightly()
    shop.answer("defect", incident=3)

    shop.edit("orders", MODELS["orders"]).nightly()

    assert states(shop) == ["settled"] * 3


def test_a_third_cause_is_not_accepted_with_the_edit(shop):
    fix_the_source_under(shop, TAX, lost_rows)
    edit(shop, "orders", "* 1.19", "* 119").nightly()

    shop.answer("not_defect", incident=2)
    shop.settle()

    assert states(shop) == ["settled", "settled", "open"]
    assert shop.badge("orders", "drift") != "passed"


def test_a_third_cause_is_found_in_a_report_that_is_not_watched(shop):
    shop.start(watch=["raw_orders", "products"], reports=[])
    lost_rows(shop, True)
    shop.nightly()
    shop.settings["reports"] = ["revenue"]
    edit(shop.deploy(), *MARKUP).nightly()
    confirm(shop, 2)
    lost_rows(shop, False)
    shop.nightly()

    edit(shop, "revenue", "* 1.05", "* 105").nightly()

    assert [each.table for each in shop.incidents()] == ["raw_orders", "revenue", "revenue"]


def test_the_revert_does_not_end_a_later_change_to_all_history(shop):
    fix_the_source_under(shop, SECOND_FILTER, repeated_key, watch=["products"])
    shop.sql("update raw_orders set amount = amount * 100")
    shop.nightly()

    revert(shop, *SECOND_FILTER).nightly()

    assert shop.badge("orders", "drift") != "passed"
    assert any(i.findings_in("orders", "amount") for i in shop.incidents() if i.state != "settled")


def test_the_revert_ends_the_incident_though_a_harmless_edit_stays(shop):
    fix_the_source_under(shop, TAX, lost_rows)
    edit(shop, "stg_orders", "from raw_orders", "from raw_orders where order_id > 0").nightly()

    revert(shop, *TAX).nightly()

    assert states(shop) == ["settled", "settled"]


def test_a_revert_that_changes_no_rows_ends_the_incident(shop):
    workaround = ("orders", "join products as p", "join (select distinct * from products) as p")
    fix_the_source_under(shop, workaround, repeated_key)

    revert(shop, *workaround).nightly()

    assert states(shop) == ["settled", "settled"]
