import json

import dagster as dg
import pytest
import yaml

from drift_watch.reports.coverage.kinds import covers_in, dimension_named
from drift_watch_tests.contracts.gate.checkout import Checkout


def coverage(shop, *options):
    return json.loads(shop.command("coverage", "--json", *options))


def gaps_of(found):
    return [(gap["asset"], gap["dimension"]) for gap in found]


def test_gaps_are_ranked_by_reports_and_the_printed_config_closes_them(shop):
    def check(name, **options):
        return dg.asset_check(asset="staged", name=name, **options)(lambda: None)

    checks = [check("looks_right"), check("agreed", metadata={"drift_watch/covers": "schema"})]
    shop.start(dg.Definitions(asset_checks=checks), tables={"orders": {"mute": "schema"}})

    found = coverage(shop)
    assert found["assets"]["revenue"]["volume"] == ["dagster: has_rows"]
    assert found["assets"]["staged"]["unclassified"] == ["dagster: looks_right"]
    assert gaps_of(found["gaps"])[:4] == [
        ("orders", "schema"),
        *(("staged", dimension) for dimension in ("freshness", "volume", "distribution")),
    ]
    assert [len(gap["reports"]) for gap in found["gaps"]][-4:] == [1, 0, 0, 0]
    assert "looks_right on staged" in " ".join(shop.command("coverage").split())

    shop.start(**yaml.safe_load(found["config"]))
    assert {gap["asset"] for gap in coverage(shop)["gaps"]} == {"counts"}


def test_a_gated_contract_counts(tmp_path):
    with Checkout(tmp_path) as checkout:
        checkout.start().settle()
        found = coverage(checkout, "--ignore", "drift-watch")
    assert [d for asset, d in gaps_of(found["gaps"]) if asset == "orders"] == ["freshness"]


@pytest.mark.parametrize(
    ("name", "dimension"),
    [
        ("freshness_check", "freshness"),
        ("expect_row_values_to_have_recent_data", "freshness"),
        ("expect_table_row_count_to_be_between", "volume"),
        ("volume_anomalies", "volume"),
        ("expect_column_values_to_be_of_type", "schema"),
        ("column_schema_change", "schema"),
        ("not_null", "distribution"),
        ("email_not_empty", "distribution"),
        ("no_nulls_in_volume_ml", "distribution"),
        ("orderIdsAreUnique", "distribution"),
        ("matches_the_ledger", None),
    ],
)
def test_a_check_is_classed_by_its_name(name, dimension):
    assert dimension_named(name) == dimension


def test_what_dbt_declares_counts():
    test = {"resource_type": "test", "name": "long_name", "attached_node": "model.a"}
    manifest = {
        "nodes": {
            "model.a": {"resource_type": "model", "config": {"contract": {"enforced": True}}},
            "test.1": test | {"test_metadata": {"name": "is_even"}, "column_name": "n"},
            "test.2": test | {"test_metadata": {"name": "recency"}},
        },
        "sources": {
            "source.b": {"resource_type": "source", "freshness": {"warn_after": {"count": 1}}},
            "source.c": {"resource_type": "source", "freshness": {"warn_after": {"count": None}}},
        },
    }
    assert [(on, cover.dimension) for on, cover in covers_in(manifest)] == [
        *(("model.a", dimension) for dimension in ("schema", "distribution", "freshness")),
        ("source.b", "freshness"),
    ]
