"""`drift-watch impact`, held against building every model again from mended data."""

import json
import math

import duckdb
import pytest

from drift_watch import DriftWatchError
from drift_watch_tests.small_shop import run_command

DATA = """
    create table orders as
    select i as id, i % 7 as customer, ['EUR', 'USD', 'eur'][1 + i % 3] as currency,
        100 * (1 + i % 13) as cents, timestamp '2026-03-13' + to_hours(i) as placed_at,
        i / 7 as weight, ['paid', 'open'][1 + (i % 5 = 0)::int] as status
    from range(60) t(i);
    create table rates as from (values ('EUR', 1.08), ('USD', 1.0)) t(currency, rate);
    create view "Paid Orders" as select * from orders where status = 'paid';
"""
MODELS = {
    "priced": "select main.orders.id, customer, placed_at::date as day, cents * rate / 100 as usd"
    " from main.orders join rates using (currency); -- in dollars",
    "daily": "with priced as (from priced where usd > 0)"
    " select day, count(*) orders, sum(usd) usd from priced group by 1",
    "best": "select customer, usd from priced"
    " qualify row_number() over (partition by customer order by usd desc, id) = 1",
    "ratio": "select day, sum(p.usd / d.usd) one from daily d join priced p using (day) group by 1",
    "wide": "pivot (select customer, currency, cents from orders) on currency using sum(cents)",
    "paid": 'select count(*) as n, avg(weight) as weight from "Paid Orders"',
    "tidy": "create table tidy as select id, upper(currency) as currency from orders",
    "stamped": "select currency, count(*) as n, now() as loaded_at from orders group by 1",
}
REPAIRS = [
    ("currency", "upper(currency)"),
    ("currency", "currency"),
    ("currency", "null"),
    ("cents", "cents / 100"),
    ("cents", "cents / 1.19 -- without tax"),
    ("cents", "-cents"),
    ("placed_at", "placed_at - interval 9 hour"),
    ("status", "'paid'"),
    ("weight", "weight * 1000"),
    ("weight", "case when id = 1 then 2 / 7 when id = 2 then 1 / 7 else weight end"),
    ("customer", "(select min(customer) from orders)"),
]


def built(path=":memory:", update="", models=MODELS):
    db = duckdb.connect(path)
    db.execute(DATA + update)
    for name, sql in models.items():
        db.execute(sql if sql.startswith("create") else f'create table "{name}" as {sql}')
    return db


def project(folder, models, stored=None):
    (folder / "models").mkdir()
    for name, sql in models.items():
        (folder / "models" / f"{name}.sql").write_text(sql)
    built(folder / "shop.duckdb", models=stored or {}).close()
    return ("impact", "--sql", folder / "models", "--database", folder / "shop.duckdb")


def impact(command, column, repair, *more):
    return json.loads(
        run_command(*command, f"orders.{column}", "--repair", repair, *more, "--json")
    )["models"]


def result(db, model):
    rows = db.execute(f'from "{model}"').df().drop(columns="loaded_at", errors="ignore")
    rows = rows.assign(**rows.select_dtypes("float").round(9))
    return rows.sort_values(list(rows.columns)).reset_index(drop=True)


@pytest.mark.parametrize("stored", [{}, MODELS], ids=["sources alone", "all built"])
@pytest.mark.parametrize(("column", "repair"), REPAIRS)
def test_it_agrees_with_a_full_rebuild(tmp_path, column, repair, stored):
    command = project(tmp_path, MODELS, stored)
    before = (tmp_path / "shop.duckdb").read_bytes()
    if repair == "null":  # DuckDB cannot pivot on nothing
        (tmp_path / "models/wide.sql").unlink()
    models = {n: sql for n, sql in MODELS.items() if (tmp_path / f"models/{n}.sql").exists()}

    found = impact(command, column, repair)

    now, mended = built(), built(update=f"update orders set {column} = {repair}\n", models=models)
    for model in models:
        sides = {"now": result(now, model), "repaired": result(mended, model)}
        is_changed = not sides["now"].equals(sides["repaired"])
        assert found.get(model, {"changed": False})["changed"] == is_changed, model
        for side, rows in sides.items() if model in found else ():
            assert found[model]["rows"][side] == len(rows)
            for name in rows.select_dtypes("number"):
                assert math.isclose(
                    found[model]["measures"][name][side], rows[name].sum(), abs_tol=1e-6
                )
    assert (tmp_path / "shop.duckdb").read_bytes() == before


