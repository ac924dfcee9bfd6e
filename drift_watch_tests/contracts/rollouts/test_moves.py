"""When the log shows that a consumer has moved."""

from datetime import date, datetime, timedelta

import pytest

from drift_watch.contracts.rollouts.consumers import refresh, state_of
from drift_watch.contracts.rollouts.data_quirks import is_same_word
from drift_watch.contracts.rollouts.records import Rollout, TableMove
from drift_watch.contracts.rollouts.steps import RolloutStatus
from drift_watch.lineage.query_logs.catalog import LogCatalog, LogCatalogEntry
from drift_watch.lineage.query_logs.inventory import InventoryBuilder
from drift_watch.lineage.query_logs.query_log import Query
from drift_watch.lineage.query_logs.span import span_of

START = datetime(2026, 3, 1)


def on(number):
    return START.date() + timedelta(number)


def rollout():
    move = {"old": "", "new": "", "objects": ("", ""), "reconciled": {"": ()}}
    return Rollout(
        table="old",
        sql_name=("old",),
        qualified="old",
        columns=(),
        owner="o",
        move=TableMove(table="new", sql_name=("new",), starts=on(0), ends=on(30), **move),
    )


def seen(known, days, old=(), new=(), sql="select 1 from new"):
    texts = [(days, "select 1"), (old, "select 1 from old"), (new, sql)]
    log = [Query(START + timedelta(n), "job", text, "") for each, text in texts for n in each]
    span, found = span_of(log, (), "duckdb"), []
    for name in ("old", "new"):
        taking = InventoryBuilder(
            LogCatalog(LogCatalogEntry((name,)), ()), span, "duckdb", None, None
        )
        for query in log:
            taking.add(query)
        found.append(taking.inventory(name))
    refresh(known, *found)
    return known


def state(known):
    return state_of(known.consumers["job"], known)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (range(-9, 29), range(29, 31), "moved"),
        (range(-9, 20), range(5, 31), "moved"),
        (range(-7, 29, 7), range(5, 31), "reading"),
        (range(-9, 30), range(5, 31), "reading"),
        ([-100], [], "reading"),
    ],
)
def test_one_that_used_both_tables_must_also_miss_its_usual_read(old, new, expected):
    assert state(seen(rollout(), range(-400, 31), old, new)) == expected


def test_a_query_that_does_not_parse_proves_no_move():
    assert state(seen(rollout(), range(-9, 31), [-5], [5], "selec x frm new")) == "reading"


@pytest.mark.parametrize(("old", "expected"), [([-100], "reading"), ([-52, -51, -50], "gone")])
def test_a_job_that_ran_once_may_be_yearly_whatever_is_said(old, expected):
    known = seen(rollout(), range(-400, 31), old)
    known.consumers["job"].gone_on = on(1)
    assert state(known) == expected


def test_a_hole_in_the_log_blocks_retirement_until_it_is_filled():
    def blockers():
        return RolloutStatus(known, on(30), has_warned=True, quarantined=0).blockers("retire")

    known = seen(rollout(), [*range(-400, 1), *range(20, 31)])
    assert blockers() == ["The query log has a gap in the notice period, up to 2026-03-21."]
    seen(known, range(21))
    assert (blockers(), known.coverage.warnings) == ([], ())


def test_any_read_after_retirement_reopens_it():
    known = seen(rollout(), range(-400, 31))
    known.retired_on = date(2026, 3, 31)
    assert seen(known, range(31, 37), [35], [36]).retired_on is None


def test_only_spellings_are_the_same_word():
    same = [("canceled", "CANCELLED "), ("in_transit", "In Transit"), ("authorised", "authorized")]
    others = [("-1", "1"), ("A-", "A"), ("contract", "contact"), ("1-23", "12-3")]
    assert [is_same_word(*pair) for pair in (*same, *others)] == [True] * 3 + [False] * 4
