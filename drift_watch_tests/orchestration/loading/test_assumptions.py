"""How an incident shows what it could not prove."""

import dagster as dg
import pytest

from drift_watch.incidents import records
from drift_watch.incidents.facts import ModelVerdict
from drift_watch.incidents.rendering.page.render import page_of
from drift_watch.monitoring.detection.finding import Tuning
from drift_watch_tests.small_shop import DAILY

pytestmark = pytest.mark.stories


def model(name, parent, sql):
    @dg.asset(name=name, deps=[parent], partitions_def=DAILY, metadata={"drift_watch/sql": sql})
    def asset() -> None: ...

    return asset


def test_a_view_behind_a_clear_model_is_assumed_and_what_rests_on_that_says_so(shop):
    viewing = model("viewing", "counts", "select day from counts join euro_days using (day)")
    shop.start(dg.Definitions([viewing, model("below", "viewing", "select day from viewing")]))
    shop.load(0, models=["counts", "viewing", "below"], euro="eur")
    shop.settle()

    incident = shop.incident()
    verdicts = [incident.trace.verdicts[name].verdict for name in ("counts", "viewing", "below")]
    assert verdicts == ["clear", "assumed", "exposed"]
    assert {"viewing", "below"} <= {
        copy.asset for copy in incident.affected_partitions if copy.is_affected
    }
    sentence = (
        "It may be unaffected: the drift reaches it only if viewing is exposed,"
        " and that is assumed, not confirmed."
    )
    assert sentence in shop.note()
    with shop.store.read() as tx:
        page = page_of(tx, incident, "http://127.0.0.1:3000", Tuning())
    assert sentence in page
    assert page.count("assumed to be affected") >= 2


def test_an_open_incident_of_an_earlier_release_is_walked_again(shop):
    shop.start().load(0, euro="eur")
    shop.settle()
    incident = shop.incident()
    verdicts = {name: ModelVerdict(verdict="clear") for name in ("staged", "counts")}
    incident.trace = incident.trace.model_copy(update={"verdicts": verdicts, "reader_version": 1})
    with shop.store.write() as tx:
        records.INCIDENTS.put(tx, incident)

    shop.settle()

    assert shop.incident().trace.affected == ["staged", "revenue", "monthly"]
