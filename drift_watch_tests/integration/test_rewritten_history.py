"""Builds that replace whole tables: one cause is one incident, and a healthy build is none."""

from unittest.mock import patch

import dagster as dg
import pytest

from drift_watch.incidents.severity import severity_of
from drift_watch_tests import rebuilt_shop
from drift_watch_tests.rebuilt_shop import MODELS, RebuiltShop
from drift_watch_tests.small_shop import days_ago

pytestmark = pytest.mark.stories

CUSTOMERS = """select customer, min(ordered_at) as first_ordered_at, max(ordered_at) as last_at,
    count(*) as lifetime_orders, sum(amount) as lifetime_spend,
    if(count(*) > 1, 'returning', 'new') as kind from orders group by customer"""


@pytest.fixture
def shop(tmp_path):
    with RebuiltShop(tmp_path) as made:
        yield made


def green(shop):
    badges = (("orders", "drift"), ("raw_orders", "drift"), ("revenue", "exposure"))
    return {shop.badge(*badge) for badge in badges} == {"passed"}


def test_an_edit_that_drops_rows_is_one_incident_that_quotes_it_and_ends_with_its_revert(shop):
    shop.start().edit("orders", MODELS["orders"] + "\nwhere o.order_id % 100 >= 29").load(
        1
    ).nightly()

    incident, note = shop.incident(), shop.note()
    assert (incident.table, severity_of(incident).level) == ("orders", "high")
    assert "29% of rows are gone from all 31 days" in note
    assert "orders was edited" in note
    assert "+ where o.order_id % 100 >= 29" in note
    [(before,)] = shop.sql(f"select sum(amount) from raw_orders where ordered_at < '{days_ago(1)}'")
    [(after,)] = shop.sql(f"select sum(total) from revenue where day < '{days_ago(1)}'")
    assert f"is {after:,.0f}, against {before:,.0f} before (29% lower)" in note
    assert len([d for d in shop.decisions() if d.decision == "scope"]) < 10
    assert shop.finish().state == "confirmed"

    shop.edit("orders", MODELS["orders"]).nightly()

    assert shop.incident().state == "settled"
    assert green(shop)


def test_one_answer_accepts_an_intended_edit_for_all_periods(shop):
    shop.start().edit(
        "stg_orders", MODELS["stg_orders"].replace("amount", "amount * 1.01 as amount")
    )
    shop.nightly()
    incident = shop.incident()
    assert (incident.table, incident.columns) == ("stg_orders", ["amount"])
    assert "That can change amount." in shop.note()

    shop.answer("not_defect")
    shop.load(1).nightly()

    assert shop.incident().state == "settled"
    assert green(shop)


def test_a_fault_that_comes_with_an_accepted_change_is_an_incident_of_its_own(tmp_path):
    with RebuiltShop(tmp_path, history=12) as shop:
        shop.start(watch=["raw_orders", "orders"]).sql(
            "update raw_orders set amount = amount * 1.01"
        )
        shop.tick_schedule()
        shop.settle()
        shop.answer("not_defect")
        shop.models["stg_orders"] = MODELS["stg_orders"].replace("amount", "amount * 100 as amount")
        shop.nightly()

        assert [each.state for each in shop.incidents()] == ["settled", "waiting"]


def test_an_accepted_change_to_a_lookup_table_does_not_excuse_a_later_day(shop):
    shop.start().sql("delete from products where sku in ('SKU-0', 'SKU-4', 'SKU-5', 'SKU-6')")
    shop.nightly()
    shop.answer("not_defect")
    shop.models["orders"] += f" where ordered_at < '{days_ago(1)}' or order_id % 100 < 67"
    shop.load(1).nightly()

    assert [each.table for each in shop.incidents()] == ["products", "orders"]


