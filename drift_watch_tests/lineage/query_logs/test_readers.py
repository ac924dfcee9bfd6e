import csv
import json
from pathlib import Path

import pandas as pd
import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.small_shop import outcome_of

SCHEMA = """
create table shop.orders (id int, status text, amount int, region text);
create table refunds (id int, reason text, status text);
create view live as select id, amount as cents, region from shop.orders where status <> 'void';
create view big (key, cents) as select id, cents from live where cents > 100;
"""
EVERY = "amount id region status"
HEADER = ("start_time", "user_name", "query_text", "query_tag")


@pytest.fixture
def inventory(tmp_path):
    (tmp_path / "schema.sql").write_text(SCHEMA)

    def of(log, *words, dialect="postgres"):
        if not isinstance(log, Path):
            with (tmp_path / "log.csv").open("w", newline="") as file:
                csv.writer(file).writerows([HEADER, *log])
            log = tmp_path / "log.csv"
        given = ("--query-log", log, "--schema", tmp_path / "schema.sql", "--dialect", dialect)
        return outcome_of("consumers", "orders", *given, *words)[1]

    return of


def row(text, user="reader", tag="", at="2026-03-01 06:00:00"):
    return at, user, text, tag


def names(found):
    return [reader["name"] for reader in found["consumers"]]


@pytest.mark.parametrize(
    ("sql", "columns", "filters"),
    [
        ("select id from orders where status = 'it''s'", "id status", {"status": ["it's"]}),
        ("SELECT * FROM Shop.Orders", EVERY, {}),
        ("table orders", EVERY, {}),
        ("select count(*) from orders", "", {}),
        (
            "select id from orders where 'a' = status or status in ('b','c')",
            "id status",
            {"status": list("abc")},
        ),
        ("select 1 from orders where amount between -5 and 7", "amount", {"amount": ["-5", "7"]}),
        ("select 1 from orders where region = any(array['n'])", "region", {"region": ["n"]}),
        ("select case status when 'x' then 1 end from orders", "status", {"status": ["x"]}),
        ("select reason from refunds r join orders using (id) where r.status = 'x'", "id", {}),
        (
            "select 1 from refunds r where exists (select * from orders o where o.id = r.id)",
            "id",
            {},
        ),
        (
            "with o as (select * from orders) select id from o where region = 'n'",
            "id region",
            {"region": ["n"]},
        ),
        ("with orders as (select id from shop.orders) select * from orders", "id", {}),
        (
            "select id from live where cents = 5",
            "amount id status",
            {"amount": ["5"], "status": ["void"]},
        ),
        ("select key from big", "amount id status", {"amount": ["100"], "status": ["void"]}),
        ("insert into refunds select id, null, status from orders", "id status", {}),
        ("create table copy as select region from orders", "region", {}),
        (
            "update refunds set status = o.status from orders o where o.id = refunds.id",
            "id status",
            {},
        ),
        ("merge into refunds r using orders o on r.id = o.id when matched then delete", "id", {}),
        ("copy orders (id, region) to stdout", "id region", {}),
        ("begin; declare c cursor for select amount from orders", "amount", {}),
        ("begin select status from orders; end;", "status", {}),
        (
            "refresh materialized view big",
            "amount id status",
            {"amount": ["100"], "status": ["void"]},
        ),
        ("select id from table( 'orders' )", "id", {}),
        (
            "insert into t values (1) on conflict (a) do update set b = (select id from orders)",
            "id",
            {},
        ),
        (
            "select 1 from orders where status = any('{a,\"b c\"}')",
            "status",
            {"status": ["a", "b c"]},
        ),
        ("explain (analyze) select id from orders", "id", {}),
        ("select to_json(o) from orders o", EVERY, {}),
        ("select 1 from shop.orders, old.orders where shop.orders.id > 0", "id", {"id": ["0"]}),
        ("select region.name from orders, region", "", {}),
        ("select distinct id, not_in_schema, u.* from orders, unknown u", "id", {}),
    ],
)
def test_columns_and_literals(inventory, sql, columns, filters):
    [reader] = inventory([row(sql)])["consumers"]
    assert (reader["columns"], reader["filters"]) == (columns.split(), filters)


