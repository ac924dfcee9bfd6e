import json
from datetime import date, timedelta
from decimal import Decimal

import dagster as dg
import duckdb
import pandas as pd
import pytest

from drift_watch import DriftWatchError, gated_asset
from drift_watch.core.periods import now
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.gate import gatekeeper
from drift_watch.orchestration.loading.notices import notices
from drift_watch_tests.contracts.gate.checkout import FIELDS, ROWS, orders_of
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.small_shop import DAILY, day

GOOD = (10, "EUR", "USD")
RENAMED = [field.replace("amount_cents", "amount") for field in FIELDS]


@pytest.mark.parametrize(
    ("feed", "broken"),
    [
        ({"currency": "JPY"}, [("currency", "allowed_values", 5)]),
        ({"rows": 180_000}, [(None, "row_count", 180_000)]),
        ({"first": 0}, [("order_id", "unique", 10)]),
    ],
)
def test_a_bad_batch_is_held_whole_and_nothing_is_built_from_it(checkout, feed, broken):
    checkout.start().load(0)
    checkout.load(1, **feed)

    [held] = checkout.batches("held")
    assert checkout.broken() == broken
    assert (checkout.published(), checkout.reads) == ({day(0): GOOD}, [day(0)])
    assert checkout.built() == [("orders", day(0)), ("revenue", day(0))]
    assert checkout.sql(f"select count(*) from drift_watch_quarantine.{held.table}") == [
        (held.rows,)
    ]
    assert checkout.sql("select batch_table, rule_name from drift_watch_quarantine.violations") == [
        (held.table, broken[0][1])
    ]

    checkout.load(2)
    assert set(checkout.published()) == {day(0), day(2)}
    assert checkout.badge("orders", "contract") == "ERROR"


def test_a_bad_rerun_leaves_the_published_day_and_a_good_one_replaces_it(checkout):
    checkout.start().load(0)
    checkout.load(0, currency="eur", rows=20)
    assert checkout.published() == {day(0): GOOD}

    result = checkout.load(0, rows=4)
    assert checkout.published() == {day(0): (4, "EUR", "USD")}
    assert "own" in result.asset_materializations_for_node("orders")[0].metadata
    assert checkout.badge("orders", "contract") == "passed"
    with pytest.raises(DriftWatchError, match="replaced by a later one"):
        checkout.act("release", 2)


def test_retry_release_and_discard(checkout):
    checkout.start()
    for number in range(3):
        checkout.load(number, currency="eur")
    first, _, third = checkout.batches("held")
    assert "Found: 'eur'" in checkout.command("quarantine", "show", 1)

    assert checkout.act("retry", 1).state == "held"
    checkout.sql(f"update drift_watch_quarantine.{first.table} set currency = upper(currency)")
    assert [checkout.act(verb, n).state for verb, n in (("retry", 1), ("release", 2))] == [
        "published"
    ] * 2
    assert checkout.published() == {day(0): GOOD, day(1): (10, "USD", "eur")}
    assert checkout.built() == [("orders", day(0)), ("orders", day(1))]
    assert checkout.badge("orders", "contract") == "ERROR"

    checkout.act("discard", third.id)
    assert checkout.badge("orders", "contract") == "passed"
    assert (
        checkout.sql("select table_name from duckdb_tables() where table_name like 'batch%'") == []
    )
    assert "No batch is quarantined" in checkout.command("quarantine")
    listed = json.loads(checkout.command("quarantine", "--all", "--json"))["batches"]
    assert [[act["verb"] for act in b["acts"]] for b in listed] == [
        ["retry"] * 2,
        ["release"],
        ["discard"],
    ]


def test_rows_of_another_day_are_held_and_an_additive_column_is_added(checkout):
    checkout.start().load(0)
    saved(checkout.contract, *FIELDS, "{name: coupon}", table=ROWS, version="1.3.0")
    checkout.start().load(1, more=", 'SPRING' as coupon")
    assert checkout.sql("select count(coupon), count(*) from orders") == [(10, 20)]
    assert checkout.badge("orders", "contract") == "passed"

    checkout.start(checkout.gated(metadata={"partition_expr": "day + 1"})).load(2)
    assert checkout.broken() == [(None, "partition", 10)]


