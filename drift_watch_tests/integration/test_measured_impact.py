import re

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource

from drift_watch import DriftWatchError
from drift_watch_tests.small_shop import DAILY, FIRST, HISTORY, day, orders_sql

pytestmark = pytest.mark.stories

TAKINGS = """select day, sum(amount) as eur from known
where day >= $start and day < $end group by 1"""
SHARE = "select day, amount / (select sum(amount) from known) as share from known where day = $d"


def totals(shop, model, measure):
    [difference] = shop.incident().impact.effects[model].differences
    return difference.measures[measure].now, difference.measures[measure].repaired


def test_a_unit_factor_is_undone_on_the_drifted_day_alone(shop):
    shop.start().load(0, factor=100)
    shop.settle()

    a_day = 200 * 109.5
    assert totals(shop, "revenue", "amount") == (100 * a_day, a_day)
    assert totals(shop, "monthly", "eur") == (104 * a_day, 5 * a_day)
    assert (
        "revenue, 5 February: amount is 2,190,000 instead of 21,900 (100 times too high)."
        in shop.note()
    )
    assert "estimated with this correction: amount divided by 100." in shop.note()
    assert "counts" not in shop.incident().impact.effects


def test_replayed_rows_are_removed_and_what_does_not_change_says_so(shop):
    rows = (
        "select date '{}' + d::int as day, d * 1000 + i as id from range({}) a(d), range(200) b(i)"
    )
    shop.sql(f"create table events as {rows.format(FIRST, HISTORY)}")

    def model(name, sql):
        return dg.AssetSpec(name, deps=["events"], metadata={"drift_watch/sql": sql})

    @dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
    def events() -> None:
        sent = rows.format(day(0), 1)
        shop.sql(f"insert into events {sent} union all {sent} where i < 50")

    @dg.asset(deps=["events"])
    def scores() -> None: ...

    models = [
        model("seen", "select count(*) as events from events"),
        model("unique", "select count(distinct id) as events from events"),
    ]
    shop.wrap(dg.Definitions([events, scores, *models]), watch="events").settle()
    shop.build("events", partition=day(0))
    shop.settle()

    note = shop.note()
    assert "seen: there are 7,250 events instead of 7,200 (0.7% too many)." in note
    assert "Checked and unchanged: unique." in note
    why = "it is written in Python, and only SQL can be run again"
    assert f"Impact unknown for scores, because {why}." in note


def test_sql_that_is_written_inside_python_is_measured(shop):
    shop.sql("create table takings as select day, sum(amount) as total from orders group by 1")

    @dg.asset(deps=["orders"], partitions_def=DAILY, metadata={"partition_expr": "day"})
    def takings(context, duckdb: DuckDBResource) -> None:
        rows = f"from orders where day = '{context.partition_key}'"
        with duckdb.get_connection() as db:
            db.execute("delete from takings where day = ?", [context.partition_key])
            db.execute(f"insert into takings select day, sum(amount) as total {rows} group by 1")

    resources = {"duckdb": DuckDBResource(database=str(shop.database))}
    shop.start(dg.Definitions([takings], resources=resources)).load(0, factor=100)
    shop.settle()

    assert totals(shop, "takings", "total") == (100 * 200 * 109.5, 200 * 109.5)


def test_a_model_is_not_called_unchanged_while_some_drift_has_no_repair(shop):
    query = "select day, sum(amount) as total from orders group by 1"
    shop.sql(f"create table takings as {query}")
    shop.start(dg.Definitions([shop._model("takings", "orders", DAILY, query)]))
    shop.load(0, euro="eur", factor=1.25)
    shop.settle()

    effect = shop.incident().impact.effects["takings"]
    assert (
        effect.not_measured == "part of the drift has no known repair, and may change the numbers"
    )


def test_a_person_can_give_the_repair(shop):
    shop.start().load(0, factor=1.25)
    shop.settle()
    assert "For a closer figure, say how the values of amount should be corrected." in shop.note()
    with pytest.raises(DriftWatchError, match="is about amount, not currency"):
        shop.command("impact", "orders.currency", "--incident", 1, "--repair", "1")

    for mistake, message in (("amont / 2", "Did you mean 'amount'"), ("sum(amount)", "each row")):
        with pytest.raises(DriftWatchError, match=message):
            shop.command("impact", "amount", "--incident", 1, "--repair", mistake)

    config = {"incident": 1, "column": "amount", "expression": "halv(amount)"}
    assert shop.daemon.launch(
        "drift_watch_repair", config={"ops": {"repair": {"config": config}}}
    ).success
    shop.settle()
    assert shop.incident().impact.effects["revenue"].not_measured

    shop.command("impact", "orders.amount", "--incident", 1, "--repair", "amount / 1.25")
    shop.settle()
    assert "revenue, 5 February: amount is 27,375 instead of 21,900 (25% too high)." in shop.note()

    shop.load(0)
    shop.settle()
    assert (
        "revenue, 5 February: amount was 27,375, restated to 21,900." in shop.note()
    )  # though it is mended now


def test_a_report_that_dates_its_rows_otherwise_is_not_called_unchanged(shop):
    query = "select day + 3 as day, sum(amount) as due from revenue group by 1"
    shop.sql(f"create table dues as {query}")
    shop.start(dg.Definitions([shop._model("dues", "revenue", DAILY, query)]), reports=["dues"])
    shop.load(0, euro="eur")
    shop.settle()

    now, repaired = totals(shop, "dues", "due")
    assert repaired - now == 6360


def test_sql_that_takes_its_partitions_key_or_edges_is_measured_and_other_parameters_are_not(shop):
    models = {
        "known": ("orders", "select * from orders where currency = 'EUR' and day = $day"),
        "takings": ("known", TAKINGS),
        "running": ("known", "select max(day) as day, sum(amount) as eur from known"),
        "share": ("known", SHARE),
        "counted": ("orders", "select day, len(currency) as size from orders where day = $d"),
        "chosen": ("orders", "select day, amount from orders where currency = $code"),
    }
    for name, (_, query) in models.items():
        unbound = re.sub(r"(\w+) [<>=]+ [$]\w+", "true", query)
        shop.sql(f"create table {name} as {unbound}")
    assets = [shop._model(name, parent, DAILY, query) for name, (parent, query) in models.items()]
    shop.start(dg.Definitions(assets), reports=["counted"])
    for number in (0, 1):
        shop.load(number, euro="eur")
    shop.settle()

    effects = shop.incident().impact.effects
    [(repaired,)] = shop.sql(
        f"select sum(amount) from ({orders_sql(day(0))}) where currency = 'EUR'"
    )
    assert [(d.period.key, d.measures["eur"].repaired) for d in effects["takings"].changed] == [
        (day(0), repaired),
        (day(1), repaired),
    ]
    assert (
        effects["running"].not_measured == "running reads known, which is partitioned differently"
    )
    assert effects["share"].not_measured == "share reads known, which is partitioned differently"
    assert "other partitions may differ" in effects["counted"].not_measured
    assert effects["chosen"].not_measured == "its SQL takes parameters whose values are not known"


def test_nothing_is_called_unchanged_when_the_origin_was_fixed_before_it_was_measured(shop):
    shop.start().load(0, euro="eur")
    while not shop.incidents():
        for request in shop.daemon.tick("drift_watch"):
            shop.daemon.execute(request, "drift_watch")
    shop.sql("update orders set currency = upper(currency)")
    shop.settle()

    assert "Checked and unchanged" not in shop.note()
    assert "the repair changes nothing in orders" in shop.note()
