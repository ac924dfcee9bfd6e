import json
from pathlib import Path

import pytest

from drift_watch_tests.reports.changes.folders import MODELS, SCHEMA
from drift_watch_tests.small_shop import run_command

IN_THE_SOUTH = ("cents / 100", "cents / if(region = 'south', 50, 100)")
CONTRACT = """
apiVersion: v3.1.0
kind: DataContract
id: takings
version: 1.2.0
status: active
schema:
  - name: takings
    properties:
      - {name: day, logicalType: date}
      - {name: region, logicalType: string}
      - {name: gross, logicalType: number, logicalTypeOptions: {minimum: 0}}
"""


def test_totals_and_the_segment_that_moves(folders):
    before = folders.database.read_bytes()

    takings = folders.measured(staged=IN_THE_SOUTH)["impact"]["takings"]

    assert takings["rows"] == {"base": 12, "head": 12}
    assert takings["measures"] == {"gross": {"base": 291, "head": 388}}
    [segment] = (mover for mover in takings["movers"] if not mover["is_period"])
    assert (segment["by"], segment["value"], segment["head"]) == ("region", "south", 194)
    assert sum(mover["is_period"] for mover in takings["movers"]) == 3
    assert folders.database.read_bytes() == before


def test_a_filter_that_catches_no_row_is_affected_and_unchanged(folders):
    said = folders.measured("--fail-on", "0%", staged=("from orders", "from orders where id >= 0"))

    assert (said["impact"]["takings"]["changed"], said["failures"]) == (False, [])


def test_a_null_that_becomes_0_is_a_change(folders):
    folders.models["sparse"] = "select id, nullif(gross, 1) as gross from staged"

    said = folders.measured(sparse=("nullif(gross, 1)", "coalesce(nullif(gross, 1), 0)"))

    assert said["impact"]["sparse"]["changed"]


@pytest.mark.parametrize(("limit", "code"), [("33%", 1), ("34", 0), ("breaking", 0)])
def test_a_report_may_move_by_so_much(folders, limit, code):
    done = folders.run("--database", folders.database, "--fail-on", limit, staged=IN_THE_SOUTH)

    assert done.exit_code == code
    assert "gross from 291 to 388 (up 33%)" in done.stdout


@pytest.mark.parametrize(
    ("edit", "failure"),
    [
        (("cents / 100", "random() * cents"), "takings was not measured"),
        (("cents / 100", "cents / 100 / (id <> 3)::int"), "infinite or not a number"),
    ],
)
def test_what_has_no_total_does_not_pass(folders, edit, failure):
    [said] = folders.measured("--fail-on", "90%", staged=edit)["failures"]

    assert failure in said


def test_the_time_limit_stops_it(folders):
    slow = ("from orders", "from orders, (select sum(hash(i)) from range(99999999999) t(i))")

    impact = folders.measured("--seconds", "0.3", staged=slow)["impact"]

    assert {each["not_measured"] for each in impact.values()} == {
        "the time limit of 0.3 s was reached"
    }


def test_personal_values_are_not_shown(folders):
    folders.models["spenders"] = "select email as who, sum(gross) as gross from staged group by 1"
    edit = ("from orders", "from orders where email <> 'user1@example.com'")

    for form in ([], ["--json"], ["--markdown"]):
        shown = folders.run("--database", folders.database, *form, staged=edit).stdout
        assert "spenders" in shown
        assert "example.com" not in shown


def test_what_only_the_base_had_of_a_person_is_not_shown_either(folders):
    folders.models["people"] = "select region, 70007 as salary, region as religion from orders"
    folders.models["costs"] = "select religion as unit, salary as cost from people"
    Path("drift_watch.yaml").write_text(
        "tables: {people: {columns: {salary: {sensitive: true}, religion: {sensitive: true}}}}"
    )

    said = folders.measured("--fail-on", "5%", costs="select 'x' as unit, 1 as cost from people")

    assert (said["impact"]["costs"]["measures"], said["impact"]["costs"]["withheld"]) == (
        {},
        ["cost"],
    )
    assert "north" not in str(said["impact"])
    assert said["failures"] == ["costs moves by more than 5.0% in a personal column."]


def test_an_amount_that_is_named_for_a_period_counts(folders):
    folders.models["pace"] = "select sum(gross) as gross_per_day, 1 as week from staged"

    assert folders.measured("--fail-on", "5%", pace=("sum(", "9 * sum("))["failures"]
    assert not folders.measured("--fail-on", "5%", pace=("1 as", "2 as"))["failures"]


def test_amounts_that_only_move_between_segments_are_shown(folders):
    impact = folders.measured(staged=(" region,", " replace(region, 'west', 'north') as region,"))

    assert impact["impact"]["takings"]["movers"][0]["value"] in ("north", "west")


@pytest.mark.parametrize("sql", ["select sum(region) as n from staged", "selec oops from staged"])
def test_sql_that_cannot_run_is_breaking(folders, sql):
    assert folders.measured("--fail-on", "breaking", counts=sql)["failures"]


