"""The JSON and the exit codes of the commands that need no project."""

from pathlib import Path

import duckdb
import pytest

from drift_watch_tests.released.pins import assert_none, pinned
from drift_watch_tests.released.terminal import JSON, run

CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
id: orders
version: 1.2.0
status: active
customProperties: [{property: noticeDays, value: 10}]
slaProperties: [{property: latency, value: 1, unit: h, element: day}]
schema:
  - name: orders
    quality:
      - {metric: rowCount, mustBeGreaterThan: 100}
      - {type: text, description: It adds up to the ledger.}
    properties:
      - {name: id, logicalType: integer, required: true, unique: true}
      - {name: day, logicalType: date}
      - {name: items, logicalType: integer}
      - name: amount
        logicalType: integer
        description: Without tax.
        logicalTypeOptions: {minimum: 0, multipleOf: 5}
      - name: currency
        logicalType: string
        logicalTypeOptions: {maxLength: 3, pattern: "^[A-Z]+$"}
        quality:
          - {metric: invalidValues, arguments: {validValues: [EUR, USD]}, mustBe: 0}
          - {metric: nullValues, mustBe: 0}
        customProperties: [{property: warn, value: [length]}]
"""
BREAKS_EVERY_RULE = """id,day,items,amount,currency,extra
1,2020-01-01,1,5,EUR,a
1,2020-01-01,1.5,-5,euro,a
,2020-01-01,1,7,,a
"""
MODELS = {
    "staged": "select day, currency, amount from orders",
    "revenue": "select day, sum(amount) as amount from staged where currency = 'EUR' group by day",
    "counts": "select count(*) as orders from orders",
    "joined": "select a.day from staged as a join staged as b using (currency)",
    "lottery": "select currency, random() as luck from staged",
}


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def orders(days, rows=200, **changes):
    columns = {
        "day": "timestamp '2026-01-01 09:00' + to_days(d::int) + to_minutes(i)",
        "currency": "if(i % 2 = 0, 'EUR', 'USD')",
        "amount": "100.0 + i % 20",
        "items": "i % 3",
        "shelf": "'A-' || i % 4",
        "is_paid": "i % 2 = 0",
        "sizes": "[i % 2]",
    } | changes
    selected = ", ".join(f"{value} as {name}" for name, value in columns.items() if value)
    return f"select {selected} from range({days}) a(d), range({rows}) b(i)"


def test_each_command_has_its_json_pinned():
    with_json = {name for name, pin in pinned("commands").items() if "--json" in pin["flags"]}

    assert with_json <= {f"drift-watch {name}" for names in JSON.values() for name in names}


def test_profile_scan_and_compare(terminal):
    drifted = orders(
        "21, 22",
        rows=100,
        day="timestamp '2026-01-22 15:00' + to_minutes(i)",
        currency="if(i % 2 = 0, 'eur', 'USD')",
        amount="10000.0 + i % 20",
        items="if(i % 2 = 0, null, i % 3)",
        shelf="'shelf ' || i",
        is_paid=None,
    )
    history = f"{orders(21)} union all by name {drifted}"
    tables = {"before": orders(1), "after": drifted, "history": history, "large": orders(1, 12000)}
    with duckdb.connect() as db:
        for name, query in tables.items():
            db.execute(f"copy ({query}) to '{name}.parquet'")
    write({"meanings.yaml": "currency: In upper case.\nitems: At least 1.\nshelf: Where it is."})

    terminal.json("profile large.parquet")
    terminal.json("scan history.parquet --partition-by day --meanings meanings.yaml")
    terminal.json("scan history.parquet --partition-by day --suggest-patterns --fail-on-drift", 1)
    terminal.json("compare before.parquet after.parquet --meanings meanings.yaml")
    terminal.json("compare before.parquet after.parquet --fail-on-drift", exits=1)

    terminal.assert_as_released("data files")


def test_the_metrics_of_findings(terminal):
    usual_and_drifted = {
        "ratio": ("1.5::double", "if(i % 2 = 0, 'nan'::double, 1.5)"),
        "balance": ("100 + i % 20", "if(i % 5 = 0, -1, 1) * (100 + i % 20)"),
        "fee": ("100 + i % 20", "if(i % 12 = 0, 0, 100 + i % 20)"),
        "weight": ("100 + i % 20", "if(i % 25 = 0, 0.01, 1) * (100 + i % 20)"),
        "size": ("'S' || i % 4", "'S' || i % 3"),
        "color": ("if(i % 2 = 0, 'red', 'blue')", "if(i % 10 = 0, 'red', 'blue')"),
    }
    columns = {name: f"if(d < 21, {a}, {b})" for name, (a, b) in usual_and_drifted.items()}
    replayed = orders("22, 23")
    with duckdb.connect() as db:
        db.execute(f"copy ({orders(22, **columns)}) to 'columns.parquet'")
        db.execute(f"copy ({orders(23)} union all {replayed}) to 'replayed.parquet'")

    terminal.json("scan columns.parquet --partition-by day")
    terminal.json("scan replayed.parquet --partition-by day")

    terminal.assert_as_released("metrics")


def test_exposure_and_impact(terminal):
    table = "create table orders (day date, currency text, amount integer)"
    write({"schema.sql": table} | {f"models/{name}.sql": sql for name, sql in MODELS.items()})
    with duckdb.connect("warehouse.duckdb") as db:
        db.execute(f"{table}; insert into orders values ('2026-01-01', 'eur', 5)")

    terminal.json(
        "impact --sql models --database warehouse.duckdb orders.currency --repair upper(currency)"
    )
    write({"models/unknown.sql": "select * from staged, elsewhere"})
    for dialect in pinned("config")["values"][".dialect"]:
        terminal.json(f"exposure --sql models --schema schema.sql --dialect {dialect} --all")

    terminal.assert_as_released("SQL files")


def test_the_contract_commands(terminal):
    starts = "{property: noticeStart, value: '2026-03-01'}, {property: noticeDays"
    old_words = "customProperties: [{property: rewordedFrom, value: Without tax.}]"
    reworded = f"description: Net.\n        {old_words}"
    write(
        {
            "old.yaml": CONTRACT,
            "patch.yaml": CONTRACT.replace("description: Without tax.", reworded),
            "additive.yaml": CONTRACT + "      - {name: coupon, logicalType: string}\n",
            "breaking.yaml": CONTRACT.replace("Without tax", "With tax")
            .replace("1.2.0", "2.0.0")
            .replace("{property: noticeDays", starts),
            "orders.csv": BREAKS_EVERY_RULE,
            "event.json": '{"id": 1, "amount": -5}',
        }
    )

    terminal.json("contract diff old.yaml old.yaml")
    terminal.json("contract diff old.yaml patch.yaml", exits=1)
    terminal.json("contract diff old.yaml additive.yaml", exits=1)
    notice = terminal.json("contract diff old.yaml breaking.yaml")["notice"]
    terminal.json("contract check breaking.yaml --sample event.json --base old.yaml", exits=1)
    violations = terminal.json("contract gate old.yaml orders.csv", exits=1)["violations"]
    terminal.json("contract infer orders.csv")

    terminal.assert_as_released("contracts")
    is_read = {
        "noticeStart": notice["starts"] == "2026-03-01",
        "noticeDays": notice["days"] == 10,
        "warn": [each["rule"] for each in violations if not each["blocks"]] == ["length"],
    }
    assert_none("Custom properties that are ignored", [k for k in is_read if not is_read[k]])


def test_backtest_consumers_and_schema(terminal):
    with duckdb.connect() as db:
        db.execute(
            "copy (select date '2026-01-01' + i::int as day, if(i = 90, 10, 100 + i % 5) as value"
            " from range(100) r(i)) to 'history.csv'"
        )
    write(
        {
            "notes.csv": "day,kind,note\n2026-04-01,incident,Outage\n2026-03-20,expected,Sale\n",
            "schema.sql": "create table orders (id integer, status text)",
            "log.csv": "start_time,user_name,query_text,query_tag\n"
            "2026-01-05 10:00,export,select id from orders where status = 'paid',dag=export\n"
            "2026-01-05 11:00,looker,select id from orders,\n"
            "2026-01-05 12:34,jupyter,select status from orders,\n"
            "2026-01-05 13:00,loader,delete from orders,\n"
            "2026-01-05 14:00,export,select ) from orders,\n",
        }
    )

    terminal.json("backtest --history history.csv --annotations notes.csv --budget 6")
    terminal.json("consumers orders --query-log log.csv --schema schema.sql --dialect duckdb")
    terminal.json("schema")

    terminal.assert_as_released("histories and logs")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("profile absent.csv", "absent.csv"),
        ("incidents --config absent.yaml", "absent.yaml"),
        ("profile absent.csv --no-such-flag", "No such option"),
    ],
)
def test_bad_input_exits_2_and_names_the_cause_on_standard_error(terminal, line, cause):
    out, err = run(f"{line} --json", exits=2)

    assert out == ""
    assert cause in err
