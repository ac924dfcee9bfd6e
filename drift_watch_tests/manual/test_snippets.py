"""Each Python snippet is run, with the names that its page takes for granted."""

import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import dagster as dg
import pandas as pd
import pytest

import drift_watch
from drift_watch.examples.legacy import definitions as legacy
from drift_watch.examples.warehouse import Warehouse
from drift_watch_tests.manual.pages import blocks, pages_with

DAILY = dg.DailyPartitionsDefinition("2026-01-01")
SNIPPETS = {
    f"{page}-{number}": code
    for page in pages_with("python")
    for number, code in enumerate(blocks(page, "python"), start=1)
}


@dg.asset(partitions_def=DAILY, metadata={"partition_expr": "day"})
def orders_raw() -> None: ...


@dg.asset(partitions_def=DAILY, deps=[orders_raw])
def revenue_daily() -> None: ...


@pytest.fixture
def given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("drift_watch.yaml").write_text(blocks("getting-started", "yaml")[0])
    Path("checkout.odcs.yaml").write_text(blocks("contracts", "odcs")[0])
    for step in ("init -q", "add .", "commit -qm first", "branch origin/main"):
        subprocess.run(["git", *step.split()], check=True)
    return {
        "__file__": str(tmp_path / "definitions.py"),
        "dg": dg,
        "pd": pd,
        "daily": DAILY,
        "my_definitions": dg.Definitions([orders_raw, revenue_daily]),
        "DuckDBResource": Warehouse,
        "orders_legacy": legacy.orders_legacy,
        "orders_v2": legacy.orders_v2,
        **{name: getattr(drift_watch, name) for name in drift_watch.__all__},
    }


@pytest.fixture(scope="module")
def dbt_names(tmp_path_factory):
    dagster_dbt = pytest.importorskip("dagster_dbt")
    from drift_watch.examples.dbt.definitions import EXAMPLE

    folder = tmp_path_factory.mktemp("dbt")
    shutil.copytree(Path(drift_watch.__file__).parent / "examples/dbt", folder, dirs_exist_ok=True)
    EXAMPLE.definitions(folder)  # parses it
    manifest = folder / "target/manifest.json"
    return vars(dagster_dbt) | {
        "manifest": manifest,
        "project": SimpleNamespace(manifest_path=manifest),
    }


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_makes_definitions_or_is_a_test_that_passes(name, given, request):
    code = SNIPPETS[name]
    given = (request.getfixturevalue("dbt_names") if "dbt.cli" in code else {}) | given
    made = dict(given)

    exec(code, made)  # noqa: S102 - the manual is ours

    new = {key: value for key, value in made.items() if value is not given.get(key)}
    tests = [value for key, value in new.items() if key.startswith("test_")]
    steps = [v for v in new.values() if isinstance(v, dg.AssetsDefinition | dg.OpDefinition)]
    assert tests or steps or "defs" in new
    for test in tests:
        test()
    if "with_drift_watch" in code:
        assert new["defs"].resolve_sensor_def("drift_watch")
