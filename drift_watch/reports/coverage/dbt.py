"""What a dbt project's tests, contracts and freshness settings cover."""

from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from drift_watch.reports.coverage.kinds import Cover, dimension_named, dimensions_of


def covers_in(manifest: Mapping[str, Any]) -> Iterator[tuple[str, Cover]]:
    """What a manifest's checks cover, each with the unique id of the node that it is on."""
    for unique_id, node in (*manifest["nodes"].items(), *manifest.get("sources", {}).items()):
        config = node.get("config") or {}
        if node["resource_type"] == "test":
            attached = node.get("attached_node")
            tested = [attached] if attached else node["depends_on"]["nodes"]
            yield from product(tested, _of_test(node))
        if (config.get("contract") or {}).get("enforced"):
            yield unique_id, Cover(dimension="schema", source="dbt", name="contract")
        freshness = node.get("freshness") or config.get("freshness") or {}
        limits = (freshness.get(level) or {} for level in ("warn_after", "error_after"))
        if any(limit.get("count") for limit in limits):
            yield unique_id, Cover(dimension="freshness", source="dbt", name="source freshness")


def _of_test(test: Mapping[str, Any]) -> Iterator[Cover]:
    name = (test.get("test_metadata") or {}).get("name") or test["name"]
    column = test.get("column_name")
    meta = (test.get("config") or {}).get("meta") or test.get("meta") or {}
    named = dimension_named(name) or ("distribution" if column else None)
    for dimension in dimensions_of(meta, named):
        of_one = column if dimension == "distribution" else None
        yield Cover(dimension=dimension, source="dbt", name=name, column=of_one)
