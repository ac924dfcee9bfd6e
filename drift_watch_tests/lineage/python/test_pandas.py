from pathlib import Path

import pandas as pd
import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Python
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.logic import Input, Move, Unreadable
from drift_watch_tests.lineage.python.pandas_assets import (
    SCHEMA,
    module_of,
    result_of,
    tables,
    worker_for,
    worker_of,
)


def cases():
    for case in (Path(__file__).parent / "cases/pandas.txt").read_text().split("# title: ")[1:]:
        title, body = case.split("\n", 1)
        code, uses = body.rsplit("->", 1)
        expected = dict(use.split() for use in uses.split(","))
        is_too_new = pytest.mark.skipif("pd.col" in code and not hasattr(pd, "col"), reason=title)
        yield pytest.param(module_of(code), expected, id=title, marks=is_too_new)


@pytest.mark.parametrize("columns_are_known", [True, False])
@pytest.mark.parametrize(("module", "expected"), list(cases()))
def test_every_use_is_found_and_no_other_column_changes_the_result(
    module, expected, columns_are_known
):
    worker = worker_for(module, columns_are_known=columns_are_known)
    before, found = result_of(module, tables()), {}
    for table, column in ((t, c) for t in SCHEMA for c in SCHEMA[t]):
        reading = worker.read("asset", Input(table, column))
        assert not isinstance(reading, Unreadable), reading
        if reading.quotes:
            assert all(map(reading.code.holds, reading.quotes))
            found[f"{table}.{column}"] = reading.quotes[0].use
        else:
            changed = tables()
            changed[table][column] = changed[table][column].to_numpy()[::-1]
            assert result_of(module, changed) == before
    assert found == expected if columns_are_known else found.keys() >= expected.keys()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return helper(orders)", "at assets.py:6, where it calls helper(), whose code"),
        ("helper(db)\nreturn orders", "calls helper()"),
        ("return orders.assign(x=helper(orders['n']))[['x']]", "calls helper()"),
        ("return orders[orders.n > helper.LIMIT]", "uses helpers.helper.LIMIT, which may contain"),
        ("return orders[orders.s == f'{api.currency}']", "uses api.currency"),
        ("return orders[['id']].assign(x=api.miles())", "calls api.miles()"),
        ("return api.query('select id from orders')", "calls api.query()"),
        ("return context.load_asset_value('orders')", "calls context.load_asset_value()"),
        ("return orders[orders.n > context.instance.count]", "uses context.instance.count"),
        ("print(helper(orders))\nreturn orders[['id']]", "calls helper()"),
        ("print(orders, file=api)\nreturn rates", "prints to a file"),
        ("return orders.merge(pd.read_csv('orders_eu.csv'))", "a file whose name matches none"),
        ("return orders[['id']].assign(x=np.load('x.npy'))", "calls np.load()"),
        ("return orders[helper.COLUMNS]", "names that are only known at run time"),
        ("a, b = {'n', 'm'}\nreturn orders[[a]]", "names that are only known at run time"),
        ("return orders[[list({'n', 'm'})[0]]]", "names that are only known at run time"),
        ("for c in {'n', 'm'}:\n    pass\nreturn orders[[c]]", "names that are only known"),
        ("return rates.assign(x=str(orders.n))", "includes its index"),
        ("return rates.assign(x=f'{orders.n + 1}')", "includes its index"),
        ("return rates.assign(x='%s' % orders.n)", "includes its index"),
        ("return rates.assign(x='{}'.format(orders.n))", "includes its index"),
        ("return rates.assign(x=orders.n.at['EUR'])", "may read its index"),
        ("return rates.assign(x=orders.n.EUR)", "may read its index"),
        ("return orders.groupby('k').n.agg(lambda g: str(g))", "includes its index"),
        ("return orders.groupby('k').n.agg(lambda g: str(g + 1))", "includes its index"),
        ("return rates.apply(lambda row: str(orders.n), axis=1)", "includes its index"),
        ("return rates.k.map(lambda k: f'{orders.n * k}')", "includes its index"),
        ("return [str(orders.n) for _ in rates.k]", "includes its index"),
        ("return orders.iloc[:, 2]", ".iloc"),
        ("return orders.melt()", "calls .melt(), which drift-watch does not understand"),
        ("return orders.sample(3, weights='t')", ".sample() with the argument weights"),
        ("return orders.join(rates, on='s')[['id']]", "a DataFrame whose index is unknown"),
        ("return orders._values", "uses ._values"),
        ("for _, row in orders.iterrows():\n    pass\nreturn rates", ".iterrows()"),
        ("match 1:\n    case 1:\n        return rates", "uses `match`"),
        ("return db.execute(f'select {context.run_id} from orders').df()", "builds SQL at run"),
        ("return db.sql(f\"select columns('{context.run_id}') from orders\")", "builds SQL at run"),
        ("return db.execute('from orders join eu using (id)').df()", "reads eu, which is not"),
        ("return orders.merge(db.table('eu').df())", "reads eu, which is not"),
        ("db.execute(\"delete from orders where t = 'EUR'\")\nreturn rates", "deletes rows"),
        ("return db.table('orders').max('t')", "calls .max() on the result of a query"),
        ("return orders.query(f'{context.run_id} > 1')", "builds a pandas query at run time"),
        ("return db.execute(helper.SQL).df()", "SQL that is only known at run time"),
        ("import os\nreturn rates[:1] if os.path.exists('big.flag') else rates", "matches none"),
        ("return eval('orders')", "calls eval()"),
        ("orders['n'].fillna(orders['m'], inplace=True)\nreturn orders", "a column in place"),
        ("return asset(orders, rates)", "calls asset through too many nested calls"),
        ("keep = set()\nkeep.add(orders.t[0])\nreturn rates[rates.s.isin(keep)]", "change a set"),
        ("keep = set(rates.s)\nkeep.add(orders.t[0])\nreturn sorted(keep)", "change a set"),
        ("return orders.groupby('t' if len(rates) else 's').size()", "names that are only known"),
        ("return len(orders.merge(rates, on=rates.s.iloc[0]))", "names that are only known"),
        ("return orders.groupby('k').t.agg('describe').reset_index()", "aggregates a groupby"),
        (
            "orders = pd.crosstab(orders.t, orders.s)\nreturn duckdb.sql('select 1 from orders')",
            "may read its variable orders",
        ),
        pytest.param(
            f"return pd.read_parquet('orders{'/day=2024-01-01-00' * 12}/data.parquet')",
            "a file whose name matches none",
            id="a long path is matched promptly",
        ),
        ("orders.head()", "no return or write of data"),
    ],
)
def test_once_the_data_goes_out_of_sight_the_asset_is_assumed(body, reason):
    reading = worker_for(module_of(body), indexes={}).read("asset", Input("orders", "t"))
    assert isinstance(reading, Unreadable)
    assert reason in reading.reason