def test_an_unpartitioned_table_is_added_to_or_replaced(checkout):
    for append, first in ((True, 0), (True, 1), (True, 1), (False, 1)):
        checkout.start(checkout.gated(partitions_def=None, append=append)).feed = {"first": first}
        checkout.build("orders")
        checkout.reads += checkout.sql("select count(*) from orders")[0]
    assert checkout.reads == [10, 20, 20, 10]


@pytest.mark.parametrize("has_database", [True, False])
def test_a_frame_is_held_and_released_as_it_was(checkout, has_database, monkeypatch):
    monkeypatch.chdir(checkout.folder)

    def frame_of(key):
        frame = duckdb.sql(orders_of(key, **checkout.feed)).df()
        return frame.astype({"amount_cents": "Int32"}).set_index("order_id")

    @gated_asset(
        checkout.contract,
        partitions_def=DAILY,
        check_specs=[dg.AssetCheckSpec("own", asset="orders")],
    )
    def orders(context) -> pd.DataFrame:
        return dg.MaterializeResult(
            value=frame_of(context.partition_key),
            check_results=[dg.AssetCheckResult(passed=True, check_name="own")],
        )

    checkout.start(orders, **({} if has_database else {"database": None})).load(0)
    checkout.load(1, first=0)
    assert (checkout.broken(), checkout.reads) == ([("order_id", "unique", 10)], [day(0)])
    assert not (checkout.folder / "frames/orders" / day(1)).exists()

    assert checkout.act("release", 2).state == "published"
    released = checkout.definitions.load_asset_value("orders", partition_key=day(1))
    pd.testing.assert_frame_equal(released, frame_of(day(1)))


def test_a_version_2_batch_goes_to_its_own_table_and_is_held_at_the_old_one(checkout):
    second = saved(checkout.folder / "v2.yaml", *RENAMED, table=ROWS, version="2.0.0")
    checkout.start(checkout.gated(), checkout.gated("orders_v2", second), notice_days=10)
    checkout.load(0, amount="amount")
    checkout.build("orders_v2", partition=day(0))

    [held] = checkout.batches("held")
    ends = f"{now() + timedelta(10):%F}"
    assert f"the notice of checkout 1.2.0 to 2.0.0 ends on {ends}" in held.violations[0].message
    assert checkout.published("orders_v2") == {day(0): GOOD}
    [(notice, consumers)] = notices(wrapped_in(checkout.definitions))
    assert (str(notice.ends), consumers) == (ends, [("revenue", "team:finance", "exposed")])


def test_a_new_meaning_in_the_same_file_waits_for_the_notice(checkout, monkeypatch):
    checkout.start().load(0)
    gross = (field.replace("Without tax", "With tax") for field in FIELDS)
    saved(checkout.contract, *gross, table=ROWS, version="2.0.0")
    checkout.start()

    for number, checkout.version in enumerate((None, "2.0.0", "1.2.0"), start=1):
        checkout.load(number)
    assert [batch.partition for batch in checkout.batches("held")] == [day(1), day(2)]

    for days, state in ((29, "held"), (30, "published")):
        monkeypatch.setattr(gatekeeper, "now", lambda days=days: now() + timedelta(days))
        assert checkout.act("retry", 3).state == state


def test_a_breaking_edit_with_no_new_version_is_enforced_and_warns(checkout):
    checkout.start().load(0)
    saved(checkout.contract, *(f.replace("EUR", "JPY") for f in FIELDS), table=ROWS)
    checkout.start().load(1, currency="JPY")
    assert (len(checkout.published()), checkout.badge("orders", "contract")) == (2, "WARN")


