"""Edits that reach a report in periods which have no healthy version to be compared with."""

import pytest

from drift_watch_tests import small_shop
from drift_watch_tests.integration.edits import confirm, edit, states
from drift_watch_tests.rebuilt_shop import RebuiltShop, orders_of
from drift_watch_tests.small_shop import SmallShop, day

pytestmark = pytest.mark.stories

WORKAROUND = ("staged", "currency", "upper(currency) as currency")
TRIPLED = ("staged", "amount", "amount * 3 as amount")
TRIPLED_IN_MONTHLY = ("monthly", "sum(amount)", "sum(amount) * 3")


class EditedShop(SmallShop):
    settings = None

    def edit(self, model, old, new):
        *rest, query = small_shop.MODELS[model]
        small_shop.MODELS[model] = (*rest, query.replace(old, new))
        self.start(**self.settings or {})

    def revert(self, model, old, new):
        self.edit(model, new, old)

    def publish(self, number, **feed):
        self.load(number, **feed)
        self.build("monthly", partition="2025-02-01")
        self.settle()

    def rebuild(self, number):
        self.build("staged", "revenue", partition=day(number))
        self.build("monthly", partition="2025-02-01")
        self.settle()

    def reports(self):
        return [self.badge(name, "exposure") for name in ("revenue", "monthly")]


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.setattr(small_shop, "MODELS", dict(small_shop.MODELS))
    with EditedShop(tmp_path) as shop:
        shop.start().publish(0)
        yield shop


@pytest.fixture
def broken(shop):
    shop.publish(1, euro="eur")
    confirm(shop, 1)
    shop.settle()
    return shop


@pytest.mark.parametrize("bad", [TRIPLED, TRIPLED_IN_MONTHLY])
@pytest.mark.parametrize("comes_with_the_fix", [False, True])
def test_an_incident_does_not_settle_on_what_a_bad_edit_built(broken, bad, comes_with_the_fix):
    broken.edit(*bad)
    if not comes_with_the_fix:
        broken.edit(*WORKAROUND)
        broken.rebuild(1)
    broken.publish(1)
    assert (states(broken), broken.badge("monthly", "exposure")) == (["confirmed"], "ERROR")
    assert f"{bad[0]} has changed its figures. Undo the edit" in broken.note()

    broken.revert(*bad)
    broken.rebuild(1)
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


def test_a_workaround_that_changes_no_right_figure_lets_it_settle(broken):
    broken.edit(*WORKAROUND)
    broken.rebuild(1)
    broken.publish(1)
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


@pytest.mark.parametrize("intended", [TRIPLED, TRIPLED_IN_MONTHLY])
def test_an_intended_edit_is_accepted_once_with_the_restatement(broken, intended):
    broken.edit(*intended)
    broken.publish(1)
    assert "restate with --accept" in broken.note()
    broken.command("restate", 1, "--name", "on call", "--accept")
    broken.settle()
    broken.publish(2)
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


@pytest.fixture
def twice_broken(broken):
    """The edit holds the first incident's day, and has its own incident from the next day on."""
    broken.edit(*TRIPLED)
    broken.publish(1)
    broken.publish(2)
    assert [each.table for each in broken.incidents()] == ["orders", "staged"]
    return broken


def test_accepting_the_edit_in_its_own_incident_releases_the_first(twice_broken):
    twice_broken.answer("not_defect", incident=2)
    twice_broken.settle()
    assert (states(twice_broken), twice_broken.reports()) == (["settled"] * 2, ["passed"] * 2)


def test_after_its_revert_each_day_that_it_built_must_be_built_again(twice_broken):
    confirm(twice_broken, 2)
    twice_broken.revert(*TRIPLED)
    twice_broken.rebuild(2)
    assert (states(twice_broken)[0], twice_broken.reports()) == ("confirmed", ["ERROR"] * 2)
    twice_broken.rebuild(1)
    assert (states(twice_broken), twice_broken.reports()) == (["settled"] * 2, ["passed"] * 2)


def test_an_accepted_edit_does_not_excuse_the_next_one_to_that_model(shop):
    shop.edit("revenue", "day, amount", "day, amount * 2 as amount")
    shop.publish(1)
    shop.publish(2, euro="eur")
    shop.answer("not_defect")
    confirm(shop, 2)
    shop.settle()
    shop.edit("revenue", "amount * 2", "amount * 20")
    shop.publish(2)
    assert (states(shop), shop.reports()) == (["settled", "confirmed"], ["ERROR", "ERROR"])


def test_an_edit_that_changes_rows_but_no_total_is_no_fix(broken):
    broken.edit("monthly", "::date as day", "::date + 1 as day")
    broken.publish(1)
    assert (states(broken), broken.badge("monthly", "exposure")) == (["confirmed"], "ERROR")


def test_a_bad_edit_is_found_in_the_first_new_partition_of_an_unwatched_report(shop):
    shop.edit(*TRIPLED)
    shop.publish(1)
    shop.publish(2)
    assert (shop.incident().table, shop.reports()) == ("staged", ["ERROR", "ERROR"])
    assert "+ select day, currency, amount * 3 as amount from orders" in shop.note()

    confirm(shop, 1)
    shop.revert(*TRIPLED)
    shop.rebuild(1)
    assert states(shop) == ["confirmed"]
    shop.rebuild(2)
    assert (states(shop), shop.reports()) == (["settled"], ["passed", "passed"])


def test_an_accepted_edit_is_not_asked_about_again(shop):
    shop.edit(*TRIPLED)
    shop.publish(1)
    shop.answer("not_defect")
    shop.publish(2)
    assert (states(shop), shop.reports()) == (["settled"], ["passed", "passed"])


def test_a_bad_edit_is_found_in_one_old_partition_that_was_built_again(shop):
    shop.edit("revenue", "day, amount", "day, amount * 3 as amount")
    shop.rebuild(0)
    assert (shop.incident().table, shop.reports()) == ("revenue", ["ERROR", "ERROR"])


def test_an_edit_is_not_blamed_for_what_its_earlier_sql_gives_too(shop):
    shop.start(**(settings := {"watch": "counts"}))
    shop.settings = settings
    shop.edit("revenue", "('EUR', 'USD')", "('EUR', 'USD') and amount > 0")
    shop.publish(1, factor=3)
    assert shop.incidents() == []


@pytest.mark.parametrize(
    "harmless",
    [
        [("sum(amount)", "round(sum(amount))")],
        [(", 'retired'", ""), (" as total", " as total, count(*) as n")],
    ],
    ids=["rounded", "a new column"],
)
def test_a_small_edit_is_not_blamed_for_a_busy_day_or_a_new_column(tmp_path, harmless):
    with RebuiltShop(tmp_path) as shop:
        more = f"select o.* replace (order_id + 300 * k as order_id) from ({orders_of(6)}) o"
        shop.sql(f"insert into raw_orders {more}, range(1, 3) t(k)")
        shop.models["revenue"] = shop.models["revenue"].replace("'food'", "'food', 'retired'")
        shop.start()
        for old, new in harmless:
            edit(shop, "revenue", old, new)
        shop.load(1).nightly()
        assert shop.incidents() == []
