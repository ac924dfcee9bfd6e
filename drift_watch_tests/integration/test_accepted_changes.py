"""A change that was accepted beforehand opens no incident, and anything beyond it does."""

import json

import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.integration.edits import (
    FILTER,
    TAX,
    TAX_IN_STAGING,
    accept,
    edit,
    propose,
    revert,
)
from drift_watch_tests.rebuilt_shop import RebuiltShop

pytestmark = pytest.mark.stories

TO_CENTS = ("stg_orders", ", amount", ", amount / 100 as amount")
TO_MEALS = ("orders", "p.type", "replace(p.type, 'food', 'meal') as type")


@pytest.fixture
def shop(tmp_path):
    with RebuiltShop(tmp_path, history=14) as made:
        yield made


def test_it_is_audited_and_logged_and_pages_nobody_but_only_once(shop, monkeypatch):
    said = accept(shop.start(), monkeypatch, *TAX_IN_STAGING)
    assert said["accepted"]["tables"] == ["orders", "revenue"]
    shop.nightly()  # a build with the old SQL does not use it up

    edit(shop, *TAX_IN_STAGING).load(1).nightly()

    assert shop.incidents() == []
    assert shop.badge("orders", "drift") == "passed"
    [correction] = shop.corrections()
    assert (correction.asset, correction.how, correction.name) == ("revenue", "accepted", "finance")
    entries = json.loads(shop.command("audit", "show", "accepted", "--json"))["records"]
    assert [(e["table"], len(e["periods"])) for e in entries] == [
        (None, 0),
        ("orders", 15),
        ("revenue", 15),
    ]
    assert "Every action follows" in shop.command("audit", "replay", "all")

    revert(shop, *TAX_IN_STAGING).nightly()

    assert shop.incident().table == "stg_orders"


def test_a_filter_in_a_table_with_no_periods_is_accepted_too(shop, monkeypatch):
    shop.models["by_product"] = "select sku, sum(amount) as total from orders group by sku"
    times = {name: {"time_column": "ordered_at"} for name in ("raw_orders", "orders")}
    shop.start(reports=["by_product"], tables=times)
    accept(shop, monkeypatch, *FILTER)

    edit(shop, *FILTER).nightly()

    assert shop.incidents() == []


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (TAX, "update raw_orders set amount = amount * 1.02"),
        (TAX, "delete from raw_orders where order_id % 50 = 0"),
        (TO_CENTS, "update raw_orders set amount = amount * 0.6"),
        (TO_MEALS, "update products set type = 'UNKNOWN' where type = 'food'"),
    ],
    ids=["in the same column", "in the rows", "beside a far larger change", "with another value"],
)
def test_a_fault_in_the_same_build_opens_an_incident(shop, monkeypatch, change, fault):
    accept(shop.start(watch=["orders"]), monkeypatch, *change)
    shop.sql(fault)

    edit(shop, *change).nightly()

    assert any(each.state != "settled" for each in shop.incidents())
    assert "orders" not in shop.command("audit", "show", "accepted").partition("revised")[2]


def test_other_sql_with_the_same_figures_is_not_what_was_accepted(shop, monkeypatch):
    accept(shop.start(), monkeypatch, *TAX)

    edit(shop, "orders", "o.*", "o.* replace (o.amount * 1.191 as amount)").nightly()

    assert shop.incident().table == "orders"


def test_deployed_sql_is_compared_though_its_values_are_not_stored(shop, monkeypatch):
    dated = " where ordered_at > '2020-01-01'"
    shop.models["stg_orders"] += dated
    shop.start()

    def edited(*change):
        return propose(shop, monkeypatch, *change)["edited"]

    assert edited("revenue", "select ", "SELECT\n") == {}
    assert edited("revenue", "'food'", "'toys'") == {
        "revenue": {"rows": True, "columns": {"total": "changed"}}
    }
    assert edited("stg_orders", "2020-", "2026-")["stg_orders"]["rows"]
    with pytest.raises(DriftWatchError, match="breaks a model"):
        accept(shop, monkeypatch, "stg_orders", ", amount", "")
