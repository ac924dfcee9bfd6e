"""Which consumers each change in a new version would break, and whether they get an error."""

from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from drift_watch.contracts.model import Field, Schema
from drift_watch.contracts.rollouts.data_quirks import is_same_word
from drift_watch.contracts.rollouts.records import Rollout
from drift_watch.contracts.versioning.changes import allowed_values, successor_of
from drift_watch.core.wording import in_prose
from drift_watch.lineage.query_logs.reader import Filter, Reader

_CALLS: dict[str, Callable[..., str]] = {"lower": str.lower, "upper": str.upper, "trim": str.strip}
_AS_GLOB = str.maketrans({"%": "*", "_": "?", "*": "[*]", "?": "[?]", "[": "[[]"})
Values = Collection[str | None] | None  # that a contract allows, if it lists them


class Break(NamedTuple):
    consumer: str
    column: str
    clean_up: str
    is_silent: bool
    effect: str


def breaks(old: Schema, new: Schema, rollout: Rollout) -> list[Break]:
    """List how the new schema would break the rollout's consumers, the silent breaks first."""
    found = [
        Break(reader.name, field.column, *each)
        for reader in (consumer.reader for consumer in rollout.consumers.values())
        for field in old.fields
        if reader.is_unsure or field.column.casefold() in map(str.casefold, reader.columns)
        for each in _field_breaks(old, new, field, reader)
    ]
    return sorted(found, key=lambda b: (not b.is_silent, b.column, b.clean_up, b.consumer))


def changes_meaning(field: Field, later: Field) -> bool:
    return field.meaning not in (None, "", later.meaning, *later.reworded_from)


def respellings(before: Values, after: Values) -> dict[str, str | None]:
    """Map each old allowed value to its new spelling, or to None if that cannot be told."""
    if before is None or after is None:
        return {}

    def successor(value: str) -> str | None:
        alike = [each for each in after if each is not None and is_same_word(value, each)]
        return value if value in after else alike[0] if len(alike) == 1 else None

    return {value: successor(value) for value in sorted(v for v in before if v is not None)}


def _field_breaks(
    old: Schema, new: Schema, field: Field, reader: Reader
) -> Iterator[tuple[str, bool, str]]:
    name, later = field.column, successor_of(field, new)
    filters = [each for each in reader.filters if each.column.casefold() == name.casefold()]
    if later is None or later.column.casefold() != name.casefold():
        fate = f"renamed to {later.column}" if later else "removed"
        yield f"{name} is {fate}", False, "fails, because the column no longer exists"
    if later is None:
        return
    if field.type and field.type != later.type:
        clean_up = f"{name} becomes {later.physical_type or later.type or 'untyped'}"
        if any(each.test == "range" for each in filters) and "string" in (field.type, later.type):
            yield (
                clean_up,
                True,
                "gets different rows, because text sorts differently from other types",
            )
        else:
            yield clean_up, False, f"may fail, if it relies on the type {field.type}"
    if later.is_required and not field.is_required:
        effect = "gets values where it had nulls, so its figures may shift"
        yield f"{name} becomes required", True, effect
    if field.is_required and not later.is_required:
        yield f"{name} becomes optional", True, "may get nulls"
    if changes_meaning(field, later):
        yield f"{name} changes its meaning", True, f"gets values that now mean “{later.meaning}”"
    before, after = allowed_values(old, name), allowed_values(new, later.column)
    if before != after and field.type == later.type:
        effects = [effect for each in filters for effect in _filter_effects(each, before, after)]
        if reader.is_unsure:
            effects.append("may be affected; one of its queries cannot be parsed")
        elif name.casefold() in map(str.casefold, reader.beyond_filters):
            effects.append("gets new values, which matters if it groups by them or looks them up")
        yield from ((f"the values of {name} change", True, e) for e in dict.fromkeys(effects))


def _filter_effects(test: Filter, before: Values, after: Values) -> Iterator[str]:
    if not test.values:
        yield "filters on values that were not stored, which may no longer match"
        return
    becomes = respellings(before, after)
    matched = {value for value in becomes if _matches(test, value)}
    matching = {value for value, later in becomes.items() if later and _matches(test, later)}
    if not becomes and after and not any(_matches(test, v) for v in after if v is not None):
        matched = set(test.values)
    way = "against" if test.is_negated else "on"
    verbs = ("lets in", "excludes") if test.is_negated else ("loses", "gains")
    for verb, values in zip(verbs, (matched - matching, matching - matched), strict=True):
        if values:
            literals, rows = (in_prose(map(repr, sorted(each))) for each in (test.values, values))
            later = sorted({repr(becomes[v]) for v in values if becomes.get(v) not in (None, v)})
            now = f" (now {in_prose(later)})" if later else ""
            yield f"its filter {way} {literals} {verb} the rows that were {rows}{now}"


def _matches(test: Filter, value: str) -> bool:
    for function in test.through:
        value = _CALLS[function](value)
    if test.test == "is":
        return value in test.values
    if test.test == "range":  # its direction is not known, so any change of side counts
        return sum(value >= bound for bound in test.values) % 2 == 1
    fold = str.casefold if test.test == "ilike" else str
    return any(fnmatchcase(fold(value), fold(p).translate(_AS_GLOB)) for p in test.values)
