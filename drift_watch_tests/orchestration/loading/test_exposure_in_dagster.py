import json
import sys

import dagster as dg
import pytest
from typer.testing import CliRunner

from drift_watch import DriftWatchError
from drift_watch.cli import app
from drift_watch.incidents.rendering.note.compose import compose
from drift_watch.incidents.rendering.note.links import Links

DOLLARS = dg.Definitions(
    assets=[
        dg.AssetSpec(
            "dollars",
            deps=["staged"],
            metadata={"drift_watch/sql": "select amount\nfrom staged\nwhere currency = 'USD'"},
        )
    ]
)


def test_a_triage_spares_a_model_that_treats_the_moved_values_alike(shop):
    shop.start(DOLLARS).load(0, euro="eur")
    shop.settle()

    verdicts = shop.incident().trace.verdicts
    assert (verdicts["dollars"].verdict, verdicts["revenue"].verdict) == ("clear", "exposed")
    sections = {each.heading: each for each in compose(shop.incident(), Links()).sections}
    *_, reason = sections["What is not affected"].items
    assert "".join(span.text for span in reason.line) == (
        "dollars: the profiles show that rows only moved from EUR to eur,"
        " and it treats the old and the new value alike."
    )
    assert reason.details[0][-1].text == "where currency = 'USD'"


def test_a_later_day_that_drifts_further_is_walked_again(shop):
    shop.start(DOLLARS).load(0, euro="eur")
    shop.settle()
    shop.load(1, euro="eur", dollar="usd")
    shop.settle()

    assert shop.incident().trace.verdicts["dollars"].verdict == "exposed"


PROJECT = """
import dagster as dg
from drift_watch import DriftWatchConfig, with_drift_watch

KEPT = ["id", "currency"]

@dg.asset
def orders(): ...

def narrowed(name, columns):
    @dg.asset(name=name, ins={"frame": dg.AssetIn("orders")})
    def build(frame):
        return frame[columns]
    return build

@dg.asset
def by_currency(kept):
    return kept.groupby("currency").size()

@dg.asset
def opaque(orders):
    return dg.helper(orders)

@dg.asset(metadata={"drift_watch/uses": {"orders": ["id"]}})
def declared(orders):
    return dg.helper(orders)

@dg.asset
def configured(orders):
    return dg.helper(orders)

assets = [orders, narrowed("kept", KEPT), narrowed("ids", ["id"]), by_currency, opaque, declared]
assets += [configured, dg.AssetSpec("sourceless", deps=["kept"])]
print("loading")
defs = dg.Definitions(assets=assets)
tables = {"configured": {"uses": {"orders": "currency"}}}
watched = with_drift_watch(defs, DriftWatchConfig(watch="orders", tables=tables))
"""


@pytest.fixture
def exposure(tmp_path, monkeypatch):
    (tmp_path / "shop_assets.py").write_text(PROJECT)
    monkeypatch.chdir(tmp_path)
    yield lambda *more: CliRunner().invoke(app, ["exposure", *more], catch_exceptions=False).stdout
    sys.modules.pop("shop_assets", None)


def test_the_command_finds_the_project_and_reads_its_python(exposure, tmp_path):
    (tmp_path / "workspace.yaml").write_text(
        "load_from:\n  - python_module: {module_name: shop_assets, attribute: watched}"
    )

    models = json.loads(exposure("orders.currency", "--json"))["columns"]["orders.currency"][
        "models"
    ]

    assert {name: model["verdict"] for name, model in models.items()} == {
        "kept": "carries",
        "ids": "clear",
        "by_currency": "exposed",
        "opaque": "assumed",
        "declared": "clear",
        "configured": "exposed",
        "sourceless": "assumed",
    }
    assert models["by_currency"]["evidence"] == [
        {
            "file": "shop_assets.py",
            "line": 18,
            "text": 'return kept.groupby("currency").size()',
            "use": "group",
        }
    ]
    assert not (tmp_path / ".drift-watch").exists()


def test_with_no_column_it_says_how_to_make_each_readable(exposure):
    shown = " ".join(exposure("--definitions", "shop_assets.py").split())

    assert (
        "opaque is assumed exposed, because its code cannot be analyzed at shop_assets.py:22"
        in shown
    )
    assert "Declare the columns that it uses." in shown
    assert "4 of 7 models can be read" in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "no Dagster or dbt project here"),
        (["--definitions", "nowhere"], "nowhere, cannot be loaded"),
        (["--definitions", "shop_assets:other"], "It has defs, watched"),
    ],
)
def test_a_project_that_cannot_be_found(exposure, arguments, message):
    with pytest.raises(DriftWatchError, match=message):
        exposure(*arguments)
