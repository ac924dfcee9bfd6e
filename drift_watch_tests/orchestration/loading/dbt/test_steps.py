"""The wrap alone saves the SQL of a dbt step, however that runs dbt, and changes nothing else."""

import json
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import dagster as dg
import duckdb
import pytest
from dagster.components.core.component_tree import ComponentTree
from dagster_dbt import DbtCliResource, DbtProject, DbtProjectComponent, dbt_assets

from drift_watch import save_dbt_run, with_drift_watch
from drift_watch.config.loading import load_config
from drift_watch.lineage.dbt.run_artifacts import built_in, compiled_in
from drift_watch.monitoring.compiled_sql import COMPILED
from drift_watch.orchestration.loading.dbt.targets import OTHER_TARGET_KEY
from drift_watch.orchestration.materializations import FULL_REFRESH_KEY

pytestmark = pytest.mark.xdist_group("dbt steps")

BEGIN = (datetime.now(UTC) - timedelta(1)).date()
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop}",
    "profiles.yml": """
shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: shop.duckdb}
    mine: {type: duckdb, path: shop.duckdb, schema: mine}
""",
    "models/sources.yml": """
sources:
  - name: raw
    schema: main
    tables: [{name: orders, config: {event_time: day}}, {name: rates}]
""",
    "models/batches.sql": (
        "{{ config(materialized='incremental', incremental_strategy='microbatch',"
        f" event_time='day', batch_size='day', begin='{BEGIN}') }}}}"
        "select id, day from {{ source('raw', 'orders') }}"
    ),
    "models/totals.sql": (
        "{{ config(materialized='incremental') }}select rate from {{ source('raw', 'rates') }}"
    ),
    "drift_watch.yaml": "watch: raw/orders",
}
SQL = {
    "batches": 'select id, day from "shop"."main"."orders"',
    "totals": 'select rate from "shop"."main"."rates"',
}
DBT = Path(sys.executable).with_name("dbt")


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    (folder / "models").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with duckdb.connect(folder / "shop.duckdb") as db:
        db.execute("create table orders as select 1 as id, current_date::timestamp as day")
        db.execute("create table rates as select 2 as rate")
    subprocess.run([DBT, "--quiet", "parse"], cwd=folder, check=True)
    return folder


@pytest.fixture
def folder(parsed, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(DBT.parent), prepend=":")
    # dagster-dbt would start dbt once more for each run, only to ask this.
    monkeypatch.setattr("dagster_dbt.core.resource.check_output", lambda _: b"1.11.0")
    return shutil.copytree(parsed, tmp_path / "shop")


def wrapped(folder, function, **options):
    models = dbt_assets(manifest=folder / "target/manifest.json", name="models", **options)
    theirs = dg.Definitions([models(function)], resources={"dbt": DbtCliResource(folder)})
    return with_drift_watch(theirs, folder / "drift_watch.yaml")


def build(definitions):
    job = dg.define_asset_job("build", list(SQL), executor_def=dg.in_process_executor)
    job = dg.Definitions.merge(definitions, dg.Definitions(jobs=[job])).resolve_job_def("build")
    result = job.execute_in_process()
    events = (e.event_specific_data for e in result.get_asset_materialization_events())
    return {e.materialization.asset_key.path[-1]: e.materialization.metadata for e in events}


def ours(built):
    return {name: [k for k in keys if k.startswith("drift_watch")] for name, keys in built.items()}


def saved(folder):
    with load_config(folder / "drift_watch.yaml").open_store().read() as tx:
        return sorted((each.asset, each.sql.strip()) for each in COMPILED.find(tx))


def test_the_step_keeps_its_definition_wherever_it_is_named(folder):
    class Choice(dg.Config):
        threads: int = 1

    @dbt_assets(
        manifest=folder / "target/manifest.json",
        op_tags={"team": "data"},
        pool="warehouse",
        retry_policy=dg.RetryPolicy(2),
        partitions_def=dg.DailyPartitionsDefinition("2026-01-01"),
        backfill_policy=dg.BackfillPolicy.single_run(),
    )
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource, config: Choice):
        yield config.threads

    schedule = dg.ScheduleDefinition(name="nightly", target=models, cron_schedule="@daily")
    theirs = dg.Definitions(
        [models],
        schedules=[schedule],
        sensors=[dg.sensor(name="on_call", target=models)(lambda: None)],
        resources={"dbt": DbtCliResource(folder)},
    )

    definitions = with_drift_watch(theirs, folder / "drift_watch.yaml")

    dg.Definitions.validate_loadable(definitions)
    step = definitions.resolve_assets_def("totals")
    assert step.op.compute_fn.decorated_fn.__wrapped__ is models.op.compute_fn.decorated_fn
    for name in ("keys", "can_subset", "partitions_def", "backfill_policy", "check_keys"):
        assert getattr(step, name) == getattr(models, name)
    for name in ("name", "tags", "pool", "retry_policy", "config_schema", "required_resource_keys"):
        assert getattr(step.op, name) == getattr(models.op, name)
    assert step.op.compute_fn.get_config_arg().annotation is Choice


