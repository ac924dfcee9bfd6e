"""SQL that changes tables is read, and then run on DuckDB with each column changed."""

from pathlib import Path

import duckdb
import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Python
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, Unreadable
from drift_watch_tests.lineage.python.pandas_assets import SCHEMA, tables


def cases():
    for case in (Path(__file__).parent / "cases/scripts.txt").read_text().split("# title: ")[1:]:
        title, body = case.split("\n", 1)
        sql, columns = body.rsplit("->", 1)
        yield pytest.param(sql, set(columns.split()), id=title)


def analyzer_of(sql, *, columns_are_known=True, then=""):
    code = Python(f'def asset(db):\n    done = db.execute("""{sql}""")\n    {then}\n', "assets.py")
    parents = [
        LineageNode(name, table=("main", name), columns=SCHEMA[name] if columns_are_known else None)
        for name in ("orders", "rates")
    ]
    asset = LineageNode("asset", ("orders", "rates"), ("asset",), lambda: code)
    stored = {"asset": ("id", "a", "b")} if columns_are_known else {}
    return ColumnAnalyzer(LineageGraph([*parents, asset]), stored)


def written_by(sql, frames, db):
    """The values of each column of the asset's table, and the file that it may write."""
    db.execute("create or replace table asset (id int primary key, a double, b double)")
    db.execute("insert into asset select 2 * i, i, -i from range(9) t(i)")
    for name in ("orders", "rates"):
        db.register("given", frames[name])
        db.execute(f"create or replace table {name} as from given")
    db.execute("copy orders to 'orders.parquet'")
    Path("out.csv").write_text("")
    db.execute(f"{sql}; {sql}")
    rows = db.execute("from asset").df()
    return {None: (len(rows), Path("out.csv").read_text())} | {c: repr([*rows[c]]) for c in rows}


@pytest.mark.parametrize(("sql", "expected"), list(cases()))
def test_every_use_is_found_and_no_other_column_changes_what_is_written(
    sql, expected, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for columns_are_known in (False, True):
        analyzer = analyzer_of(sql, columns_are_known=columns_are_known)
        usages = {c: analyzer.read("asset", Input("orders", c)) for c in SCHEMA["orders"]}
        assert not any(isinstance(usage, Unreadable) for usage in usages.values()), usages
        assert {column for column, usage in usages.items() if usage.reach} == expected

    with duckdb.connect(config={"threads": 1}) as db:
        before = written_by(sql, tables(), db)
        for column, usage in usages.items():
            frames = tables()
            frames["orders"][column] = frames["orders"][column].to_numpy()[::-1]
            after = written_by(sql, frames, db)
            altered = {name for name in before if before[name] != after[name]}
            is_copied = "out.csv" in sql and usage.reach
            assert is_copied or all(map(usage.reach.includes, altered)), (column, altered)
            assert all(map(usage.code.holds, usage.quotes))


@pytest.mark.parametrize(
    ("sql", "reason"),
    [
        ("update orders set n = m", "changes the rows of a parent"),
        ("merge into asset using other o on true when matched then delete", "it reads other"),
        ("insert into log select id from orders; insert into asset from log", "it reads log"),
        ("copy asset from 'export.csv'", "a file whose name matches none"),
        ("create table asset as from 'asset.csv'", "a file whose name matches none"),
        ("create table asset as from read_csv('orders.csv', names = ['n'])", "read_csv"),
        ("create temp table t (x int, y as (x + 1))", "a computed column"),
        ("insert into asset select id from orders returning *", "this form of INSERT"),
        ("create table t as select id from orders; alter table t rename to asset", "ALTER"),
        ("create table asset as drift_watch_unknown", "builds SQL at run time"),
        ("delete from asset returning *", "this form of DELETE"),
        ("delete from asset where a > top_price()", "top_price"),
        ("delete from asset drift_watch_unknown", "builds SQL at run time"),
        ("create table asset as select id from legacy.orders", "it reads legacy.orders"),
        ("create macro abs(x) as (select max(t) from orders)", "defines a SQL function"),
        (
            "truncate log; rollback; insert into log select 1; insert into asset from log",
            "it reads log",
        ),
        (
            "use old; create table log as from orders; use main; insert into asset from log",
            "switches schema",
        ),
    ],
)
def test_a_script_that_may_bring_in_other_data_is_assumed(sql, reason):
    reading = analyzer_of(sql).read("asset", Input("orders", "t"))

    assert isinstance(reading, Unreadable)
    assert reason in reading.reason


def test_a_column_by_which_earlier_rows_are_deleted_decides_the_rows():
    sql = "delete from asset where a > 2; insert into asset select id, n, m from orders"

    assert analyzer_of(sql).read("asset", Input("orders", "n")).reach.rows
    assert not analyzer_of(sql).read("asset", Input("orders", "m")).reach.rows


@pytest.mark.parametrize("sql", ["delete from log where a > 2", "truncate log"])
def test_the_count_of_rows_removed_from_another_table_is_data(sql):
    fill = "db.execute('insert into asset select id, n, ? from orders', [{}])"
    counted = analyzer_of(sql, then=fill.format("done.fetchone()[0]"))
    ignored = analyzer_of(sql, then=fill.format("0"))

    assert "it uses log" in counted.read("asset", Input("orders", "t")).reason
    assert not ignored.read("asset", Input("orders", "t")).reach
