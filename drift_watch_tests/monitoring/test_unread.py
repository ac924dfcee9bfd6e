"""What an incremental model took in from a version that was never read stays in it."""

from datetime import UTC, datetime, timedelta

import pytest

from drift_watch.core.state.store import Store
from drift_watch.lineage.graph import LineageGraph, LineageNode
from drift_watch.monitoring.project import Project, Table
from drift_watch.monitoring.records import Materialization, state_of, update_state
from drift_watch.monitoring.unread import pass_on

NODES = [
    LineageNode("orders"),
    LineageNode("ledger", ("orders",), keeps_history=True),
    LineageNode("revenue", ("ledger",)),
]


def build(asset, hours, **more):
    at = datetime(2026, 4, 1, tzinfo=UTC) + timedelta(hours=hours)
    return Materialization(asset=asset, at=at, **more)


@pytest.mark.parametrize(
    ("later", "is_watched", "kept_in"),
    [
        (build("ledger", 24), False, ["ledger"]),
        (build("ledger", 24, is_full_refresh=True), False, []),
        (build("ledger", 24 * 121), False, []),
        (build("ledger", 24), True, []),
    ],
)
def test_an_ordinary_build_of_an_unwatched_one_clears_nothing(tmp_path, later, is_watched, kept_in):
    tables = {node.name: Table(node.name, is_watched=is_watched) for node in NODES}
    store = Store(f"sqlite:///{tmp_path}/store.db", "default")
    project = Project(LineageGraph(NODES), tables, store, "")

    with store.write() as tx:
        update_state(tx, "orders", replaced=((build("orders", 0), build("orders", 2)),))
        pass_on(tx, project, [build("ledger", 1)])
        assert state_of(tx, "ledger").unread_inputs
        pass_on(tx, project, [later, later.model_copy(update={"asset": "revenue"})])

        assert [mark.kept_in for mark in state_of(tx, "revenue").unread_inputs.values()] == kept_in
