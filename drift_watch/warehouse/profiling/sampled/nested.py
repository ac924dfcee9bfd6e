"""Profile the fields of structs and JSON objects, as if each were a column."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from drift_watch.warehouse.privacy.policy import Privacy, Seen, is_stray
from drift_watch.warehouse.privacy.reasons import Reason
from drift_watch.warehouse.privacy.recognition import are_people
from drift_watch.warehouse.profiling.grouping import Grouping
from drift_watch.warehouse.profiling.profile import MAX_FIELDS, ColumnProfile, TableProfile
from drift_watch.warehouse.profiling.profiler import profiles_from
from drift_watch.warehouse.profiling.query import ProfileQueries
from drift_watch.warehouse.profiling.sampled.sample import Sample

MAX_DEPTH = 3
_LEAST_SHARE = 0.05  # a rarer key is more likely data, such as an id, than the name of a field
_FIELD_NAME = re.compile(r"[^\W\d][\w -]{0,39}|[$@][a-zA-Z]\w{0,39}")

Fields = dict[str, ColumnProfile]


class Objects(NamedTuple):
    """One period's objects in one column."""

    rows: int
    values: dict[str, list[Any]]  # by the path of a field, with one for each row


def objects_in(sample: Sample, name: str) -> Objects | None:
    """The commonest fields, if most of the values that were read are objects."""
    flat: list[dict[str, Any]] = []
    others = 0
    for cell, weight in zip(sample.cells[name], sample.weights, strict=True):
        if cell.startswith("{") and len(cell) > 1:
            others += 1
            with suppress(ValueError, RecursionError):
                flat += [dict(_flattened(json.loads(cell), "", MAX_DEPTH))] * min(int(weight), 20)
                others -= 1
    if len(flat) <= others:
        return None
    seen = Counter(path for row in flat for path in row)
    ranked = sorted(seen, key=lambda path: (-seen[path], path))
    least = max(_LEAST_SHARE * len(flat), min(3, len(flat)))
    of_people = _keyed_by_people(name, seen)
    common = (path for path in ranked if seen[path] >= least)
    paths = [p for p in common if not (is_stray(p, name) or p.startswith(of_people))]
    return Objects(len(flat), {p: [row.get(p) for row in flat] for p in paths[:MAX_FIELDS]})


def _keyed_by_people(column: str, paths: Iterable[str]) -> tuple[str, ...]:
    """The start of the paths in each object whose keys are personal."""
    keys: dict[str, set[str]] = defaultdict(set)
    for parts in (path.split(".") for path in paths):
        for depth, key in enumerate(parts):
            keys["".join(f"{part}." for part in parts[:depth])].add(key)
    return tuple(start for start, own in keys.items() if are_people(f"{column}.{start}", own))


def _flattened(value: dict[str, Any], prefix: str, depth: int) -> Iterator[tuple[str, Any]]:
    for key, each in value.items():
        if each is None or not _FIELD_NAME.fullmatch(key):
            continue
        if isinstance(each, dict) and depth > 1:
            yield from _flattened(each, f"{prefix}{key}.", depth - 1)
        elif isinstance(each, list | dict):
            yield f"{prefix}{key}.length", len(each)
        else:
            yield prefix + key, each


def field_profiles(
    column: str, periods: Sequence[Objects], privacy: Privacy, reason: Reason | None
) -> list[Fields]:
    """For each period, a profile of each field. `reason` is why the whole column is personal."""
    import pyarrow as pa

    from drift_watch.warehouse.adapters.duckdb import DuckDBAdapter  # imports this

    # All fields of a type share one column, with a group of rows for each field of each period.
    by_type: dict[str, list[tuple[int, str, list[Any]]]] = defaultdict(list)
    for number, objects in enumerate(periods):
        for path, values in objects.values.items():
            kind, typed = _typed(values)
            by_type[kind].append((number, path, typed))
    found: list[Fields] = [{} for _ in periods]
    seen: list[dict[str, Collection[str]]] = [{} for _ in periods]
    with DuckDBAdapter() as adapter:
        for kind, fields in by_type.items():
            groups = [g for g, (*_, typed) in enumerate(fields) for _ in typed]
            cells = pa.array([v for *_, typed in fields for v in typed], pa.type_for_alias(kind))
            adapter.connection.register("fields", pa.table({"field": groups, "value": cells}))
            value = adapter.describe("select value from fields")
            grouping = Grouping("field", "true", len(fields))
            measured = adapter.measure(ProfileQueries(adapter.dialect, "fields", value, grouping))
            profiles = profiles_from(measured, value, len(fields))
            for (number, path, _), (profile, own) in zip(fields, profiles, strict=True):
                found[number][f"{column}.{path}"] = profile.columns["value"]
                seen[number][f"{column}.{path}"] = own.get("value", ())

    def kept(objects: Objects, fields: Fields, values: Seen) -> Fields:
        safe = privacy.nested_fields(
            TableProfile(rows=objects.rows, columns=fields), values, reason
        )
        counted = {"sample": objects.rows}
        return {
            n.removeprefix(f"{column}."): safe[n].model_copy(update=counted) for n in sorted(safe)
        }

    return [*map(kept, periods, found, seen)]


def _typed(values: Sequence[Any]) -> tuple[str, list[Any]]:
    """An Arrow type that fits all the values, and the values in it."""
    types = {type(value) for value in values if value is not None}
    if types == {bool}:
        return "bool", list(values)
    if types <= {int, float}:
        return "double", [value and float(min(max(value, -1e308), 1e308)) for value in values]
    texts = (v if v is None or isinstance(v, str) else json.dumps(v) for v in values)
    return "string", [text and text.encode(errors="replace").decode() for text in texts]
