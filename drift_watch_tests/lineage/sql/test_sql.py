from datetime import timedelta
from pathlib import Path

import duckdb
import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, TimeReach, Unreadable

SCHEMA = {
    "orders": ("id", "customer_id", "status", "amount", "fee", "note"),
    "customers": ("id", "region", "status"),
}
DATA = """
create or replace table orders as select i as id, i % 5 as customer_id,
    ['paid', 'open', 'void'][i % 3 + 1] as status, (i * 7) % 31 as amount, i % 4 as fee,
    'n' || i as note from range(24) t(i);
create or replace table customers as select i as id, 'r' || i % 3 as region,
    ['paid', 'open'][i % 2 + 1] as status from range(7) t(i);
create or replace table target (id bigint);
"""
TEXT_COLUMNS = {"status", "note", "region"}


def cases(file):
    for case in (Path(__file__).parent / "cases" / file).read_text().split("# title: ")[1:]:
        title, body = case.split("\n", 1)
        sql, uses, _ = body.rsplit(";", 2)
        yield pytest.param(sql, dict(use.split() for use in uses.split(",")), id=title)


def worker_for(text, dialect="duckdb"):
    tables = [LineageNode(name, table=(name,), columns=columns) for name, columns in SCHEMA.items()]
    parents = tuple(name for name in SCHEMA if name in text.lower())
    if "unknown" in text:
        tables, parents = (
            [*tables, LineageNode("unknown", table=("unknown",))],
            (*parents, "unknown"),
        )
    model = LineageNode("model", parents, code=lambda: Sql(text, "model", dialect))
    return ColumnAnalyzer(LineageGraph([*tables, model]), {})


def uses_in(sql, dialect="duckdb"):
    worker = worker_for(sql, dialect)
    readings = {f"{t}.{c}": worker.read("model", Input(t, c)) for t in SCHEMA for c in SCHEMA[t]}
    return {name: r.quotes[0].use for name, r in readings.items() if getattr(r, "quotes", None)}


@pytest.mark.parametrize(("sql", "expected"), list(cases("uses.sql")))
def test_every_use_is_found_and_no_other_column_changes_the_result(sql, expected):
    assert uses_in(sql) == expected

    with duckdb.connect() as db:

        def result(mutation=""):
            rows = db.execute(f"{DATA} {mutation}; {sql}").fetchall()
            return sorted(map(repr, rows + db.execute("from target").fetchall()))

        before = result()
        for table, columns in SCHEMA.items():
            for column in (c for c in columns if f"{table}.{c}" not in expected):
                value = "'x' || rowid" if column in TEXT_COLUMNS else "99 - rowid"
                assert result(f"update {table} set {column} = {value}") == before


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("select * from orders join unknown using (id)", "columns are unknown"),
        ("select id from (select distinct * from orders, unknown)", "columns are unknown"),
        ("select to_json(u) as j from orders, unknown u", "columns are unknown"),
        ("create table t as from orders; delete from t where fee > 1", "just written"),
        ("select sum(fee) over a from orders window a as (b), b as (a)", "is not defined"),
        ("select nonesuch from orders", "no input has a column nonesuch"),
        ("select id from orders where (", "does not parse"),
        ("update orders set fee = 0", "UPDATE is not understood"),
        ("select id from orders; select fee from orders", "2 statements"),
        ("select id from orders where " + "(" * 2000 + "fee" + ")" * 2000, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_understood_says_why(sql, reason):
    reading = worker_for(sql).read("model", Input("orders", "fee"))
    assert isinstance(reading, Unreadable)
    assert reason in reading.reason


def test_a_quote_is_the_real_line():
    sql = "-- status is mentioned here\nselect id\nfrom orders\n  WHERE Status = 'paid'"
    [quote] = worker_for(sql).read("model", Input("orders", "status")).quotes
    assert (quote.line, quote.text, quote.use) == (4, "WHERE Status = 'paid'", "filter")


@pytest.mark.parametrize(("sql", "expected"), list(cases("dialects.sql")))
def test_each_dialects_own_constructs(sql, expected, request):
    assert uses_in(sql, request.node.callspec.id.partition(":")[0]) == expected


def test_a_star_over_unknown_columns_is_followed_if_the_result_names_its_own():
    sql = "with source as (select * exclude (x) from raw) select a as b from source where c > 0"
    model = LineageNode("model", ("raw",), code=lambda: Sql(sql, "model"))
    worker = ColumnAnalyzer(LineageGraph([LineageNode("raw", table=("raw",)), model]), {})

    reach = {column: worker.read("model", Input("raw", column)).reach for column in "acz"}

    assert (reach["a"].columns, reach["c"].rows, bool(reach["z"])) == (("b",), True, False)


def test_a_star_takes_a_column_that_the_declared_schema_lacks():
    reading = worker_for("select * from orders").read("model", Input("orders", "added"))
    assert reading.reach.columns == ("added",)


def test_columns_that_differ_only_in_case_are_followed_together():
    sql = 'select * exclude ("Fee") from (select fee, amount as "Fee" from orders) t'
    assert "orders.fee" in uses_in(sql, "snowflake")


@pytest.mark.parametrize(
    ("sql", "back", "ahead"),
    [
        (
            "sum(fee) over (order by day range between interval 6 day preceding and current row)",
            6,
            0,
        ),
        ("sum(fee) over (order by day rows between 6 preceding and current row)", None, 0),
        ("lag(fee) over (partition by id order by day)", None, 0),
        ("lead(fee) over (order by day)", 0, None),
        ("sum(fee) over (partition by day)", 0, 0),
        ("row_number() over (partition by fee order by day)", 0, 0),
        ("(select sum(b.fee) from d b where b.day between d.day - 27 and d.day)", 27, 0),
        ("(select sum(b.fee) from d b where b.day > d.day - interval '2 weeks')", 14, 0),
        ("(select sum(b.fee) from d b where b.day between d.day and d.day + 7)", 7, 7),
        ("(select sum(b.fee) from d b where b.day <= d.day)", None, 0),
    ],
)
def test_a_trailing_window_takes_a_day_into_later_ones(sql, back, ahead):
    worker = worker_for(f"with d as (select note as day, id, fee from orders) select {sql} from d")
    span = worker.read("model", Input("orders", "fee")).span
    assert span == TimeReach(*(None if days is None else timedelta(days) for days in (back, ahead)))


@pytest.mark.parametrize("first", ["orders", "unknown"])
def test_forty_ctes_that_each_read_the_last_twice(first):
    steps = [f"c0 as (select * from {first})"]
    steps += [
        f"c{n} as (select a.*, b.fee as f{n} from c{n - 1} a join c{n - 1} b on a.id = b.id)"
        for n in range(1, 41)
    ]
    sql = f"with {', '.join(steps)} select c40.f40, o.fee from c40, orders o"
    assert uses_in(sql)["orders.fee"] == "select"


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("snowflake", "select $5 as a from orders"),
        ("snowflake", "select identifier('fee') as a from orders"),
        ("databricks", "select identifier('fee') as a from orders"),
        ("bigquery", "select regexp_extract(note) as a from orders"),
    ],
)
def test_an_indirect_column_or_a_parsers_failure_is_assumed(dialect, sql):
    assert isinstance(worker_for(sql, dialect).read("model", Input("orders", "fee")), Unreadable)


def test_a_line_that_names_the_column_is_quoted_rather_than_a_star():
    sql = "with a as (select * from orders),\nb as (select fee from a)\nselect * from b"
    assert worker_for(sql).read("model", Input("orders", "fee")).quotes[0].line == 2