def test_the_comment_is_short_and_its_text_stays_text(folders):
    folders.models |= {f"report_{n}": "select gross from staged" for n in range(300)}
    folders.models["a_<b>"] = "select gross from staged -- `@everyone`"

    comment = folders.run("--markdown", staged=IN_THE_SOUTH).stdout

    assert comment.startswith("### This change can alter 302 reports")
    assert len(comment.splitlines()) < 45
    assert "<b>:" not in comment.replace(r"\<b\>", "")


@pytest.fixture
def contract(folders):
    Path("takings.yaml").write_text(CONTRACT)
    config = "reports: {takings: {owner: finance}}\ntables: {takings: {contract: takings.yaml}}"
    Path("drift_watch.yaml").write_text(config)
    return Path("takings.yaml")


@pytest.mark.parametrize(
    ("edits", "change", "version", "reason"),
    [
        ({"takings": ("region,", "region as area,")}, "breaking", "2.0.0", "region was removed."),
        ({"takings": ("as gross", "as gross, 1 as n")}, "additive", "1.3.0", "field n was added"),
        ({"staged": ("cents / 100", "-cents")}, "breaking", "2.0.0", "12 rows are out of range"),
    ],
)
def test_a_change_to_a_table_is_classed_by_its_contract(
    folders, contract, edits, change, version, reason
):
    said = folders.measured("--fail-on", "breaking", **edits)

    found = said["contracts"]["takings"]
    assert (found["change"], found["required_version"]) == (change, version)
    assert reason in found["reasons"][0]
    assert bool(said["failures"]) == (change == "breaking")
    assert said["reports"] == [{"name": "takings", "owners": ["finance"]}]


@pytest.mark.parametrize(
    ("terms", "value", "reason"),
    [
        ("required: true", "nullif(region, 'west')", "1 row is null"),
        ("unique: true", "left(region, 0)", "3 rows have the same value"),
        ("enum: [{value: north}, {value: south}, {value: west}]", "upper(region)", "not one of"),
        ("logicalTypeOptions: {pattern: '^[a-z]+$'}", "region || '!'", "do not match"),
        ("logicalTypeOptions: {maxLength: 5}", "region || 's'", "2 rows have the wrong length"),
        ("required: true", "length(region)", "not of type string"),
    ],
)
def test_each_kind_of_rule_is_counted_in_the_warehouse(folders, contract, terms, value, reason):
    head = CONTRACT.replace("v3.1.0", "v3.2.0").partition("      - ")[0]
    contract.write_text(f"{head}      - {{name: region, logicalType: string, {terms}}}")
    folders.models["takings"] = "select region from counts"

    [said] = folders.measured(takings=("region", f"{value} as region"))["contracts"]["takings"][
        "reasons"
    ]

    assert reason in said


def test_a_removed_table_or_an_unchecked_contract_does_not_pass(folders, contract):
    assert folders.said("--fail-on", "breaking", takings=None)["failures"]
    assert not folders.said("--fail-on", "breaking", counts=None)["failures"]
    assert folders.measured("--fail-on", "breaking", staged=("cents /", "random() /"))["failures"]


def test_without_a_warehouse_a_contracts_values_are_not_checked(folders, contract):
    found = folders.said(staged=IN_THE_SOUTH)["contracts"]["takings"]

    assert found["not_checked"] == "no warehouse was given"


@pytest.mark.postgres
def test_on_postgres(folders, contract, new_database, monkeypatch):
    import psycopg

    monkeypatch.setenv("SHOP_URL", url := new_database())
    with psycopg.connect(url) as db:
        db.execute(SCHEMA)
        db.execute(
            "insert into orders select i, i, date '2026-03-01' + i % 2,"
            " case when i < 4 then 'south' else 'north' end, null, 100"
            " from generate_series(1, 10) i"
        )
    definitions = """
import dagster as dg
from drift_watch import with_drift_watch
PARENTS = {"staged": "orders", "wide": "staged", "takings": "wide"}
models = [dg.asset(name=name, deps=[parent])(lambda: None) for name, parent in PARENTS.items()]
defs = with_drift_watch(dg.Definitions([dg.AssetSpec("orders"), *models]), "drift_watch.yaml")
"""
    config = Path("drift_watch.yaml").read_text().replace("takings.yaml", str(contract.resolve()))
    config += (
        "\nwatch: [orders]\nsql_folder: .\ndialect: postgres\nwarehouse: {url_variable: SHOP_URL}"
    )
    head = MODELS | {"staged": MODELS["staged"].replace("cents / 100", "(4 - id) * cents / 100")}
    for side, models in {"base": MODELS, "head": head}.items():
        (folders.write(side, models) / "on_postgres.py").write_text(definitions)
        Path(side, "drift_watch.yaml").write_text(config)
    monkeypatch.chdir("head")

    options = ("--definitions", "on_postgres.py", "--base", "../base", "--measure", "--json")
    said = json.loads(run_command("diff", *options))

    assert said["impact"]["takings"]["measures"] == {"gross": {"base": 10, "head": -15}}
    assert said["impact"]["takings"]["movers"][0]["value"] == "north"
    assert "out of range" in str(said["contracts"]["takings"])
