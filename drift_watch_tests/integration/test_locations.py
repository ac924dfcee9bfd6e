"""The small shop, with `fraud_features` in a code location of its own."""

from datetime import timedelta

import dagster as dg
import duckdb
import pandas as pd
import pytest
from sqlalchemy import select

from drift_watch import DriftWatchConfig, with_drift_watch
from drift_watch.core.documents.markdown import to_markdown
from drift_watch.core.periods import now
from drift_watch.core.state import tables
from drift_watch.incidents.rendering.note.compose import compose
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.monitoring.locations import LOCATIONS
from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch_tests.small_shop import DAILY, day

pytestmark = pytest.mark.stories

TOKEN = "not-for-" + "the-store"


@pytest.fixture
def fraud(shop):
    @dg.asset(partitions_def=DAILY, deps=["staged"])
    def fraud_features(context) -> pd.DataFrame:
        context.log.debug(len(TOKEN))
        with duckdb.connect(shop.database) as db:
            orders = db.execute("from staged where day = ?", [context.partition_key]).df()
        return orders[orders["currency"] == "EUR"]

    @dg.asset(partitions_def=DAILY, deps=["staged"])
    def order_sizes(context) -> pd.DataFrame:
        with duckdb.connect(shop.database) as db:
            return db.execute("from staged where day = ?", [context.partition_key]).df()[["amount"]]

    @dg.asset_check(asset=fraud_features)
    def has_euros(context):
        return dg.AssetCheckResult(passed=False)

    definitions = dg.Definitions(
        [fraud_features, order_sizes],
        asset_checks=[has_euros],
        jobs=[dg.define_asset_job("features", [fraud_features, order_sizes])],
        resources={"io_manager": dg.FilesystemIOManager(base_dir=str(shop.folder))},
    )
    config = DriftWatchConfig(location="fraud", store=shop.store_url)
    daemon = LocalDaemon(with_drift_watch(definitions, config), shop.instance)
    for number in range(-9, 0):
        daemon.launch("features", day(number))
    daemon.settle()
    shop.start(location="shop")
    return daemon


def note(shop):
    return to_markdown(compose(shop.incident(), Links(None)))


def test_a_dependant_in_another_location_is_found_and_rechecked_there(shop, fraud):
    shop.load(0, euro="eur")
    fraud.launch("features", day(0))
    for daemon in (shop.daemon, fraud, shop.daemon, fraud):
        assert all(run.success for run in daemon.settle())

    incident = shop.incident()
    verdicts = incident.trace.verdicts
    assert (verdicts["fraud_features"].verdict, verdicts["order_sizes"].verdict) == (
        "exposed",
        "clear",
    )
    assert verdicts["fraud_features"].quotes[0].text == 'return orders[orders["currency"] == "EUR"]'
    [recheck] = [r for r in incident.rechecks if r.asset == "fraud_features"]
    assert (recheck.comparison.result, recheck.checks["has_euros"].result) == ("failed", "failed")
    assert (shop.badge("fraud_features", "exposure"), shop.badge("order_sizes", "exposure")) == (
        "ERROR",
        "passed",
    )
    assert "locations were searched: fraud, shop" in note(shop)
    with shop.store.read() as tx:
        assert TOKEN not in str(tx.connection.execute(select(tables.lineages)).all())


def test_a_location_whose_sensor_has_stopped_is_not_checked_and_says_so(shop, fraud):
    shop.load(0, euro="eur")
    fraud.launch("features", day(0))
    fraud.settle()
    with shop.store.write() as tx:
        silent = LOCATIONS.get(tx, name="fraud").model_copy(
            update={"seen_at": now() - timedelta(1)}
        )
        LOCATIONS.put(tx, silent)
    shop.settle()

    [recheck] = [r for r in shop.incident().rechecks if r.asset == "fraud_features"]
    assert recheck.comparison.detail == "the sensor of the code location fraud has stopped"
    assert "the sensor of fraud had stopped" in note(shop)


def test_dependants_elsewhere_can_be_declared(shop):
    dependants = {
        "ledger": {"reads": {"staged": ["currency"]}, "owner": "accounts"},
        "sizes": {"reads": {"staged": ["amount"]}},
        "export": {"reads": "staged", "report": False},
    }
    shop.start(dependants=dependants).load(0, euro="eur")
    shop.settle()

    verdicts = shop.incident().trace.verdicts
    assert [verdicts[name].verdict for name in dependants] == ["exposed", "clear", "assumed"]
    assert ("accounts", "ledger") in [
        (pending.owner, pending.report) for pending in shop.incident().pending_reviews
    ]


def test_nothing_is_green_while_the_location_that_watches_is_silent(shop, fraud):
    with shop.store.write() as tx:
        LOCATIONS.put(
            tx, LOCATIONS.get(tx, name="shop").model_copy(update={"seen_at": now() - timedelta(1)})
        )
    fraud.settle()
    assert shop.badge("fraud_features", "exposure") == "WARN"


def test_a_location_that_is_gone_can_be_forgotten(shop, fraud):
    assert "fraud_features" in shop.command("coverage", "--all")

    shop.command("prune", "--location", "fraud")
    shop.load(0, euro="eur")
    shop.settle()

    assert "fraud_features" not in shop.command("coverage", "--all")
    assert "fraud_features" not in shop.incident().trace.verdicts
