"""The producer's check: a sample event against the contract, and the contract against its base."""

import os
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from drift_watch.contracts.model import Contract, NotEnforced, Schema
from drift_watch.contracts.odcs.loading import load_schema, split_reference
from drift_watch.contracts.producer.event_rules import not_checked, violations_in
from drift_watch.contracts.producer.events import events_of
from drift_watch.contracts.versioning.changes import ChangeKind, diff_contracts, next_version
from drift_watch.contracts.versioning.notice import VersionVerdict
from drift_watch.contracts.versioning.previous import load_base
from drift_watch.contracts.violation import Violation
from drift_watch.core.records import Json


@dataclass(frozen=True)
class ProducerCheck:
    contract: Contract
    violations: tuple[Violation, ...]
    not_enforced: tuple[NotEnforced, ...]
    versions: VersionVerdict | None  # if there is a base

    @property
    def passed(self) -> bool:
        is_kept = not any(violation.blocks for violation in self.violations)
        return is_kept and (self.versions is None or self.versions.passed)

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
        lines = [f"The sample {'keeps' if self.change_in_event == 'none' else 'breaks'} {name}."]
        lines += (f"  {'' if v.blocks else 'Warning: '}{v}" for v in self.violations)
        if self.change_in_event != "none":
            lines.append(
                f"As a change, that is {self.change_in_event}. If it is meant, the contract"
                f" must say so, as version {self._version_to_fit}."
            )
        lines += self.versions.lines() if self.versions else ["No base contract was compared."]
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
    return ProducerCheck(
        contract,
        _violations(sample, schema),
        tuple(not_checked(schema)),
        VersionVerdict.of(diff_contracts(old, contract), today, notice_days) if old else None,
    )


def assert_keeps_contract(
    sample: object,
    contract: str | os.PathLike[str],
    *,
    base: str | os.PathLike[str] | None = None,
) -> None:
    """For a producer's tests. Raises `AssertionError`, which says what is broken.

    `sample` is a dict, a pydantic model, a dataclass, a list of those, or the path of a JSON file.
    With `base`, a file or a git ref, the contract's version must be high enough for its change.
    """
    __tracebackhide__ = True
    result = check_sample(os.fspath(contract), sample, os.fspath(base) if base else None)
    if not result.passed:
        raise AssertionError("\n".join(result.lines()))


def _violations(sample: object, schema: Schema) -> tuple[Violation, ...]:
    first, rows = dict[object, Violation](), Counter[object]()
    for event in events_of(sample):
        found = {(v.column, v.rule, v.message): v for v in violations_in(event, schema)}
        first = found | first if found.keys() - first.keys() else first
        rows.update(found.keys())
    return tuple(first[key].model_copy(update={"rows": count}) for key, count in rows.items())
