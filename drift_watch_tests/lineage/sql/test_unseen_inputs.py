"""A model is clear only if every way that data enters it was understood."""

import json
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter
from typer.testing import CliRunner

from drift_watch.cli import app
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Python, Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode, given
from drift_watch.lineage.languages.recorded import RecordedUsage
from drift_watch.lineage.logic import Input, Unreadable
from drift_watch_tests.lineage.sql.test_sql import uses_in, worker_for

ORDERS = LineageNode("orders", table=("raw", "orders"), columns=("id", "fee"), is_external=True)


@pytest.mark.parametrize(
    ("dialect", "sql", "reason"),
    [
        ("duckdb", "select id from orders join big using (id)", "it reads big, which is not one"),
        ("duckdb", "select o.id from orders o, views.orders v", "it reads views.orders"),
        ("duckdb", "select rate(id) as r from orders", "it calls rate()"),
        ("duckdb", "select id.rate() as r from orders", "it calls id.rate()"),
        ("duckdb", "select nvl(id, 0) as r from orders", "it calls nvl()"),
        ("duckdb", "select finance.round(id) as r from orders", "it calls finance.round()"),
        ("duckdb", "select getvariable('rate') as r from orders", "it calls getvariable()"),
        ("duckdb", "select id from orders, histogram(big, id)", "it calls histogram()"),
        ("duckdb", "select id from orders, read_csv('a.csv')", "it reads a file"),
        ("duckdb", "create table t clone orders; select id from orders", "2 statements"),
        ("postgres", "select finance.sum(id) over () as r from orders", "finance.sum()"),
        ("postgres", "select pg_catalog.table_to_xml('a') as r from orders", "table_to_xml()"),
        ("postgres", "select id operator(finance.+) 1 as r from orders", "OPERATOR is not"),
        ("postgres", "select id from orders, rows from (a(), b()) r", "ROWS_FROM is not"),
        ("snowflake", "select id from orders, table(rates(1))", "it calls rates()"),
        ("snowflake", "select id from orders where id > $most", "$most is not understood"),
        (
            "snowflake",
            "select * from customers pivot (max(id) for status in (select fee from orders))",
            "PIVOT on the values of a query",
        ),
        ("bigquery", "select `p.d.upper`(id) as r from orders", "it calls p.d.upper()"),
        ("bigquery", "select id from orders, ml.predict(model m, table t)", "ml.predict()"),
        ("bigquery", "from orders |> call enrich()", "its pipe step CALL is not understood"),
        (
            "bigquery",
            "from orders o |> cross join customers c |> extend 1 as one |> select o.fee",
            "a table alias in a later pipe step",
        ),
        ("databricks", "select id from table_changes('orders', 1)", "table_changes()"),
        ("databricks", "select date_trunc('day', id, fee) as d from orders", "the use of fee"),
        ("redshift", "select f_rate(id) as r from orders", "it calls f_rate()"),
    ],
)
def test_what_could_bring_data_in_makes_a_model_assumed(dialect, sql, reason):
    assert reason in worker_for(sql, dialect).read("model", Input("orders", "fee")).reason


@pytest.mark.parametrize(
    ("dialect", "value"),
    [
        ("duckdb", "printf('%s', note.lower()) || main.upper(note) || regexp_matches(note, 'a')"),
        ("postgres", "pg_catalog.upper(note) || jsonb_typeof(note::jsonb) || age(note)"),
        ("postgres", "text(sind(float8(note)))"),
        ("snowflake", "iff(hash(note) > 0, to_varchar(to_timestamp_ntz(note)), nvl(note, ''))"),
        ("bigquery", "safe.parse_date('%Y', net.host(note))"),
        ("databricks", "pmod(xxhash64(note), 2)"),
        ("redshift", "strtol(note, 16)"),
    ],
)
def test_an_engines_own_functions_depend_on_their_arguments_alone(dialect, value):
    assert uses_in(f"select {value} as v from orders", dialect) == {"orders.note": "select"}


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        (
            "select fee as amount from orders |> extend amount * 2 as twice |> select twice",
            {"orders.fee": "select"},
        ),
        (
            "from orders |> select distinct id, note |> aggregate count(*) as n",
            {"orders.id": "deduplicate", "orders.note": "deduplicate"},
        ),
        (
            "from orders o |> where o.fee > 1 |> join customers c on c.id = o.id |> select region",
            {"orders.fee": "filter", "orders.id": "join"}
            | {"customers.id": "join", "customers.region": "select"},
        ),
        (
            "with a as (from orders o |> extend fee as f |> where o.id > 1) from a |> select f",
            {"orders.fee": "select", "orders.id": "filter"},
        ),
    ],
)
def test_each_pipe_step_reads_the_result_of_the_one_before(sql, expected):
    assert uses_in(sql, "bigquery") == expected


