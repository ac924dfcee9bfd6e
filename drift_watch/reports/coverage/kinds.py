"""What each check covers: freshness, volume, schema or distribution."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any, Literal, get_args

from drift_watch.contracts.model import RuleKind, Schema
from drift_watch.core.records import Record
from drift_watch.monitoring.detection.finding import DriftKind
from drift_watch.monitoring.project import Table

Dimension = Literal["freshness", "volume", "schema", "distribution"]
CheckSource = Literal["drift-watch", "dagster", "dbt", "contract"]
DIMENSIONS: tuple[Dimension, ...] = get_args(Dimension)

_WORDS: dict[Dimension, str] = {  # the first that matches
    "freshness": r"fresh\w*|recen\w+|stale\w*|last update|timel\w+|up to date|on time|arrived",
    "schema": r"schema|dtypes?|of type|type list|columns? (?:to )?(?:exists?|match|count|contain)",
    "volume": r"(?<!in )volume|row ?counts?|(?:has|enough|num|of|min|fewer) rows|at least one"
    r"|(?:^|table |is )not empty",
    "distribution": r"nulls?|not empty|unique\w*|duplicates?|values?|range|between|positive"
    r"|negative|bounds?|relationships?|regex|pattern|mean|median|quantile|stdev|distribution"
    r"|anomal\w+|valid",
}
_OF_RULE: dict[RuleKind, Dimension] = {
    "freshness": "freshness",
    "row_count": "volume",
    **dict.fromkeys(("type", "undeclared", "required"), "schema"),
}
_OF_VALUES: tuple[DriftKind, ...] = ("nulls", "values", "format", "level", "time")


class Cover(Record):
    """One check on a table, and what it covers."""

    dimension: Dimension | None  # None if its name does not say
    source: CheckSource
    name: str
    column: str | None = None  # if it is known to be of that alone


def dimension_named(name: str) -> Dimension | None:
    """What a check covers, going by its name alone."""
    words = " ".join(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    matching = (d for d, wording in _WORDS.items() if re.search(rf"\b(?:{wording})\b", words))
    return next(matching, None)


def dimensions_of(meta: Mapping[str, object], guess: Dimension | None) -> list[Dimension | None]:
    """What a check is declared to cover, or else the guess."""
    said = meta.get("drift_watch/covers")
    words = str(getattr(said, "value", said))  # Dagster may have wrapped it
    return [dimension for dimension in DIMENSIONS if dimension in words] or [guess]


def covers_of_table(table: Table) -> Iterator[Cover]:
    """What drift-watch's own detector and checks cover on a table."""
    if not table.is_watched:
        return
    muted = table.tuning.muted
    seen: dict[Dimension, bool] = {
        "freshness": table.calendar is not None and "volume" not in muted,
        "volume": "volume" not in muted,
        "schema": "schema" not in muted,
        "distribution": not muted.issuperset(_OF_VALUES),
    }
    cover = partial(Cover, source="drift-watch")
    yield from (cover(dimension=d, name="watched") for d in seen if seen[d])
    for check in table.thresholds:
        dimension: Dimension = "distribution" if check.column else "volume"
        yield cover(dimension=dimension, name=str(check.key), column=check.column)


def covers_of_contract(schema: Schema) -> Iterator[Cover]:
    """What the rules of a contract cover."""
    for rule in schema.rules:
        dimension = _OF_RULE.get(rule.kind, "distribution")
        column = rule.column if dimension == "distribution" else None
        yield Cover(dimension=dimension, source="contract", name=rule.kind, column=column)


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