@pytest.mark.parametrize(
    ("body", "is_alike"),
    [
        ("return orders[orders['s'] == 'USD'][['id']]", True),
        ("return orders.query(\"s in ['USD', 'GBP']\")[['id']]", True),
        ("return orders.assign(s=orders.s.str.upper()).merge(rates, on='s')", True),
        ("return orders.dropna(subset=['s'])[['id']]", True),
        ("return db.sql(\"select nullif(s, 'EUR') s from orders\").df().dropna().size", False),
        ("return orders[orders['s'] == 'EUR'][['id']]", False),
        ("return orders[orders['s'].str.strip() != 'eur'][['id']]", False),
        ("return orders[orders['s'].replace('EUR', 'USD') == 'USD'][['id']]", False),
        ("return orders.merge(rates, on='s')[['id']]", False),
        ("return orders.groupby(orders.s.str.upper()).first()", False),
    ],
)
def test_values_that_it_treats_alike(body, is_alike):
    reading = worker_for(module_of(body)).read(
        "asset", Input("orders", "s", (Move.of("EUR", "eur"),))
    )
    assert (reading.alike is not None, bool(reading.reach)) == (is_alike, not is_alike)


@pytest.mark.parametrize(
    "value",
    [
        "orders.apply(lambda row: f'{row.n}' + str(row.get('m')), axis=1)",
        "orders.t.map(lambda v: str(v.upper()[:2]))",
        "[str(v + 1) for v in orders.n]",
        "orders.apply(lambda row: str(row.t.rjust(5)), axis=1)",
        "orders.n.map(str)",
        "orders.groupby('k').t.agg(', '.join)",
        "orders.groupby('k').n.agg(list)",
    ],
)
def test_single_values_show_no_index_as_text(value):
    worker = worker_for(module_of(f"return list({value})"))
    assert not worker.read("asset", Input("orders", "s")).reach


