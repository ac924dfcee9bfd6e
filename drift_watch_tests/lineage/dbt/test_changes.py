"""`diff` on manifests that real dbt wrote: production's, and a branch's for another target."""

import json
import shutil
import subprocess
import sys

import duckdb
import pytest

from drift_watch_tests.small_shop import run_command

pytestmark = pytest.mark.xdist_group("dbt_changes")

INCREMENTAL = """{{ config(materialized='incremental', unique_key='id') }}
select id, cents from {{ ref('plain') }}
{% if is_incremental() %} where id > (select max(id) from {{ this }}) {% endif %}"""
BASE = {
    "dbt_project.yml": "{name: shop, profile: shop, vars: {least: 100}}",
    "macros/euros.sql": "{% macro euros(column) %}{{ column }} / 100{% endmacro %}",
    "seeds/rates.csv": "region,rate\nnorth,1\n",
    "seeds/tiers.csv": "tier\ngold\n",
    "models/schema.yml": """
sources: [{name: raw, schema: raw, tables: [{name: orders}, {name: moved, identifier: orders}]}]
exposures:
  - {name: board, type: dashboard, owner: {name: finance}, depends_on: [ref('by_macro')]}
  - {name: ops, type: dashboard, owner: {name: ops}, depends_on: [ref('narrowed')]}
""",
    "models/plain.sql": "select id, cents, region from {{ source('raw', 'orders') }}",
    "models/stamped.sql": "select '{{ run_started_at }}' as at, '{{ this }}' as own, 1 as n",
    "models/kept.sql": INCREMENTAL,
    "models/rekeyed.sql": INCREMENTAL,
    "models/looks_back.sql": INCREMENTAL,
    "models/by_late_var.sql": INCREMENTAL.replace("max(id)", "max(id) - {{ var('slack', 1) }}"),
    "models/retagged.sql": "select id from {{ ref('plain') }}",
    "models/by_macro.sql": "select sum({{ euros('cents') }}) as euros from {{ ref('plain') }}",
    "models/by_var.sql": "select id from {{ ref('plain') }} where cents > {{ var('least') }}",
    "models/by_seed.sql": "select rate from {{ ref('rates') }}",
    "models/by_source.sql": "select id from {{ source('raw', 'moved') }}",
    "models/passing.sql": "{{ config(materialized='ephemeral') }}"
    " select id, cents from {{ ref('plain') }}",
    "models/reads_cents.sql": "select sum(cents) as cents from {{ ref('passing') }}",
    "models/reads_id.sql": "with x as (select id from {{ ref('passing') }}) select * from x",
    "models/dated.sql": "select '{{ invocation_id }}' as run, '2020-01-01 00:00' as since",
    "models/hooked.sql": "{{ config(materialized='table',"
    " post_hook='delete from analytics.hooked where id = 1') }} select 1 as id",
    "models/aliased.sql": "select 1 as id",
    "models/reads_aliased.sql": "select id from {{ ref('aliased') }}",
    "models/enforced.sql": "select 1 as id, 2 as n",
    "models/enforced.yml": "models: [{name: enforced, config: {contract: {enforced: true}},"
    " columns: [{name: id, data_type: int}, {name: n, data_type: int}]}]",
    "models/narrowed.sql": "select id, region from {{ ref('plain') }}",
}
EDITS = {
    "dbt_project.yml": ("100", "300"),
    "macros/euros.sql": ("100", "50"),
    "seeds/rates.csv": (",1", ",2"),
    "models/schema.yml": ("identifier: orders", "identifier: archive"),
    "models/rekeyed.sql": ("'id'", "'cents'"),
    "models/looks_back.sql": ("max(id)", "max(id) - 3"),
    "models/retagged.sql": ("select", "{{ config(materialized='table', tags='x') }} SELECT"),
    "models/passing.sql": ("id, cents", "id, cents + 1 as cents"),
    "models/dated.sql": ("2020", "2021"),
    "models/hooked.sql": ("id = 1", "id = 2"),
    "models/aliased.sql": ("select", "{{ config(alias='other') }} select"),
    "models/enforced.sql": (", 2 as n", ""),
    "models/narrowed.sql": (", region", ""),
}
PROFILE = """
shop:
  target: prod
  outputs:
    prod: {type: duckdb, path: ../shop.duckdb, schema: analytics}
    ci: {type: duckdb, path: ../shop.duckdb, schema: ci}
"""
RUNS = """
import os
from dbt.cli.main import dbtRunner
for folder, command in (
    ("base", "build --target-path ../first"), ("base", "compile"),
    ("base", "parse --target-path parsed"),
    ("head", "compile -t ci"), ("head", "parse -t ci --target-path parsed"),
):
    os.chdir(f"../{folder}")
    assert dbtRunner().invoke(command.split()).success, command
"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("changes")
    head = BASE | {name: BASE[name].replace(*edit) for name, edit in EDITS.items()}
    for side, files in {"base": BASE, "head": head}.items():
        for name, text in (files | {"profiles.yml": PROFILE}).items():
            (folder / side / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / side / name).write_text(text)
    with duckdb.connect(folder / "shop.duckdb") as db:
        db.execute(
            "create schema raw; create table raw.orders as"
            " select i as id, 100 * i as cents, 'north' as region from range(1, 5) t(i);"
            " create table raw.archive as from raw.orders limit 1"
        )
    command = [sys.executable, "-c", RUNS]
    run = subprocess.run(command, cwd=folder / "base", capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    return folder


def diff(home, *options, base="target", head="target"):
    manifests = (home / "head" / head / "manifest.json", "--base", home / "base" / base)
    return json.loads(run_command("diff", "--manifest", *manifests, "--json", *options))


@pytest.mark.parametrize(
    ("base", "head"), [("target", "target"), ("parsed", "parsed"), ("target", "parsed")]
)
def test_each_kind_of_edit_counts_by_what_it_compiles_to(home, base, head):
    said = diff(home, base=base, head=head)

    edited = {"by_macro", "by_var", "rates", "moved", "by_source"}
    edited |= {
        "rekeyed",
        "looks_back",
        "passing",
        "narrowed",
        "dated",
        "hooked",
        "aliased",
        "enforced",
    }
    assert set(said["edited"]) == edited
    assert set(said["affected"]) - edited == {"by_seed", "reads_cents"}
    assert said["edited"]["by_macro"] == {"rows": False, "columns": {"euros": "changed"}}
    assert said["models"]["rekeyed"]["settings"] == ["unique_key"]
    assert said["broken"] == {
        "ops": [{"reads": "narrowed.region", "sure": False}],
        "enforced": [{"contract": "n", "sure": True}],
    }
    assert {report["name"]: report["owners"] for report in said["reports"]} == {
        "board": ["finance"],
        "ops": ["ops"],
    }
    assert set(said["selection"].split()) >= set(said["affected"]) - {"passing", "moved"}
    assert {"passing", "moved", "plain"}.isdisjoint(said["selection"].split())


def test_it_is_measured_on_productions_tables(home):
    impact = diff(home, "--measure")["impact"]

    assert impact["by_macro"]["measures"] == {"euros": {"base": 10, "head": 20}}
    assert impact["by_var"]["rows"] == {"base": 3, "head": 1}
    assert impact["reads_cents"]["measures"] == {"cents": {"base": 1000, "head": 1004}}
    assert impact["by_source"]["rows"] == {"base": 4, "head": 1}
    assert impact["by_seed"]["changed"] is impact["rekeyed"]["changed"] is None


def test_a_variable_that_the_base_does_not_show_is_not_taken_to_be_the_same(home, tmp_path):
    def not_compared(manifest):
        return diff(home, base=shutil.copy(home / manifest, tmp_path))["not_compared"]

    assert not_compared("first/manifest.json") == ["by_late_var"]
    assert not_compared("base/target/manifest.json") == []  # it was compiled as incremental