def test_once_a_purge_is_accepted_the_next_opens_nothing_in_any_table(shop):
    def purge(days):
        shop.sql(f"delete from raw_orders where ordered_at < '{days_ago(days)}'")

    shop.start().load(1).nightly()
    purge(28)
    shop.nightly()
    shop.answer("not_defect")
    purge(22)
    shop.tick_schedule()
    shop.settle()
    shop.nightly()

    assert shop.incident().state == "settled"
    assert green(shop)


def test_an_edit_below_the_watched_tables_is_seen_in_the_report_and_fixed_by_its_revert(shop):
    shop.start(watch=["raw_orders"])
    shop.edit("orders", MODELS["orders"] + " where amount > 10").nightly()
    assert (shop.incident().table, shop.badge("revenue", "exposure")) == ("orders", "ERROR")
    shop.finish()

    shop.edit("orders", MODELS["orders"]).nightly()

    assert shop.incident().state == "settled"


@pytest.mark.parametrize("watch", [["raw_orders", "products", "orders"], ["orders"]])
def test_a_renamed_category_is_one_incident_at_its_table_and_stays_settled(shop, watch):
    shop.start(watch=watch).sql("update products set type = 'drink' where type = 'beverage'")
    shop.load(1).nightly()

    incident = shop.incident()
    assert (incident.table, incident.columns) == ("products", ["type"])
    assert "`beverage` became `drink` in 25% of rows" in shop.note()
    assert severity_of(incident).level == "high"
    shop.finish()
    shop.sql("update products set type = 'beverage' where type = 'drink'")
    for _ in range(2):
        shop.nightly()
        assert shop.incident().state == "settled"


def test_a_duplicated_product_is_one_incident_that_names_the_join_and_the_failed_check(shop):
    @dg.asset_check(asset="orders", name="unique_order_id")
    def unique():
        [(repeats,)] = shop.sql("select count(*) - count(distinct order_id) from orders")
        return dg.AssetCheckResult(passed=not repeats)

    shop.checks = [unique]
    shop.start().sql("insert into products values ('SKU-3', 'food')")
    shop.load(1).nightly()

    incident, note = shop.incident(), shop.note()
    assert (incident.table, incident.columns) == ("products", ["sku"])
    assert "orders joins on that key" in note
    assert "join products as p on p.sku = o.sku" in note
    assert "unique_order_id on orders" in note
    assert len([each for each in incident.downstream if each.asset == "orders"]) >= 31


def test_a_check_that_last_ran_before_the_edit_is_no_evidence_of_it(tmp_path):
    @dg.asset_check(asset="orders")
    def always_fails():
        return dg.AssetCheckResult(passed=False)

    with RebuiltShop(tmp_path, history=12) as shop:
        shop.checks = [always_fails]
        shop.start().edit("orders", MODELS["orders"] + " where amount > 10")
        job = shop.definitions.resolve_implicit_global_asset_job_def()
        without_checks = {
            "asset_selection": {dg.AssetKey("orders")},
            "asset_check_selection": set(),
        }
        job.get_subset(**without_checks).execute_in_process(instance=shop.instance)
        shop.settle()

        assert "orders was edited" in shop.note()
        assert "always_fails" not in shop.note()


def test_rows_deleted_from_an_unwatched_source_are_traced_to_it_through_a_view(shop):
    shop.views = {"stg_orders"}
    shop.start(watch=["orders"]).sql("delete from raw_orders where order_id % 10 = 0")
    shop.nightly()

    assert shop.incident().table == "raw_orders"
    assert {shop.incident().effects[name].basis for name in ("orders", "revenue")} == {"revision"}


def test_half_of_a_day_is_blamed_on_the_source_and_closes_itself_when_the_rest_comes(shop):
    shop.views = {"stg_orders"}
    shop.start(watch=["raw_orders", "stg_orders", "orders"]).load(1, "order_id % 2 = 0")
    shop.tick_schedule()
    shop.nightly()
    assert (shop.incident().table, shop.incident().state) == ("raw_orders", "waiting")

    shop.load(1, "order_id % 2 = 1").tick_schedule()
    shop.settle()
    assert shop.incident().state == "open"  # the report still has half of the day
    shop.nightly()

    assert (shop.incident().state, shop.incident().reviews) == ("settled", [])
    assert green(shop)