@pytest.mark.parametrize(
    "value",
    [
        "orders.n.agg('idxmax')",
        "orders.groupby('k').n.agg(lambda g: g.idxmax()).iloc[0]",
        "orders.n.agg(str)",
        "orders.n.agg('to_string')",
        "orders.groupby('k').n.agg(str).iloc[0]",
        "orders.groupby('k').agg(x=('n', '{}'.format)).x.iloc[0]",
        "orders.groupby('k').n.transform(repr).iloc[0]",
        "orders[['n']].apply(str, axis=1).iloc[0]",
    ],
)
def test_an_aggregate_that_gives_a_label_depends_on_what_the_index_may_hold(value):
    worker = worker_for(module_of(f"return rates.assign(x={value})"), indexes={})
    assert worker.read("asset", Input("orders", "s")).quotes


@pytest.mark.parametrize(
    "value",
    [
        "tiers[['bonus']].reset_index()",
        "tiers.bonus.to_frame().query('tier > 1').reset_index(drop=True)",
        "tiers[['bonus']].rename(columns=str.upper).groupby('tier').size()",
        "pd.DataFrame({'a': tiers.bonus}).reset_index()",
        "round(tiers.bonus, 2).reset_index()",
        "tiers.bonus.astype(str).str.isdigit().reset_index()",
        "tiers.apply(lambda row: tiers.loc[row.bonus % 5, 'bonus'], axis=1).tolist()",
        "tiers.bonus.map(lambda label: tiers.bonus[label % 5]).tolist()",
        "np.cumsum(tiers.bonus).reset_index()",
        "sum([tiers.bonus, tiers.bonus]).reset_index()",
        "tiers.bonus.squeeze().reset_index()",
        "tiers.loc[tiers.bonus % 5, 'bonus'].tolist()",
        "tiers.bonus[tiers.bonus.mod(5)].tolist()",
        "tiers.bonus.astype('category').cat.codes.reset_index()",
        "tiers.bonus.astype(str).str.cat(tiers.bonus.astype(str)).reset_index()",
    ],
)
@pytest.mark.parametrize("columns_are_known", [True, False])
def test_an_inputs_index_outlasts_the_choice_of_other_columns(value, columns_are_known):
    worker = worker_for(module_of(f"return {value}"), columns_are_known=columns_are_known)
    assert worker.read("asset", Input("tiers", "tier")).reach.includes("tier")


@pytest.mark.parametrize("value", ["orders[['id']].reset_index()", "orders.loc[orders.k, ['id']]"])
def test_an_input_that_is_known_to_have_no_index_brings_no_other_column(value):
    assert not worker_for(module_of(f"return {value}")).read("asset", Input("orders", "n")).reach