@pytest.mark.parametrize(
    "sql",
    [
        "select 1 -- from orders",
        "select 1 /* from orders */",
        "select 'select * from orders'",
        "select $$ from orders $$",
        "with orders as (select 1 as id) select id from orders",
        "select id from refunds as orders",
        "select id from archive.orders",
        "select id from orders_2019",
        "insert into orders select * from refunds",
        "update orders set status = 'x' where id in (select id from orders)",
        "delete from orders where status = 'x'",
        "copy orders from stdin",
        "create index on orders (id)",
        "create view later as select * from orders",
        "grant select on orders to someone",
    ],
)
def test_a_writer_or_a_mention_is_no_reader(inventory, sql):
    found = inventory([row(sql)])
    assert (found["consumers"], found["unparsed"]) == ([], 0)


def test_a_view_counts_as_the_log_defined_it_at_the_time(inventory):
    found = inventory(
        [
            row("create view v as select id from orders", at="2026-03-01"),
            row("select * from v", "early", at="2026-03-02"),
            row("create or replace view v as select id from refunds", at="2026-03-03"),
            row("select * from v", "late", at="2026-03-04"),
        ]
    )
    assert names(found) == ["early"]


def test_views_are_followed_as_dbt_builds_them_and_columns_as_they_are_added(inventory, tmp_path):
    other = "create view a.v as select 1; create view b.v as select late from orders;"
    (tmp_path / "schema.sql").write_text(f"{SCHEMA} alter table orders add late int; {other}")
    found = inventory(
        [
            row('create view "m"."w__dbt_tmp" as (select region from orders)'),
            row('/* dbt */ alter table "m"."w__dbt_tmp" rename to "w"'),
            row("select * from m.w, v", at="2026-03-02"),
        ]
    )
    assert [reader["columns"] for reader in found["consumers"]] == [["late", "region"]]


@pytest.mark.parametrize(
    ("tag", "name"),
    [
        ("dashboard=Sales Returns run=7", "Sales Returns"),
        ('{"dbt_model": "a", "dag_run_id": "7"}', "a"),
        ('{"context": {"script": "x.py"}}', "x.py"),
        ('{"job": "load_2026-01-01"}', "load"),
        (f"dashboard={'1a' * 16}", "1a" * 16),
    ],
)
def test_what_names_a_reader_in_a_tag(inventory, tag, name):
    assert names(inventory([row("table orders", "svc", tag)])) == [f"svc/{name}"]


@pytest.mark.parametrize("sql", ["", "set x = (select 1 from orders)", "do $a$ s3cret $a$"])
def test_what_may_hide_a_read_counts_as_unparsed(inventory, sql):
    found = inventory([row(sql)])
    assert (found["unparsed"], "s3cret" in json.dumps(found)) == (1, False)


@pytest.mark.parametrize(
    ("dialect", "schema", "sql"),
    [
        (
            "postgres",
            "create materialized view m as table_ with no data",
            "from m where status='x'",
        ),
        ("snowflake", "create stream m on table orders", "select decode(status, 'x', 1, 2) from m"),
        ("snowflake", "create dynamic table m warehouse = w as table_", "from m where status='x'"),
        (
            "bigquery",
            "",
            "export data options(uri='u') as select 1 from `ord*` where status in unnest(['x'])",
        ),
    ],
)
def test_each_warehouses_own_ways_to_read(inventory, tmp_path, dialect, schema, sql):
    (tmp_path / "schema.sql").write_text(SCHEMA + schema.replace("table_", "select * from orders"))
    [reader] = inventory([row(sql)], dialect=dialect)["consumers"]
    assert reader["filters"] == {"status": ["x"]}


