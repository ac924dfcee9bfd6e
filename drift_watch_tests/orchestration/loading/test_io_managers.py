"""A load through an IO manager cannot let go of a DuckDB file, so none that may open one is run."""

import dagster as dg
import duckdb
import pandas as pd
import pytest

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Period, now
from drift_watch.monitoring.project import BusyError
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.reading.source import AssetSource
from drift_watch.warehouse.privacy.policy import Privacy


class Theirs(dg.IOManager):
    def __init__(self, database, table):
        self.database, self.table, self.loads = database, table, 0

    def handle_output(self, context, obj):
        with duckdb.connect(self.database) as db:
            db.from_df(obj).create(self.table)

    def load_input(self, context):
        self.loads += 1
        with duckdb.connect(self.database) as db:
            return db.table(self.table).df()


def built(shop, manager, key="prices", metadata=None, **settings):
    @dg.asset(key=dg.AssetKey.from_user_string(key), metadata=metadata)
    def prices() -> pd.DataFrame:
        return pd.DataFrame({"price": [1.5, 2.5, 3.5]})

    definitions = dg.Definitions([prices], resources={"io_manager": manager})
    shop.wrap(definitions, watch=key, **settings).build(key)
    return wrapped_in(shop.definitions)


def rows(shop, wrapped):
    with AssetSource(wrapped, shop.instance, None) as source:
        return source.read(
            wrapped.project.watched[0], [Period.snapshot(now())], Privacy(), lambda *_: False
        )[0][1].rows


@pytest.mark.parametrize(
    ("table", "settings", "loads"),
    [
        ("prices", {}, 0),
        ("t_prices", {"tables": {"prices": {"table": "t_prices"}}}, 0),
        ("t_prices", {"load_frames": True}, 1),
    ],
)
def test_their_own_io_manager_is_run_only_on_their_word(shop, table, settings, loads):
    manager = Theirs(shop.database, table)
    assert (rows(shop, built(shop, manager, **settings)), manager.loads) == (3, loads)


def test_a_frame_that_only_their_io_manager_can_find_says_what_to_set(shop):
    manager = Theirs(shop.database, "t_prices")
    with pytest.raises(DriftWatchError, match="Set `database` and its `table`"):
        rows(shop, built(shop, manager))
    assert manager.loads == 0


@pytest.mark.parametrize(
    ("key", "metadata", "schema", "style", "has_database"),
    [
        ("orders", None, None, "class", True),  # and not main.orders
        ("shop/prices", None, None, "class", False),
        ("shop/prices", None, "raw", "configured", False),
        ("shop/prices", {"schema": "marts"}, "raw", "another file", True),
    ],
)
def test_a_table_of_dagster_duckdb_is_read_by_sql_and_not_during_a_run(
    shop, monkeypatch, key, metadata, schema, style, has_database
):
    library = pytest.importorskip("dagster_duckdb_pandas")
    file = shop.folder / "other.duckdb" if style == "another file" else shop.database
    config = {"database": str(file)} | ({"schema": schema} if schema else {})
    manager = library.DuckDBPandasIOManager(**config)
    if style == "configured":
        manager = library.duckdb_pandas_io_manager.configured(config)
    wrapped = built(shop, manager, key, metadata, **({} if has_database else {"database": None}))
    monkeypatch.delattr(library.DuckDBPandasTypeHandler, "load_input")

    assert rows(shop, wrapped) == 3
    shop.instance.add_run(dg.DagsterRun("nightly", status=dg.DagsterRunStatus.STARTED))
    with pytest.raises(BusyError):
        rows(shop, wrapped)