def test_an_input_from_a_database_has_no_column_in_its_index():
    source = "def asset(orders):\n    return orders[['id']].reset_index()"
    code = Python(source, "assets.py", 1, {"orders": "orders"}, without_index=("orders",))
    worker = worker_of(code, columns_are_known=True, indexes={})
    assert not worker.read("asset", Input("orders", "n")).reach


def test_a_column_that_clashes_on_only_one_path_may_keep_its_name():
    body = """
right = rates[['s', 'k']]
if context.partition_key == '1':
    right = right.drop(columns='k')
return orders[['s', 'k']].merge(right, on='s')"""
    assert worker_for(module_of(body)).read("asset", Input("orders", "k")).reach.includes("k")


def test_a_frame_is_stored_as_it_was_when_it_was_yielded():
    body = "yield orders\norders.drop(columns='n', inplace=True)\nyield orders"
    assert worker_for(module_of(body)).read("asset", Input("orders", "n")).reach.includes("n")


SQL_ASSET = '''raise SystemExit("never run")
QUERY = """
    select id, n
    from orders
    where s = 'EUR' and k = {day!r}
"""
def asset(context, warehouse):
    with warehouse.get_connection() as db:
        db.execute("delete from target where k = ?", [context.partition_key])
        db.execute(
            "create temp table scratch as select id, m, t "
            f"from {context.run.tags}.orders "
            "where n > 0"
        )
        db.execute("insert into target by name select id from scratch where m > 0")
        frame = db.execute(QUERY.replace("{day!r}", "?"), [context.partition_key]).df()
    frame[["id"]].to_sql("other", db)
'''


@pytest.mark.parametrize(
    ("column", "line", "use"), [("s", 5, "filter"), ("m", 15, "filter"), (None, 4, "read")]
)
def test_sql_that_it_runs_is_quoted_where_it_is_written(column, line, use):
    code = Python(SQL_ASSET, "assets.py", 7)
    nodes = [
        LineageNode("orders", table=("orders",)),
        LineageNode("asset", ("orders",), code=lambda: code),
    ]
    worker = ColumnAnalyzer(LineageGraph(nodes), {})

    quote = worker.read("asset", Input("orders", column)).quotes[0]

    assert (quote.line, quote.use, quote.text) == (line, use, code.lines[line - 1])
    assert [q.line for q in worker.read("asset", Input("orders", "n")).quotes] == [13]
    assert not worker.read("asset", Input("orders", "t")).reach


def test_a_reader_of_changed_rows_is_exposed_even_if_it_cannot_be_followed():
    worker = worker_for(module_of('"""Uses orders."""\nreturn helper(\n    orders)'))
    [quote] = worker.read("asset", Input("orders", None)).quotes
    assert (quote.line, quote.use) == (8, "read")


@pytest.mark.parametrize(
    ("body", "may_read_any_table"),
    [("return api.miles()", True), ("return helper(db, orders)", True), ("orders.melt()", False)],
)
def test_a_way_in_for_any_table_is_told_from_a_step_that_is_not_understood(
    body, may_read_any_table
):
    reading = worker_for(module_of(body)).read("asset", Input("orders", "t"))
    assert reading.may_read_any_table is may_read_any_table


def test_another_code_location_is_told_of_names_that_the_code_works_out():
    body = "return orders.merge(rates, on='s')[['k_y', 'ra' + 'te']]"
    recorded = worker_for(module_of(body), columns_are_known=False).recorded("asset")
    worker = worker_of(recorded, columns_are_known=False)
    reached = [c for c in ("k", "rate", "other") if worker.read("asset", Input("rates", c)).reach]
    assert reached == ["k", "rate"]


def test_a_constant_that_its_module_changes_is_not_trusted():
    module = "HOW = {'m': 'sum'}\nHOW['n'] = 'sum'\n" + module_of(
        "return orders.groupby('k').agg(HOW)"
    )
    reading = worker_for(module).read("asset", Input("orders", "n"))
    assert reading.reach.includes("n")
