"""A project of Polars, helpers in other modules, SQL files, graphs and steps with many outputs."""

import json
import re
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from drift_watch.cli.deployment import open_project
from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.languages.recorded import RecordedUsage
from drift_watch.lineage.literals.masking import masked
from drift_watch.lineage.logic import Input
from drift_watch_tests.small_shop import run_command

FILES = (Path(__file__).parent / "everyday_project.txt").read_text().split("# file: ")[1:]
PROJECT = ("--definitions", "everyday.definitions")


def forget_the_project():
    for name in [name for name in sys.modules if name.partition(".")[0] == "everyday"]:
        del sys.modules[name]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    for file in FILES:
        name, text = file.split("\n", 1)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    forget_the_project()


def models_reached_by(column):
    return json.loads(run_command("exposure", column, *PROJECT, "--json"))["columns"][column][
        "models"
    ]


def test_just_the_assets_that_do_not_use_the_column_are_clear():
    models = models_reached_by("orders.amount")

    reasons = {name: model["reason"] for name, model in models.items() if model["reason"]}
    clear = {name for name, model in models.items() if model["verdict"] == "clear"}
    assert clear == set(re.findall(r"\bclear_\w+", "".join(FILES))), reasons
    assert set(re.findall(r"\bby_\w+", "".join(FILES))) <= models.keys()
    assert reasons.keys() == {
        "by_a_changed_list",
        "by_an_added_rule",
        "by_a_replaced_helper",
        "by_a_setting",
        "by_a_service",
        "by_one_partition",
        "by_no_dependency",
        "by_a_shared_object",
        "by_a_shared_parent",
    }
    assert (
        "at everyday/shared/cleaning.py:34, where it calls requests.get()"
        in reasons["by_a_service"]
    )


def test_evidence_is_quoted_from_the_file_that_has_it():
    models = models_reached_by("orders.amount")

    for quote in (quote for model in models.values() for quote in model["evidence"]):
        line = Path(quote["file"]).read_text().split("\n")[quote["line"] - 1]
        assert quote["text"] == line.strip() or "…" in quote["text"]
    places = {name: [(q["file"], q["line"]) for q in m["evidence"]] for name, m in models.items()}
    assert places["by_a_helper"] == [("everyday/shared/cleaning.py", 14)]
    assert places["by_a_file"] == [("everyday/queries/revenue.sql", 2)]


def test_personal_values_are_masked_in_every_file():
    shown = run_command("exposure", "orders.last_name", *PROJECT, "--json")

    assert "everyday/queries/revenue.sql" in shown
    assert "everyday/shared/cleaning.py" in shown
    assert not re.search("Lovelace|Babbage", shown)
    graph = open_project("everyday.definitions").project.graph
    for name, value in (
        ("by_a_shared_expression", "Hopper"),
        ("clear_of_one_person", "Turing|Noe"),
    ):
        code = graph[name].code()
        assert re.search(value, code.text)
        assert not re.search(value, masked(code, "last_name".__eq__))


def test_an_edit_to_a_helper_or_a_query_changes_the_verdict():
    assert models_reached_by("orders.amount")["clear_in_a_file"]["verdict"] == "clear"
    for name, old in (("queries/counts.sql", "count(*)"), ("shared/cleaning.py", "status")):
        file = Path("everyday", name)
        file.write_text(
            file.read_text().replace(old, "amount" if old == "status" else "sum(amount)")
        )
    forget_the_project()

    models = models_reached_by("orders.amount")

    assert (
        models["clear_in_a_file"]["verdict"] == models["clear_by_helpers"]["verdict"] == "exposed"
    )


def test_another_code_location_gets_the_same_verdicts_without_the_source():
    graph = open_project("everyday.definitions").project.graph
    analyzer = ColumnAnalyzer(graph, {})

    for name in graph.dependants("orders"):
        stored = TypeAdapter(RecordedUsage).dump_json(analyzer.recorded(name))
        entry = TypeAdapter(RecordedUsage).validate_json(stored).entry(Input("orders", "amount"))
        usage = analyzer.read(name, Input("orders", "amount"))
        assert entry == usage or (entry.quotes, entry.reach) == (usage.quotes, usage.reach), name


def test_the_suggested_declaration_can_be_pasted():
    shown = run_command("exposure", *PROJECT)
    [line] = set(re.findall(r'metadata=.*"orders".*', shown))
    assert line in run_command("exposure", "orders.amount", *PROJECT)
    assets = Path("everyday/defs/assets.py")
    text = assets.read_text()

    for column, verdict in (("<column>", "assumed"), ("id", "clear"), ("amount", "exposed")):
        declared = f", {line.replace('<column>', column)})\ndef by_a_service"
        assets.write_text(text.replace(")\ndef by_a_service", declared))
        forget_the_project()
        assert models_reached_by("orders.amount")["by_a_service"]["verdict"] == verdict