def test_what_cannot_be_evaluated_says_why_and_so_does_what_reads_it(tmp_path):
    command = project(
        tmp_path,
        {
            "lottery": "select currency from orders where random() < 0.5",
            "winners": "select count(*) as n from lottery where currency = 'EUR'",
            "recent": "select currency from orders where placed_at > current_date - 7",
            "some": "select currency from orders limit 3",
            "broken": "select nothing(currency) from orders",
            "private": "select currency::int as n from orders",
            "writes": "with gone as (delete from orders returning currency) from gone",
            "tidy": MODELS["tidy"],
        },
    )

    found = impact(command, "currency", "upper(currency)")

    assert (found.pop("tidy")["changed"], found.pop("Paid Orders")["changed"]) == (False, True)
    assert {model["changed"] for model in found.values()} == {None}
    reasons = {name: model["not_measured"] for name, model in found.items()}
    assert "nothing does not exist" in reasons.pop("broken")
    assert reasons == {
        "lottery": "it is not deterministic: it calls rand()",
        "winners": "it reads lottery, which cannot be run again",
        "recent": "it is not deterministic: it uses the current time",
        "some": "it is not deterministic: it has LIMIT without ORDER BY",
        "private": "its query failed (ConversionException)",
        "writes": "its SQL is not a read-only query",
    }


def test_no_change_is_not_claimed_of_a_model_that_reads_through_a_macro(tmp_path):
    command = project(tmp_path, {"euros": "select euros() as n"})
    with duckdb.connect(tmp_path / "shop.duckdb") as db:
        db.execute("create macro euros() as (select count(*) from orders where currency = 'EUR')")

    found = impact(command, "currency", "upper(currency)")

    assert found["euros"]["not_measured"] == "the repair cannot be applied inside euros()"


def test_pipe_steps_are_evaluated_one_after_another(tmp_path):
    steps = "from orders |> select distinct currency |> aggregate count(*) as n"
    command = project(tmp_path, {"codes": f"create table codes as {steps}"})

    found = impact(command, "currency", "upper(currency)")

    assert found["codes"]["measures"]["n"] == {"now": 3, "repaired": 2}


def test_a_query_is_stopped_at_the_time_limit(tmp_path):
    endless = "select currency from orders, range(100_000_000_000) t(i) where hash(i, id) = 0"
    found = impact(project(tmp_path, {"endless": endless}), "currency", "'EUR'", "--seconds", 0.5)
    assert found["endless"]["not_measured"] == "the time limit of 0.5 s was reached"


def test_a_person_reads_it_in_words(tmp_path):
    text = run_command(*project(tmp_path, MODELS), "orders.currency", "--repair", "upper(currency)")
    assert (
        "daily: usd is 274.8 instead of 421.7 (35% too low); there are 40 orders instead of 60"
        in text
    )
    assert "Checked and unchanged: tidy, ratio." in text
    assert "figures are estimates" in text


@pytest.mark.parametrize(
    ("column", "repair", "message"),
    [
        ("currency", "1) as x from orders; copy orders to 'out.csv'; select (1", "not one duckdb"),
        ("currency", "currency from rates", "not one duckdb"),
        ("currency", "currency, 2", "not one duckdb"),
        ("currency", "", "not one duckdb"),
        ("currency", "uuid()", "not deterministic"),
        ("currency", "upper(curency)", "curency"),
        ("cents", "currency::int", "Could not convert"),
        ("curency", "1", "Did you mean 'currency'"),
    ],
)
def test_a_wrong_repair_is_refused(tmp_path, column, repair, message):
    with pytest.raises(DriftWatchError, match=message):
        impact(project(tmp_path, MODELS), column, repair)
