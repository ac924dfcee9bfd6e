"""The process that ticks the sensors and does the runs is killed, and another takes over."""

import shutil
from itertools import count

import pytest

from drift_watch_tests.integration.faults.incident_run import (
    LastingShop,
    is_green,
    minutes_later,
    outcome,
    settle_until,
)
from drift_watch_tests.integration.faults.killing import is_killed

pytestmark = pytest.mark.faults


@pytest.mark.parametrize("first", [0, 1])
def test_killed_after_each_stage_and_in_each_write_it_ends_as_if_it_had_not_been(tmp_path, first):
    (built := tmp_path / "built").mkdir()
    with LastingShop(built) as shop:
        shop.restart().settle()
        shop.load(0, euro="eur")
    with LastingShop(shutil.copytree(built, tmp_path / "unharmed")) as shop:
        shop.restart().settle()
        expected = outcome(shop)
    assert expected["badges"] == ["ERROR", "ERROR"]

    for steps in count(first, 2):
        folder = shutil.copytree(built, tmp_path / str(steps))
        if not is_killed(settle_until, steps, folder):
            break
        with LastingShop(folder) as shop, minutes_later():
            assert not is_green(shop)
            shop.restart().settle()
            assert outcome(shop) == expected, steps
    assert steps > 15
