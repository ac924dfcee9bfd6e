"""Personal values stay out of the store, and leave it when a column becomes personal."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from drift_watch.core.state import tables
from drift_watch.incidents.audit import first_difference
from drift_watch.monitoring.records import PROFILES
from drift_watch.orchestration.context import wrapped_in
from drift_watch.orchestration.inspection.diagnosis import diagnose
from drift_watch_tests.contracts.gate.checkout import Checkout
from drift_watch_tests.core.state.test_fixtures import FIXTURES, lost
from drift_watch_tests.incidents.retention.clinic import PERSONAL, Clinic
from drift_watch_tests.small_shop import day

RELEASE_1 = Path(__file__).with_name("release_1.sql")
KEPT = ("profiles", "incidents", "decisions", "walks", "messages")
RENAMED = {  # by the migration
    "judgement": "evaluation",
    "mended_at": "fixed_at",
    "holds_drift": "is_affected",
    "copies": "affected_partitions",
    "handlings": "operator_actions",
    "spared_behind": "unreached",
}


@pytest.fixture
def clinic(tmp_path):
    with Clinic(tmp_path) as project:
        yield project


def restore(project, dump):
    with closing(sqlite3.connect(project.folder / "store.db")) as db:
        db.executescript(dump.read_text(encoding="utf-8"))


def bodies(project):
    def read(row):
        return json.loads(row[-1], object_hook=lambda d: {RENAMED.get(k, k): d[k] for k in d})

    with closing(sqlite3.connect(project.folder / "store.db")) as db:
        queries = {name: f"select body from {name} order by rowid" for name in KEPT}
        return {name: [read(row) for row in db.execute(q)] for name, q in queries.items()}


def replays(project):
    return "does not" not in project.command("audit", "replay", "all")  # it exits 1 otherwise


def profile_of(project, number, asset="visits"):
    with project.store.read() as tx:
        return PROFILES.get(tx, asset=asset, period=day(number)).profile


def test_drift_is_found_and_no_personal_value_is_kept_or_shown(clinic):
    changed = {"email": "upper('person' || i || '@clinic.example')", "card_number": "1000 + i"}
    clinic.start().load(0, ward="if(i < 4, 'North', 'south')", **changed)

    note = clinic.note()
    assert "email: 100% of rows are shaped like `A9@A.A` (usually 0%)." in note
    assert "card_number: 100% of values are unusually large or small" in note
    assert "ward: 36% of rows are `North`" in note
    assert "`where email <> …`" in note
    shown = [clinic.command("incidents", "show", 1, form) for form in ("--json", "--html")]
    for text in (clinic.stored(), clinic.logged(), *shown):
        assert not PERSONAL.search(text)
    listed = diagnose(wrapped_in(clinic.definitions), clinic.instance)
    reasons = {d.subject: d.text.partition(", because ")[2] for d in listed if "personal" in d.text}
    assert reasons == {
        "visits.email": "its name suggests email addresses.",
        "visits.full_name": "its name suggests people's names.",
        "visits.phone": "its name suggests phone numbers.",
        "visits.card_number": "its name suggests card numbers.",
        "visits.date_of_birth": "its name suggests dates of birth or death.",
        "report.contact": "its values look like email addresses.",
    }


@pytest.mark.stories
def test_a_default_or_a_cut_is_found_by_counts(clinic):
    cut = "left('person' || i || '@clinic.example', 17)"
    clinic.start().load(0, date_of_birth="date '1900-01-01'", email=cut)

    note = clinic.note()
    assert "date_of_birth: 100% of values are identical (usually 9.1%)." in note
    assert "email: values are 17 characters long on average (usually 22.09)." in note


@pytest.mark.stories
def test_a_column_that_turns_personal_is_caught_and_stays_so(clinic):
    clinic.start().load(0, source="'person' || i || '@clinic.example'")
    clinic.load(1)

    assert not PERSONAL.search(clinic.stored() + clinic.logged())
    assert "desk" not in clinic.stored()
    assert profile_of(clinic, 1).columns["source"].personal.by == "values"
    assert "source: 100% of rows are shaped like `a9@a.a`" in clinic.note()


def test_the_upgrade_purges_a_store_of_release_1_and_loses_nothing_else(clinic):
    restore(clinic, RELEASE_1)
    before = bodies(clinic)
    assert len(set(PERSONAL.findall(clinic.stored()))) > 40

    clinic.start()

    assert not PERSONAL.search(clinic.stored())
    assert replays(clinic)
    assert len(clinic.incidents()) == len(before["incidents"])
    assert clinic.incidents()[-1].state != "settled"
    # An open incident is also walked again, which adds records.
    after = {name: found[: len(before[name])] for name, found in bodies(clinic).items()}
    changed = {re.sub(r"\[\]", "", path) for path in lost(before, after)}
    assert {path.rpartition(".")[2] for path in changed if ".moves" not in path} <= {
        *("values", "min", "max", "quantiles", "mean", "std", "geometric_mean", "mean_time"),
        *("sensitive", "email", "repairs", "value", "sentence", "drift", "note", "lines", "text"),
        *("basis", "observed", "expected", "low", "high", "recent", "drifting", "sure_since"),
    }
    assert not [path for path in changed if re.search(r"\.(ward|amount|source|day)\b", path)]
    note = clinic.note()
    assert "email: 9.1% of rows are `•••`, never seen before" in note
    assert "card_number: the mean is •••, 24% above the usual •••." in note
    assert "ward: 36% of rows are `North`" in note
    assert "`North` read as `north` in ward" in note
    assert re.search(r"report, 5 February: euros is .* \(30% too low\); there are 7 rows", note)


@pytest.mark.stories
def test_a_purged_history_is_not_taken_for_a_changed_one(clinic):
    restore(clinic, RELEASE_1)
    clinic.start(tables={"visits": {"columns": {"phone": {"sensitive": False}}}})
    clinic.answer("not_defect")
    clinic.load(1)

    assert [incident.state for incident in clinic.incidents()] == ["settled"]
    assert all("+44 7700 900101" in profile_of(clinic, n).columns["phone"].values for n in (-1, 1))


@pytest.mark.stories
def test_marking_a_column_purges_every_kind_of_record(shop):
    restore(shop, FIXTURES[0])
    marked = {"currency": {"sensitive": True}}
    shop.start(location="shop", tables={"orders": {"columns": marked}})

    with closing(sqlite3.connect(shop.folder / "store.db")) as db:
        ours = [line for line in db.iterdump() if "VALUES('default'" in line]
    value = r".{60}(?:`eur`|'eur'|EUR|USD|(?:value|read as|rows are).{0,4}eur)"
    code = 'INTO "lineages"'  # a model's own SQL is kept
    assert [found for row in ours if code not in row for found in re.findall(value, row)] == []
    assert replays(shop)
    assert "amount: the mean is 10,950" in shop.note(2)


def test_a_table_that_is_no_longer_defined_is_purged_too(shop, store_url):
    restore(shop, RELEASE_1)
    old, shop.store_url = shop.store, store_url
    with old.read() as source, shop.store.write() as target:
        for table in (t for t in tables.metadata.sorted_tables if t is not tables.deployments):
            if rows := source.connection.execute(table.select()).mappings().all():
                target.connection.execute(table.insert(), [*map(dict, rows)])

    shop.start()

    with shop.store.read() as tx:
        kept = [tx.connection.execute(t.select()).all() for t in tables.metadata.sorted_tables]
        assert first_difference(tx, 1) is None
    assert "north" in str(kept)
    assert not PERSONAL.search("".join(str(tuple(row)) for rows in kept for row in rows))


def test_a_purge_does_not_hide_that_the_audit_was_tampered_with(clinic):
    restore(clinic, RELEASE_1)
    with closing(sqlite3.connect(clinic.folder / "store.db")) as db, db:
        db.execute("update decisions set body = replace(body, 'rule:', 'rule: ') where id = 1")

    clinic.start()

    assert not PERSONAL.search(clinic.stored())
    with pytest.raises(AssertionError, match="has been edited"):
        replays(clinic)


@pytest.mark.stories
def test_marking_a_column_purges_the_samples_of_quarantined_batches(tmp_path):
    with Checkout(tmp_path) as checkout:
        checkout.start()
        checkout.load(0, currency="zloty")
        stored = lambda: b"".join(file.read_bytes() for file in tmp_path.glob("store.db*"))  # noqa: E731
        assert b"zloty" in stored()

        checkout.start(tables={"orders": {"columns": {"currency": {"sensitive": True}}}})
        checkout.settle()

        assert b"zloty" not in stored()
