"""A model is clear of drift in one segment only if DuckDB gives the same result with the drift."""

import duckdb
import pytest

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode, given
from drift_watch.lineage.logic import Reach, Within

TABLES = {
    "flights": "select i as id, ['JFK', 'LGA', 'EWR'][i % 3 + 1] as origin, i % 4 as plane,"
    " 10 * i as miles from range(24) t(i)",
    "planes": "select i as plane, ['LGA', 'JFK'][i % 2 + 1] as origin from range(4) t(i)",
}
FAULTS = {
    "update flights set miles = 1000 - miles where origin = 'JFK'": {"columns": ("miles",)},
    "delete from flights where origin = 'JFK'": {"rows": True},
}
OF_LGA = "select sum(miles) as miles from middle where origin = 'LGA'"


def verdicts(models, reach):
    def columns(query):
        return tuple(duckdb.sql(query).columns)

    nodes = [LineageNode(n, table=(n,), columns=columns(q)) for n, q in TABLES.items()]
    for name, sql in models.items():
        parents = tuple(node.name for node in nodes if node.name in sql)
        nodes.append(LineageNode(name, parents, table=(name,), code=given(Sql(sql, "model.sql"))))
    within = Within("origin", "JFK")
    return WhatIf(LineageGraph(nodes)).walk("flights", Reach(**reach, within=within)).verdicts


def result(models, fault):
    with duckdb.connect() as db:
        for name, query in TABLES.items():
            db.execute(f"create table {name} as {query}")
        db.execute(fault)
        for name, query in models.items():
            db.execute(f"create table {name} as {query}")
        return db.execute("from report order by all").fetchall()


@pytest.mark.parametrize(
    ("middle", "report"),
    [
        (None, "select miles from flights where origin = 'LGA'"),
        (None, "select sum(miles) as m from flights f where f.origin <> 'JFK' and id > 2"),
        (
            None,
            (
                "select miles, rank() over (order by miles) as r from flights"
                " where lower(origin) in ('lga', 'ewr')"
            ),
        ),
        (None, "with a as (select * from flights) select miles from a where origin not like 'J%'"),
        (None, "select f.miles from planes p join flights f using (plane) where f.origin = 'LGA'"),
        (
            None,
            (
                "select miles from flights where origin = 'LGA'"
                " union all select miles from flights where origin = 'EWR'"
            ),
        ),
        ("select * from flights where id > 1", OF_LGA),
        (
            "select origin as airport, 2 * miles as miles from flights",
            OF_LGA.replace("origin", "airport"),
        ),
        ("select origin, sum(miles) as miles from flights group by origin", OF_LGA),
        ("select f.*, p.origin as home from flights f left join planes p using (plane)", OF_LGA),
    ],
)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_model_that_filters_the_segment_out_is_clear(middle, report, fault):
    models = {"middle": middle, "report": report} if middle else {"report": report}
    found = verdicts(models, FAULTS[fault])["report"]
    assert (found.verdict, found.reason) == ("clear", "it filters those rows out")
    assert "where" in found.quotes[0].text
    assert result(models, fault) == result(models, "select 1")


@pytest.mark.parametrize(
    ("middle", "report"),
    [
        (None, "select miles from flights where origin = 'JFK'"),
        (None, "select miles from flights where origin = 'LGA' or id = 3"),
        (None, "select miles from flights f join planes p using (plane) where p.origin = 'LGA'"),
        (
            None,
            (
                "select miles from flights where origin = 'LGA'"
                " and miles > (select min(miles) from flights) + 5"
            ),
        ),
        (None, "select b.miles from flights a join flights b using (plane) where a.origin = 'LGA'"),
        (
            None,
            "select miles from flights where origin = 'LGA' union all select miles from flights",
        ),
        (
            None,
            (
                "with flights as (select miles, 'LGA' as origin from main.flights)"
                " select miles from flights where origin = 'LGA'"
            ),
        ),
        ("select origin, sum(miles) over () as miles from flights", OF_LGA),
        ("select origin, miles from flights order by miles desc limit 6", OF_LGA),
        ("select max(origin) as origin, sum(miles) as miles from flights group by plane", OF_LGA),
        ("select * replace ('LGA' as origin) from flights", OF_LGA),
        ("select p.origin, f.miles from flights f join planes p using (plane)", OF_LGA),
        (
            "select origin, miles from flights qualify row_number() over (order by miles desc) < 7",
            OF_LGA,
        ),
        (
            "select origin, sum(miles) as miles from flights group by rollup (origin)",
            OF_LGA.replace("= 'LGA'", "is null"),
        ),
    ],
)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_model_that_the_segment_reaches_in_any_way_is_not(middle, report, fault):
    models = {"middle": middle, "report": report} if middle else {"report": report}
    assert result(models, fault) != result(models, "select 1")
    assert verdicts(models, FAULTS[fault])["report"].verdict != "clear"


@pytest.mark.parametrize("report", [f"{OF_LGA} using sample 5 rows", OF_LGA.replace("LGA", "jfk")])
def test_a_sample_or_a_collation_may_let_the_segment_through(report):
    fault = next(iter(FAULTS.values()))
    assert (
        verdicts({"middle": "select * from flights", "report": report}, fault)["report"].verdict
        != "clear"
    )
