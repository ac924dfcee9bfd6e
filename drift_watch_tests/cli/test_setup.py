import json
import re
import shutil
from pathlib import Path

import duckdb
import jsonschema
import pytest
import yaml

from drift_watch.config import schema as settings
from drift_watch.config.json_schema import SCHEMA_FILE
from drift_watch_tests.demos import drift_watch
from drift_watch_tests.small_shop import orders_sql

ROOT = Path(__file__).parents[2]
PROJECT = """
import dagster as dg
from drift_watch.examples.warehouse import Warehouse

@dg.asset(deps=["orders", "rates"])
def revenue() -> None: ...

defs = dg.Definitions([revenue], resources={"db": Warehouse(path="shop.duckdb")})
"""
WITH_A_VARIABLE = """
import os
import dagster as dg

assert os.environ["DAGSTER_IS_DEV_CLI"]

class DuckDBResource(dg.ConfigurableResource):
    database: str

db = DuckDBResource(database=dg.EnvVar("SHOP"))
defs = dg.Definitions([dg.AssetSpec("orders")], resources={"db": db})
"""
WRAPPED_WITH_NO_RESOURCE = """
import dagster as dg
from drift_watch import with_drift_watch

defs = with_drift_watch(dg.Definitions([dg.AssetSpec("orders")]), "drift_watch.yaml")
"""


def run(folder, *arguments, status=0):
    done = drift_watch(*arguments, "--json", cwd=folder)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if done.stdout else done.stderr


def findings(folder, status=0):
    checks = run(folder, "doctor", status=status)["checks"]
    return {c["subject"]: (c["result"], f"{c['text']} {c['mend']}") for c in checks}


@pytest.mark.stories
def test_from_init_to_a_healthy_dagster_project(tmp_path, monkeypatch):
    (tmp_path / "definitions.py").write_text(PROJECT)
    (tmp_path / "sql").mkdir()
    (tmp_path / "sql/revenue.sql").write_text("select day, amount from orders, rates")
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute(
            f"create table orders as select now() as updated, * from ({orders_sql('2025-01-01')})"
        )
        db.execute("create table rates as select 1 as rate")

    assert "Make the edit above" in " ".join(run(tmp_path, "init")["steps"])
    config = yaml.safe_load((tmp_path / "drift_watch.yaml").read_text())
    jsonschema.validate(config, run(tmp_path, "schema"))
    assert (config["watch"], config["reports"], config["sql_folder"]) == (
        ["orders", "rates"],
        ["revenue"],
        "sql",
    )
    assert config["tables"]["orders"]["time_column"] == "day"
    assert "--force" in run(tmp_path, "init", status=2)
    assert findings(tmp_path, status=1)["definitions"][0] == "failed"

    assert (tmp_path / "definitions.py").read_text() == PROJECT

    assert run(tmp_path, "init", "--write")["written"] == ["definitions.py"]
    found = findings(tmp_path)
    assert [found[subject][0] for subject in ("orders", "store", "sensors", "models")] == [
        "ok",
        "ok",
        "warning",
        "ok",
    ]
    assert (
        "2025-01-05" in run(tmp_path, "dry-run", "--period", "2025-01-05")["queries"]["orders"][1]
    )

    launcher = "run_launcher: {module: dagster_k8s, class: K8sRunLauncher, config: {}}"
    (tmp_path / "dagster.yaml").write_text(launcher)
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    assert "set DRIFT_WATCH_STORE" in findings(tmp_path, status=1)["store"][1]


def test_init_loads_the_project_with_the_variables_of_dagster_dev(tmp_path, monkeypatch):
    (tmp_path / "definitions.py").write_text(WITH_A_VARIABLE)
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute(f"create table orders as {orders_sql('2025-01-01')}")
    monkeypatch.setenv("SHOP", "production.duckdb")
    (tmp_path / ".env").write_text("SHOP=shop.duckdb")

    run(tmp_path, "init")

    config = yaml.safe_load((tmp_path / "drift_watch.yaml").read_text())
    assert config["warehouse"] == {"resource": "db"}
    assert config["tables"]["orders"]["time_column"] == "day"


def test_init_finds_a_lone_database_and_keeps_the_config_that_it_replaces(tmp_path):
    (tmp_path / "definitions.py").write_text(WRAPPED_WITH_NO_RESOURCE)
    config = tmp_path / "drift_watch.yaml"
    assert "drift-watch init" in findings(tmp_path, status=1)["config"][1]
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute(f"create table orders as {orders_sql('2025-01-01')}")
    config.write_text(mine := "watch: orders\nplatform_owner: me\n")

    run(tmp_path, "init", "--force")

    assert yaml.safe_load(config.read_text())["database"] == "shop.duckdb"
    assert (tmp_path / "drift_watch.yaml.bak").read_text() == mine
    config.write_text("watch: orders\ndatabase: shop.duckdb\ntables: {orders: {table: order}}")
    assert findings(tmp_path, status=1)["orders"][0] == "failed"


@pytest.mark.stories
def test_init_gives_a_bare_dbt_project_its_definitions(tmp_path):
    folder = tmp_path / "shop"
    shutil.copytree(ROOT / "drift_watch_tests/lineage/dbt/dbt_project", folder)
    with duckdb.connect(folder / "shop.duckdb") as db:
        db.execute("create schema raw; create table raw.orders as select current_date as day")

    done = run(folder, "init")

    assert (done["written"], done["watched"]) == (
        ["drift_watch.yaml", "definitions.py"],
        ["rates", "shop/orders", "export_v1", "rolling"],
    )
    found = findings(folder)
    assert found["shop/orders"][0] == "ok"
    assert "save_dbt_run" in found["dbt"][1]


def test_init_that_cannot_load_the_project_leaves_nothing_behind(tmp_path):
    (tmp_path / "definitions.py").write_text("import settings")
    (tmp_path / "settings.py").write_text("import os\nKEY = os.environ['NOWHERE']")

    message = run(tmp_path, "init", status=2)

    assert (
        "Your project, definitions.py, cannot be loaded: settings.py, line 2: KeyError" in message
    )
    assert not (tmp_path / "drift_watch.yaml").exists()


def configs():
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        blocks = re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        yield from (block for block in blocks if not re.match("ops:|# a dbt", block))
    yield from (file.read_text() for file in ROOT.glob("drift_watch/examples/*/drift_watch.yaml"))


def test_the_shipped_schema_is_current_and_takes_every_config_that_we_show():
    schema = json.loads(SCHEMA_FILE.read_text())
    assert schema["properties"].keys() == settings.DriftWatchConfig.model_fields.keys()
    for name in schema["$defs"].keys() & vars(settings).keys():
        fields = getattr(settings, name).model_fields.items()
        assert list(schema["$defs"][name]["properties"]) == [f.alias or n for n, f in fields]
    for text in configs():
        jsonschema.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"watch": "a", "tables": {"a": {"time_colum": "day"}}}, schema)
