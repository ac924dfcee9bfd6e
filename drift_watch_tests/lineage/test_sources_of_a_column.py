"""Where a pandas asset's column gets its values, which tells whether they are personal."""

import pytest

from drift_watch.lineage.analyzer import ColumnAnalyzer
from drift_watch.lineage.code import Python, Sql
from drift_watch.lineage.graph import LineageGraph, LineageNode, given
from drift_watch.lineage.logic import Input
from drift_watch.monitoring.privacy.lineage import PersonalLineage
from drift_watch.monitoring.project import Table


def worker_for(code, columns):
    people = LineageNode("people", table=("people",), columns=columns, is_external=True)
    return ColumnAnalyzer(
        LineageGraph([people, LineageNode("model", ("people",), ("model",), given(code))]), {}
    )


@pytest.mark.parametrize("columns", [("id", "last_name"), None])
@pytest.mark.parametrize(
    "result",
    [
        "people.rename(columns={'last_name': 'who'})",
        "people.assign(who=people.last_name.str.upper())[people.id > 0]",
        "people.groupby('id').agg(who=('last_name', 'first')).reset_index()",
    ],
)
def test_a_renamed_column_is_followed_here_and_from_another_code_location(result, columns):
    text = f"def model(people):\n    return {result}"
    here = worker_for(Python(text, "assets.py", 1, inputs={"people": "people"}), columns)
    there, namesake = worker_for(here.recorded("model"), columns), Input("people", "who")

    for worker in (here, there):
        assert worker.sources_of("model", "who") - {namesake} == {Input("people", "last_name")}
    assert here.sources_of("model", "id") == {Input("people", "id")}


@pytest.mark.parametrize(
    ("made", "is_personal"),
    [
        ("select lag(p.salary) over (order by id) as x from people p", True),
        ("select max(salary) as x from people group by id", True),
        ("select max(s) as x from (select salary as s from people)", True),
        ("people.rename(columns={'salary': 's'}).groupby('id').agg(x=('s', 'max'))", True),
        ("select count(salary) as x, max(id) as y from people", False),
        ("people.groupby('id').agg(x=('salary', 'max'))", True),
        ("people.assign(x=people.groupby('id')['salary'].shift())", True),
        ("people.assign(x=people.groupby('zip')['id'].transform('max'))", False),
    ],
)
def test_a_number_is_personal_only_if_it_is_picked_from_personal_ones(made, is_personal):
    text = f"def model(people):\n    return {made}"
    code = Python(text, "assets.py", 1, inputs={"people": "people"})
    code = Sql(made, "model.sql", dialect="duckdb") if made.startswith("select") else code
    worker = worker_for(code, ("id", "zip", "salary"))
    tables = {name: Table(name) for name in ("people", "model")}
    lineage = PersonalLineage(worker.graph_below("people"), tables, {}, lambda: worker)

    assert lineage.reason("model", "x").may_be_a_number == is_personal


def test_columns_that_are_given_new_names_are_followed_by_their_places():
    text = "def model(people):\n    d = people[['id', 'last_name']]\n    d.columns = ['k', 'who']"
    worker = worker_for(Python(f"{text}\n    return d", "a.py", 1, {"people": "people"}), None)
    assert worker.sources_of("model", "who") == {Input("people", "last_name")}
    assert worker.read("model", Input("people", "last_name")).reach.includes("k")


def test_a_column_is_followed_past_the_suffix_of_a_merge():
    text = "def model(people):\n    return people.merge(people, on='id')"
    worker = worker_for(Python(text, "assets.py", 1, inputs={"people": "people"}), None)
    assert Input("people", "last_name") in worker.sources_of("model", "last_name_x")
