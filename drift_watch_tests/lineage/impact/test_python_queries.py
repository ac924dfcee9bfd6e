"""SQL that is written inside Python is run again to measure a repair."""

from datetime import UTC, datetime, timedelta

import duckdb
import pytest

from drift_watch.core.periods import GrainCalendar, Window
from drift_watch.lineage.code import Python
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.lineage.impact.chain import Chain
from drift_watch.lineage.impact.parameters import PartitionParameters
from drift_watch.lineage.impact.result import NotMeasuredError
from drift_watch_tests.lineage.python.pandas_assets import module_of

ORDERS = (
    "create table orders as select date '2026-03-13' + i::int % 3 as day, 1 n from range(12) t(i)"
)
TOTAL = "select day, sum(n) as total from orders"
KEY = "'{context.partition_key}'"
WINDOW = "start, end = context.partition_time_window\n"


def totals_of(body):
    """On the 14th of March, with every `n` doubled."""
    module = module_of(body).replace("orders, rates, tiers, ", "")
    code = Python(module, "assets.py", module[: module.index("def asset")].count("\n") + 1)
    nodes = [
        LineageNode("orders", table=("orders",), columns=("day", "n")),
        LineageNode("asset", ("orders",), ("asset",), lambda: code),
    ]
    start = datetime(2026, 3, 14, tzinfo=UTC)
    days = GrainCalendar("day", "UTC").periods(Window(start=start, end=start + timedelta(1)))
    partitions = {"asset": PartitionParameters(tuple(days), {"day"})}
    chain = Chain(LineageGraph(nodes), "orders", ["asset"], partitions)
    query = chain.query("asset", "select day, 2 * n as n from orders")
    with duckdb.connect() as db:
        return db.execute(f"{ORDERS}; select day::varchar, total from ({query})").fetchall()


@pytest.mark.parametrize(
    "body",
    [
        f'return db.execute(f"{TOTAL} where day = {KEY} group by day").df()',
        f"""sql = "{TOTAL} where day = ? and n > ? group by 1"
return db.execute(sql, [context.partition_key, 0]).pl()""",
        f"""sql = "{TOTAL} where day = $d group by 1"
return pd.read_sql(sql, db, params=dict(d=context.partition_key))""",
        f"""{WINDOW}days = f"day >= '{{start}}' and day < '{{end.date()}}'"
db.execute(f"insert or replace into asset by name {TOTAL} where {{days}} group by 1")""",
        f"""db.execute(f"create temp table t as select * from orders where day = date {KEY}")
db.execute(f"delete from asset where day = {KEY}")
db.execute("insert into asset (day, total) select day, sum(n) from t group by day")""",
        f"""db.execute(f"copy ({TOTAL} where day = {KEY} group by 1) to 'out.csv'")""",
    ],
)
def test_the_query_is_run_for_the_partition(body):
    assert totals_of(body) == [("2026-03-14", 8)]


@pytest.mark.parametrize(
    "body",
    [
        f'return db.execute("{TOTAL} group by 1").df().head(1)',
        f'd = db.execute("{TOTAL} group by 1").df()\nd["total"] = 0\nreturn d',
        'd = db.execute("from orders").df()\nreturn db.sql("select day, n as total from d").df()',
        f"""return db.execute(f"{TOTAL} where day = '{{context.run_id}}' group by 1").df()""",
        f"""{WINDOW}return db.execute(f"{TOTAL} where day = '{{end}}' group by 1").df()""",
        f'db.execute("insert or ignore into asset {TOTAL} group by 1")',
        f'db.execute("insert into asset {TOTAL} group by 1; update asset set total = 0")',
        f"""db.execute("create temp table t as {TOTAL} group by 1; delete from t where total > 1")
return db.sql("from t").df()""",
        f"""if db.execute("select max(n) from orders").fetchone()[0] < 2:
    return db.sql("{TOTAL} group by 1").df()""",
    ],
)
def test_an_asset_that_does_more_than_one_query_is_not_measured(body):
    with pytest.raises(NotMeasuredError, match="does more than run one SQL query"):
        totals_of(body)
