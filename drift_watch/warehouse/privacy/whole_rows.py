"""Keep hidden columns out of a profile's segments, entities, sketches and nested fields."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypeVar

from drift_watch.warehouse.privacy.names import identifies_people, names_a_place_or_thing
from drift_watch.warehouse.profiling.profile import (
    Breakdown,
    ColumnProfile,
    Entities,
    TableProfile,
    short_hash,
)

T = TypeVar("T")
IsStray = Callable[[str, str], bool]  # of a value and its column


def without_hidden(
    profile: TableProfile, is_stray: IsStray, is_overruled: Callable[[str], bool]
) -> TableProfile:
    """The profile as it may be stored. `is_overruled` says that a column is marked as harmless."""
    columns = profile.columns
    segments = {
        by: _breakdown(each, columns)
        for by, each in (profile.segments or {}).items()
        if not columns[by].sensitive
        if is_overruled(by) or not any(is_stray(value, by) for value in each.values)
    }
    entities = profile.entities
    if entities and any(columns[name].personal for name in entities.by):
        entities = None
    if entities:
        entities = entities.model_copy(update={"figures": _shown(entities.figures, columns)})
        may_be_named = all(
            is_overruled(name)
            or (_may_be_listed(name, columns) and not any(is_stray(k, name) for k in entities.keys))
            for name in entities.by
        )
        entities = entities if may_be_named or entities.is_hashed else _hashed(entities)
    kept = {name: _column(column) for name, column in columns.items()}
    update = {"columns": kept, "segments": segments or None, "entities": entities}
    return profile.model_copy(update=update)


def _shown(by_column: Mapping[str, T], columns: Mapping[str, ColumnProfile]) -> dict[str, T]:
    return {name: each for name, each in by_column.items() if not columns[name].may_be_personal}


def _breakdown(breakdown: Breakdown, columns: Mapping[str, ColumnProfile]) -> Breakdown:
    shown = {"zeros": _shown(breakdown.zeros, columns), "sizes": _shown(breakdown.sizes, columns)}
    return breakdown.model_copy(update=shown)


def _column(column: ColumnProfile) -> ColumnProfile:
    """Where only its values make it personal, each field was looked at by itself."""
    if not column.may_be_personal or not (column.sketch or column.fields):
        return column
    fields = column.fields if not column.personal or column.personal.by == "values" else None
    return column.model_copy(update={"sketch": None, "fields": fields})


def _may_be_listed(key: str, columns: Mapping[str, ColumnProfile]) -> bool:
    """In a table of people, even a number says whose figures those are."""
    if identifies_people(key):
        return False
    if names_a_place_or_thing(key):
        return not columns[key].doubt
    reasons = (column.personal for column in columns.values() if column.personal)
    return not (columns[key].sensitive or any(each.category != "free_text" for each in reasons))


def _hashed(entities: Entities) -> Entities:
    """Keys that share a hash cannot be told apart, and so are left out."""
    hashes = [short_hash(key) for key in entities.keys]
    counts = Counter(hashes)
    kept = sorted((n for n, each in enumerate(hashes) if counts[each] == 1), key=hashes.__getitem__)
    update = {
        "keys": tuple(hashes[n] for n in kept),
        "is_hashed": True,
        "repeated": tuple(new for new, n in enumerate(kept) if n in entities.repeated),
        "figures": {name: tuple(each[n] for n in kept) for name, each in entities.figures.items()},
    }
    return entities.model_copy(update=update)
