"""A run of the user's is waited for until there is evidence that it has ended."""

import os
import signal
import subprocess
import sys
from datetime import timedelta
from unittest.mock import patch

import dagster as dg
import duckdb
import pytest
from dagster._core.launcher import CheckRunHealthResult, WorkerStatus
from dagster._core.remote_origin import (
    RegisteredCodeLocationOrigin,
    RemoteJobOrigin,
    RemoteRepositoryOrigin,
)
from dagster._core.storage.runs.schema import RunsTable
from dagster._core.storage.tags import GRPC_INFO_TAG

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.core.periods import now
from drift_watch.monitoring.project import BusyError
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.inspection.diagnosis import diagnose
from drift_watch.orchestration.reading import duckdb_locking, liveness
from drift_watch.orchestration.reading.duckdb_locking import open_database, user_run_under_way
from drift_watch.warehouse.adapters.base import Limits

SLEEPER = [sys.executable, "-S", "-c", "import time; time.sleep(600)"]
NIGHTLY = """
import sys, time, dagster as dg
@dg.op
def long_step():
    print("running", flush=True)
    time.sleep(600)
@dg.job
def nightly():
    long_step()
nightly.execute_in_process(instance=dg.DagsterInstance.from_config(sys.argv[1]))
"""


@pytest.fixture
def process():
    started = []

    def start(command=SLEEPER):
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        each.communicate()


def kill(process):
    """Without collecting it, as in a container with no init."""
    process.send_signal(signal.SIGKILL)
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)


def start_run(instance, pid=None, location=None, host=None, status=dg.DagsterRunStatus.STARTED):
    origin = location and RemoteJobOrigin(
        RemoteRepositoryOrigin(RegisteredCodeLocationOrigin(location), "repository"), "nightly"
    )
    tags = {GRPC_INFO_TAG: f'{{"host": "{host}"}}'} if host else {}
    run = instance.add_run(
        dg.DagsterRun("nightly", status=status, remote_job_origin=origin, tags=tags)
    )
    if pid:
        instance.report_dagster_event(
            dg.DagsterEvent("PIPELINE_START", "nightly", pid=pid), run.run_id
        )
    return run


def age_runs(instance, **time):
    then = now() - timedelta(**time)
    with instance.run_storage.connect() as db:
        db.execute(RunsTable.update().values(create_timestamp=then, update_timestamp=then))


def awaited(shop, location=None):
    run = user_run_under_way(shop.instance, location)
    return run and run.id


def test_a_run_of_any_age_is_waited_for_by_name_and_nothing_unread_is_green(shop):
    source = dg.Definitions([dg.AssetSpec("orders", metadata={"partition_expr": "day"})])
    shop.wrap(source, watch="orders", history_days=3000).settle()
    assert shop.badge("orders", "drift") == "passed"
    run = start_run(shop.instance)
    age_runs(shop.instance, days=30)

    assert (shop.tick_schedule(), shop.settle()) == ([], [])

    name = f"run {run.run_id[:8]} (nightly, running since"
    assert shop.badge("orders", "drift") == "WARN"
    assert name in shop.evaluation("orders", "drift").description
    with dg.build_sensor_context(shop.instance, definitions=shop.definitions) as context:
        tick = shop.definitions.resolve_sensor_def("drift_watch").evaluate_tick(context)
    assert name in tick.skip_message
    found = diagnose(wrapped_in(shop.definitions), shop.instance)
    assert [name in each.text for each in found if each.subject == "runs"] == [True]

    shop.instance.report_run_failed(run)
    assert shop.settle()[0].job_def.name == "drift_watch_profile"


@pytest.mark.faults
def test_a_run_that_was_killed_is_not_waited_for(tmp_path, process):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        nightly = process([sys.executable, "-c", NIGHTLY, tmp_path])
        assert nightly.stdout.readline() == b"running\n"
        age_runs(instance, hours=7)
        assert user_run_under_way(instance, None).job == "nightly"

        kill(nightly)

        assert [run.status for run in instance.get_runs()] == [dg.DagsterRunStatus.STARTED]
        assert user_run_under_way(instance, None) is None


