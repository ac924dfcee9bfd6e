"""What dbt models read outside their own SQL, on a project that real dbt compiled."""

import json
import subprocess
import sys
from importlib.metadata import version

import duckdb
import pytest

from drift_watch_tests.lineage.dbt.test_dbt import exposure

pytestmark = pytest.mark.skipif(
    tuple(map(int, version("dbt-core").split(".")[:2])) < (1, 11), reason="it has no functions"
)

ORDERS = "{{ source('raw', 'orders') }}"
IDS = f"select id from {ORDERS}"
FILES = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "shop: {target: a, outputs: {a: {type: duckdb, path: shop.duckdb}}}",
    "models/sources.yml": "sources: [{name: raw, schema: main, tables: [{name: orders}]}]",
    "functions/schema.yml": json.dumps(
        {
            "functions": [
                {
                    "name": name,
                    "arguments": [{"name": "x", "data_type": "int"}],
                    "returns": {"data_type": "int"},
                }
                for name in ("top_fee", "share", "twice", "sign")
            ]
        }
    ),
    "functions/top_fee.sql": "select max(fee) from {{ ref('fees') }}",
    "functions/share.sql": "x / {{ function('top_fee') }}(x)",
    "functions/twice.sql": "abs(x) * 2",
    "functions/sign.sql": "select max(fee) from {{ ref('fees') }}",
    "models/shadowed.sql": f"select sign(id) as id from {ORDERS}",
    "models/apart.sql": '{{ config(post_hook="delete from {{ this }} using orders") }}select 1 id',
    "models/unqualified.sql": "select fee from orders",
    "models/constant.sql": "select 1 as orders",
    "macros/top.sql": "{% macro top(t) %}{{ run_query('select fee from ' ~ t) }}{% endmacro %}",
    "macros/paid.sql": "{% materialization paid, default %}{% call statement('main') %}"
    "create table {{ this }} as from ({{ sql }}) semi join orders on fee > 0"
    "{% endcall %}{% endmaterialization %}",
    "models/custom.sql": "{{ config(materialized='paid') }}" + IDS,
    "models/fees.sql": f"select fee from {ORDERS}",
    "models/calling.sql": "select {{ function('top_fee') }}(1) as top",
    "models/calling_in_turn.sql": "select {{ function('share') }}(1) as share",
    "models/doubled.sql": f"select {{{{ function('twice') }}}}(id) as id from {ORDERS}",
    "models/viewing.sql": f"{IDS} join main.big using (id)",
    "models/hooked.sql": '{{ config(post_hook="delete from {{ this }} using big") }}' + IDS,
    "models/asking.sql": "{% set n = run_query('select count(1) from big') %}" + IDS,
    "models/asking_by_macro.sql": "{% set n = top(source('raw', 'orders')) %}" + IDS,
}


def test_functions_views_hooks_and_queries_bring_data_in(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute("create table orders (id int, fee int); create view big as from orders")
    command = [sys.executable, "-m", "dbt.cli.main", "compile"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr

    found = json.loads(exposure("--manifest", tmp_path / "target", "orders.fee", "--json"))

    models = found["columns"]["orders.fee"]["models"]
    assert {name: model["verdict"] for name, model in models.items()} == {
        "fees": "carries",
        "doubled": "clear",
        "asking_by_macro": "exposed",
        **dict.fromkeys(["calling", "calling_in_turn", "viewing", "hooked", "asking"], "assumed"),
        **dict.fromkeys(["shadowed", "apart", "unqualified", "custom"], "assumed"),
    }
    assert (
        models["calling"]["reason"] == "it calls the dbt function top_fee, which may read a table"
    )
