"""`append=True`, with a contract that has no key by which a repeat would show."""

import dagster as dg
import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.contracts.gate.loading import TEN, Loader, crashing

TEN_OTHERS = "select i as n, ['EUR', 'USD', 'CHF'][i % 3 + 1] as currency from range(10, 20) r(i)"
TWELVE = TEN.replace("10", "12")


@pytest.fixture
def loader(checkout):
    return Loader(checkout)


@pytest.mark.parametrize("at", ["committed", "published"])
def test_a_rerun_reports_what_dagster_never_heard_of_and_adds_nothing(loader, checkout, at):
    first = loader.crash(at)
    loader.run(f"select currency, n from ({TEN}) order by n desc")

    assert loader.outcome() == (10, ["published", "published"])
    assert checkout.built() == [("orders", None), ("reader", None)]
    said = checkout.evaluation("orders", "contract").description
    assert f"Run {first.run_id[:8]} already published these rows" in said

    loader.run()  # after a run that succeeded, the same rows are a second delivery
    assert loader.outcome()[0] == 20


def test_a_lost_store_does_not_double_a_batch(loader, checkout):
    loader.crash("committed")
    checkout.store_url = checkout.store_url.replace("store.db", "new.db")
    loader = Loader(checkout)
    loader.run()
    assert loader.outcome() == (10, ["published"])


def test_a_retry_of_the_step_adds_nothing(checkout):
    loader = Loader(checkout, retry_policy=dg.RetryPolicy(max_retries=1))
    with crashing("published"):
        assert loader.run().success
    assert loader.outcome() == (10, ["published", "published"])


def test_after_a_later_step_failed_a_reexecution_adds_nothing_and_a_new_run_asks(loader, checkout):
    loader.reader_fails = True
    loader.run(again=loader.run())
    assert loader.outcome() == (10, ["published", "published"])

    loader.run()
    assert (loader.outcome()[0], checkout.broken()) == (10, [(None, "repeat", 10)])
    assert checkout.act("release", 3).state == "published"
    assert loader.outcome()[0] == 20


@pytest.mark.parametrize(
    ("first", "second", "rows", "state"),
    [
        (TEN, TEN.replace("10", "15"), 10, "held"),
        (TEN, TEN_OTHERS.replace("20", "21"), 21, "published"),
        (TEN, TEN_OTHERS, 20, "published"),
        (*[f"select *, now() as loaded_at from ({TEN})"] * 2, 10, "held"),
    ],
    ids=["overlapping", "new", "new and as long", "stamped anew"],
)
def test_other_rows_after_a_crash_are_held_if_they_may_repeat_it(
    loader, first, second, rows, state
):
    loader.crash("published", first)
    loader.run(second)
    assert loader.outcome() == (rows, ["published", state])


def with_made_up(value, rows=TEN):
    return f"select *, {value} as loaded_at from ({rows})"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        [with_made_up("uuid()::text")] * 2,
        (with_made_up("n"), with_made_up("n + 10", TEN.replace("10", "25"))),
        (with_made_up(1), with_made_up(2)),
        (TEN, TEN.replace("10", "10, 20")),
        (TEN, TEN.replace("10", "10, 21")),
        (with_made_up("date '2020-01-01'"), with_made_up("date '2020-01-02'", TWELVE)),
    ],
    ids=[
        "random ids",
        "a sequence, and more rows",
        "the load's number",
        "nothing else differs",
        "nothing else differs, and more rows",
        "an old time, and more rows",
    ],
)
def test_made_up_values_do_not_hide_a_repeat_after_a_crash(loader, checkout, first, second):
    loader.crash("published", first)
    loader.run(second)
    assert (loader.outcome()[0], checkout.broken()) == (10, [(None, "repeat", 10)])


def test_nor_do_they_once_another_batch_has_been_published(loader):
    loader.crash("published", with_made_up("random()"))
    loader.run(with_made_up("random()", TEN_OTHERS.replace("20", "13")))
    loader.run(with_made_up("random()"))
    assert loader.outcome() == (13, ["published", "published", "held"])


@pytest.mark.parametrize("second", [TEN, TWELVE], ids=["as many rows", "more rows"])
def test_nor_do_they_after_a_failure_downstream(loader, checkout, second):
    loader.reader_fails = True
    loader.run(with_made_up("random()"))
    loader.run(with_made_up("random()", second))
    assert (loader.outcome()[0], checkout.broken()) == (10, [(None, "repeat", 10)])


def test_a_failure_downstream_does_not_hold_new_rows(loader):
    loader.reader_fails = True
    loader.run()
    loader.run(TEN.replace("10", "10, 20"))
    assert loader.outcome() == (20, ["published", "published"])


def test_rows_that_have_left_the_table_are_published_again(loader, checkout):
    loader.crash("published")
    checkout.sql("delete from orders")
    loader.run()
    assert loader.outcome()[0] == 10


def test_an_unfinished_batch_that_came_again_cannot_be_retried(loader, checkout):
    loader.crash("written")
    loader.run()
    with pytest.raises(DriftWatchError, match="replaced by a later one"):
        checkout.act("retry", 1)
    assert loader.outcome() == (10, ["replaced", "published"])


def test_an_unfinished_batch_that_was_retried_is_not_added_by_the_rerun(loader, checkout):
    loader.crash("written")
    checkout.act("retry", 1)
    loader.run()
    assert loader.outcome() == (10, ["published", "published"])


def test_a_release_first_says_that_the_corrected_batch_is_published_already(loader, checkout):
    loader.run(TEN.replace("EUR", "eur"))
    loader.run()

    assert checkout.act("release", 1).state == "held"
    assert loader.outcome()[0] == 10
    shown = checkout.command("quarantine", "show", 1)
    assert "all of its rows are in the table already" in shown
    assert "asked to release it" in shown


def test_a_batch_that_went_out_is_not_said_to_be_discarded(loader, checkout):
    loader.crash("committed")
    with pytest.raises(DriftWatchError, match="its rows are in the table"):
        checkout.act("discard", 1)

    checkout.act("retry", 1)
    assert (loader.outcome(), checkout.built()) == ((10, ["published"]), [("orders", None)])


def test_a_release_whose_step_fails_says_where_the_rows_are(loader, checkout):
    loader.run(TEN.replace("EUR", "eur"))
    for at, verb, said in (
        ("written", "release", "is still in the quarantine"),
        ("committed", "release", "may have been published"),
        ("published", "retry", "was published, but Dagster may not know"),
    ):
        with crashing(at), pytest.raises(DriftWatchError, match=f"Batch 1 {said}"):
            checkout.act(verb, 1)

    checkout.act("retry", 1)
    assert (loader.outcome(), checkout.built()) == ((10, ["published"]), [("orders", None)])
