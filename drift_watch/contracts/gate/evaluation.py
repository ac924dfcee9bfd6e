"""Audit a batch against the version of the contract that its table is under."""

from dataclasses import replace
from datetime import date

from drift_watch.contracts.gate.in_force import ContractInForce
from drift_watch.contracts.gate.validation.audit import AuditReport, AuditSubject, audit
from drift_watch.contracts.versioning.version import Version
from drift_watch.contracts.violation import Violation


def evaluate_batch(
    subject: AuditSubject, in_force: ContractInForce, name: str, version: str | None, today: date
) -> AuditReport:
    """Audit it against the contract's object `name`. `version` is what its producer declares."""
    report = audit(subject, in_force.contract.schema(hint=name))
    if problem := _of_another_version(subject, in_force, name, version, report, today):
        wrong = Violation(column=None, rule="version", rows=report.rows, message=problem)
        return replace(report, violations=(wrong, *report.violations))
    return report


def _of_another_version(
    subject: AuditSubject,
    in_force: ContractInForce,
    name: str,
    version: str | None,
    report: AuditReport,
    today: date,
) -> str | None:
    notice, own = in_force.notice, in_force.contract.version
    said = Version.parse(str(version)) if version else None
    if said and said.has_same_major(own):
        return None
    if notice is None or (said and not said.has_same_major(notice.change.new.version)):
        return f"it is of version {said}, and this table is under {own}." if said else None
    new, ending = notice.change.new, "ends" if today < notice.ends else "ended"
    where = f"This table is under {own}, and {notice.name} {ending} on {notice.ends}."
    if not said and report.passed:
        # A change of meaning keeps every type valid, so passing shows nothing.
        if not (in_force.is_replaced_here and any(c.is_of_meaning for c in notice.change.changes)):
            return None
        advice = "Give the batch a contract_version, or give the new version a table of its own."
        return f"it may be of version {new.version}, whose meaning differs. {where} {advice}"
    if said or audit(replace(subject, suite=None), new.schema(hint=name)).passed:
        return f"it is of version {new.version}. {where} Send it to that version's own table."
    return None
