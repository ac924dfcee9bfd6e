"""What kind of change one contract is from another, and the version that it needs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from drift_watch.contracts.model import Contract, Field, Rule, Schema, ServiceLevel, Version
from drift_watch.contracts.odcs.service_levels import duration
from drift_watch.contracts.odcs.values import normalized

ChangeKind = Literal["none", "patch", "additive", "breaking"]

_SOONER_IS_BETTER = ("latency", "frequency", "timetodetect", "timetonotify", "timetorepair")
_FIELD_RULES = ("required", "type", "allowed_values")  # any change to these is breaking


class Change(NamedTuple):
    kind: ChangeKind
    reason: str
    table: str | None = None
    column: str | None = None
    is_of_meaning: bool = False  # so that no batch shows it


@dataclass(frozen=True)
class ContractDiff:
    """The changes from one version of a contract to the next."""

    old: Contract
    new: Contract
    changes: tuple[Change, ...]  # the most serious first

    @property
    def kind(self) -> ChangeKind:
        return self.changes[0].kind if self.changes else "none"

    @property
    def required_version(self) -> Version:
        return next_version(self.old.version, self.kind)

    @property
    def has_labels(self) -> bool:
        """Whether a version is a name or a date, which cannot show the kind of change."""
        return self.old.version.is_label or self.new.version.is_label

    @property
    def is_version_enough(self) -> bool:
        if self.has_labels:
            return self.kind == "none" or str(self.new.version) != str(self.old.version)
        return self.new.version >= self.required_version

    @property
    def breaking(self) -> list[Change]:
        return [change for change in self.changes if change.kind == "breaking"]


def next_version(version: Version, kind: ChangeKind) -> Version:
    if version.is_label and kind != "none":
        return replace(version, text=f"other than {version}")
    major, minor, patch = version.major, version.minor, version.patch
    return {
        "none": version,
        "patch": Version(major, minor, patch + 1),
        "additive": Version(major, minor + 1, 0),
        "breaking": Version(major + 1, 0, 0),
    }[kind]


def diff_contracts(old: Contract, new: Contract) -> ContractDiff:
    """Compare two versions of a contract, and return every change with its kind."""
    changes = [*_object_changes(old, new), *_service_level_changes(old, new)]
    if old.id != new.id:
        changes.append(Change("breaking", f"The contract's id changed from {old.id} to {new.id}."))
    before, after = (_unordered(normalized({**c.document, "version": ""})) for c in (old, new))
    if not changes and before != after:
        changes.append(Change("patch", "Only the contract's notes or formatting changed."))
    changes.sort(key=lambda change: -get_args(ChangeKind).index(change.kind))
    return ContractDiff(old, new, tuple(dict.fromkeys(changes)))


def _object_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = ({schema.name: schema for schema in c.schemas} for c in (old, new))
    if len(before) == len(after) == 1:  # the one table, whatever it is called
        after = dict(zip(before, after.values(), strict=True))
    for name in before.keys() - after.keys():
        yield Change("breaking", f"The object {name} was removed.", name)
    for name, schema in after.items():
        if name not in before:
            yield Change("additive", f"The object {name} was added.", name)
            continue
        if before[name].table != schema.table:
            yield Change("breaking", f"The table {before[name].table} became {schema.table}.", name)
        prefix = f"{name}." if len(before) > 1 else ""
        yield from (c._replace(table=name) for c in _schema_changes(before[name], schema, prefix))


def _schema_changes(old: Schema, new: Schema, prefix: str) -> Iterator[Change]:
    yield from _meaning_changes(f"{prefix or 'a '}row", old.grain, new.grain, new.reworded_from)
    for field in old.fields:
        if later := new.field_of(field.column):
            changes = [*_field_changes(field, later, prefix)]
            changes += _value_changes(old, new, field, prefix)
            yield from (change._replace(column=field.column) for change in changes)
            continue
        renamed = successor_of(field, new)
        fate = f"renamed to {renamed.column}" if renamed else "removed"
        yield Change("breaking", f"{prefix}{field.column} was {fate}.", column=field.column)
    for field in (f for f in new.fields if not successor_of(f, old)):
        own = (rule for rule in new.rules if rule.column == field.column and rule.blocks)
        is_needed = field.is_required or any(None in r.values for r in own)
        kind: ChangeKind = "breaking" if is_needed else "additive"
        which = "required" if is_needed else "optional"
        reason = f"The {which} field {prefix}{field.column} was added."
        yield Change(kind, reason, column=field.column)
    yield from _rule_changes(old, new, prefix)
    was_fresh, is_fresh = (any(r.kind == "freshness" for r in side.rules) for side in (old, new))
    if was_fresh and not is_fresh:
        reason = "Freshness is no longer enforced. It needs a latency with an `element`."
        yield Change("breaking", reason)


def successor_of(field: Field, new: Schema) -> Field | None:
    """Return the same field in another version: by its column, or else by its name or id."""
    renamed = (f for f in new.fields if f.name == field.name or (field.id and f.id == field.id))
    return new.field_of(field.column) or next(renamed, None)


def _field_changes(old: Field, new: Field, prefix: str) -> Iterator[Change]:
    name = prefix + old.column
    if old.type != new.type:
        kind: ChangeKind = "breaking" if old.type else "additive"
        yield Change(kind, f"{name} was retyped from {old.type or 'any'} to {new.type or 'any'}.")
    stored = ["".join((field.physical_type or "").lower().split()) for field in (old, new)]
    if stored[0] and stored[0] != stored[1]:
        retyped = f"from {old.physical_type} to {new.physical_type or 'any'}"
        yield Change("breaking", f"{name} was retyped {retyped}.")
    if old.is_required != new.is_required:
        yield Change("breaking", f"{name} became {'required' if new.is_required else 'optional'}.")
    if (old.timezone or "UTC").removeprefix("Etc/") != (new.timezone or "UTC").removeprefix("Etc/"):
        yield Change("breaking", f"The time zone of {name} changed.", is_of_meaning=True)
    if old.is_sensitive != new.is_sensitive:
        state = "now" if new.is_sensitive else "not"
        yield Change("patch", f"{name} is {state} classified as sensitive.")
    yield from _meaning_changes(name, old.meaning, new.meaning, new.reworded_from)
    for value, meaning in old.value_meanings.items():
        later = new.value_meanings.get(value, "")
        yield from _meaning_changes(f"{value!r} in {name}", meaning, later, new.reworded_from)
    if old.inside or new.inside:
        empty = Schema("", "")
        yield from _schema_changes(old.inside or empty, new.inside or empty, f"{name}.")


def _meaning_changes(name: str, old: str, new: str, reworded: tuple[str, ...]) -> Iterator[Change]:
    if not old and new:
        yield Change("patch", f"The meaning of {name} is now documented.")
    elif old != new and new and old in reworded:
        yield Change("patch", f"The meaning of {name} was reworded, and is marked as the same.")
    elif old != new:
        fix = "If only the wording changed, put the old text in the custom property rewordedFrom."
        reason = f"The meaning of {name} changed from “{old}” to “{new}”. {fix}"
        yield Change("breaking", reason, is_of_meaning=True)


def _value_changes(old: Schema, new: Schema, field: Field, prefix: str) -> Iterator[Change]:
    before, after = (allowed_values(schema, field.column) for schema in (old, new))
    if before == after:
        return
    what = "are now limited" if before is None else "are no longer limited"
    if before is not None and after is not None:
        parts = {"gained": after - before, "lost": before - after}
        what = " and ".join(f"{w} {', '.join(sorted(map(repr, v)))}" for w, v in parts.items() if v)
    yield Change("breaking", f"The allowed values of {prefix}{field.column} {what}.")


def allowed_values(schema: Schema, column: str) -> frozenset[str | None] | None:
    sets = [r.values for r in schema.rules if (r.kind, r.column) == ("allowed_values", column)]
    return frozenset.intersection(*sets) if sets else None


def _guarantee(name: str, words: str, rule: Rule) -> str:
    if rule.kind == "sql":
        return f"The result of the query “{rule.name or rule.text}” {words} {rule.within}."
    if rule.kind == "row_count":
        return f"The row count {words} {rule.within}."
    return f"{name} {words} {rule}."


def _rule_changes(old: Schema, new: Schema, prefix: str) -> Iterator[Change]:
    both = {f.column for f in old.fields} & {f.column for f in new.fields}
    sides: list[tuple[ChangeKind, Schema, Schema, str]] = [
        ("breaking", old, new, "is no longer guaranteed to be"),
        ("additive", new, old, "is now guaranteed to be"),
    ]
    weakened = set()
    for kind, own, other, words in sides:
        for rule in (r for r in own.rules if both.issuperset(r.columns) and r.kind != "freshness"):
            alike = [r for r in other.rules if (r.kind, r.columns) == (rule.kind, rule.columns)]
            if rule.kind in _FIELD_RULES:  # only its strictness is left to compare
                alike = [replace(r, values=rule.values, text=rule.text) for r in alike] or [rule]
            others = [*alike, *(r for r in other.rules if r.kind == rule.kind == "unique")]
            subject = (rule.kind, rule.columns, rule.text if rule.kind == "sql" else "")
            if not _is_implied(rule, others) and subject not in weakened:
                weakened.add(subject)
                name = prefix + rule.column if rule.column else prefix.rstrip(".") or "The table"
                yield Change(kind, _guarantee(name, words, rule), column=rule.column)
        kept = {(each.column, each.terms) for each in other.not_enforced}
        for each in (each for each in own.not_enforced if each.column in (None, *both)):
            if each.terms and (each.column, each.terms) not in kept:
                fate = "changed or removed" if kind == "breaking" else "added"
                of = f" of {prefix}{each.column}" if each.column else ""
                reason = f"The guarantee “{each.rule}”{of} was {fate}."
                yield Change(kind, reason, column=each.column)


def _is_implied(rule: Rule, others: list[Rule]) -> bool:
    """Whether the other rules guarantee this one. Each end may be kept by a different rule."""
    ends = (rule.within.without_low(), rule.within.without_high())
    parts = [rule] if rule.within.is_negated else [replace(rule, within=end) for end in ends]
    return all(any(_implies(other, part) for other in others) for part in parts)


def _implies(rule: Rule, other: Rule) -> bool:
    is_as_firm = (rule.blocks or not other.blocks) and (
        rule.tolerance.lies_within(other.tolerance)
        and (rule.is_absolute or rule.is_in_percent == other.is_in_percent)
    )
    is_as_narrow = rule.within.lies_within(other.within) and rule.values >= other.values
    is_alike = rule.kind == "range" or rule.text == other.text
    return is_as_firm and is_as_narrow and is_alike and set(rule.columns) <= set(other.columns)


def _service_level_changes(old: Contract, new: Contract) -> Iterator[Change]:
    for level in (level for level in old.service_levels if level not in new.service_levels):
        subject = (level.property, level.element)
        later = [each for each in new.service_levels if (each.property, each.element) == subject]
        if not any(_is_as_good(each, level) for each in later):
            fate = f"went from {level} to {later[0]}" if later else "was removed"
            yield Change("breaking", f"The service level {level.property} {fate}.")
    for level in new.service_levels:
        earlier = (each for each in old.service_levels if each.property == level.property)
        if not any(_is_as_good(each, level) for each in earlier):
            yield Change("additive", f"The service level {level.property} is now {level}.")


def _is_as_good(level: ServiceLevel, other: ServiceLevel) -> bool:
    length, other_length = duration(level), duration(other)
    if level.custom != other.custom or length is None or other_length is None:
        return (str(level), level.custom) == (str(other), other.custom)
    if level.property in _SOONER_IS_BETTER:
        return length <= other_length
    return length >= other_length if level.property == "retention" else length == other_length


def _unordered(node: Any) -> Any:
    if isinstance(node, Mapping):
        return frozenset((key, _unordered(value)) for key, value in node.items())
    if isinstance(node, list):
        return frozenset(map(_unordered, node))
    return " ".join(str(node).split())
