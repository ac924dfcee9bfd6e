"""What `init` proposes to watch, and by which time columns."""

import dagster as dg
import pytest
import yaml
from dagster_duckdb import DuckDBResource

from drift_watch import DriftWatchConfig
from drift_watch.config.loading import load_config
from drift_watch.orchestration.inspection.first_config import as_yaml
from drift_watch.orchestration.inspection.proposal import propose
from drift_watch.orchestration.loading.resolve import ProjectResolver
from drift_watch_tests.small_shop import Deployment, days_ago

SOME_TIME = "now()::timestamp - to_hours(i::int)"
BUILT = "current_date - i::int % 9 + time '03:00:07'"


@pytest.fixture
def shop(tmp_path):
    with Deployment(tmp_path) as deployment:
        yield deployment


def proposed(shop, *assets):
    resources = {"db": DuckDBResource(database=str(shop.database))}
    definitions = dg.Definitions(assets, resources=resources)
    loaded = ProjectResolver(load_config(DriftWatchConfig(watch="*")), definitions).resolve()
    config = yaml.safe_load(as_yaml(propose(loaded, shop.instance, shop.folder), "schema.json"))
    DriftWatchConfig.model_validate(config)
    return config


@pytest.mark.parametrize(
    ("columns", "rows", "chosen"),
    [
        (f"{SOME_TIME} as updated_at, {SOME_TIME} as placed_at", 900, "placed_at"),
        (f"({SOME_TIME})::varchar as event_time, 'soon' as due_date", 900, "event_time"),
        (f"{SOME_TIME} as last_order_at, {SOME_TIME} as first_order_at", 900, None),
        (f"if(i % 4 > 0, {SOME_TIME}, null) as paid_at", 900, None),
        ("timestamp '2026-01-01 03:00:07' as loaded_at", 900, None),
        ("current_date + i::int as renewal_date", 900, None),
        ("current_date - 200 * i::int as opened_at", 6, None),
        (f"{BUILT} as create_date, current_date - i::int % 9 as day", 900, "day"),
        ("current_date - 99 - i::int as created_on, current_date - i::int % 9 as day", 900, "day"),
        ("current_date - i::int as day", 40, "day"),
    ],
)
def test_a_time_column_is_one_that_rows_have_from_the_start_and_keep(shop, columns, rows, chosen):
    shop.sql(f"create table orders as select {columns} from range({rows}) t(i)")

    config = proposed(shop, dg.AssetSpec("orders"))

    assert config["watch"] == ["orders"]
    assert config.get("tables", {}).get("orders", {}).get("time_column") == chosen


def test_a_partitioned_table_is_cut_by_a_column_that_lies_within_its_partitions(shop):
    columns = "current_date - i::int as created_on, (current_date - 1 - i::int % 9)::text as day"
    shop.sql(f"create table customers as select {columns} from range(900) t(i)")
    spec = dg.AssetSpec("customers", partitions_def=dg.DailyPartitionsDefinition(days_ago(12)))

    assert proposed(shop, spec)["tables"]["customers"]["time_column"] == "day"


def test_it_watches_sources_dimensions_and_what_reports_read_but_no_file(shop):
    @dg.asset
    def download(): ...

    @dg.asset(deps=[download])
    def loaded_trips(db: DuckDBResource):
        with db.get_connection() as connection:
            connection.execute("create or replace table trips as from 'trips.parquet'")

    def model(name, *deps):
        return dg.asset(name=name, deps=deps)(lambda: None)

    for name in ("trips", "cleaned", "joined"):
        shop.sql(f"create table {name} as select {SOME_TIME} as began from range(900) t(i)")
    shop.sql("create table raw_zones as from range(9); create table zones as from raw_zones")
    models = [
        model("zones", "raw_zones"),
        model("cleaned", "loaded_trips"),
        model("joined", "cleaned", "zones"),
        model("chart", "joined"),
    ]

    config = proposed(shop, download, loaded_trips, *models)

    assert set(config["watch"]) == {"loaded_trips", "raw_zones", "zones", "joined"}
    assert config["tables"]["loaded_trips"] == {"table": "trips", "time_column": "began"}
    assert config["reports"] == ["chart"]