def test_a_step_that_outlives_its_run_is_waited_for(shop, process):
    parent, child = process(), process()
    run = start_run(shop.instance, parent.pid)
    step = dg.DagsterEvent("STEP_START", "nightly", pid=child.pid, step_key="load")
    shop.instance.report_dagster_event(step, run.run_id)

    kill(parent)
    assert awaited(shop) == run.run_id
    kill(child)
    assert awaited(shop) is None


@pytest.mark.parametrize(
    ("location", "host", "is_awaited"),
    [
        ("other", "localhost", False),
        ("ours", "container-1", False),
        ("other", "container-2", True),
        ("ours", None, True),
    ],
)
def test_a_process_is_looked_for_only_on_its_own_machine(shop, process, location, host, is_awaited):
    kill(gone := process())
    start_run(shop.instance, gone.pid, location, host)
    assert bool(awaited(shop, "ours")) is is_awaited


@pytest.mark.parametrize(
    ("health", "is_awaited"),
    [
        (CheckRunHealthResult(WorkerStatus.FAILED), False),
        (CheckRunHealthResult(WorkerStatus.NOT_FOUND), False),
        (CheckRunHealthResult(WorkerStatus.FAILED, transient=True), True),
        (CheckRunHealthResult(WorkerStatus.RUNNING), True),
        (CheckRunHealthResult(WorkerStatus.UNKNOWN), True),
        (PermissionError(), True),
    ],
)
def test_the_launchers_health_check_is_evidence(shop, health, is_awaited):
    start_run(shop.instance, location="ours")
    launcher = type(shop.instance.run_launcher)
    with (
        patch.object(launcher, "supports_check_run_worker_health", True),
        patch.object(launcher, "check_run_worker_health", side_effect=[health]),
    ):
        assert bool(awaited(shop, "ours")) is is_awaited


def test_a_run_that_was_just_created_is_waited_for_but_not_one_that_was_never_launched(shop):
    run = start_run(shop.instance, status=dg.DagsterRunStatus.NOT_STARTED)
    assert awaited(shop) == run.run_id
    age_runs(shop.instance, minutes=2)
    assert awaited(shop) is None


def test_a_series_of_short_queries_lets_go_too(shop):
    with (
        pytest.raises(BusyError),
        open_database(shop.database, Limits(), shop.instance, None) as db,
    ):
        start_run(shop.instance)
        while not db.is_displaced:
            pass
        db.execute("select 1")


def test_the_file_is_not_taken_between_two_steps_of_a_run_that_began_during_a_wait(shop):
    writer = duckdb.connect(shop.database)

    def meanwhile(_seconds):
        start_run(shop.instance)
        writer.close()

    with (
        patch.object(duckdb_locking.time, "sleep", meanwhile),
        pytest.raises(BusyError),
        open_database(shop.database, Limits(), shop.instance, None),
    ):
        pass


def test_a_script_whose_process_cannot_be_seen_is_waited_for_while_it_lives(tmp_path, monkeypatch):
    monkeypatch.setattr(liveness, "_exists", lambda _pid: False)  # as from another container
    seen = []

    @dg.asset
    def orders(context) -> None:
        seen.append(user_run_under_way(context.instance, None))

    config = DriftWatchConfig(watch="orders", store=f"sqlite:///{tmp_path}/store.db")
    job = with_drift_watch(dg.Definitions([orders]), config).resolve_implicit_global_asset_job_def()
    no_logs = {"module": "dagster._core.storage.noop_compute_log_manager"}
    settings = {
        "telemetry": {"enabled": False},
        "compute_logs": no_logs | {"class": "NoOpComputeLogManager"},
    }
    with dg.DagsterInstance.local_temp(str(tmp_path), settings) as instance:
        result = job.execute_in_process(instance=instance)

        assert [run and run.id for run in seen] == [result.run_id]
        assert liveness.was_killed(
            instance, result.dagster_run.with_status(dg.DagsterRunStatus.STARTED), None
        )