def test_tags_tell_apart_the_readers_of_one_account_and_run_ids_do_not(inventory):
    query = "select id from orders"
    found = inventory(
        [
            *(row(query, "svc", json.dumps({"dag": "a", "run_id": n})) for n in range(3)),
            *(row(query, "svc", f"export 2026-03-0{n}") for n in (1, 2)),
            row(f'/* {{"app": "dbt", "node_id": "model.m"}} */ {query}', "svc"),
            row(f"{query} -- ask me", "svc", "psql"),
        ]
    )
    assert names(found) == ["svc", "svc/a", "svc/dbt/model.m", "svc/export"]


def test_the_window_ends_as_of_a_day_and_a_short_log_is_warned_of(inventory):
    days = ["2025-01-31", "2025-02-01", "2026-03-01", "2026-03-02"]
    log = [row("select id from orders", day, at=f"{day}T23:59:59Z") for day in days]

    whole = inventory(log, "--as-of", "2026-03-01")
    assert (names(whole), whole["warnings"]) == (days[1:3], [])
    assert names(inventory(log, "--days", 1)) == days[3:]
    assert "less than 13 months" in inventory(log[2:])["warnings"][0]


def test_what_cannot_be_parsed_is_counted_and_shown_without_its_values(inventory):
    found = inventory([row("selct id frm orders where mail = 'a@example.com' )")] * 2)
    [shown] = found["unparsed_queries"]
    assert (found["unparsed"], shown["times"], shown["names_table"]) == (2, 2, True)
    assert "example" not in json.dumps(found)


def test_snowflakes_export_and_parquet_read_as_the_generic_log_does(inventory, tmp_path):
    sql = "select id from identifier('shop.orders')\nwhere status = 'x'"
    frame = pd.DataFrame([row(sql, tag="t", at="2026-03-01 23:30:00.120 -0800")], columns=HEADER)
    frame.rename(columns=str.upper).assign(QUERY_ID=1).to_csv(tmp_path / "export.csv", index=False)
    frame.assign(start_time=pd.to_datetime(frame.start_time)).to_parquet(tmp_path / "log.parquet")

    for name in ("export.csv", "log.parquet"):
        [reader] = inventory(tmp_path / name, dialect="snowflake")["consumers"]
        assert (reader["name"], reader["last_read"]) == ("reader/t", "2026-03-02")
        assert reader["filters"] == {"status": ["x"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("start_time,user_name,query_text\n", "no queries"),
        ("time,user_name,query_text\n1,2,3", "no column start_time"),
        ("start_time,user_name,query_text\n03/04/2026,a,select 1", "line 2: '03/04/2026' is not"),
        ("start_time,user_name,query_text\n2026-03-04,a,select 1, 2", "line 2: it has 4 fields"),
        ('start_time,user_name,query_text\n2026-03-04,a,"select 1', "quotes do not pair"),
    ],
)
def test_a_bad_log_is_refused_with_the_cause(inventory, tmp_path, text, message):
    (tmp_path / "bad.csv").write_text(text)
    with pytest.raises(DriftWatchError, match=message):
        inventory(tmp_path / "bad.csv")


@pytest.mark.postgres
def test_the_csv_log_of_a_real_postgres(inventory, tmp_path):
    import psycopg

    from drift_watch_tests.postgres_server import running_server

    settings = "-c logging_collector=on -c log_destination=csvlog -c log_statement=all"
    with running_server(settings) as new_database:
        url = new_database()
        with psycopg.connect(url, autocommit=True, application_name="billing") as db:
            db.execute(f"create schema shop; {SCHEMA}")
            db.execute("select id from shop.orders\n where status = %s", ["it's"])
            with pytest.raises(psycopg.Error):
                db.execute("select 1 / 0")
            text = ""
            while "division by zero" not in text:  # the collector writes a moment later
                [(text,)] = db.execute("select pg_read_file(pg_current_logfile('csvlog'))")
    (tmp_path / "postgres.csv").write_text(text)

    [reader] = inventory(tmp_path / "postgres.csv")["consumers"]
    assert (reader["name"], reader["filters"]) == ("tester/billing", {"status": ["it's"]})
