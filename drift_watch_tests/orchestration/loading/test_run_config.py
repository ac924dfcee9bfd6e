"""Run config that a sensor or a schedule works out may come from a table."""

import dagster as dg
import pytest

from drift_watch.orchestration.loading.python.run_config import giving_config

MODULE = """
import dagster as dg, duckdb
def most(): return duckdb.sql("select max(amount) from orders").fetchone()[0]
def settings(op): return {"ops": {op: {"config": {"least": most()}}}}
def request(): return dg.RunRequest(run_config={"ops": {"model": {"config": {"least": most()}}}})
def theirs(context): return BODY
"""


def function_that_returns(body, folder):
    file = folder / "sensors.py"
    file.write_text(MODULE.replace("BODY", body))
    names = {"__name__": "sensors"}
    exec(compile(file.read_text(), file, "exec"), names)  # noqa: S102 - the module is above
    return names["theirs"]


@pytest.mark.parametrize(
    ("body", "is_doubted"),
    [
        ("dg.RunRequest(run_config=dg.RunConfig({'model': {'least': most()}}))", True),
        ("request()", True),
        ("dg.RunRequest(run_config=settings('model'))", True),
        ("dg.RunRequest(run_config=context.resources.planner.config())", True),
        ("context.resources.planner.requests()", True),
        ("dg.RunRequest(run_config={'ops': {'other': {}}} | context.plan('model'))", True),
        ("dg.RunRequest(run_config=dg.RunConfig(ops={'other': {'least': most()}}))", False),
        ("dg.RunRequest(run_config=dg.RunConfig({'model': {'least': 1}}))", False),
        ("dg.RunRequest(run_key=str(most()))", False),
    ],
)
def test_a_sensors_config_is_followed_through_its_helpers(tmp_path, body, is_doubted):
    sensor = dg.sensor(asset_selection="model")(function_that_returns(body, tmp_path))
    assert [*giving_config("model", [sensor])] == ["theirs"] * is_doubted


def test_so_is_that_of_each_kind_of_sensor_and_schedule(tmp_path):
    function, job = function_that_returns("request()", tmp_path), dg.define_asset_job("all")
    kinds = [
        dg.ScheduleDefinition("a", cron_schedule="@daily", job=job, run_config_fn=function),
        dg.schedule("@daily", name="b", job=job)(function),
        dg.asset_sensor(dg.AssetKey("orders"), name="c", job=job)(function),
        dg.multi_asset_sensor([dg.AssetKey("orders")], name="d", job=job)(function),
        dg.run_status_sensor(dg.DagsterRunStatus.SUCCESS, name="e", request_job=job)(function),
        dg.ScheduleDefinition("skips", cron_schedule="@daily", job=job, should_execute=function),
        dg.ScheduleDefinition("tags", cron_schedule="@daily", job=job, tags_fn=function),
        dg.run_failure_sensor(name="only_alerts")(function),
    ]
    assert [*giving_config("model", kinds)] == [*"abcde"]
