"""Settings under `meta.drift_watch`, and a source's freshness, from a manifest that dbt parsed."""

import json
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import dagster as dg
import pytest
from dagster_dbt import DbtCliResource, dbt_assets

from drift_watch import DriftWatchConfig, DriftWatchError, with_drift_watch
from drift_watch.cli.lineage.declarations import declaration
from drift_watch.config.schema import TableSettings
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.loading.outlining import outline_of
from drift_watch.warehouse.privacy.reasons import marked_in_dbt

pytestmark = pytest.mark.xdist_group("dbt meta")

DBT = str(Path(sys.executable).with_name("dbt"))
SOURCES = ("orders", "events", "weekly", "stated", "exempt")
FILES = {
    "dbt_project.yml": """
name: shop
profile: shop
models:
  shop:
    marts:
      +meta: {drift_watch: {watch: true, sensitivity: high}}
""",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}",
    "models/sources.yml": """
sources:
  - name: raw
    config:
      meta: {drift_watch: {watch: true}}
      loaded_at_field: loaded_at
      freshness: {warn_after: {count: 90, period: minute}, error_after: {count: 6, period: hour}}
    tables:
      - name: orders
        meta: {drift_watch: {late_hours: 2}}
        columns:
          - {name: note, config: {meta: {drift_watch: {sensitive: true, mute: nulls}}}}
          - {name: currency, meta: {drift_watch: {meaning: An ISO code.}}}
      - {name: events, config: {event_time: happened_at}}
      - name: weekly
        config:
          event_time: happened_at
          freshness: {warn_after: {count: 8, period: day}, error_after: null}
      - {name: stated, config: {meta: {drift_watch: {due_hours: 24, watch: false}}}}
      - {name: exempt, config: {freshness: null, meta: {drift_watch: {watch: false}}}}
""",
    "models/marts/schema.yml": """
models:
  - name: revenue
    config: {meta: {drift_watch: {time_column: day, uses: {staged: [amount]}}}}
seeds:
  - {name: rates, config: {meta: {drift_watch: {watch: true}}}}
exposures:
  - {name: board, type: dashboard, owner: {name: Finance}, depends_on: [ref('revenue')]}
""",
    "models/staged.sql": " union ".join(f"from {{{{ source('raw', '{s}') }}}}" for s in SOURCES),
    "models/marts/revenue.sql": "from {{ ref('staged') }}",
    "models/marts/costs.sql": "from {{ ref('revenue') }}",
    "models/marts/pasted.sql": "{{ config(materialized='ephemeral') }} select 1",
    "seeds/rates.csv": "rate\n1\n",
    "snapshots/history.sql": """{% snapshot history %}
{{ config(unique_key='id', strategy='check', check_cols='all', meta={'drift_watch': {'mute': true}}
) }} from {{ ref('staged') }} {% endsnapshot %}""",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dbt")
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    subprocess.run([DBT, "parse"], cwd=folder, check=True)
    return folder


@pytest.fixture
def manifest(folder):
    return json.loads((folder / "target/manifest.json").read_text())


@pytest.fixture
def load(folder, manifest):
    def load(select="fqn:*", **config):
        @dbt_assets(manifest=manifest, select=select)
        def models(dbt: DbtCliResource): ...

        resources = {"dbt": DbtCliResource(folder, dbt_executable=DBT)}
        theirs = dg.Definitions([models], resources=resources)
        return wrapped_in(with_drift_watch(theirs, DriftWatchConfig(**config)))

    return load


def watched(wrapped):
    return {table.name for table in wrapped.project.watched}


def test_meta_alone_says_what_is_watched_and_is_inherited_key_by_key(load):
    wrapped = load()
    tables = wrapped.project.tables

    sources = {"raw/orders", "raw/events", "raw/weekly"}
    assert watched(wrapped) == {*sources, "revenue", "costs", "rates"}
    assert (tables["revenue"].time_column, tables["revenue"].tuning.sensitivity) == ("day", "high")
    assert tables["raw/orders"].lateness == timedelta(hours=2)
    assert tables["raw/orders"].sensitive == {"note": True}
    assert wrapped.project.graph["raw/orders"].meaning_of("currency") == "An ISO code."
    assert "volume" in tables["history"].tuning.muted
    assert ("staged", "amount") in wrapped.project.graph["revenue"].code().uses


