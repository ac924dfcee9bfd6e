"""The columns that a metric of dbt's semantic layer reads."""

import re
from collections.abc import Iterable
from contextlib import suppress

from sqlglot import exp, parse_one
from sqlglot.errors import SqlglotError

from drift_watch.lineage.dbt.artifacts import Element, Manifest, Resource

_JOINED = re.compile(r"(\w+)__(\w+)")  # in a filter: an entity, and one of its dimensions


def uses_of_metric(
    manifest: Manifest, metric: Resource, *, sliced: bool = True
) -> dict[str, tuple[str, ...]] | None:
    """By unique id. If it is `sliced`, that may be by any dimension or entity."""
    uses: dict[str, list[str]] = {}
    settings = str([metric.type_params, metric.filter])
    named = set(re.findall(r"\w+", settings))
    joined = set(re.findall(r"\w+", " ".join(f"{e} {d}" for e, d in _JOINED.findall(settings))))
    joined |= {part for name in joined for part in name.split("__")}
    for unique_id, semantic in manifest.semantic_models.items():
        dimensions = [Element.model_validate(dimension) for dimension in semantic.dimensions]
        if unique_id in metric.depends_on.nodes:
            measures = [measure for measure in semantic.measures if measure.name in named]
            own = Element(name=metric.name, expr=metric.type_params.get("expr"))
            others = [*dimensions, *semantic.entities]
            elements = [*(measures or [own]), *(e for e in others if sliced or e.name in joined)]
        elif any(entity.name in joined for entity in semantic.entities):
            elements = [dimension for dimension in dimensions if dimension.name in joined]
            elements += semantic.entities if elements else ()
        else:
            continue
        for model in semantic.depends_on.nodes if elements else ():
            uses.setdefault(model, []).extend(element.sql for element in elements)
    for parent in metric.depends_on.nodes:
        if parent in manifest.nodes:  # from before the semantic layer
            return None
        if parent in manifest.metrics:
            uses[parent] = []
    try:
        return {unique_id: _columns_in(expressions) for unique_id, expressions in uses.items()}
    except SqlglotError:
        return None


def measures_of(manifest: Manifest, metric: Resource) -> dict[str, tuple[str, ...]]:
    """By unique id: the columns that its measures aggregate, through other metrics too."""
    if metric.resource_type != "metric":
        return {}
    named, found = set(re.findall(r"\w+", str(metric.type_params))), dict[str, set[str]]()
    for parent in metric.depends_on.nodes:
        if parent in manifest.metrics:
            for model, columns in measures_of(manifest, manifest.metrics[parent]).items():
                found.setdefault(model, set()).update(columns)
        elif semantic := manifest.semantic_models.get(parent):
            settings = metric.type_params.get("metric_aggregation_params") or {}
            own = Element(name=metric.name, expr=metric.type_params.get("expr") or "")
            measures = [measure for measure in semantic.measures if measure.name in named]
            measures = measures or [own.model_copy(update={"agg": settings.get("agg")})]
            summed = (m.sql for m in measures if not (m.agg or "").startswith("count"))
            with suppress(SqlglotError):
                columns = _columns_in(summed)
                for model in semantic.depends_on.nodes:
                    found.setdefault(model, set()).update(columns)
    return {model: tuple(sorted(columns)) for model, columns in found.items()}


def _columns_in(expressions: Iterable[str]) -> tuple[str, ...]:
    parsed = map(parse_one, expressions)
    return tuple(sorted({column.name for tree in parsed for column in tree.find_all(exp.Column)}))
