import dagster as dg
import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.small_shop import DAILY, day, orders_sql

HOLD = {"orders": {"hold": True}}


def test_affected_dependants_are_held_in_the_same_run_and_built_after_the_answer(shop):
    shop.start(tables=HOLD).load(0)
    assert len(shop.built()) == 4

    shop.load(1, euro="eur")  # no sensor has ticked since
    assert sorted(shop.built(4)) == [("counts", day(1)), ("orders", day(1))]
    shop.load(2)
    shop.build("staged", partition=day(1))  # in a run of its own, after a sound day
    shop.settle()
    assert {partition for _, partition in shop.built(6)} == {day(2)}
    assert (shop.incident().state, shop.incident().publications) == ("waiting", [])
    assert "Builds are held for staged, revenue, monthly." in shop.note()
    assert "140 rows instead of 200 (30% too few). It has not been built" in shop.note()
    assert "Its build is held by drift in orders." in shop.command("explain", "revenue", day(1))

    shop.answer("not_defect")
    shop.settle()
    assert shop.built(10) == [("staged", day(1)), ("revenue", day(1))]


def test_a_defect_stays_held_until_it_is_fixed_or_released(shop):
    shop.start(tables=HOLD)
    for number in (0, 1):
        shop.load(number, models=["staged"], euro="eur")
    shop.answer("defect")
    shop.settle()
    assert shop.built(2) == []

    shop.load(1, models=[])
    shop.settle()
    assert shop.built(3) == [("staged", day(1))]

    shop.command("incidents", "release", 1, "--name", "on call")
    shop.settle()
    assert shop.built(4) == [("staged", day(0))]


def test_it_holds_under_a_schedule_and_under_automation(shop):
    @dg.asset(
        deps=["orders"],
        automation_condition=dg.AutomationCondition.eager().without(
            ~dg.AutomationCondition.any_deps_missing()
        ),
    )
    async def eager():
        return 1

    @dg.asset(
        deps=["orders"],
        partitions_def=DAILY,
        check_specs=[dg.AssetCheckSpec("own", asset="nightly")],
    )
    def nightly(context: dg.AssetExecutionContext):
        yield dg.Output(context.partition_key)
        yield dg.AssetCheckResult(passed=True)

    schedule = dg.ScheduleDefinition(name="at_night", cron_schedule="0 3 * * *", target=[nightly])
    shop.start(dg.Definitions([eager], schedules=[schedule]), tables=HOLD)
    repository = shop.definitions.get_repository_def()

    def automate(cursor):
        selection = dg.AssetSelection.assets("eager")
        result = dg.evaluate_automation_conditions(
            shop.definitions, shop.instance, selection, cursor=cursor
        )
        if result.total_requested:
            shop.build("eager")
        return result

    first = automate(None)
    shop.load(0, models=[], euro="eur")
    assert automate(first.cursor).total_requested == 1
    assert shop.daemon.launch(repository.get_schedule_def("at_night").job_name, day(0)).success
    assert shop.built() == [("orders", day(0))]

    shop.answer("one_off")
    shop.settle()
    assert sorted(shop.built(1)) == [("eager", None), ("nightly", day(0))]


def test_what_cannot_be_evaluated_is_held_and_a_lost_store_fails_the_step(shop):
    shop.start(tables=HOLD)
    shop.sql(f"insert into orders {orders_sql(day(0))}; alter table orders rename to kept")
    shop.instance.report_runless_asset_event(dg.AssetMaterialization("orders", partition=day(0)))
    with pytest.raises(dg.Failure, match="Held by orders, which has not been evaluated yet"):
        shop.build("staged", partition=day(0))

    shop.sql("alter table kept rename to orders")
    shop.settle()
    assert shop.built() == [("staged", day(0))]

    shop.wrap(
        shop.user_definitions(), watch="orders", tables=HOLD, store="sqlite:////dev/null/store.db"
    )
    with pytest.raises(dg.Failure, match="cannot tell whether this is held"):
        shop.build("staged", partition=day(0))


def test_only_its_dependants_are_changed_and_those_of_its_own_step_are_named(shop):
    @dg.multi_asset(specs=[dg.AssetSpec("raw"), dg.AssetSpec("mart", deps=["raw"])])
    def one_build(): ...

    @dg.asset(deps=["mart"])
    def export() -> None: ...

    @dg.asset
    def apart() -> None: ...

    definitions = dg.Definitions([one_build, export, apart])
    with pytest.warns(
        UserWarning, match="raw cannot hold mart, because one step builds them all. Split"
    ):
        shop.wrap(definitions, watch="raw", tables={"raw": {"hold": True}})

    kept = [
        given
        for given in (one_build, export, apart)
        if any(given is a for a in shop.definitions.assets)
    ]
    assert kept == [one_build, apart]
    with pytest.raises(DriftWatchError, match="only a watched table can hold"):
        shop.wrap(definitions, watch="apart", tables={"raw": {"hold": True}})


def test_a_held_build_that_fails_keeps_its_readers_waiting(shop):
    shop.start(tables=HOLD).load(0, models=["staged"], euro="eur")
    shop.build("revenue", partition=day(0))
    shop.build("monthly", partition="2025-02-01")
    shop.sql("alter table revenue rename to kept")
    shop.answer("not_defect")
    shop.settle()
    assert shop.built(1) == [("staged", day(0))]
    assert f"Failed after a hold: revenue {day(0)}." in shop.command("incidents")

    shop.sql("alter table kept rename to revenue")
    shop.build("revenue", partition=day(0))
    shop.settle()
    assert shop.built(3) == [("monthly", "2025-02-01")]


@pytest.mark.stories
def test_a_restatement_does_not_publish_the_drift_that_another_incident_holds(shop):
    shop.start().load(0, euro="eur")
    shop.build("monthly", partition="2025-02-01")
    shop.settle()
    shop.start(tables=HOLD).load(0, models=[])
    shop.load(1, models=[], factor=100)
    for reply, report in (("defect", None), ("restate", "revenue"), ("restate", "monthly")):
        shop.answer(reply, report)
    shop.command("restate", 1, "--name", "on call")
    shop.settle()

    assert shop.built(7) == [("staged", day(0)), ("revenue", day(0))]
    assert "it is held because of other drift" in shop.incidents()[0].restatement.problem


def test_a_table_that_holds_is_evaluated_in_its_own_run(shop):
    shop.start(tables={"orders": {"hold": True}}).load(0, models=[], euro="eur")

    assert (shop.badge("orders", "judged"), shop.incident().columns) == ("passed", ["currency"])
