"""Users' functions and views, and models that read a table without depending on it."""

import json

import pytest

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.catalog import WarehouseCatalog, names_in_sql
from drift_watch.lineage.code import Python, Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode, given
from drift_watch.warehouse.adapters.base import Limits
from drift_watch.warehouse.adapters.registry import adapter_at
from drift_watch_tests.small_shop import run_command

ORDERS = LineageNode("orders", table=("raw", "orders"), columns=("id", "fee"), is_external=True)
OTHER = LineageNode("other", table=("other",), columns=("id",), is_external=True)
CATALOG = WarehouseCatalog.of(
    {
        ("main", "big"): "create view big as select id from raw.orders where mail = 'a@b.example'",
        ("main", "bigger"): "select id from big",
        ("main", "totals"): "select count(*) as orders from other",
    },
    [
        *((name, "(select max(fee) from raw.orders)") for name in ("sign", "%", "~~")),
        ("ceil", "sign(x)"),
        ("abs", "x * x"),
    ],
    [ORDERS.table, OTHER.table],
    "duckdb",
)


def verdicts(code, parent="other", more=()):
    nodes = [ORDERS, OTHER, LineageNode("model", (parent,), ("model",), given(code)), *more]
    trace = WhatIf(LineageGraph(nodes, CATALOG)).trace("orders.fee")
    return {name: model.verdict for name, model in trace.verdicts.items()}


def running(body, before=""):
    return Python(f"def asset(db):\n    {body}\n{before}", "assets.py", 1)


def test_the_catalog_keeps_names_alone():
    assert "example" not in CATALOG.model_dump_json()


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        (Sql("select sign(id) as s from orders", "m.sql"), "assumed"),
        (Sql("select ceil(id) as s from orders", "m.sql"), "assumed"),
        (Sql("select id.sign() as s from orders", "m.sql"), "assumed"),
        (
            Sql("create macro abs(x) as sign(x); select abs(id) as s from orders", "m.sql"),
            "assumed",
        ),
        (running("return db.sql('select sign(id) from orders').df()"), "assumed"),
        (Sql("select id%-2 as s from orders", "m.sql"), "assumed"),
        (Sql("select id from orders where id::text like '1'", "m.sql"), "assumed"),
        (Sql("select abs(id) + 2 as sign from orders", "m.sql"), "clear"),
    ],
)
def test_a_users_function_is_not_taken_for_the_built_in_one(code, verdict):
    assert verdicts(code, "orders") == {"model": verdict}


def test_nor_is_it_in_an_asset_that_another_code_location_has_read():
    code = running("return db.sql('select sign(id) from orders').df()")
    there = LineageGraph([ORDERS, LineageNode("model", ("orders",), ("model",), given(code))])
    assert verdicts(ColumnAnalyzer(there, {}).recorded("model"), "orders") == {"model": "assumed"}


def test_a_schema_file_tells_of_its_functions(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    schema = tmp_path / "schema.sql"
    schema.write_text(
        "create table orders (id int, fee int);"
        "CREATE OR REPLACE MACRO main.sign(x) as (select max(fee) from orders);"
        'create macro "||"(x, y) as (select max(fee) from orders)'
    )
    (tmp_path / "texts.sql").write_text("select id || 'x' as s from orders")
    (tmp_path / "signs.sql").write_text("select sign(id) as s from orders")
    shown = run_command("exposure", "orders.fee", "--sql", tmp_path, "--schema", schema, "--json")
    models = json.loads(shown)["columns"]["orders.fee"]["models"]
    assert {name: model["reason"] for name, model in models.items()} == {
        model: f"it calls {name}(), and a user-defined function of that name may read any table"
        for model, name in (("signs", "sign"), ("texts", "||"))
    }


@pytest.mark.parametrize(
    "code",
    [
        Sql("select id from other join orders using (id)", "m.sql"),
        Sql("select id from other join bigger using (id)", "m.sql"),
        Sql("select sign(id) as s from other", "m.sql"),
        Sql("select id % 2 as s from other", "m.sql"),
        running("return db.sql('select fee from raw.orders').df()"),
        running("return db.table('big').df()"),
        running("while True: return db.sql(f'select fee from {db.schema}.orders').df()"),
        running("return fees(db)", "Q = 'from orders'\ndef fees(db): return db.sql(Q).df()"),
        running("return pd.read_parquet('data/orders.parquet')", "import pandas as pd"),
    ],
)
def test_a_model_that_names_the_table_is_reached_without_depending_on_it(code):
    below = LineageNode(
        "below", ("model",), ("below",), given(Sql("select id from model", "b.sql"))
    )
    assert verdicts(code, more=[below]) == {"model": "assumed", "below": "exposed"}


@pytest.mark.parametrize(
    "code",
    [
        Sql("select id, count(*) as orders from other group by id", "m.sql"),
        Sql("select id from other join old.orders using (id)", "m.sql"),
        Sql("select id from other, totals", "m.sql"),
        running("return db.fetch()['orders']"),
        running("return db.sql('select id from other').df().assign(kind='orders')"),
    ],
)
def test_a_namesake_of_the_table_does_not_reach_it(code):
    assert verdicts(code) == {}


def test_a_source_that_is_a_view_of_the_table_is_reached():
    big = LineageNode("big", table=("big",), is_external=True)
    found = verdicts(Sql("select id from big", "m.sql"), "big", [big])
    assert found == {"big": "assumed", "model": "exposed"}


@pytest.mark.postgres
def test_postgres_lists_users_own_views_and_functions(new_database):
    with adapter_at("postgres", {"url": new_database()}, Limits()) as engine:
        engine.write(
            "create table orders (id int, fee int)",
            "create materialized view big as select id from orders where fee > 1",
            "create function round(int) returns int language sql as 'select max(id) from big'",
            "create function sign(int) returns int return (select max(fee) from orders)",
            "create function round(float8, int) returns numeric language sql"
            " as 'select round($1::numeric, $2)'",
            "create function abs(text) returns int language sql as 'select length($1)'",
            "create operator - (function = sign, rightarg = int)",
            "create extension citext",
        )
        views, functions = engine.views(engine.find(("orders",))), engine.functions()

    catalog = WarehouseCatalog.of(views, functions, [("orders",)], "postgres")
    assert catalog.functions == ("-", "round", "sign")
    assert {(name[-1], read[-1]) for name, read in catalog.reads} == {
        ("big", "orders"),
        ("round", "big"),
        ("sign", "orders"),
        ("-", "orders"),
        ("-", "sign"),
    }


@pytest.mark.parametrize(
    ("test", "operator"), [("a != b", "<>"), ("a in (1, 2)", "="), ("a between 1 and 2", ">=")]
)
def test_an_operator_is_used_also_where_it_is_written_another_way(test, operator):
    assert names_in_sql(f"select {test}", "postgres", [operator]) == [(operator,)]