def test_a_late_day_closes_itself_though_rows_that_tie_are_numbered_otherwise(shop):
    numbered = "select *, row_number() over (order by ordered_at::date) as n from ({})"
    shop.models["orders"] = numbered.format(MODELS["orders"])
    shop.start().load(1, "order_id % 2 = 0").nightly()
    shop.load(1, "order_id % 2 = 1")
    shop.models["orders"] = shop.models["orders"].replace("::date", "::date, amount")  # as it may
    shop.nightly()

    assert shop.incident().state == "settled"


def test_a_build_before_the_rows_are_due_opens_nothing(tmp_path):
    with RebuiltShop(tmp_path) as shop:
        shop.models["revenue"] = f"from ({MODELS['revenue']}) where day < '{days_ago(0)}'"
        shop.start(watch=["raw_orders", "stg_orders", "orders"]).nightly()
        shop.tick_schedule()
        shop.load(1).nightly()

        assert shop.incidents() == []


def test_the_first_build_that_completes_a_day_is_no_correction(tmp_path):
    with RebuiltShop(tmp_path, history=8) as shop:
        shop.load(2).load(1, "order_id % 20 > 0").replace_all()
        shop.deploy().load(1, "order_id % 20 = 0").nightly()

        assert (shop.incidents(), shop.corrections()) == ([], [])


def test_healthy_builds_with_lifetime_totals_late_rows_and_reworded_sql_open_and_log_nothing(shop):
    shop.models["customers"] = CUSTOMERS
    shop.sql(f"delete from raw_orders where ordered_at >= '{days_ago(3)}' and order_id % 20 = 0")
    shop.start(watch=["raw_orders", "orders", "customers"], reports=["revenue", "customers"])
    shop.edit("orders", f"with joined as ({MODELS['orders'].upper()}) select * from joined")
    shop.sql("insert into products values ('SKU-99', 'food')")
    shop.load(3, "order_id % 20 = 0").load(1).nightly()

    assert (shop.incidents(), shop.corrections()) == ([], [])
    assert shop.badge("customers", "drift") == "passed"


def test_a_rewrite_is_one_correction_and_a_second_is_found_while_the_first_is_followed(shop):
    shop.start().edit("orders", MODELS["orders"] + "\nwhere o.amount < 18").nightly()
    assert len(shop.corrections()) == 1
    shop.answer("defect")
    shop.answer("no_restate", "revenue")
    shop.edit("orders", MODELS["orders"]).build("stg_orders", "orders")
    shop.settle()

    shop.edit("orders", MODELS["orders"] + "\nwhere o.order_id % 25 > 0")
    shop.build("stg_orders", "orders")
    shop.settle()

    assert any(
        "% of rows are gone" in f.sentence and "4." in f.sentence
        for f in shop.incidents()[-1].findings
    )


def test_a_report_that_is_itself_edited_gets_its_figures_before_and_after(shop):
    shop.start()
    [(before,)] = shop.sql("select sum(total) from revenue")

    shop.edit("revenue", MODELS["revenue"].replace("sum(amount)", "sum(amount) * 2")).nightly()

    assert shop.incident().table == "revenue"
    assert f"is {2 * before:,.0f}, against {before:,.0f} before (100% higher)" in shop.note()


def test_an_edit_that_moves_customers_between_days_is_one_incident_through_to_its_revert(tmp_path):
    few_are_new = "update raw_orders set customer = hash(order_id, 5) % (order_id // 500 - 1300)"
    with RebuiltShop(tmp_path, history=40) as shop:
        shop.sql(few_are_new)
        shop.sql("create table people as select i as customer from range(3000) t(i)")
        shop.models["customers"] = f"from people left join ({CUSTOMERS}) using (customer)"
        shop.replace_all()
        shop.settings = {"watch": ["orders", "customers"]}
        shop.deploy().nightly()

        shop.edit("orders", MODELS["orders"] + "\nwhere hash(o.order_id) % 100 >= 29").nightly()
        assert shop.finish().table == "orders"

        shop.edit("orders", MODELS["orders"]).nightly()
        assert shop.incident().state == "settled"


