"""The producer's check: a sample event against the contract, and the contract against its base."""

import dataclasses
import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from enum import Enum
from pathlib import Path
from typing import Any
from uuid import UUID

from drift_watch.contracts.model import ITEM, Contract, NotEnforced, Schema, Violation
from drift_watch.contracts.odcs.loading import load_base, load_schema, split_reference
from drift_watch.contracts.producer.event_rules import violations_in
from drift_watch.contracts.versioning.changes import ChangeKind, diff_contracts, next_version
from drift_watch.contracts.versioning.notice import VersionVerdict
from drift_watch.core.decoding import read_text
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Json

MAX_BYTES = 10_000_000
MAX_DEPTH = 32


@dataclasses.dataclass(frozen=True)
class ProducerCheck:
    contract: Contract
    violations: tuple[Violation, ...]
    not_enforced: tuple[NotEnforced, ...]
    versions: VersionVerdict | None  # if there is a base

    @property
    def passed(self) -> bool:
        is_valid = not any(violation.blocks for violation in self.violations)
        return is_valid and (self.versions is None or self.versions.passed)

    @property
    def change_in_event(self) -> ChangeKind:
        """The kind of change that the contract would need, to fit the event."""
        broken = {violation.rule for violation in self.violations if violation.blocks}
        return "breaking" if broken - {"undeclared"} else "additive" if broken else "none"

    def as_json(self) -> Json:
        details = self.versions.as_json() if self.versions else {"change": "none", "reasons": []}
        if self.change_in_event != "none" and details["change"] != "breaking":
            details |= {"change": self.change_in_event, "required_version": self._version_to_fit}
        return {
            "required_version": str(self.contract.version),
            **details,
            "passed": self.passed,
            "violations": [v.model_dump(mode="json", exclude={"samples"}) for v in self.violations],
            "not_enforced": [each.as_json() for each in self.not_enforced],
        }

    def lines(self) -> list[str]:
        name = f"{self.contract.id} {self.contract.version}"
        lines = [f"The sample {'passes' if self.change_in_event == 'none' else 'breaks'} {name}."]
        lines += (f"  {'' if v.blocks else 'Warning: '}{v}" for v in self.violations)
        if self.change_in_event != "none":
            lines.append(
                f"That change is {self.change_in_event}. If it is intended, update the contract"
                f" and give it version {self._version_to_fit}."
            )
        lines += (
            self.versions.lines()
            if self.versions
            else ["The version was not checked, because no base contract was given."]
        )
        return lines + [f"Not checked: {each}." for each in self.not_enforced]

    @property
    def _version_to_fit(self) -> str:
        base = self.versions.change.old if self.versions else self.contract
        return str(max(next_version(base.version, self.change_in_event), self.contract.version))


def check_sample(
    reference: str, sample: object, base: str | None = None, notice_days: int | None = None
) -> ProducerCheck:
    """Check sample events against a contract and, given a `base`, the contract's version."""
    contract, schema = load_schema(reference)
    old = load_base(base, split_reference(reference)[0]) if base else None
    today = datetime.now(UTC).date()
    violations = _violations(sample, schema)
    versions = VersionVerdict.of(diff_contracts(old, contract), today, notice_days) if old else None
    return ProducerCheck(contract, violations, tuple(not_checked(schema)), versions)


def assert_keeps_contract(
    sample: object, contract: str | os.PathLike[str], *, base: str | os.PathLike[str] | None = None
) -> None:
    """For a producer's tests. Raises `AssertionError`, which says what is broken.

    `sample` is a dict, a pydantic model, a dataclass, a list of those, or the path of a JSON file.
    With `base`, a file or a git ref, the contract's version must be high enough for its change.
    """
    __tracebackhide__ = True
    result = check_sample(os.fspath(contract), sample, os.fspath(base) if base else None)
    if not result.passed:
        raise AssertionError("\n".join(result.lines()))


def not_checked(schema: Schema, prefix: str = "") -> Iterator[NotEnforced]:
    """Yield the terms, at every depth, that cannot be checked on a single event."""
    left = [r for r in schema.rules if not r.is_per_row]
    found = (
        NotEnforced(r.column, r.name or r.kind, "it applies to a whole batch, not to one event")
        for r in left
    )
    for each in (*found, *schema.not_enforced):
        yield dataclasses.replace(each, column=(prefix + (each.column or "")).rstrip(".") or None)
    for field in schema.fields:
        if field.inside:
            dot = "" if field.inside.field_of(ITEM) else "."
            yield from not_checked(field.inside, prefix + field.column + dot)


def _violations(sample: object, schema: Schema) -> tuple[Violation, ...]:
    first, rows = dict[object, Violation](), Counter[object]()
    for event in events_of(sample):
        found = {(v.column, v.rule, v.message): v for v in violations_in(event, schema)}
        first = found | first if found.keys() - first.keys() else first
        rows.update(found.keys())
    return tuple(first[key].model_copy(update={"rows": count}) for key, count in rows.items())


def events_of(sample: object) -> list[Json]:
    """Return the events in a dict, pydantic model, dataclass, list of those, or JSON file."""
    is_file = isinstance(sample, str | os.PathLike)
    data = _from_file(Path(sample)) if isinstance(sample, str | os.PathLike) else sample
    events = _plain(data if isinstance(data, list | tuple) else [data], 0)
    if not events or not all(isinstance(event, dict) for event in events):
        name = sample if is_file else "The sample"
        raise DriftWatchError(f"{name} must contain an event with named fields, or a list of them.")
    return list(events)


def _plain(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise DriftWatchError(f"The sample is nested more than {MAX_DEPTH} levels deep.")
    if hasattr(value, "model_dump"):  # as it would be sent
        value = value.model_dump(mode="json", by_alias=True)
    elif dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {str(key): _plain(part, depth + 1) for key, part in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(part, depth + 1) for part in value]
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    return str(value) if isinstance(value, UUID) else value


def _from_file(path: Path) -> list[Any]:
    try:
        documents = list(_documents(read_text(path, MAX_BYTES)))
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}"
        raise DriftWatchError(f"{place}: not valid JSON: {error.msg}.") from None
    except RecursionError:
        raise DriftWatchError(f"{path}: nested more than {MAX_DEPTH} levels deep.") from None
    except ValueError as error:
        raise DriftWatchError(f"{path}: {error}.") from None
    return [event for each in documents for event in (each if isinstance(each, list) else [each])]


def _documents(text: str) -> Iterator[Any]:
    """Yield each JSON document in the text, which may be JSON Lines."""
    decoder, position = json.JSONDecoder(object_pairs_hook=_without_repeats), 0
    while position < len(text):
        if text[position].isspace():
            position += 1
        else:
            document, position = decoder.raw_decode(text, position)
            yield document


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    event: Json = {}
    for key, value in pairs:
        if key in event:
            raise ValueError(f"the key {key!r} is given twice")
        event[key] = value
    return event
