"""What a change does to a table's contract, classed as the producer's check classes it."""

from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

from drift_watch.contracts.gate.validation.counts import broken_rows
from drift_watch.contracts.model import Contract, Field, Schema
from drift_watch.contracts.versioning.changes import (
    Change,
    ChangeKind,
    ContractDiff,
    diff_contracts,
)
from drift_watch.core.records import Json
from drift_watch.core.wording import in_prose
from drift_watch.lineage.impact.result import NotMeasuredError
from drift_watch.reports.changes.measuring import Evaluator
from drift_watch.reports.changes.records import ModelChange


class TableContract(NamedTuple):
    base: Contract | None  # None if it is new
    head: Contract
    schema: Schema  # of the head


@dataclass(frozen=True)
class ContractChange:
    diff: ContractDiff  # from the base's contract, to what the table would be
    unkept: tuple[Change, ...]  # what the head's contract promises, and its table would not do
    not_checked: str | None  # why its values were not checked against the rules
    has_failed: bool = False  # that was tried, on SQL that can be run

    @property
    def passed(self) -> bool:
        return not self.unkept and self.diff.is_version_enough

    @property
    def is_breaking(self) -> bool:
        """Whether it breaks the contract, and does not say so with a new major version."""
        return self.diff.kind == "breaking" and not self.passed

    def as_json(self) -> Json:
        return {
            "contract": self.diff.new.id,
            "change": self.diff.kind,
            "version": str(self.diff.new.version),
            "required_version": str(self.diff.required_version),
            "reasons": [change.reason for change in self.diff.changes],
            "passed": self.passed,
            "not_checked": self.not_checked,
        }


def contract_change(
    name: str, terms: TableContract, change: ModelChange | None, evaluator: Evaluator | None
) -> ContractChange | None:
    """None if neither the table nor its contract changes."""
    unkept, not_checked, has_failed = list[Change](), None, False
    if change:
        fitted = _fitted(terms.schema, change)
        schemas = tuple(fitted if s is terms.schema else s for s in terms.head.schemas)
        unkept += diff_contracts(terms.head, replace(terms.head, schemas=schemas)).changes
        if change.diff.rows or any(map(fitted.field_of, _as_declared(fitted, change, "changed"))):
            try:
                broken, not_checked = _broken_rules(name, fitted, evaluator)
                unkept += broken
            except NotMeasuredError as error:
                not_checked = str(error)
                has_failed = evaluator is not None and evaluator.has_sql_for(name)
    diff = diff_contracts(terms.base or terms.head, terms.head)
    changes = sorted((*unkept, *diff.changes), key=lambda c: -get_args(ChangeKind).index(c.kind))
    if not (changes or change):
        return None
    return ContractChange(
        replace(diff, changes=tuple(changes)), tuple(unkept), not_checked, has_failed
    )


def _as_declared(schema: Schema, change: ModelChange, kind: str) -> list[str]:
    declared = {field.column.casefold(): field.column for field in schema.fields}
    return [declared.get(c, c) for c, own in change.diff.columns.items() if own == kind]


def _fitted(schema: Schema, change: ModelChange) -> Schema:
    """The contract's object, with the columns that the table would have."""
    removed = _as_declared(schema, change, "removed")
    added = [c for c in _as_declared(schema, change, "added") if not schema.field_of(c)]
    fields = [field for field in schema.fields if field.column not in removed]
    rules = tuple(rule for rule in schema.rules if not set(rule.columns) & set(removed))
    return replace(schema, fields=(*fields, *(Field(c, c) for c in added)), rules=rules)


def _broken_rules(
    name: str, schema: Schema, evaluator: Evaluator | None
) -> tuple[list[Change], str | None]:
    """The rules that more rows break under the head than under the base, and what is unchecked."""
    if evaluator is None:
        return [], "no warehouse was given"
    with evaluator.results(name) as sides:
        base, head = (broken_rows(side, schema) for side in sides)
    broken = [
        Change(
            "breaking", f"{rule.column or 'The table'}: {rule.broken_by(rows)}", column=rule.column
        )
        for rule, rows in head.by_rule.items()
        if rule.blocks and rows > base.by_rule[rule] and not rule.tolerates(rows, head.rows)
    ]
    kinds = in_prose(dict.fromkeys(rule.kind for rule in head.left_out)) if head.left_out else None
    return broken, kinds and f"only the gate checks its rules of the kind {kinds}"
