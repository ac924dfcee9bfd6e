import threading

import dagster as dg
import duckdb
import pytest

from drift_watch.core.state.store import Store
from drift_watch.monitoring.project import BusyError
from drift_watch.orchestration.checks import badges
from drift_watch.orchestration.reading.duckdb_locking import open_database
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.privacy.policy import Privacy
from drift_watch_tests.small_shop import DAILY, day


def plain_project(**more):
    @dg.asset
    def raw() -> None: ...

    @dg.asset(deps=[raw])
    def report() -> None: ...

    return dg.Definitions([raw, report], **more)


def steps(result):
    return {event.step_key for event in result.get_step_success_events()}


@pytest.mark.parametrize("selection", ["*", "raw*", 'key:"*"', 'key:"raw"+', 'key:"*r*"'])
def test_a_users_job_gains_one_step_and_no_asset(shop, selection):
    job = dg.define_asset_job("everything", selection)
    schedules = [dg.ScheduleDefinition(job=job, cron_schedule="@daily")]
    sensors = [dg.SensorDefinition("theirs", evaluation_fn=lambda: None, job=job)]
    project = plain_project(jobs=[job], schedules=schedules, sensors=sensors)
    shop.wrap(project, watch="raw", tables={"raw": {"columns": ["amount"]}})
    dg.Definitions.validate_loadable(shop.definitions)

    result = shop.daemon.launch("everything")

    assert steps(result) == {"raw", "report", "drift_watch_badges"}
    assert len(result.get_asset_materialization_events()) == 2


def test_the_users_assets_are_the_same_objects(shop):
    project = plain_project()
    wrapped = shop.wrap(project, watch="raw").definitions
    assert all(a is b for a, b in zip(project.assets, wrapped.assets, strict=False))


@pytest.mark.parametrize("breakage", ["garbage", "no folder", "no driver", "not a url", "hangs"])
def test_a_star_job_succeeds_with_our_store_broken(shop, monkeypatch, breakage):
    (shop.folder / "garbage").write_text("this is not a database" * 100)
    urls = {
        "garbage": f"sqlite:///{shop.folder}/garbage",
        "no folder": f"sqlite:///{shop.folder}/garbage/store.db",
        "no driver": "nosuchdb://user:hunter2@127.0.0.1/store",
        "not a url": "hunter2",
    }
    released = threading.Event()
    if breakage == "hangs":
        monkeypatch.setattr(badges, "STORE_WAIT_SECONDS", 0.1)
        monkeypatch.setattr(Store, "read", lambda _: released.wait())
    else:
        monkeypatch.setenv("DRIFT_WATCH_STORE", urls[breakage])
    shop.wrap(plain_project(jobs=[dg.define_asset_job("everything", "*")]), watch="raw")

    result = shop.daemon.launch("everything")
    released.set()

    assert result.success
    evaluations = result.get_asset_check_evaluations()
    assert [(e.passed, e.severity.value) for e in evaluations] == [(False, "WARN")] * 2
    assert all(e.description.startswith("Not checked: ") for e in evaluations)
    assert not any("hunter2" in e.description for e in evaluations)


def test_our_steps_use_neither_their_io_manager_nor_their_executor(shop):
    class Theirs(dg.IOManager):
        def handle_output(self, context, obj):
            raise AssertionError(f"{context.step_key} stored something")

        def load_input(self, context):
            raise AssertionError("something was loaded")

    theirs = dg.Definitions(resources={"io_manager": Theirs()}, executor=dg.multiprocess_executor)
    shop.start(theirs).load(0, euro="eur")
    runs = shop.settle()
    shop.load(1)

    assert len(runs) == 3
    assert all(run.success for run in runs)
    ours = [j for j in shop.definitions.resolve_all_job_defs() if j.name.startswith("drift_watch")]
    assert {job.executor_def.name for job in ours} == {"in_process"}


def test_the_badge_step_does_not_start_their_default_io_manager(shop):
    @dg.io_manager
    def needs_credentials():
        raise PermissionError

    raw = dg.asset(name="raw", io_manager_key="memory")(lambda: 1)
    resources = {"io_manager": needs_credentials, "memory": dg.mem_io_manager}
    shop.wrap(
        dg.Definitions([raw], jobs=[dg.define_asset_job("all")], resources=resources), watch="raw"
    )

    assert steps(shop.daemon.launch("all")) == {"raw", "drift_watch_badges"}


def test_the_badge_step_copes_with_any_mix_of_partitions(shop):
    regions = dg.StaticPartitionsDefinition(["eu", "us"])
    both = dg.MultiPartitionsDefinition({"day": DAILY, "region": regions})
    assets = [
        dg.asset(name=name, deps=["staged"], partitions_def=partitions)(lambda: None)
        for name, partitions in {"by_region": regions, "by_both": both, "whole": None}.items()
    ]
    shop.start(dg.Definitions(assets)).load(0, euro="eur")
    shop.settle()

    shop.build("by_region", partition="eu")
    shop.build("by_both", partition=dg.MultiPartitionKey({"day": day(0), "region": "eu"}))
    shop.build("by_both", partition=dg.MultiPartitionKey({"day": day(-1), "region": "eu"}))
    shop.build("whole")
    shop.settle()

    copies = {
        (c.asset, c.partition)
        for c in shop.incident().affected_partitions
        if c.asset.startswith(("by", "wh"))
    }
    assert copies == {("by_region", "eu"), ("by_both", f"{day(0)}|eu"), ("whole", None)}


def start_a_users_run(shop):
    job = shop.definitions.resolve_implicit_global_asset_job_def()
    return shop.instance.create_run_for_job(job, status=dg.DagsterRunStatus.STARTED)


def test_nothing_is_read_while_a_users_run_is_under_way(shop):
    shop.start().load(0, euro="eur")
    [request] = shop.daemon.tick("drift_watch")
    theirs = start_a_users_run(shop)

    assert shop.daemon.execute(request, "drift_watch").get_asset_materialization_events() == []
    assert shop.settle() == []

    shop.instance.report_run_failed(theirs)
    shop.settle()
    assert shop.incident().columns == ["currency"]


def test_a_long_query_lets_go_of_the_database_when_a_users_run_starts(shop):
    shop.start().sql("create view slow as select i % 7 as n from range(1000000000000) t(i)")

    with (
        pytest.raises(BusyError),
        open_database(shop.database, Limits(), shop.instance, None) as engine,
    ):
        start_a_users_run(shop)
        engine.find(("slow",)).profile_all(Privacy())

    duckdb.connect(shop.database).close()
