from pathlib import Path

import duckdb
import pytest

from drift_watch.exposure.graph import Graph, Node
from drift_watch.exposure.logic import Code, Input, Unreadable
from drift_watch.exposure.worker import Worker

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


def cases():
    for case in (Path(__file__).parent / "cases" / "uses.sql").read_text().split("# title: ")[1:]:
        title, body = case.split("\n", 1)
        sql, uses, _ = body.rsplit(";", 2)
        yield pytest.param(sql, dict(use.split() for use in uses.split(",")), id=title)


def worker_for(text, language="sql"):
    tables = [Node(name, table=(name,), columns=columns) for name, columns in SCHEMA.items()]
    parents = tuple(name for name in SCHEMA if name in text)
    model = Node("model", parents, code=lambda: Code(language, text, "model"))
    return Worker(Graph([*tables, model]), {})


def uses_in(sql):
    worker = worker_for(sql)
    readings = {f"{t}.{c}": worker.read("model", Input(t, c)) for t in SCHEMA for c in SCHEMA[t]}
    return {name: r.quotes[0].use for name, r in readings.items() if getattr(r, "quotes", None)}


@pytest.mark.parametrize(("sql", "expected"), list(cases()))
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


def test_a_python_reader_of_changed_rows_is_quoted_where_it_reads():
    source = 'def model(db):\n    """Uses orders."""\n    return db.sql("""\n  from orders""")\n'
    [quote] = worker_for(source, "python").read("model", Input("orders", None)).quotes
    assert (quote.line, quote.use) == (4, "read")
