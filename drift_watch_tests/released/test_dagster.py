"""The names that release 1 adds to a user's Dagster."""

import dagster as dg
import pytest

from drift_watch import (
    DriftWatchConfig,
    Staging,
    gated_asset,
    reconciliation_check,
    with_drift_watch,
)
from drift_watch_tests.released.pins import assert_kept, assert_none, pinned

PINS = pinned("dagster")
DAILY = {
    "partitions_def": dg.DailyPartitionsDefinition("2026-01-01"),
    "metadata": {"partition_expr": "day"},
}
CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
id: orders
status: active
version: 1.0.0
schema: [{name: orders, properties: [{name: id}, {name: currency}, {name: day}]}]
"""


@pytest.fixture(scope="module")
def definitions(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (contract := folder / "orders.odcs.yaml").write_text(CONTRACT)

    @gated_asset(contract, **DAILY)
    def orders(staging: Staging) -> None: ...

    @gated_asset(contract, **DAILY)
    def orders_v2(staging: Staging) -> None: ...

    @dg.asset(deps=[orders], **DAILY)
    def revenue() -> None: ...

    @dg.asset_check(asset=revenue)
    def has_rows(): ...

    config = DriftWatchConfig(
        watch="orders",
        database=folder / "warehouse.duckdb",
        store=f"sqlite:///{folder}/store.db",
        tables={"orders": {"hold": True, "columns": ["currency"]}},
        alerts={"shadow": True, "routes": [{"email": "data@example.com"}]},
        commitments=[
            {"table": "revenue", "indicator": "quality", "target": 29},
            {"table": "revenue", "indicator": "operational", "target": 29, "deadline": "06:00"},
        ],
    )
    checks = [has_rows, reconciliation_check(orders, orders_v2, key="id")]
    given = dg.Definitions([orders, orders_v2, revenue], asset_checks=checks)
    return with_drift_watch(given, config).get_repository_def()


def test_the_assets(definitions):
    graph, group = definitions.asset_graph, PINS["group"]
    keys = [key for key in graph.get_all_asset_keys() if graph.get(key).group_name == group]

    assert_kept(f"the group {group}", PINS["assets"], [key.to_user_string() for key in keys])


@pytest.mark.parametrize("asset", PINS["checks"])
def test_the_checks(definitions, asset):
    keys = definitions.asset_graph.asset_check_keys
    present = [key.name for key in keys if key.asset_key.to_user_string() == asset]

    assert_kept(f"the checks of {asset}", PINS["checks"][asset], present)


def test_the_sensors_and_schedules(definitions):
    assert_kept("the sensors", PINS["sensors"], [s.name for s in definitions.sensor_defs])
    assert_kept("the schedules", PINS["schedules"], [s.name for s in definitions.schedule_defs])


@pytest.mark.parametrize("job", PINS["jobs"])
def test_a_job_and_its_ops(definitions, job):
    assert_kept("the jobs", [job], definitions.job_names)
    ops = [node.name for node in definitions.get_job(job).nodes]

    assert_kept(f"the ops of {job}", PINS["jobs"][job], ops)


@pytest.mark.parametrize("job", PINS["run_config"])
def test_the_run_config_of_a_job(definitions, job):
    assert_kept("the jobs", [job], definitions.job_names)
    pin = PINS["run_config"][job]
    least = pin.get("required", {})

    for fields in (least, least | pin.get("optional", {})):
        run_config = {"ops": {pin["op"]: {"config": fields}}}
        try:
            dg.validate_run_config(definitions.get_job(job), run_config)
        except dg.DagsterInvalidConfigError as error:
            assert_none(f"Refused in the run config of {job}", [e.message for e in error.errors])