def test_the_config_wins_key_by_key(load):
    columns = {"NOTE": {"sensitive": False}}
    given = {"revenue": {"sensitivity": "low"}, "raw/orders": {"columns": columns}}

    wrapped = load(watch="raw/stated", tables=given)

    revenue, orders = (wrapped.project.tables[name] for name in given)
    assert {"raw/stated", "revenue"} <= watched(wrapped)
    assert (revenue.time_column, revenue.tuning.sensitivity) == ("day", "low")
    assert (orders.sensitive, set(orders.columns)) == ({"NOTE": False}, {"NOTE", "currency"})
    assert orders.tuning.muted_by_column["NOTE"] == {"nulls"}


def test_uses_are_to_be_declared_where_they_will_be_read(load):
    graph = load(dependants={"export": {"reads": {"revenue": ["<column>"]}}}).project.graph
    what_if = WhatIf(graph)

    advice = {name: declaration(what_if, name, why) for name, why in what_if.unreadable().items()}

    assert "its dbt config" in advice["board"][0]
    assert advice["export"][1] == '  reads: {"revenue": ["<column>"]}'


def test_a_model_is_watched_only_where_it_is_built(load):
    assert watched(load(select="costs")) == {"costs"}
    with pytest.raises(DriftWatchError, match=r"`watch` is required.*under `meta\.drift_watch`"):
        load(select="history")


def test_freshness_shortens_the_wait_only_for_periods_of_load_time(load):
    tables = load().project.tables

    hours = {name: tables[f"raw/{name}"].due / timedelta(hours=1) for name in SOURCES}
    assert hours == {"orders": 6, "events": 24, "weekly": 192, "stated": 24, "exempt": 24}


def test_commands_that_load_no_definitions_know_the_settings_too(load, manifest):
    wrapped = load()
    stored = outline_of(wrapped).assets["raw/orders"].dbt_settings

    config = DriftWatchConfig().over({"raw/orders": TableSettings.model_validate(stored)})
    assert config.tuning_of("raw/orders") == wrapped.project.tables["raw/orders"].tuning
    assert set(marked_in_dbt(manifest["sources"]["source.shop.raw.orders"])) == {"note"}


@pytest.mark.parametrize(
    ("unique_id", "settings", "message"),
    [
        (
            "model.shop.revenue",
            {"wacth": True},
            "models/marts/schema.yml, model revenue: meta.drift_watch.wacth: .* mean 'watch'",
        ),
        ("model.shop.revenue", True, "model revenue: meta.drift_watch: expected keys with values"),
        ("model.shop.pasted", {"period": "daily"}, "model pasted: meta.drift_watch.period: input"),
        (
            "source.shop.raw.stated",
            {"watch": False, "hold": True},
            "models/sources.yml, source raw.stated: meta.drift_watch.hold: only a watched table",
        ),
        ("exposure.shop.board", {"watch": True}, "exposure board: .* Did you mean 'uses'"),
    ],
)
def test_a_mistake_is_named_with_its_file(load, manifest, unique_id, settings, message):
    node = (manifest["nodes"] | manifest["sources"] | manifest["exposures"])[unique_id]
    node["meta"] = node["config"]["meta"] = {"drift_watch": settings}

    with pytest.raises(DriftWatchError, match=message):
        load()


def test_a_mistake_in_a_column_names_the_column(load, manifest):
    column = manifest["sources"]["source.shop.raw.orders"]["columns"]["currency"]
    column["meta"] = {"drift_watch": {"sensitve": True}}

    with pytest.raises(DriftWatchError, match=r"raw\.orders, column currency: .*'sensitive'"):
        load()


def test_a_template_that_fusion_leaves_out_is_read_from_the_project(load, manifest):
    manifest["nodes"]["model.shop.costs"]["raw_code"] = "--placeholder--"

    assert load().project.graph["costs"].code().text.startswith('from "shop"."main"."revenue"')