@pytest.mark.stories
def test_a_component_saves_its_sql_and_that_of_a_microbatch_model(folder):
    class Counting(DbtProjectComponent):
        def execute(self, context, dbt):
            yield from super().execute(context, dbt)

    component = Counting(DbtProject(folder), include_metadata=["row_count"], prepare_if_dev=False)
    theirs = component.build_defs_from_state(ComponentTree.for_test().load_context, None)

    built = build(with_drift_watch(theirs, folder / "drift_watch.yaml"))

    assert saved(folder) == sorted(SQL.items())
    assert built["totals"]["dagster/row_count"].value == 1
    assert ours(built) == {"batches": [], "totals": []}


@pytest.mark.stories
def test_a_step_behind_the_guard_of_a_hold_saves_its_sql(folder):
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        return (event for event in dbt.cli(["build"], context=context).stream())

    (folder / "drift_watch.yaml").write_text("watch: raw/rates\ntables: {raw/rates: {hold: true}}")

    assert build(wrapped(folder, models)).keys() == SQL.keys()
    assert saved(folder) == sorted(SQL.items())


def test_under_fusion_the_sql_is_in_files_and_a_warning_counts_as_built(folder):
    manifest = json.loads((folder / "target/manifest.json").read_text())
    manifest["nodes"]["model.shop.totals"]["raw_code"] = "--placeholder--"
    statuses = {"model.shop.totals": "warn", "model.shop.batches": "error", "test.shop.t": "warn"}
    results = [{"unique_id": unique_id, "status": status} for unique_id, status in statuses.items()]
    (folder / "run/compiled/shop/models").mkdir(parents=True)
    (folder / "run/compiled/shop/models/totals.sql").write_text(SQL["totals"])
    (folder / "run/manifest.json").write_text(json.dumps(manifest))
    (folder / "run/run_results.json").write_text(json.dumps({"results": results}))

    [model] = compiled_in(folder / "run", built_in(folder / "run"), folder)

    assert (model.sql, model.template) == (SQL["totals"], FILES["models/totals.sql"])


@pytest.mark.stories
def test_a_retry_adds_to_what_was_built_though_the_artifacts_are_then_removed(folder):
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        options = {"target_path": folder / "scratch", "raise_on_error": False}
        with duckdb.connect(folder / "shop.duckdb") as db:
            db.execute("alter table rates rename to late")
        first = dbt.cli(["build", "--full-refresh"], context=context, **options)
        for event in first.stream_raw_events():
            yield from event.to_default_asset_events(first.manifest, context=context)
        assert [name for name, _ in saved(folder)] == ["batches"]
        with duckdb.connect(folder / "shop.duckdb") as db:
            db.execute("alter table late rename to rates")
        dbt.cli(["retry"], **options).wait()
        shutil.rmtree(folder / "scratch")
        yield dg.MaterializeResult(asset_key="totals")

    built = build(wrapped(folder, models))

    assert saved(folder) == sorted(SQL.items())
    assert ours(built) == {"batches": [FULL_REFRESH_KEY], "totals": []}


@pytest.mark.stories
def test_a_function_that_only_waits_is_marked_if_it_builds_another_target(folder):
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        dbt.cli(["run", "--target", "mine"], context=context).wait()
        return tuple(dg.MaterializeResult(asset_key=name) for name in SQL)

    built = build(wrapped(folder, models))

    assert [each[OTHER_TARGET_KEY].value for each in built.values()] == ["--target mine"] * 2


@pytest.mark.stories
def test_saving_twice_saves_once_and_compiling_saves_nothing(folder):
    def models(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        dbt.cli(["compile"]).wait()
        assert saved(folder) == []
        yield from save_dbt_run(context, dbt.cli(["build"], context=context).stream())

    assert ours(build(wrapped(folder, models))) == {"batches": [], "totals": []}
    assert saved(folder) == sorted(SQL.items())


@pytest.mark.stories
def test_an_op_saves_through_save_dbt_run_and_outlives_a_broken_store(folder, capfd):
    @dg.op(out={})
    def nightly(context: dg.OpExecutionContext, dbt: DbtCliResource):
        manifest = folder / "target/manifest.json"
        yield from save_dbt_run(context, dbt.cli(["run"], manifest=manifest).stream())

    definitions = wrapped(folder, lambda: None)
    job = dg.GraphDefinition("job", node_defs=[nightly]).to_job(resource_defs=definitions.resources)
    (folder / ".drift-watch").write_text("a file where the store's folder should be")
    assert job.execute_in_process().success
    assert "drift-watch could not save this run's SQL" in capfd.readouterr().err

    (folder / ".drift-watch").unlink()
    assert job.execute_in_process().success
    assert saved(folder) == sorted(SQL.items())
