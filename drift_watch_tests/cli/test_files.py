import json
import subprocess
import sys

import duckdb
import pytest
import yaml
from typer.testing import CliRunner

from drift_watch import DriftWatchConfig, DriftWatchError
from drift_watch.cli import app

ORDERS = """
select timestamp '2026-01-01' + to_days(d::int) + to_minutes(i * 5) as created_at,
       case when i % 100 >= 31 then 'USD' when d = 35 then 'eur' else 'EUR' end as currency,
       'person' || d || '-' || i as email
from range(40) a(d), range(200) b(i)
where d <> 20 and (isodow(created_at) < 7 or i < 100) order by d desc"""


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "orders.csv"
    duckdb.sql(ORDERS).to_csv(str(path))
    return str(path)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_profile(tmp_path):
    (tmp_path / "a.csv").write_text("id,amount\n1,5\n2,\n3,7\n")
    found = json.loads(run("profile", tmp_path / "a.csv", "--json").stdout)

    assert found["rows"] == 3
    expected = {"kind": "number", "nulls": 1, "distinct": 2, "min": 5, "max": 7, "mean": 6}
    assert expected.items() <= found["columns"]["amount"].items()


def test_scan_lists_every_day_whatever_the_order_of_the_rows(orders):
    done = run("scan", orders, "--partition-by", "created_at", "--json")
    days = json.loads(done.stdout)["partitions"]

    assert done.exit_code == 0
    assert [day["status"] for day in days[:8]] == ["learning"] * 7 + ["steady"]
    assert [
        (day["partition"], f["column"], f["metric"]) for day in days for f in day["findings"]
    ] == [
        ("2026-01-21", None, "rows"),
        ("2026-02-05", "currency", "new_values"),
    ]


def test_scan_prints_a_sentence_and_a_chart_and_can_fail(orders):
    done = run("scan", orders, "--partition-by", "created_at", "--fail-on-drift")

    assert done.exit_code == 1
    assert "31% of rows are eur, not seen in the" in done.stdout
    assert "▁█ 31%" in done.stdout


def test_sensitive_columns_are_never_shown(orders):
    for command in (("profile",), ("profile", "--json"), ("scan", "--partition-by", "created_at")):
        shown = run(*command, orders, "--sensitive", "currency").stdout
        assert not any(value in shown for value in ("eur", "USD", "person1"))
    with pytest.raises(DriftWatchError, match="Did you mean 'currency'"):
        run("profile", orders, "--sensitive", "curency")


def test_a_column_that_cannot_have_segments_is_named(orders):
    segments = ("--segment-by", "email", "--segment-by", "currency")
    done = run("scan", orders, "--partition-by", "created_at", *segments)

    assert "cannot segment by email" in done.stderr
    assert "cannot segment by currency" not in done.stderr


def test_suggested_patterns_can_be_pasted_into_the_config(orders):
    suggested = run("scan", orders, "--partition-by", "created_at", "--suggest-patterns").stdout
    config = DriftWatchConfig(watch="orders", **yaml.safe_load(suggested))
    assert config.patterns[0].weekdays == ("sun",)


def test_compare(tmp_path):
    for name, day in (("before", "02-04"), ("after", "02-05")):
        duckdb.sql(f"from ({ORDERS}) where created_at::date = '2026-{day}'").to_parquet(
            f"{tmp_path}/{name}"
        )
    found = json.loads(run("compare", tmp_path / "before", tmp_path / "after", "--json").stdout)
    assert [finding["value"] for finding in found["findings"]] == ["eur"]


@pytest.mark.parametrize("spelt", ["20260314", "1773489600", "1773489600000", "46095"])
def test_numbers_that_are_times_can_cut_a_table(tmp_path, spelt):
    (tmp_path / "a.csv").write_text(f"t,x\n{spelt},1\n,2\n")
    found = json.loads(run("scan", tmp_path / "a.csv", "--partition-by", "t", "--json").stdout)
    assert (found["partitions"][0]["partition"], found["rows_without_time"]) == ("2026-03-14", 1)


def test_the_date_that_is_written_unlike_the_others_is_named(tmp_path):
    dates = [*(f"01/{day:02}/2026" for day in range(1, 20)), "2026-01-20T02:58:41Z"]
    (tmp_path / "a.csv").write_text("t,x\n" + "".join(f"{date},1\n" for date in dates))
    with pytest.raises(DriftWatchError, match="'2026-01-20T02:58:41Z' is not a date or a time in"):
        run("scan", tmp_path / "a.csv", "--partition-by", "t")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--partition-by", "created"), "Did you mean 'created_at'"),
        (("--partition-by", "currency"), "is not a date or a time"),
        (("--partition-by", "created_at", "--country", "Germny"), "unknown country"),
        (("--partition-by", "created_at", "--timezone", "Berlin"), "Europe/Berlin"),
        (("--partition-by", "created_at", "--since", "2030-01-01"), "no rows in that range"),
    ],
)
def test_mistakes_are_named(orders, options, message):
    with pytest.raises(DriftWatchError, match=message):
        run("scan", orders, *options)


def test_scan_starts_neither_dagster_nor_the_store(orders):
    command = [sys.executable, "-X", "importtime", "-m", "drift_watch.cli", "scan", orders]
    done = subprocess.run(
        [*command, "--partition-by", "created_at"], capture_output=True, text=True, check=True
    )
    assert "dagster" not in done.stderr
    assert "sqlalchemy" not in done.stderr
