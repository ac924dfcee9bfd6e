"""What each check covers: freshness, volume, schema or distribution."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Literal, get_args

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
    "type": "schema",
    "undeclared": "schema",
    "required": "schema",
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


def dimensions_of(
    metadata: Mapping[str, object], guess: Dimension | None
) -> list[Dimension | None]:
    """What a check is declared to cover, or else the guess."""
    said = metadata.get("drift_watch/covers")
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
    ours = partial(Cover, source="drift-watch")
    yield from (ours(dimension=d, name="watched") for d in seen if seen[d])
    for check in table.thresholds:
        dimension: Dimension = "distribution" if check.column else "volume"
        yield ours(dimension=dimension, name=str(check.key), column=check.column)


def covers_of_contract(schema: Schema) -> Iterator[Cover]:
    """What the rules of a contract cover."""
    for rule in schema.rules:
        dimension = _OF_RULE.get(rule.kind, "distribution")
        column = rule.column if dimension == "distribution" else None
        yield Cover(dimension=dimension, source="contract", name=rule.kind, column=column)
