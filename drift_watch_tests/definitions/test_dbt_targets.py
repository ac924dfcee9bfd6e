"""A dbt run on another target than the one that is read must not be shown as checked."""

import shutil
import sys
from pathlib import Path

import dagster as dg
import duckdb
import pytest

from drift_watch import save_dbt_run, with_drift_watch
from drift_watch.definitions.dbt_targets import other_target
from drift_watch.definitions.local_daemon import LocalDaemon
from drift_watch.definitions.source import AssetSource
from drift_watch.definitions.wrapped import wrapped_in

pytestmark = pytest.mark.examples

FILES = {
    "dbt_project.yml": "{name: shop, profile: shop}",
    "profiles.yml": """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev/shop.duckdb}
    fast: {type: duckdb, path: dev/shop.duckdb, threads: 4}
    mine: {type: duckdb, path: dev/shop.duckdb, schema: mine}
    prod: {type: duckdb, path: prod/shop.duckdb}
""",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: orders}]}]",
    "models/totals.sql": "{{ config(materialized='table') }} from {{ source('raw', 'orders') }}",
    "drift_watch.yaml": "watch: [raw/orders, totals]",
}


def project_in(folder, target=None):
    from dagster_dbt import DbtCliResource, dbt_assets

    executable = str(Path(sys.executable).with_name("dbt"))
    dbt = DbtCliResource(folder, target=target, dbt_executable=executable)
    manifest = folder / "target/manifest.json"
    if not manifest.exists():
        dbt.cli(["--quiet", "parse"], target_path=manifest.parent).wait()

    @dbt_assets(manifest=manifest)
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        run = dbt.cli(["build", "--target", "prod"], context=context)
        yield from save_dbt_run(context, run.stream())

    job = dg.define_asset_job("nightly", [models])
    theirs = dg.Definitions([models], jobs=[job], resources={"dbt": dbt})
    return with_drift_watch(theirs, folder / "drift_watch.yaml")


def test_tables_that_dbt_built_on_another_target_are_not_checked(tmp_path):
    for name in ("models", "dev", "prod", "dagster"):
        (tmp_path / name).mkdir()
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    with duckdb.connect(tmp_path / "dev/shop.duckdb") as db:
        db.execute("create table orders as from range(50); create table totals as from orders")
    shutil.copy(tmp_path / "dev/shop.duckdb", tmp_path / "prod")
    definitions = project_in(tmp_path)

    quiet = {"telemetry": {"enabled": False}}
    with dg.DagsterInstance.local_temp(str(tmp_path / "dagster"), quiet) as instance:
        daemon = LocalDaemon(definitions, instance)
        daemon.settle()
        assert daemon.launch("nightly").success
        daemon.settle()
        for asset in (["raw", "orders"], ["totals"]):
            key = dg.AssetCheckKey(dg.AssetKey(asset), "drift_watch_drift")
            badge = instance.get_latest_asset_check_evaluation_record(key).evaluation
            assert not badge.passed
            assert "Not checked: dbt was last run with `--target prod`" in badge.description

        corrected = wrapped_in(project_in(tmp_path, target="prod"))
        totals = corrected.project.tables["totals"]
        with AssetSource(corrected, instance, None) as source, source.relation(totals) as relation:
            assert relation.engine.fetch("select count(*) as n from totals") == [{"n": 50}]

    for arguments, found in {
        "-t prod": "--target prod",
        "--target=mine": "--target mine",
        "--profiles-dir other": "--profiles-dir other",
        "--target fast": None,
        "--target prod --target dev": None,
        "--target-path prod": None,
    }.items():
        assert other_target(wrapped_in(definitions), tmp_path, arguments.split()) == found
