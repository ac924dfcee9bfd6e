import dagster as dg
import pytest

from drift_watch.orchestration.local_daemon import LocalDaemon
from drift_watch_tests.integration.faults import overlapping_project
from drift_watch_tests.integration.faults.daemon import running_daemon, wait_for
from drift_watch_tests.small_shop import FIRST, HISTORY, Deployment, day, orders_sql

pytestmark = pytest.mark.faults


@pytest.fixture
def site(tmp_path, monkeypatch):
    """With a confirmed defect in a report that is to be restated."""
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    (tmp_path / "euro").write_text("eur")
    with Deployment(tmp_path) as made, dg.DagsterInstance.get() as made.instance:
        made.sql(f"create table orders as {orders_sql(FIRST, HISTORY)}")
        made.sql(f"create table revenue as {overlapping_project.REVENUE}")
        made.definitions = overlapping_project.definitions(tmp_path)
        made.daemon = LocalDaemon(made.definitions, made.instance)
        made.settle()
        made.build("orders", "revenue", partition=day(0))
        made.settle()
        made.answer("defect")
        made.answer("restate", "revenue")
        yield made


def test_a_report_whose_run_overlaps_the_fix_keeps_the_incident_open(site):
    home = site.folder
    (home / "has_read").unlink()
    (home / "pause").touch()
    (home / "euro").write_text("EUR")
    (home / "slow.request").write_text("revenue")
    with running_daemon(overlapping_project.__name__, home):
        wait_for((home / "has_read").exists)
        (home / "fix.request").write_text("orders")
        wait_for(lambda: site.built().count(("orders", day(0))) == 2)
        (home / "pause").unlink()
        wait_for(lambda: any(v.is_done for v in site.incident().verifications))
        wait_for(lambda: site.incident().is_reconciled)

        incident = site.incident()
        assert (incident.is_origin_fixed, incident.state) == (True, "confirmed")
        assert [each.asset for each in incident.to_rebuild] == ["revenue"]

        (home / "again.request").write_text("revenue")
        wait_for(lambda: site.incident().state == "settled")
