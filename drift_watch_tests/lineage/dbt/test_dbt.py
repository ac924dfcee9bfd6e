"""On a project built by real dbt-duckdb."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from typer.testing import CliRunner

from drift_watch import DriftWatchError
from drift_watch.cli import app
from drift_watch.incidents.facts import AssetFacts, Impact
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.dbt.artifacts import Manifest, read_artifact
from drift_watch.lineage.dbt.project import DbtProject
from drift_watch.lineage.impact.result import Difference, Effect, Figures, in_words

pytestmark = pytest.mark.xdist_group("dbt")

RUNS = """
from dbt.cli.main import dbtRunner
for command in ("parse --target-path parsed", "build --target-path first", "docs generate"):
    assert dbtRunner().invoke(command.split()).success, command
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt") / "shop"
    shutil.copytree(Path(__file__).with_name("dbt_project"), folder)
    with duckdb.connect(folder / "shop.duckdb") as db:
        db.execute(
            "create schema raw; create table raw.orders as select i as id, current_date as day,"
            " 'EUR' as currency, 5 as amount, 'paid' as status, 'web' as channel,"
            " date '2026-01-02' as loaded_at, '' as note from range(3) t(i)"
        )
    run = subprocess.run(
        [sys.executable, "-c", RUNS], cwd=folder, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0, run.stdout + run.stderr
    return folder


def exposure(*arguments):
    return (
        CliRunner().invoke(app, ["exposure", *map(str, arguments)], catch_exceptions=False).stdout
    )


@pytest.fixture(params=["first", "target"], ids=["compiled as a full refresh", "as incremental"])
def found(project, request):
    manifest, catalog = project / request.param / "manifest.json", project / "target/catalog.json"
    return json.loads(exposure("--manifest", manifest, "--catalog", catalog, "--all", "--json"))


def verdicts(found, column):
    models = found["columns"][column]["models"]
    return {name: m["verdict"] for name, m in models.items() if m["verdict"] != "clear"}


def test_a_column_is_followed_through_aliases_ephemerals_and_versions(found):
    assert verdicts(found, "orders.currency") == {
        "stg_orders": "carries",
        "paid": "carries",
        "export_v1": "carries",
        "codes": "exposed",
        "revenue": "exposed",
        "rolling": "exposed",
        "board": "assumed",
    }
    assert found["columns"]["orders.currency"]["reports"] == {"board": ["Finance"]}
    assert verdicts(found, "orders.note") == {}
    assert set(verdicts(found, "rates.rate")) == {"revenue", "rolling", "board"}
    assert list(found["unreadable"]) == ["board"]


def test_a_quote_says_that_its_line_is_of_compiled_sql(found, project):
    [quote] = found["columns"]["orders.status"]["models"]["paid"]["evidence"]

    assert (quote["compiled"], quote["source"]) == (True, "models/paid.sql:3")
    assert (project / quote["file"]).read_text().split("\n")[quote["line"] - 1] == quote["text"]


def test_both_branches_of_is_incremental_count(found):
    late, amount = verdicts(found, "orders.loaded_at"), verdicts(found, "orders.amount")

    assert (late["paid_days"], late["arrivals"], amount["paid_days"]) == ("exposed",) * 3
    assert "arrivals" not in amount
    assert verdicts(found, "orders.status")["arrivals"] == "exposed"
    [quote] = found["columns"]["orders.amount"]["models"]["paid_days"]["evidence"]
    assert quote["text"] == "where amount > 0"


def test_a_key_or_a_watermark_decides_which_rows_are_loaded(found):
    assert verdicts(found, "orders.id")["paid_days"] == "exposed"
    assert verdicts(found, "orders.id")["arrivals"] == "carries"
    assert verdicts(found, "orders.day")["arrivals"] == "exposed"
    assert verdicts(found, "orders.status")["order_history"] == "exposed"


def test_reads_that_are_not_refs_in_its_sql(found):
    assert verdicts(found, "orders.status")["tidied"] == "exposed"
    assert verdicts(found, "orders.channel") == {
        "order_history": "carries",
        "hard_coded": "exposed",
        "asks_first": "exposed",
    }


def test_python_models_metrics_and_declared_exposures(found):
    amount = verdicts(found, "orders.amount")
    assert (amount["scores"], amount["total_takings"]) == ("exposed", "exposed")
    assert verdicts(found, "orders.id")["order_ids"] == "exposed"
    assert "order_ids" not in amount


def test_drift_lasts_in_what_keeps_history_and_trails_through_a_window(found):
    models = found["columns"]["orders.status"]["models"]
    effects = {name: " ".join(model["after_effects"]) for name, model in models.items()}

    assert {name for name in effects if "keeps" in effects[name]} == {
        "paid_days",
        "arrivals",
        "order_history",
    }
    assert effects["rolling"] == "Drift in one day can affect rows up to 6 days later."


def test_meanings_and_owners(project):
    manifest = read_artifact(project / "target", Manifest)
    nodes = {node.name: node for node in DbtProject(manifest, "duckdb").nodes()}

    assert nodes["orders"].meaning_of("CURRENCY") == "ISO 4217 code, in upper case."
    assert nodes["revenue"].owners == ("finance@example.com",)
    assert nodes["rolling"].owners == ("team:planning",)


@pytest.mark.parametrize(
    "name", ["shop.orders.currency", "raw.orders.currency", "orders_staged.code", "export.v1.code"]
)
def test_a_table_goes_by_any_of_its_names_and_needs_no_catalog(project, name):
    assert "codes exposed" in exposure("--manifest", project / "target/manifest.json", name)


def test_in_a_dbt_folder_it_needs_no_options(project, monkeypatch):
    monkeypatch.chdir(project)
    shown = exposure("orders.currency", "--moved", "EUR", "eur")
    assert "join, target/compiled/shop/models/revenue.sql:" in shown
    assert "(compiled SQL)" in shown


@pytest.mark.parametrize(
    ("file", "message"),
    [
        ("parsed/manifest.json", "no compiled SQL.*Run `dbt compile`"),
        ("target/catalog.json", "not a dbt manifest"),
        ("dbt_project.yml", "line 1, column 1: this is not JSON"),
        ("nowhere.json", "cannot be read"),
    ],
)
def test_a_manifest_that_will_not_do(project, file, message):
    with pytest.raises(DriftWatchError, match=message):
        exposure("--manifest", project / file, "--all")


def test_a_metric_gets_the_figures_of_its_measures_column(project):
    manifest = read_artifact(project / "target/manifest.json", Manifest)
    [metric] = (n for n in DbtProject(manifest, "duckdb").nodes() if n.name == "total_takings")
    assert metric.measures == {"stg_orders": ("amount",)}

    def effect_on_the_metric(**measures):
        figures = {name: Figures(now=now, repaired=15) for name, now in measures.items()}
        difference = Difference(changed=True, rows=Figures(now=2, repaired=3), measures=figures)
        effects = {metric.name: Effect(not_measured="no SQL")}
        incident = Incident(
            table="orders",
            platform_owner="platform",
            reports={metric.name: "finance"},
            lineage={metric.name: AssetFacts(measures=dict(metric.measures))},
            impact=Impact(effects=effects | {"stg_orders": Effect(differences=(difference,))}),
        )
        return incident.effects[metric.name]

    [changed] = effect_on_the_metric(amount=10, fee=1).changed
    assert (
        in_words(changed, ()) == "the total of stg_orders.amount is 10 instead of 15 (33% too low)"
    )
    assert effect_on_the_metric(amount=15, fee=1).not_measured == "no SQL"
