from datetime import timedelta

import dagster as dg
import pytest
from dagster._grpc.impl import get_external_sensor_execution

from drift_watch.core.state import tasks
from drift_watch.incidents.triage.triage import Triage
from drift_watch.orchestration import runs as our_runs
from drift_watch_tests.small_shop import HISTORY, day, orders_sql


def report(shop, *numbers):
    for number in numbers:
        shop.instance.report_runless_asset_event(
            dg.AssetMaterialization("orders", partition=day(number))
        )


def profiled(shop):
    events = shop.materializations("drift_watch/orders_profile")
    return [event.partition_key for event in events[HISTORY:]]


def test_sensors_and_the_schedule_default_to_running(shop):
    repository = shop.start().definitions.get_repository_def()
    ours = [*repository.sensor_defs, *repository.schedule_defs]
    assert [each.default_status.value for each in ours] == ["RUNNING"] * 5


def test_watching_starts_from_now(shop):
    shop.wrap(shop.user_definitions(), watch="orders").load(0, euro="eur")
    shop.settle()

    assert shop.incidents() == []
    assert "so no incident is opened" in shop.evaluation("orders", "drift").description


def test_a_bad_partition_built_before_the_history_is_read_is_not_taken_for_history(shop):
    shop.wrap(shop.user_definitions(), watch="orders")
    [history] = shop.daemon.tick("drift_watch")
    shop.load(0, euro="eur")
    shop.daemon.execute(history, "drift_watch")
    shop.settle()

    assert shop.incident().partition == day(0)


def test_partitions_built_between_two_ticks_are_each_handled_once(shop):
    shop.start()
    shop.sql(f"insert into orders {orders_sql(day(0), days=4)}")
    report(shop, 0, 1, 2, 3)

    shop.settle()

    assert profiled(shop) == [day(n) for n in range(4)]
    assert shop.daemon.tick("drift_watch") == []


def test_nothing_is_missed_in_a_backfill_of_ninety_partitions(shop):
    shop.start()
    shop.sql(f"insert into orders {orders_sql(day(0), days=90)}")
    shop.sql(f"update orders set currency = lower(currency) where day = '{day(3)}'")
    shop.sql(f"update orders set amount = null where day = '{day(88)}'")
    report(shop, *reversed(range(90)))

    runs = shop.settle()

    assert profiled(shop) == [day(n) for n in range(90)]
    assert [(i.partition, i.columns) for i in shop.incidents()] == [
        (day(3), ["currency"]),
        (day(88), ["amount"]),
    ]
    assert len(runs) == 3  # a profile, a triage, and a measure of their impact


def test_nothing_is_triaged_twice_after_a_restart_or_a_rerun(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    decisions = shop.decisions()

    assert shop.wrap(shop.user_definitions(), watch="orders").settle() == []
    shop.load(0, models=[], euro="eur")
    assert [run.dagster_run.job_name for run in shop.settle()] == ["drift_watch_profile"]
    assert shop.decisions() == decisions


def test_a_run_that_was_asked_for_but_never_launched_is_asked_for_again(shop, monkeypatch):
    shop.start().load(0, euro="eur")
    [_lost] = shop.daemon.tick("drift_watch")
    assert shop.daemon.tick("drift_watch") == []

    monkeypatch.setattr(our_runs, "_LAUNCH_GRACE", timedelta())
    shop.daemon.execute(*shop.daemon.tick("drift_watch"), "drift_watch")
    monkeypatch.undo()
    shop.settle()

    assert shop.incident().state == "waiting"


@pytest.mark.parametrize(
    ("log_key", "attempts"), [(None, 0), (["shop", "sensor", "7"], 2)], ids=["preview", "daemon"]
)
def test_only_the_daemons_lost_runs_count_as_attempts(shop, monkeypatch, log_key, attempts):
    shop.wrap(shop.user_definitions(), watch="orders")
    monkeypatch.setattr(our_runs, "_LAUNCH_GRACE", timedelta())
    repository = shop.definitions.get_repository_def()

    # The UI and the daemon both call this, and differ in the log key that they give.
    with dg.DagsterInstance.local_temp(str(shop.folder)) as instance:
        for _ in range(3):
            result = get_external_sensor_execution(
                repository, None, instance.get_ref(), "drift_watch", None, None, None, log_key, None
            )
            assert len(result.run_requests) == 1

    with shop.store.read() as tx:
        assert [task.attempts for task in tasks.find(tx, "profile")] == [attempts]


@pytest.mark.parametrize(("failures", "state"), [(2, "waiting"), (3, "failed")])
def test_a_failed_triage_is_retried_and_then_shown_as_failed(shop, monkeypatch, failures, state):
    conflict, attempts = Triage.conflict, []

    def flaky(triage):
        attempts.append(triage)
        if len(attempts) <= failures:
            raise MemoryError("out of memory")
        return conflict(triage)

    monkeypatch.setattr(Triage, "conflict", flaky)
    shop.start().load(0, euro="eur")
    shop.settle()

    assert len(attempts) == tasks.MAX_ATTEMPTS
    assert shop.incident().state == state
    if state == "failed":
        assert "out of memory" in shop.incident().failure
        assert shop.badge("counts", "exposure") == "ERROR"  # nothing is known to be clear
        config = {"ops": {"scope": {"config": {"table": "orders", "after": day(0)}}}}
        assert shop.daemon.launch("drift_watch_triage", config=config).success
        shop.settle()
    assert shop.incident().state == "waiting"
    assert shop.badge("counts", "exposure") == "passed"
    assert sum(d.decision == "scope" for d in shop.decisions()) == 2  # once, with its escalation


def test_a_table_that_cannot_be_read_says_so_and_does_not_stop_the_others(shop):
    shop.start(watch=["orders", "counts"], tables={"orders": {"columns": ["curency"]}})

    assert shop.badge("orders", "drift") == shop.badge("staged", "exposure") == "WARN"
    assert "Did you mean 'currency'?" in shop.evaluation("orders", "drift").description
    assert shop.badge("counts", "drift") == "passed"

    shop.wrap(shop.user_definitions(), watch=["orders", "counts"]).tick_schedule()
    shop.settle()
    assert shop.badge("orders", "drift") == "passed"


def test_too_little_history_is_learning_and_not_a_pass(shop):
    shop.sql(f"delete from orders where day < '{day(-3)}'")
    shop.start().load(0, euro="eur")
    shop.settle()

    assert shop.incidents() == []
    assert shop.badge("orders", "drift") == "WARN"
    assert shop.evaluation("orders", "drift").description.startswith("Learning")
