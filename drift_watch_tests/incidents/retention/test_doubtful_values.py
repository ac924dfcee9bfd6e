"""Values that cannot be told from personal ones, and what Dagster has logged of any."""

import re
import sqlite3
from contextlib import closing

import dagster as dg
import pytest

from drift_watch.warehouse.privacy.recognition import doubted_in_samples
from drift_watch_tests.incidents.retention.clinic import PERSONAL, Clinic
from drift_watch_tests.incidents.retention.test_purge import replays
from drift_watch_tests.manual.pages import blocks

PHONE = re.compile(r"415,?555,?01\d\d")


def overruled(*columns):
    return {"visits": {"columns": {name: {"sensitive": False} for name in columns}}}


@pytest.fixture
def clinic(tmp_path):
    with Clinic(tmp_path) as project:
        yield project


@pytest.mark.stories
def test_long_numbers_are_purged_or_rounded_and_their_drift_is_still_found(clinic):
    clinic.sql("update visits set source = 4155550100 + rowid % 11")
    clinic.sql("alter table visits add ref bigint; update visits set ref = source::bigint")
    clinic.start(tables=overruled("source", "ref"))
    assert PHONE.search(clinic.stored())

    clinic.start().load(0, source="'4155550199'", ref="4155550100 + i")

    assert not PHONE.search(clinic.stored())
    with closing(sqlite3.connect(clinic.folder / "store.db")) as store:
        query = "select value from metric_history where (column_name, metric) = ('ref', 'max')"
        assert store.execute(query).fetchall() == [(4_156_000_000,)] * 13
    assert "source: 100% of values are identical (usually 9.1%)." in clinic.note()
    assert "source" not in clinic.incident().sensitive
    assert replays(clinic)


@pytest.mark.parametrize(
    ("name", "values", "doubt"),
    [
        ("c1", ["Tuva Oyelaran"], "names"),
        ("c1", ["1950-03-17 00:00:00", "1954-01-02 00:00:00"], "old_dates"),
        ("order_date", ["1950-03-17"], None),
        ("c1", ["Gift Card", "Bank Transfer"], None),
        ("c1", [], None),
    ],
)
def test_a_few_stored_samples_are_enough_for_a_doubt(name, values, doubt):
    assert doubted_in_samples(name, values) == doubt


@pytest.mark.stories
def test_dagster_shows_no_purged_value_and_the_manuals_script_clears_its_log(clinic, monkeypatch):
    home = clinic.folder / "home"
    home.mkdir()
    (home / "dagster.yaml").write_text("telemetry: {enabled: false}")
    monkeypatch.setenv("DAGSTER_HOME", str(home))
    clinic.instance.dispose()
    clinic.instance = instance = dg.DagsterInstance.get()

    def current():
        profile = dg.AssetKey(["drift_watch", "visits_profile"])
        event = instance.get_latest_materialization_event(profile)
        return str(event.asset_materialization), str(clinic.evaluation("visits", "drift"))

    def logged():
        for file in home.rglob("*.db"):
            with closing(sqlite3.connect(file)) as db:
                yield from db.iterdump()

    clinic.start(tables=overruled("email", "card_number")).story()
    built = clinic.built()
    assert all(map(PERSONAL.search, current()))

    clinic.start()
    assert not any(map(PERSONAL.search, current()))
    assert any(map(PERSONAL.search, logged()))

    [script] = blocks("personal-data", "py")
    exec(script, {})  # noqa: S102 - the manual is ours
    clinic.start()

    assert not any(map(PERSONAL.search, logged()))
    assert (clinic.built(), clinic.badge("visits", "drift")) == (built, "ERROR")
