"""Edits that reach a report in periods which have no healthy version to be compared with."""

import pytest

from drift_watch_tests import small_shop
from drift_watch_tests.integration.edits import confirm, states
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
    assert f"{bad[0]}, which can change its figures. Undo that" in broken.note()

    broken.revert(*bad)
    broken.rebuild(1)
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


def test_a_workaround_that_changes_no_right_figure_lets_it_settle(broken):
    broken.edit(*WORKAROUND)
    broken.rebuild(1)
    broken.publish(1)
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


def test_an_intended_edit_can_be_accepted_with_the_restatement(broken):
    broken.edit(*TRIPLED_IN_MONTHLY)
    broken.publish(1)
    assert "restate with --accept" in broken.note()
    broken.command("restate", 1, "--name", "on call", "--accept")
    broken.settle()
    assert (states(broken), broken.reports()) == (["settled"], ["passed", "passed"])


def test_an_edit_that_gets_an_incident_of_its_own_no_longer_holds_the_first(broken):
    broken.edit(*TRIPLED)
    broken.publish(1)
    broken.publish(2)
    assert [(each.table, each.state) for each in broken.incidents()] == [
        ("orders", "settled"),
        ("staged", "waiting"),
    ]
    assert broken.reports() == ["ERROR", "ERROR"]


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
