"""Each environment variable and key of metadata in release 1's manual still has its effect."""

import json
import runpy
import shutil
from importlib import import_module
from pathlib import Path

import dagster as dg
import pytest

from drift_watch_tests.incidents.alerts.servers import serving
from drift_watch_tests.released.pins import assert_none
from drift_watch_tests.released.terminal import run


def assert_read(name, has_effect):
    __tracebackhide__ = True
    assert_none("Ignored", [] if has_effect else [name])


def test_the_variable_of_the_store(terminal, old_store, monkeypatch):
    monkeypatch.setenv("DRIFT_WATCH_STORE", old_store)

    assert_read("DRIFT_WATCH_STORE", terminal.json("incidents")["incidents"])


def test_the_variable_of_the_config(terminal, old_store, monkeypatch):
    Path("other.yaml").write_text(f"watch: orders\nstore: {old_store}")
    monkeypatch.setenv("DRIFT_WATCH_CONFIG", "other.yaml")

    assert_read("DRIFT_WATCH_CONFIG", terminal.json("incidents")["incidents"])


def test_a_config_before_the_subcommand_overrides_the_variable(terminal, old_store, monkeypatch):
    Path("other.yaml").write_text(f"watch: orders\nstore: {old_store}")
    monkeypatch.setenv("DRIFT_WATCH_CONFIG", "missing.yaml")

    assert terminal.json("incidents --config other.yaml show 1")["id"] == 1


def test_the_variable_of_a_branch(project, monkeypatch):
    def status():
        definitions = runpy.run_path("definitions.py")["defs"]
        return definitions.resolve_sensor_def("drift_watch").default_status

    assert status() is dg.DefaultSensorStatus.RUNNING
    monkeypatch.setenv("DRIFT_WATCH_BRANCH", "trial")
    assert_read("DRIFT_WATCH_BRANCH", status() is dg.DefaultSensorStatus.STOPPED)


def test_the_variable_of_the_hash_key(terminal, monkeypatch):
    def values():
        return terminal.json("profile wards.csv --sensitive ward")["columns"]["ward"].get("values")

    Path("wards.csv").write_text("id,ward\n1,east\n2,east\n3,west\n")
    assert not values()
    monkeypatch.setenv("DRIFT_WATCH_HASH_KEY", "a key for this test")
    assert_read("DRIFT_WATCH_HASH_KEY", values())


@pytest.mark.parametrize("variable", ["DRIFT_WATCH_DECISION_MODEL", "DRIFT_WATCH_STRONG_MODEL"])
def test_the_variable_of_a_model(project, terminal, monkeypatch, variable):
    monkeypatch.setenv(variable, "no-such-provider:model")

    subjects = [check["subject"] for check in terminal.json("doctor", exits=1)["checks"]]
    assert_read(variable, "no-such-provider:model" in subjects)


def test_the_variable_of_the_mail_server(terminal, monkeypatch):
    Path("drift_watch.yaml").write_text("watch: orders\nalerts: {routes: [{email: a@example.com}]}")

    with serving(monkeypatch) as inbox:  # it sets the variable
        run("alerts --test")

    assert_read("DRIFT_WATCH_SMTP_URL", inbox.mail)


@pytest.mark.examples
def test_the_variable_of_the_demo_folder(terminal, shop_demo, monkeypatch):
    monkeypatch.setenv("DRIFT_WATCH_DEMO_DIR", str(shop_demo.folder.parent))

    definitions = import_module("drift_watch.examples.shop.definitions").defs()

    assert_read("DRIFT_WATCH_DEMO_DIR", str(shop_demo.folder) in repr(definitions.resources))


def test_the_metadata_that_says_where_a_table_is(project, terminal):
    queries = json.dumps(terminal.json("dry-run refunds --period 2026-01-05"))

    assert_read("dagster/table_name", "sent_back" in queries)
    assert_read("partition_expr", "2026-01-05" in queries)


def test_the_metadata_that_says_what_a_model_reads(project, terminal):
    columns = terminal.json("exposure --all")["columns"]

    assert_read("dagster/column_schema", "refunds.refunded_on" in columns)
    assert_read("drift_watch/uses", columns["refunds.refunded_on"]["affected"] == [])
    revenue = terminal.json("exposure orders.amount")["columns"]["orders.amount"]
    assert_read("drift_watch/sql", revenue["models"]["revenue"]["verdict"] == "exposed")
    assert_read("owners", revenue["reports"] == {"revenue": ["team:finance"]})


def test_the_metadata_that_says_what_a_check_covers(project, terminal):
    gaps = {(gap["asset"], gap["dimension"]) for gap in terminal.json("coverage")["gaps"]}

    assert ("revenue", "schema") in gaps
    assert_read("drift_watch/covers", ("revenue", "volume") not in gaps)


def test_the_meta_of_a_dbt_project(terminal):
    shutil.copy(Path(__file__).with_name("dbt_manifest.json"), "manifest.json")

    columns = terminal.json("exposure --manifest manifest.json --all")["columns"]

    assert_read("meta.drift_watch.uses", columns["orders.id"]["reports"] == {})
    assert_read("meta.owner", columns["orders.amount"]["reports"] == {"board": ["team:finance"]})
    terminal.assert_as_released("a dbt manifest")
