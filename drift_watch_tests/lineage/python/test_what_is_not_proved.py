"""Code in which a column may count, although nothing names it on the way to the result."""

import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Python, Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.literals.masking import masked
from drift_watch.lineage.logic import Input, Unreadable
from drift_watch_tests.lineage.python.pandas_assets import SCHEMA, module_of, worker_for

BEFORE = """
import polars as pl
def kept(value=None, cache={}):
    if value is not None:
        cache["last"] = value
    return cache.get("last")
"""
CREATE = "db.execute('create table log as select id from orders')"
READ = "return db.execute('from log').df()"
COPIED = "db.register('v', d) ; db.execute('create temp table u as from v')"
NUMBERED = "d = pl.from_pandas(orders).select('n', 'id').with_row_index()"


def usage_of(body):
    return worker_for(module_of(body.replace(" ; ", "\n"), BEFORE)).read(
        "asset", Input("orders", "n")
    )


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (f"if context.partition_key: {CREATE} ; {READ}", "it reads log"),
        (f"try: {CREATE} ; except Exception: pass ; {READ}", "it reads log"),
        (
            "return db.execute('set search_path = old; select id from orders').df()",
            "switches schema",
        ),
        (f"{CREATE} ; db.rollback() ; {READ}", "it reads log"),
        (f"{CREATE.replace('db', 'duckdb.connect()')} ; {READ}", "it reads log"),
        (f"db.register('log', orders[['id']]) ; db.unregister('log') ; {READ}", "it reads log"),
        (
            "if len(rates): orders[['id']].to_csv('a.csv') ; return pd.read_csv('a.csv')",
            "a file whose name matches none",
        ),
        (f"{NUMBERED} ; return db.execute('select b from d t(a, b, c)').df()", "are unknown"),
        (
            f"{NUMBERED} ; {COPIED} ; return db.execute('select b from u t(a, b, c)').df()",
            "are unknown",
        ),
        ("return orders[['id']].assign(last=kept())", "keeps values in a default argument"),
    ],
)
def test_the_asset_is_assumed(body, reason):
    usage = usage_of(body)

    assert isinstance(usage, Unreadable)
    assert reason in usage.reason


def test_the_password_of_a_connection_is_neither_quoted_nor_kept():
    usage = usage_of("return pd.read_sql('select n from orders', 'postgresql://me:swordfish@db/a')")
    [quote] = usage.quotes

    assert "postgresql://me:…@db/a" in quote.text
    assert usage.code.holds(quote)
    assert "swordfish" not in masked(usage.code, lambda _: False)


def test_a_table_that_is_surely_new_holds_nothing_else():
    assert not usage_of(f"{CREATE} ; {READ}").reach


@pytest.mark.parametrize("given", ["pl.struct(interval='n')", "pl.col('m').top_k_by('id', k='n')"])
def test_a_keyword_of_polars_may_name_a_column(given):
    assert usage_of(f"return pl.from_pandas(orders).select({given})").reach


@pytest.mark.parametrize(
    ("sql", "is_read"),
    [
        ("select * from numbered", True),
        ("select id from numbered union all select 1 order by 1", True),
        ("select b from numbered t(a, b, c)", False),
        ("select 1 as a, 2 as b, 3 as c union all select * from numbered", False),
        ("select * from numbered order by 2 limit 1", False),
    ],
)
def test_the_order_of_a_python_assets_columns_is_known_only_from_its_table(sql, is_read):
    text = f"import polars as pl\ndef asset(orders):\n    {NUMBERED}\n    return d\n"
    python = Python(text, "assets.py", 2, {"orders": "orders"})
    nodes = [
        LineageNode("orders", table=("orders",), columns=SCHEMA["orders"]),
        LineageNode("numbered", ("orders",), ("numbered",), lambda: python),
        LineageNode("reader", ("numbered",), ("reader",), lambda: Sql(sql, "a.sql", "duckdb")),
    ]
    stored = {"numbered": ("index", "n", "id")}

    assert (ColumnAnalyzer(LineageGraph(nodes), {}).why_unreadable("reader") is None) is is_read
    assert ColumnAnalyzer(LineageGraph(nodes), stored).why_unreadable("reader") is None
