"""A dbt run on another target than the one that is read must not be shown as checked."""

import shutil
import sys
from pathlib import Path

import dagster as dg
import duckdb
import pytest
from dagster.components.core.component_tree import ComponentTree

from drift_watch import with_drift_watch
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.loading.dbt.targets import doubted_target, other_target
from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation, builds_elsewhere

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


NO_LOGS = {
    "module": "dagster._core.storage.noop_compute_log_manager",
    "class": "NoOpComputeLogManager",
}
QUIET = {"telemetry": {"enabled": False}, "compute_logs": NO_LOGS}
FROM_CONFIG = None
DBT = str(Path(sys.executable).with_name("dbt"))


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    for name in ("models", "dev", "prod", "dagster"):
        (folder / name).mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    with duckdb.connect(folder / "dev/shop.duckdb") as db:
        db.execute("create table orders as from range(50); create table totals as from orders")
    shutil.copy(folder / "dev/shop.duckdb", folder / "prod")
    resource(folder).cli(["--quiet", "parse"], target_path=folder / "target").wait()
    return folder


@pytest.fixture
def folder(parsed, tmp_path):
    return shutil.copytree(parsed, tmp_path / "shop")


@pytest.fixture
def instance(folder):
    with dg.DagsterInstance.local_temp(str(folder / "dagster"), QUIET) as persistent:
        yield persistent


def resource(folder, **settings):
    from dagster_dbt import DbtCliResource

    return DbtCliResource(folder, dbt_executable=DBT, **settings)


def project_in(folder, arguments=(), dbt=None, **resources):
    from dagster_dbt import DbtCliResource, dbt_assets

    class Choice(dg.Config):
        more: list[str] = []  # noqa: RUF012

    def configured(context: dg.AssetExecutionContext, dbt: DbtCliResource, config: Choice):
        yield from dbt.cli(["build", *config.more], context=context).stream()

    def written(context: dg.AssetExecutionContext, dbt: DbtCliResource):
        yield from dbt.cli(["build", *arguments], context=context).stream()

    define = dbt_assets(manifest=folder / "target/manifest.json", name="models")
    models = define(configured if arguments is FROM_CONFIG else written)
    job = dg.define_asset_job("nightly", [models])
    resources["dbt"] = dbt or resource(folder)
    theirs = dg.Definitions([models], jobs=[job], resources=resources)
    return with_drift_watch(theirs, folder / "drift_watch.yaml")


def build(daemon, *more):
    assert daemon.launch(
        "nightly", config={"ops": {"models": {"config": {"more": [*more]}}}}
    ).success
    daemon.settle()


def badges(instance):
    """Of the source and of the model."""
    keys = (dg.AssetKey(["raw", "orders"]), dg.AssetKey("totals"))
    checks = (dg.AssetCheckKey(key, "drift_watch_drift") for key in keys)
    shown = (instance.get_latest_asset_check_evaluation_record(key).evaluation for key in checks)
    return [badge.description for badge in shown]


def test_a_doubtful_target_is_not_checked_until_a_run_shows_that_it_is_ours(folder, instance):
    daemon = LocalDaemon(project_in(folder, FROM_CONFIG), instance)
    daemon.settle()
    assert all("Not checked: dbt may be run with arguments that" in b for b in badges(instance))

    build(daemon, "--target", "dev")
    assert [text.partition(":")[0] for text in badges(instance)] == ["Learning", "Learning"]


def test_tables_that_dbt_built_on_another_target_are_not_checked(folder, instance):
    daemon = LocalDaemon(project_in(folder, FROM_CONFIG), instance)
    daemon.settle()
    build(daemon, "--target", "prod")
    assert all("Not checked: dbt was last run with `--target prod`" in b for b in badges(instance))

    corrected = wrapped_in(project_in(folder, dbt=resource(folder, target="prod")))
    totals = corrected.project.tables["totals"]
    with AssetSource(corrected, instance, None) as source, source.relation(totals) as relation:
        assert relation.adapter.fetch("select count(*) as n from totals") == [{"n": 50}]
    assert other_target(corrected, folder, ["build"]) == "no --target"


def test_only_options_that_choose_another_place_are_doubted(folder):
    def doubt(*arguments, **settings):
        wrapped = wrapped_in(project_in(folder, arguments, resource(folder, **settings)))
        return doubted_target(wrapped, "totals")

    assert doubt() == doubt("--target", "fast") == doubt("--profile", "shop") == ""
    assert doubt("--target", "prod", target="dev") == ""  # the resource's comes last
    assert doubt("--target", "prod") == "--target prod"
    assert doubt("--target") == "--target …"
    configured = project_in(folder, FROM_CONFIG, resource(folder, target="dev"))
    assert doubted_target(wrapped_in(configured), "totals")  # as by a `--profiles-dir`
    assert doubt("--profiles-dir=other") == "--profiles-dir other"
    assert doubt(global_config_flags=["-t", "mine"]) == "--target mine"


def test_the_target_is_that_of_the_resource_that_builds_the_models(folder):
    definitions = project_in(folder, dbt=resource(folder, target="prod"), a_dev=resource(folder))
    assert wrapped_in(definitions).warehouse.file == folder / "prod/shop.duckdb"


def test_a_components_arguments_are_read(folder):
    from dagster_dbt import DbtProject, DbtProjectComponent

    class Custom(DbtProjectComponent):
        def execute(self, context, dbt):
            yield from dbt.cli(self.get_cli_args(context), context=context).stream()

    def doubt(kind, *more):
        component = kind(DbtProject(folder), cli_args=["build", *more], prepare_if_dev=False)
        theirs = component.build_defs_from_state(ComponentTree.for_test().load_context, None)
        wrapped = wrapped_in(with_drift_watch(theirs, folder / "drift_watch.yaml"))
        return doubted_target(wrapped, "totals")

    for kind in (DbtProjectComponent, Custom):
        assert doubt(kind) == doubt(kind, {"--vars": {"day": "{{ partition_key }}"}}) == ""
        assert doubt(kind, {"--target": "prod"}) == "--target prod"


def test_another_project_is_doubted_unless_it_shares_the_file(folder):
    other = shutil.copytree(folder, folder.with_name("other"))
    assert builds_elsewhere(DbtLocation(folder), DbtLocation(other), {})
    profile = FILES["profiles.yml"].replace("path: dev", "path: ../shop/dev")
    (other / "profiles.yml").write_text(profile)
    assert not builds_elsewhere(DbtLocation(folder), DbtLocation(other, target="mine"), {})


def test_the_arguments_of_a_run_are_read_as_dbt_reads_them(folder):
    definitions = project_in(folder)
    for arguments, found in {
        "-t prod": "--target prod",
        "--target=mine": "--target mine",
        "--profiles-dir other": "--profiles-dir other",
        "--target fast": None,
        "--target prod --target dev": None,
        "--target-path prod": None,
    }.items():
        assert other_target(wrapped_in(definitions), folder, arguments.split()) == found