def test_a_contracts_meanings_owners_and_sensitive_columns_feed_incidents(shop):
    fields = (
        "{name: amount, description: Excluding tax.}",
        "{name: currency, classification: pii}",
    )
    contract = saved(shop.folder / "c.yaml", *fields, top="team: {name: checkout}")
    shop.start(tables={"orders": {"contract": str(contract)}}).load(0, euro="zloty", factor=1.25)
    shop.settle()

    assert "checkout: is this a defect, or a real change?" in shop.note()
    assert "amount may contradict its documentation: “Excluding tax”" in shop.note()
    assert "zloty" not in shop.note()


def test_a_function_that_writes_nothing_fails_its_run(checkout):
    @gated_asset(checkout.contract)
    def orders(staging): ...

    with pytest.raises(dg.Failure, match="The asset did not create drift_watch_quarantine"):
        checkout.start(orders).build("orders")
    assert "No batch is quarantined" in checkout.command("quarantine")


def test_values_are_never_changed_to_fit_the_table(checkout):
    fields = (
        "{name: price, logicalType: number}",
        "{name: card, classification: pii}",
        "{name: note}",
    )
    saved(checkout.contract, *FIELDS, *fields)
    checkout.start().load(0, more=", 5 as price, 5 as card, null as note")
    checkout.load(1, more=", 0.4 as price, 5 as card, 'a' as note")
    assert checkout.sql("select distinct price, note from orders order by 1") == [
        (0.4, "a"),
        (5, None),
    ]

    for card in ("0.5", "4111111111111111"):
        result = checkout.load(2, more=f", 1 as price, {card} as card")
        assert checkout.broken() == [("card", "stored_type", 10)]
    assert "41111" not in str(result.all_events) + checkout.batches()[-1].model_dump_json()
    assert checkout.act("release", 4).state == "held"


@pytest.mark.parametrize("index", [[10, 20], "n"])
def test_a_released_frame_keeps_its_index_decimals_and_dates(checkout, index):
    exact = [Decimal("12345678901234567.89"), Decimal("1.00")]
    frame = pd.DataFrame({"n": [1, 1], "exact": exact, "on": [date(2026, 1, 1)] * 2})
    frame = frame.set_index("n", drop=False) if index == "n" else frame.set_axis(index)
    saved(checkout.contract, "{name: n, unique: true}", "{name: exact}", "{name: on}")

    @gated_asset(checkout.contract)
    def orders() -> pd.DataFrame:
        return frame

    checkout.start(orders).build("orders")
    assert checkout.broken() == [("n", "unique", 2)]
    checkout.act("release", 1)
    pd.testing.assert_frame_equal(checkout.definitions.load_asset_value("orders"), frame)


def test_a_sql_asset_hands_the_io_manager_nothing_and_is_loaded_through_it(checkout):
    class Tables(dg.IOManager):
        def handle_output(self, context, obj):
            raise TypeError("It takes only frames.")

        def load_input(self, context):
            return checkout.sql(f"select count(*) from {context.asset_key.path[-1]}")

    @dg.asset
    def reader(orders: list) -> None:
        checkout.reads += orders

    assets = [checkout.gated(partitions_def=None), reader]
    checkout.wrap(dg.Definitions(assets, resources={"io_manager": Tables()}), watch="orders")
    checkout.build("orders", "reader")
    assert checkout.reads == [(10,)]


def test_a_release_says_that_it_published_though_a_check_then_fails_its_run(checkout):
    @dg.asset_check(asset="orders")
    def own():
        raise ValueError("no connection")

    checkout.wrap(dg.Definitions([checkout.gated()], asset_checks=[own]), watch="orders")
    checkout.feed = {"currency": "eur"}
    checkout.build("orders", partition=day(0))

    with pytest.warns(UserWarning, match="was published, but its run then failed.*no connection"):
        assert checkout.act("release", 1).state == "published"


def test_a_frame_with_rows_of_another_partition_cannot_be_released(checkout):
    @gated_asset(checkout.contract, partitions_def=DAILY, metadata={"partition_expr": "day"})
    def orders():
        return duckdb.sql(orders_of(day(1))).df()

    checkout.start(orders).load(0)
    assert (checkout.act("release", 1).state, checkout.built()) == ("held", [])
