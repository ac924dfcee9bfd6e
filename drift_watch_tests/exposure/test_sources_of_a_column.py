"""Where a pandas asset's column gets its values, which tells whether they are personal."""

import pytest

from drift_watch.exposure.code import Python
from drift_watch.exposure.graph import Graph, Node, given
from drift_watch.exposure.logic import Input
from drift_watch.exposure.worker import Worker


def worker_for(code, columns):
    people = Node("people", table=("people",), columns=columns, is_external=True)
    return Worker(Graph([people, Node("model", ("people",), ("model",), given(code))]), {})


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
