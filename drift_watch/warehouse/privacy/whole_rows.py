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
    keys = [name for name in entities.by if not is_overruled(name)] if entities else []
    # Ids are easily guessed, so no hash would hide whose figures those are.
    if entities and any(
        _may_be_of_people(name, columns) or any(is_stray(key, name) for key in entities.keys)
        for name in keys
    ):
        entities = None
    if entities:
        entities = entities.model_copy(update={"figures": _shown(entities.figures, columns)})
        is_unkept = any(columns[n].sensitive and not names_a_place_or_thing(n) for n in keys)
        entities = _hashed(entities) if is_unkept and not entities.is_hashed else entities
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


def _may_be_of_people(key: str, columns: Mapping[str, ColumnProfile]) -> bool:
    """In a table of people, even a number says whose figures those are."""
    if columns[key].may_be_personal or identifies_people(key):
        return True
    reasons = (column.personal for column in columns.values() if column.personal)
    return not names_a_place_or_thing(key) and any(each.category != "free_text" for each in reasons)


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
