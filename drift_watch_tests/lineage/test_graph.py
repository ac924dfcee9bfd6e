from datetime import timedelta

from drift_watch.core.records import Record
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import NO_SOURCE, LineageNode, given
from drift_watch.lineage.logic import TimeReach


class Holder(Record):
    node: LineageNode


def test_a_stored_node_equals_the_original_and_holds_none_of_its_code():
    node = LineageNode(
        "revenue",
        ("orders",),
        code=given(Sql("select 's3cret'", "revenue.sql")),
        aliases=("revenue.v2",),
        types={"total": "int"},
        spans={"orders": TimeReach(back=timedelta(2))},
        in_full=str.strip,
        is_report=True,
    )
    stored = Holder(node=node).model_dump_json()
    loaded = Holder.model_validate_json(stored).node

    assert loaded == node
    assert (loaded.code(), loaded.aliases, loaded.in_full) == (NO_SOURCE, (), None)
    assert "s3cret" not in stored
