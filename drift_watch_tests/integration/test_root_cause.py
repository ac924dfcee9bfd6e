import json

import dagster as dg
import pytest

from drift_watch import DriftWatchError
from drift_watch.incidents.analysis.cause.explanation import from_the_data
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch_tests.small_shop import DAILY, FIRST, HISTORY, day, orders_sql

pytestmark = pytest.mark.stories

RATES = """select date '{first}' + d::int as day, c as currency
from range({days}) t(d), unnest({codes}) u(c)"""
PRICED = """with rows_in as (select * from staged)
select o.day, o.amount from rows_in as o
join rates as r on o.currency = r.currency and r.day = o.day"""


def with_rates(shop, version="1", sql=PRICED, **settings):
    """priced joins staged with rates, whose codes the test chooses."""
    if not hasattr(shop, "codes"):
        shop.codes = ["EUR", "USD"]
        shop.sql(
            f"create table rates as {RATES.format(first=FIRST, days=HISTORY, codes=shop.codes)}"
        )
        shop.sql(f"create table priced as {PRICED}")

    @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
    def rates(context) -> None:
        shop._replace(
            context, "rates", RATES.format(first=context.partition_key, days=1, codes=shop.codes)
        )

    @dg.asset(
        deps=["staged", "rates"],
        partitions_def=DAILY,
        code_version=version,
        metadata={"partition_expr": "day", "drift_watch/sql": sql},
    )
    def priced(context) -> None:
        shop._replace(context, "priced", PRICED + (" where amount < 110" if version == "2" else ""))

    return shop.start(dg.Definitions([rates, priced]), **settings)


def test_drift_seen_downstream_is_placed_at_its_unwatched_origin_and_fixed_there(shop):
    shop.start(watch="revenue")
    for number in (0, 1):
        shop.load(number, euro="eur")
        shop.settle()

    incident = shop.incident()
    assert (incident.table, incident.columns, len(incident.origin)) == ("orders", ["currency"], 2)
    assert [occurrence.asset for occurrence in incident.downstream] == ["revenue"] * 2
    assert "orders and staged have their usual volume and revenue is 30% short" in shop.note()
    assert shop.badge("revenue", "drift") == "ERROR"

    shop.answer("defect")
    shop.answer("restate", "revenue")
    for number in (0, 1):
        shop.load(number)
    shop.settle()
    assert shop.incident().state == "settled"
    shop.load(2, models=[])
    assert shop.settle() == []  # the origin is no longer read


def test_drift_upstream_that_cannot_reach_it_is_not_blamed(shop):
    shop.start(watch="counts")
    shop.load(0, euro="eur", models=[])
    shop.sql(f"insert into counts values ('{day(0)}', 20)")
    shop.instance.report_runless_asset_event(dg.AssetMaterialization("counts", partition=day(0)))
    shop.settle()

    assert shop.incident().table == "counts"


def test_a_documented_sale_is_not_blamed_on_the_table_above(shop):
    sale = {"name": "Sale", "from": day(0), "direction": "up", "percent": [100, 300]}
    shop.start(watch="staged", patterns=[sale]).load(0, rows=560)
    shop.settle()

    assert shop.incidents() == []


def test_an_incident_joins_one_that_is_later_found_upstream(shop):
    shop.start(watch="revenue", look_upstream=False).load(0, euro="eur")
    shop.settle()
    assert shop.incident().table == "revenue"

    shop.start(watch=["orders", "revenue"])
    config = {"ops": {"scope": {"config": {"table": "orders", "after": day(0)}}}}
    assert shop.daemon.launch("drift_watch_triage", config=config).success
    shop.settle()

    effect, cause = shop.incidents()
    assert (effect.state, effect.merged_into) == ("settled", cause.id)
    assert (cause.table, [s.asset for s in cause.downstream]) == ("orders", ["revenue"])
    with pytest.raises(DriftWatchError, match="now part of incident 2"):
        shop.answer("defect")


@pytest.mark.parametrize(
    "sql", [PRICED, PRICED.replace("from staged", "from staged where day >= $start and day < $end")]
)
def test_the_join_that_finds_no_match_is_named_with_the_value(shop, sql):
    with_rates(shop, sql=sql).load(0, models=["staged", "rates", "priced"], euro="eur")
    shop.settle()

    note = shop.note()
    assert "Its inner join on `currency` finds no row in rates for `eur`, and drops 30%." in note
    assert "No input was late" in note
    [origin] = json.loads(shop.command("explain", "priced", day(0), "--json"))["origins"]
    assert (origin["incident"], origin["path"]) == (1, ["orders", "staged", "priced"])
    assert origin["impact"]["rows"] == {"now": 140, "repaired": 200}
    assert "140 rows instead of 200" in shop.command("explain", "priced", day(0))


def test_a_join_that_multiplies_rows_is_named(shop):
    with_rates(shop, watch="priced", look_upstream=False, tables={"rates": {"mute": True}})
    shop.codes = ["EUR", "USD", "USD"]
    shop.load(0, models=["staged", "rates", "priced"])
    shop.settle()

    assert "priced has 70% too many rows, so the fault is in that step" in shop.note()
    assert "finds several rows in rates, and adds 70%." in shop.note()


def test_an_input_that_came_after_the_build_is_named(shop):
    with_rates(shop, watch="priced").load(0, models=["staged", "priced"])
    shop.build("rates", partition=day(0))
    shop.settle()

    assert shop.incident().table == "priced"
    assert "rates arrived only after it was built." in shop.note()


def test_a_new_code_version_is_mentioned(shop):
    with_rates(shop, watch="priced").load(0, models=["staged", "rates", "priced"])
    with_rates(shop, version="2", watch="priced").load(1, models=["staged", "rates", "priced"])
    shop.settle()

    incident, note = shop.incident(), shop.note()
    assert (incident.table, [change.asset for change in incident.cause.code_changes]) == (
        "priced",
        ["priced"],
    )
    assert "priced changed its code version at the same time, from `1` to `2`" in note
    assert "nothing unusual was found in rates and staged" in note
    assert "priced is 50% short, so the loss is in that step" in note


def test_explain_reads_the_data_where_there_is_no_incident(shop):
    shop.sql(f"delete from orders where day = '{day(-3)}'")
    shop.sql(f"insert into orders {orders_sql(day(-3), euro='eur')}")
    shop.wrap(shop.user_definitions(), watch="counts")
    shop.build("staged", "revenue", partition=day(-3))
    wrapped = wrapped_in(shop.definitions)

    with AssetSource(wrapped, shop.instance, None) as source:
        found, sound = (from_the_data(wrapped.project, source, "revenue", day(n)) for n in (-3, -2))
        with pytest.raises(DriftWatchError, match="revenue has no complete period 'March'"):
            from_the_data(wrapped.project, source, "revenue", "March")

    [origin] = found.origins
    assert (origin.table, origin.path) == ("orders", ("orders", "staged", "revenue"))
    assert [step.asset for step in origin.cause.steps] == ["revenue"]
    assert (sound.origins, sound.steady) == ([], ["revenue", "staged", "orders"])
    assert shop.incidents() == []


def test_a_busy_day_upstream_is_not_blamed_for_a_change_of_unit(shop):
    shop.start(watch="staged").load(0, models=["staged"], rows=400)
    shop.sql(f"update staged set amount = amount * 100 where day = '{day(0)}'")
    shop.settle()

    assert sorted((i.table, i.columns) for i in shop.incidents()) == [
        ("orders", []),
        ("staged", ["amount"]),
    ]
