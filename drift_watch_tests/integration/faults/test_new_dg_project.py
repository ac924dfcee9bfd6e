"""The README's set-up, on a project from `create-dagster` with a dbt component."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest
import yaml

from drift_watch_tests.integration.faults.daemon import wait_for
from drift_watch_tests.small_shop import days_ago, orders_sql

pytestmark = pytest.mark.faults

DBT = {
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {+materialized: table}}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: DATABASE}}}\n",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: orders}]}]\n",
    "models/revenue.sql": (
        "select day, sum(amount) as total from {{ source('raw', 'orders') }}\n"
        "where currency in ('EUR', 'USD') group by day\n"
    ),
    "models/counts.sql": "select day, count(*) as n from {{ source('raw', 'orders') }} group by 1",
}


class Terminal:
    def __init__(self, folder):
        self.folder = folder
        self.environment = os.environ | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "DAGSTER_DG_UPDATE_CHECK_ENABLED": "0",
        }

    def run(self, line):
        done = subprocess.run(
            line.split(),
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def running(self, line):
        with (self.folder / "dev.log").open("w") as log:
            options = {"cwd": self.folder, "env": self.environment, "start_new_session": True}
            process = subprocess.Popen(line.split(), stdout=log, stderr=log, **options)
            try:
                yield
            finally:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_it_catches_a_drift_under_dg_dev(tmp_path):
    terminal, database = Terminal(tmp_path), tmp_path / "shop.duckdb"
    terminal.run("create-dagster project store --no-uv-sync")
    terminal.folder = project = tmp_path / "store"
    # As installing the project would.
    paths = [str(project / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]
    terminal.environment["PYTHONPATH"] = os.pathsep.join(paths)
    for name, text in DBT.items():
        (project / "dbt" / name).parent.mkdir(parents=True, exist_ok=True)
        (project / "dbt" / name).write_text(text.replace("DATABASE", json.dumps(str(database))))
    terminal.run("dg scaffold defs dagster_dbt.DbtProjectComponent shop --project-path dbt")
    with duckdb.connect(database) as db:
        db.execute(f"create table orders as {orders_sql(days_ago(30), 29)}")

    terminal.run("drift-watch init --write")

    config = yaml.safe_load((project / "drift_watch.yaml").read_text())
    assert config["watch"] == ["raw/orders"]
    assert config["tables"] == {"raw/orders": {"time_column": "day"}}
    home = project / ".drift-watch"
    terminal.environment["DAGSTER_HOME"] = str(home)
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    copied = next(project.rglob(".local_defs_state/*/project")) / "kept"
    copied.touch()
    assert "2 of 2 downstream assets can be read" in terminal.run("drift-watch doctor")
    assert copied.exists()

    def incidents():
        return json.loads(terminal.run("drift-watch incidents --json"))["incidents"]

    def load():
        try:
            with duckdb.connect(database) as db:
                return db.execute(f"insert into orders {orders_sql(days_ago(1), euro='eur')}")
        except duckdb.IOException:  # a profile has the file
            return None

    with terminal.running(f"dg dev --host 127.0.0.1 --port {free_port()}"):
        wait_for(lambda: "periods profiled" in (project / "dev.log").read_text())
        wait_for(load)
        terminal.run("dagster asset materialize -m store.definitions --select *")
        wait_for(incidents)
        [incident] = incidents()

    assert (incident["table"], incident["partition"]) == ("raw/orders", days_ago(1))
    assert incident["columns"] == ["currency"]
    assert incident["verdicts"] == {"revenue": "exposed", "counts": "clear"}
