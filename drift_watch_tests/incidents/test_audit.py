import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from typer.testing import CliRunner

from drift_watch import DriftWatchError
from drift_watch.cli import app
from drift_watch_tests.small_shop import SmallShop

pytestmark = pytest.mark.xdist_group("audit")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    columns = {"amount": {"meaning": "Excluding tax."}, "currency": {"meaning": "ISO 4217."}}
    with SmallShop(tmp_path_factory.mktemp("audit")) as shop:
        shop.start(tables={"orders": {"columns": columns}}).load(0, euro="eur", factor=1.25)
        shop.settle()
        yield shop


@pytest.fixture
def replay(recorded, tmp_path):
    """On a copy of the store, after some SQL."""
    with closing(sqlite3.connect(recorded.folder / "store.db")) as db:
        db.execute("pragma wal_checkpoint")
    shutil.copy(recorded.folder / "store.db", tmp_path)
    (tmp_path / "c.yaml").write_text("watch: orders\nstore: sqlite:///store.db\n")

    def run(sql="", *options):
        with closing(sqlite3.connect(tmp_path / "store.db")) as db:
            db.executescript(sql)
        words = ["audit", "replay", "all", "--json", "--config", tmp_path / "c.yaml", *options]
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        return result.exit_code, json.loads(result.stdout)

    return run


def edit(subject, **fields):
    changes = ", ".join(f"'$.record.{name}', {value!r}" for name, value in fields.items())
    where = f"json_extract(body, '$.record.subject') like '{subject}'"
    return f"update decisions set body = json_set(body, {changes}) where {where}"


def test_every_decision_is_shown_in_order_and_replays(recorded, replay):
    lines = recorded.command("audit", "show", 1, "--jsonl").splitlines()
    entries = list(map(json.loads, lines))

    assert [e["action"] for e in entries] == [d.action for d in recorded.decisions()]
    assert all(entry["slice"] for entry in entries)
    assert "rule:parsed_use answers 1.0 (filter)" in recorded.command("audit", "show", 1)
    assert replay() == (
        0,
        {"passed": True, "incidents": 1, "decisions": len(lines), "difference": None},
    )


def test_the_note_quotes_the_claim_and_the_figure(recorded):
    note = recorded.note()
    assert (
        "currency contradicts its documentation: “ISO 4217”, but 60 of 200 rows are `eur`." in note
    )
    assert (
        "amount may contradict its documentation: “Excluding tax”, but its values are higher than"
        " usual, as if tax were added." in note
    )
    assert "25% above the usual" in note
    assert "1.25" not in note


@pytest.mark.parametrize(
    ("sql", "difference"),
    [
        (
            edit("revenue, on %.currency", answer=0.84),
            "leads to escalate, but the record says accept",
        ),
        (edit("incident 1", answer=0.1), "leads to accept, but the record says ask"),
        (edit("incident 1", answer=0.1, action="accept"), "whether to ask an owner"),
        (edit("round 1", answer=0, action="stop"), "The walk ends before"),
        (edit("revenue, on %.currency", answer=0, action="retry"), "mark revenue as assumed"),
        (edit("orders.currency", answer=0, action="accept"), "mark orders.currency as accepted"),
        (edit("incident 1", answer=0.9), "has been edited"),
        (edit("incident 1", answer="perhaps"), "is damaged"),
        ("delete from decisions where id = 2", "lacks one of its two records"),
        ("delete from decisions where id = (select max(id) from decisions)", "whether to ask"),
        ("delete from incidents", "There is no incident 1"),
        (
            "update incidents set body = json_set(body, '$.conflicts', json('[]'))",
            "says not_checked",
        ),
        ("update incidents set body = json_set(body, '$.asked', json('[]'))", "whether to ask"),
        ("update incidents set body = replace(body, 'clear', 'carries')", "marks counts as clear"),
        ("update seals set body = json_set(body, '$.seal', 'later')", "have been removed"),
        ("delete from walks", "no record of a lineage walk"),
        (
            "update incidents set body = replace(body, 'exposed', 'clear')",
            "exposed, but the incident does not",
        ),
    ],
)
def test_a_record_that_was_changed_fails(replay, sql, difference):
    code, result = replay(sql)
    assert (code, result["passed"]) == (1, False)
    assert difference in result["difference"]["text"]


def test_other_thresholds_show_the_actions_that_would_have_differed(replay, tmp_path):
    file = tmp_path / "thresholds.yaml"
    file.write_text("thresholds:\n  conflict: {high: 0.4, low: 0.2}\n")
    assert replay("", "--thresholds", file)[1]["changes"] == []  # an unsure rule stays unsure

    file.write_text("conflict: {hihg: 0.4}")
    with pytest.raises(DriftWatchError, match=r"line 1: conflict\.hihg: unknown key"):
        replay("", "--thresholds", file)