def test_customers_that_an_edit_leaves_with_no_order_are_in_its_incident(shop):
    shop.sql("update raw_orders set customer = order_id // 3")
    shop.sql("create table people as select distinct customer from raw_orders")
    shop.models["customers"] = f"from people left join ({CUSTOMERS}) using (customer)"
    shop.start(watch=["orders", "customers"])

    shop.edit("orders", MODELS["orders"] + "\nwhere o.customer % 10 >= 3").nightly()

    assert shop.incident().table == "orders"
    assert "undated rows" in {each.period.key for each in shop.incident().downstream}


SHIFTED = MODELS["stg_orders"].replace("ordered_at", "ordered_at + interval 2 hour as ordered_at")


@pytest.mark.parametrize("factor", [100, 1.19])
@pytest.mark.parametrize("shift", ["accepted", "open", "in the same build"])
def test_times_that_move_within_their_days_do_not_account_for_other_amounts(shop, shift, factor):
    shop.start(watch=["raw_orders", "orders"]).edit("stg_orders", SHIFTED)
    if shift != "in the same build":
        shop.nightly()
    if shift == "accepted":
        shop.answer("not_defect")

    shop.sql("delete from raw_orders where order_id = 996001")
    scaled = MODELS["orders"].replace("o.*", f"o.* replace (o.amount * {factor} as amount)")
    shop.edit("orders", scaled).nightly()

    found = sorted((each.table, each.columns) for each in shop.incidents())
    assert found == [("orders", ["amount"]), ("stg_orders", ["ordered_at"])]


def test_a_day_that_was_missing_from_the_start_is_not_fixed_by_being_emptied_again(shop):
    empty_it = f"delete from raw_orders where ordered_at::date = '{days_ago(7)}'"
    shop.sql(empty_it)
    shop.start(watch=["raw_orders"]).sql("delete from raw_orders where order_id = 996001")
    shop.load(7, "order_id % 2 = 0").nightly()
    shop.finish()

    shop.sql(empty_it)
    shop.nightly()
    assert shop.incident().state == "confirmed"


BY_PRODUCT = "select sku, sum(amount) as total from orders group by sku"
TIMED = {name: {"time_column": "ordered_at"} for name in ("raw_orders", "orders")}


@pytest.mark.parametrize(
    ("watched", "edited"),
    [(["by_product"], "by_product"), ([], "by_product"), ([], "stg_orders")],
    ids=["watched", "unwatched", "edited upstream"],
)
def test_an_edit_that_moves_a_report_with_no_time_column_is_found_and_ends_with_its_revert(
    shop, watched, edited
):
    shop.models["by_product"] = BY_PRODUCT
    shop.start(watch=["raw_orders", *watched], reports=["by_product"], tables=TIMED)
    good = shop.models[edited]
    bad = good.replace("(amount)", "(amount * 0.85)").replace(
        ", amount", ", amount * 0.85 as amount"
    )

    shop.edit(edited, bad).nightly()
    assert f"{edited} was edited" in shop.note()
    assert shop.badge("by_product", "exposure") != "passed"
    assert shop.finish().state == "confirmed"

    shop.load(1).nightly()  # which makes up for some of what the totals lack
    assert shop.finish().state == "confirmed"

    shop.edit(edited, good).nightly()
    assert shop.incident().state == "settled"
    assert shop.badge("by_product", "exposure") == "passed"


