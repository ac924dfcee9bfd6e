"""Valid projects that are written in less usual ways. Here every annotation is a string."""

from __future__ import annotations

import dagster as dg
import pytest

from drift_watch.orchestration.loading.python.own_code import adds_no_data
from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter
from drift_watch_tests.orchestration.user_definitions.test_user_automation import (
    Pager,
    finish,
    project,
    ticker,
    wrap,
)


@pytest.mark.parametrize("status", ["FAILURE", "SUCCESS"])
def test_a_run_status_sensor_gets_a_resource_whose_annotation_is_a_string(status):
    heard = []

    def page(context, pager: Pager):
        heard.append((pager.team, context.dagster_run.job_name))

    on_success = dg.run_status_sensor(dg.DagsterRunStatus.SUCCESS)
    sensor = dg.run_failure_sensor(page) if status == "FAILURE" else on_success(page)
    wrapped = wrap(project(sensors=[sensor], resources={"pager": Pager()}))
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        tick = ticker(wrapped, instance, "page")
        finish(instance, "drift_watch_triage", status)
        finish(instance, "nightly", status)
        tick()

    assert heard == [("data", "nightly")]


def test_a_sensor_or_schedule_that_two_merged_definitions_share_stays_one():
    everything = dg.define_asset_job("everything")
    shared = project(
        sensors=[
            dg.run_failure_sensor(name="page")(lambda _: None),
            dg.sensor(name="poll", job=everything)(lambda: None),
        ],
        schedules=[dg.ScheduleDefinition("nightly", job=everything, cron_schedule="@daily")],
    )

    repository = wrap(dg.Definitions.merge(shared, shared)).get_repository_def()

    names = [each.name for each in (*repository.sensor_defs, *repository.schedule_defs)]
    assert [names.count(name) for name in ("page", "poll", "nightly")] == [1, 1, 1]


def test_a_resource_that_calls_a_name_which_was_never_set_may_add_data():
    def manager_for(is_remote):
        if is_remote:
            from pandas import read_csv as download

        def manager():
            return download("orders") if is_remote else None

        return manager

    assert not adds_no_data(manager_for(is_remote=False))


def test_a_parquet_folder_may_have_folders_that_are_named_as_files_are(tmp_path):
    written_by_spark = tmp_path / "orders.parquet"
    written_by_spark.mkdir()
    with DuckDBAdapter() as engine:
        engine.connection.sql("select 1 as id").write_parquet(str(written_by_spark / "0.parquet"))

        assert [column.name for column in engine.parquet_folder(tmp_path).columns] == ["id"]
