import subprocess
import sys
import time

import dagster as dg
import pytest
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill

from drift_watch.cli.deployment import open_project
from drift_watch_tests.contracts.gate.checkout import FIELDS
from drift_watch_tests.contracts.writing import saved
from drift_watch_tests.integration.faults.daemon import running_daemon, wait_for

pytestmark = pytest.mark.faults

PROJECT = "drift_watch_tests.integration.faults.eager_project"
REVENUE = dg.AssetKey("revenue")


@pytest.fixture
def instance(tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    saved(tmp_path / "checkout.yaml", *FIELDS)
    (tmp_path / "drift_watch.yaml").write_text("watch: orders\ndatabase: w.duckdb\n")
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    with dg.DagsterInstance.get() as opened, running_daemon(PROJECT, tmp_path):
        yield opened


def test_a_held_day_stays_held_under_automation_and_a_backfill_until_it_is_released(instance):
    definitions = open_project(PROJECT).definitions
    job = definitions.resolve_implicit_global_asset_job_def()

    def load(key):
        job.execute_in_process(
            instance=instance, partition_key=key, asset_selection=[dg.AssetKey("orders")]
        )

    def is_built(key):
        return key in instance.get_materialized_partitions(REVENUE)

    evaluations = instance.schedule_storage.get_auto_materialize_asset_evaluations
    wait_for(lambda: evaluations(REVENUE, limit=1))
    load("2025-01-01")
    load("2025-01-02")
    wait_for(lambda: is_built("2025-01-02"))

    backfill = PartitionBackfill.from_asset_partitions(
        backfill_id="again",
        asset_graph=definitions.resolve_asset_graph(),
        partition_names=["2025-01-01", "2025-01-03"],
        asset_selection=[dg.AssetKey("orders"), REVENUE],
        backfill_timestamp=time.time(),
        tags={},
        dynamic_partitions_store=instance,
        all_partitions=False,
        title=None,
        description=None,
        run_config=None,
    )
    instance.add_backfill(backfill)
    wait_for(lambda: instance.get_backfill("again").status == BulkActionStatus.COMPLETED_FAILED)
    assert (is_built("2025-01-01"), is_built("2025-01-03")) == (False, True)

    signed = ["--name", "on call", "--reason", "harmless", "--definitions", PROJECT]
    release = [sys.executable, "-m", "drift_watch.cli", "quarantine", "release", "1", *signed]
    subprocess.run(release, check=True)
    wait_for(lambda: is_built("2025-01-01"))