def test_totals_that_grow_back_to_their_former_size_do_not_undo_an_edit(shop):
    shop.sql(f"delete from raw_orders where ordered_at >= '{days_ago(3)}'")
    shop.models["by_product"] = BY_PRODUCT
    shop.replace_all()
    shop.settings = {"watch": ["products"], "reports": ["by_product"], "tables": TIMED}
    shop.deploy().nightly()
    shop.edit("by_product", BY_PRODUCT.replace("(amount)", "(amount * 0.85)")).nightly()
    shop.finish()

    shop.load(3).load(2).nightly()
    assert shop.finish().state == "confirmed"


@pytest.mark.parametrize("factor", [2, 0.5])
def test_a_harmless_edit_that_came_with_a_fault_at_the_source_does_not_outlast_it(shop, factor):
    shop.models["by_product"] = BY_PRODUCT
    shop.start(watch=["raw_orders"], reports=["by_product"], tables=TIMED)
    shop.sql(f"update raw_orders set amount = amount * {factor}")
    shop.edit("by_product", BY_PRODUCT.replace("sum(amount)", "round(sum(amount), 2)")).nightly()
    shop.finish()

    shop.sql(f"update raw_orders set amount = amount / {factor}")
    shop.nightly()
    assert shop.incident().state == "settled"


def test_an_edit_that_shows_in_a_watched_table_and_an_undated_report_is_one_incident(shop):
    shop.models["by_product"] = BY_PRODUCT
    shop.start(watch=["raw_orders", "orders"], reports=["by_product"], tables=TIMED)

    shop.edit("orders", MODELS["orders"] + "\nwhere o.order_id % 100 >= 29").nightly()
    assert shop.finish().table == "orders"

    shop.edit("orders", MODELS["orders"]).load(1).nightly()
    assert shop.incident().state == "settled"


def test_an_unwatched_report_with_no_time_column_may_change_as_it_likes_unless_edited(shop):
    latest = "ordered_at::date = (select max(ordered_at)::date from orders) and amount > 23.5"
    shop.models["by_product"] = BY_PRODUCT.replace("group by", f"where {latest} group by")
    shop.start(watch=["raw_orders"], reports=["by_product"], tables=TIMED)
    shop.edit("orders", MODELS["orders"].replace("p.type", "upper(p.type) as type"))
    shop.load(1).nightly()

    assert shop.incidents() == []


def test_an_edit_is_found_in_an_undated_report_that_it_comes_through_to_later(shop):
    shop.models["by_product"] = BY_PRODUCT
    shop.start(watch=["raw_orders"], reports=["by_product"], tables=TIMED)
    shop.edit("stg_orders", MODELS["stg_orders"].replace("amount", "amount * 0.8 as amount"))
    shop.build("stg_orders")
    shop.build("by_product")
    shop.settle()
    assert shop.incidents() == []

    shop.nightly()
    assert shop.incident().table == "stg_orders"


def test_a_new_day_whose_columns_no_longer_add_up_belongs_with_the_revision(shop):
    parts = "select o.*, p.type, o.sku[5:]::int + o.customer % 7 as fee, o.amount + fee as gross"
    shop.models["orders"] = MODELS["orders"].replace("select o.*, p.type", parts)
    shop.start().edit("orders", shop.models["orders"].replace("+ fee as", "+ 1.3 * fee as"))

    shop.load(1).nightly()

    assert any(finding.others for finding in shop.incident().findings)
    assert len(shop.incidents()) == 1


def test_keys_that_were_never_seen_name_the_join_that_looks_them_up(shop):
    shop.sql("insert into products select 'SKU-' || i, 'food' from range(12, 400) t(i)")
    shop.sql("update raw_orders set sku = 'SKU-' || hash(order_id) % 400")
    with patch.object(rebuilt_shop, "SKUS", "400"):
        shop.start()
    with patch.object(rebuilt_shop, "SKUS", "if(i % 4 = 0, 999, 400)"):
        shop.load(1).nightly()

    note = shop.note()
    assert (shop.incident().table, shop.incident().columns) == ("raw_orders", ["sku"])
    assert "orders joins on that key, and may find no match for the new values." in note
    assert "join products as p on p.sku = o.sku" in note
