import dagster as dg
import pytest

from drift_watch import DriftWatchError, with_drift_watch
from drift_watch.config.loading import load_config

SCHEMA = dg.TableSchema([dg.TableColumn("currency"), dg.TableColumn("created_at")])
DEFINITIONS = dg.Definitions(
    [
        dg.AssetSpec("orders_raw", group_name="sales", metadata={"dagster/column_schema": SCHEMA}),
        dg.AssetSpec("revenue_daily", deps=["orders_raw"]),
    ]
)
WATCH = "watch: orders_raw\n"


def write(folder, text, encoding="utf-8"):
    path = folder / "drift_watch.yaml"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("wacth: orders_raw", "line 1: wacth: unknown key 'wacth'. Did you mean 'watch'?"),
        (WATCH + "tables:\n  orders_raw:\n    time_colum: x", "line 4.*Did you mean 'time_column'"),
        (WATCH + "thresholds:\n  evidence: {hihg: 0.9}", "Did you mean 'high'"),
        ("watch: order_raw", "unknown asset 'order_raw'. Did you mean 'orders_raw'?"),
        ('watch: key:"order_raw"+', "Did you mean 'orders_raw'?"),
        ("watch: group:sale", "unknown group 'sale'. Did you mean 'sales'?"),
        (WATCH + "reports: [revenue_dialy]", "line 2.*Did you mean 'revenue_daily'"),
        (WATCH + "tables:\n  orders_raw:\n    columns: [curency]", "Did you mean 'currency'"),
        (WATCH + "tables:\n  orders_raw: {time_column: created}", "Did you mean 'created_at'"),
        (WATCH + "tables:\n  orders_raw: {timezone: Europe/Berln}", "Did you mean 'Europe/Berlin'"),
        (WATCH + "thresholds:\n  person: {low: 0.5}", "`low` is above `high`"),
        (WATCH + "schedule: often", "not a cron expression"),
        (WATCH + "sql_folder: nowhere", "is not a folder"),
        (WATCH + "store: postgresql://me:hunter2@db/x", "set DRIFT_WATCH_STORE"),
        (WATCH + "watch: other", "line 2: the key 'watch' is given twice"),
        ("%YAML 1.3\n---\n" + WATCH, "unknown %YAML version"),
        ("watch: *", "needs quotes"),
        (WATCH + "tables:\n\torders_raw: {}", "line 3.*not tabs"),
        ("", "`watch` is required"),
        ("- a list", "expected keys with values"),
        ("watch: " + "[" * 5000, "nested more than 20"),
        ("watch: &a [*a]", "aliases expand too far"),
    ],
)
def test_a_mistake_is_named_with_its_place_and_the_nearest_name(tmp_path, text, message):
    with pytest.raises(DriftWatchError, match=message) as error:
        with_drift_watch(DEFINITIONS, write(tmp_path, text))
    assert "drift_watch.yaml" in str(error.value)
    assert "hunter2" not in str(error.value)


def test_the_smallest_config_loads_and_opens_nothing(tmp_path):
    path = write(tmp_path, "database: warehouse.duckdb\nwatch: group:sales\n")
    wrapped = with_drift_watch(DEFINITIONS, path)

    assert dg.AssetKey(["drift_watch", "orders_raw_profile"]) in wrapped.resolve_all_asset_keys()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = "watch: x\r\nplatform_owner: Équipe données\r\ntables:\r\n  x: {columns: [no, 007]}\r\n"
    settings = load_config(write(tmp_path, text, encoding)).settings

    assert settings.platform_owner == "Équipe données"
    assert list(settings.tables["x"].columns) == ["no", "007"]


def test_a_key_in_braces_needs_no_value(tmp_path):
    settings = load_config(write(tmp_path, WATCH + "tables: {a:, 'b:':, c:}")).settings
    assert list(settings.tables) == ["a", "b:", "c"]


def test_one_bound_can_be_set_alone(tmp_path):
    settings = load_config(write(tmp_path, WATCH + "thresholds: {evidence: {high: 0.9}}")).settings
    assert (settings.thresholds.evidence.high, settings.thresholds.evidence.low) == (0.9, 0.5)


def test_paths_start_at_the_config_and_the_environment_outranks_it(tmp_path, monkeypatch):
    config = load_config(write(tmp_path, WATCH))
    assert config.open_store().file == tmp_path / ".drift-watch" / "store.db"

    monkeypatch.setenv("DRIFT_WATCH_STORE", f"sqlite:///{tmp_path}/other.db")
    assert config.open_store().file == tmp_path / "other.db"