def test_a_pipe_step_is_quoted_on_its_own_line():
    sql = "from orders\n|> select id, fee\n|> where fee > 1\n|> select id"
    [quote] = worker_for(sql, "bigquery").read("model", Input("orders", "fee")).quotes
    assert (quote.line, quote.text) == (3, "|> where fee > 1")


def trace_of(**models):
    """Each model is its parents and its SQL."""
    nodes = [
        LineageNode(name, tuple(parents.split()), (name,), given(Sql(sql, "model.sql")))
        for name, (parents, sql) in models.items()
    ]
    return WhatIf(LineageGraph([ORDERS, *nodes])).trace("orders.fee")


def test_a_namesake_in_another_schema_is_not_taken_for_the_parent():
    assert trace_of(ids=("orders", "select id from views.orders")).affected == ["ids"]


def test_a_model_behind_a_clear_one_is_not_clear_if_it_reads_a_view():
    trace = trace_of(
        ids=("orders", "select id from orders"),
        viewing=("ids", "select id from ids join big using (id)"),
        plain=("ids", "select id from ids"),
    )
    assert (trace.affected, trace.unreached) == (["viewing"], ("plain",))


def test_a_verdict_names_the_assumed_model_that_it_rests_on():
    trace = trace_of(
        guess=("orders", "select rate(id) as id from orders"),
        child=("guess", "select id from guess"),
        grandchild=("child", "select id from child"),
        # Its sums are affected for certain, but its rows only if those of `guess` are.
        sums=(
            "guess orders",
            "select id, sum(fee) as s from orders join guess using (id) group by 1",
        ),
        ids=("sums", "select id from sums"),
        filtered=("orders", "select id from orders where fee > 1"),
        both=("filtered guess", "select id from filtered join guess using (id)"),
    )
    resting = {name: model.rests_on for name, model in trace.verdicts.items() if model.rests_on}
    assert resting == dict.fromkeys(["child", "grandchild", "ids"], "guess")


@pytest.fixture
def exposure(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    files = {
        "schema": "create table raw.orders (id int, fee int); create table old.orders (fee int)",
        "fees": "select fee from raw.orders",
        "viewing": "select id from big",
        "below": "select id from viewing",
    }
    for name, sql in files.items():
        (tmp_path / f"{name}.sql").write_text(sql)
    given = ["exposure", "--sql", str(tmp_path), "--schema", str(tmp_path / "schema.sql")]
    return lambda *words: CliRunner().invoke(app, [*given, *words], catch_exceptions=False).stdout


def test_in_a_folder_an_unknown_table_may_be_a_view_of_any_source(exposure):
    models = json.loads(exposure("old.orders.fee", "--json"))["columns"]["old.orders.fee"]["models"]

    assert {name: (m["verdict"], m["rests_on"]) for name, m in models.items()} == {
        "viewing": ("assumed", None),
        "below": ("exposed", "viewing"),
    }
    caveat = "the drift reaches it only if viewing is exposed, and that is assumed, not confirmed."
    assert caveat in " ".join(exposure("old.orders.fee").split())


def worker_of(code):
    return ColumnAnalyzer(
        LineageGraph([ORDERS, LineageNode("asset", ("orders",), ("asset",), given(code))]), {}
    )


def test_sql_in_python_that_reads_a_view_is_assumed():
    source = (
        "import duckdb\ndef asset():\n"
        "    return duckdb.sql('select id from orders join big using (id)').df()"
    )
    reading = worker_of(Python(source, "assets.py", 2)).read("asset", Input("orders", "fee"))
    assert "it reads big" in reading.reason


def test_what_an_earlier_release_recorded_of_an_asset_is_not_trusted():
    source = "def asset(orders):\n    return orders[['id']].reset_index(drop=True)"
    code = Python(source, "a.py", 1, {"orders": "orders"})
    recorded, fee = worker_of(code).recorded("asset"), Input("orders", "fee")
    earlier = {key: value for key, value in asdict(recorded).items() if key != "reader_version"}

    assert not worker_of(recorded).read("asset", fee).reach
    reading = worker_of(TypeAdapter(RecordedUsage).validate_python(earlier)).read("asset", fee)
    assert isinstance(reading, Unreadable)
    assert "an earlier release" in reading.reason
