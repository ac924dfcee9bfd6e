"""Which version of a contract is in force for a table, and a batch's evaluation by it."""

from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import lru_cache

from drift_watch.contracts.gate.validation.audit import AuditReport, AuditSubject, audit
from drift_watch.contracts.model import Contract, Version, Violation
from drift_watch.contracts.odcs.loading import parse_contract
from drift_watch.contracts.versioning.changes import diff_contracts
from drift_watch.contracts.versioning.notice import Notice
from drift_watch.core.periods import now
from drift_watch.core.records import Json, Record
from drift_watch.core.state import tables
from drift_watch.core.state.repository import Repository
from drift_watch.core.state.store import Transaction


class _Seen(Record):
    """The latest text of one major version that a table has been given."""

    asset: str
    contract: str
    major: int
    text: str
    since: datetime
    warning: str | None = None


_SEEN = Repository(tables.contracts, _Seen)


@dataclass(frozen=True)
class ContractInForce:
    contract: Contract  # in force
    notice: Notice | None = None  # of its successor, on this table or another
    is_replaced_here: bool = False  # that successor has been given to this very table
    warning: str | None = None
    only_warns: bool = False  # as a rollout does at first


def register(tx: Transaction, asset: str, contract: Contract) -> None:
    """Record the text that the asset is given, with a warning if it breaks without saying so."""
    key: Json = {"asset": asset, "contract": contract.id, "major": contract.version.major}
    known = _SEEN.get(tx, **key)
    if known and known.text == contract.text:
        return
    change = known and diff_contracts(_parsed(known.text), contract)
    warning = None
    is_announced = change and change.has_labels and change.is_version_enough
    is_draft = contract.document.get("status") == "draft"
    if change and change.breaking and not (is_announced or is_draft):
        warning = (
            "The contract has a breaking change, but no new major version."
            f" {change.breaking[0].reason}"
        )
    since = known.since if known else now()
    _SEEN.put(tx, _Seen(**key, text=contract.text, since=since, warning=warning))


def last_registered(tx: Transaction, asset: str, contract_id: str) -> Contract | None:
    """The highest version of the contract that the asset has been given."""
    column = tables.contracts.c
    own = (column.contract == contract_id, column.asset == asset)
    seen = _SEEN.find(tx, *own, order_by=column.major.desc(), limit=1)
    return _parsed(seen[0].text) if seen else None


def contract_in_force(
    tx: Transaction, asset: str, given: Contract, days: int, today: date
) -> ContractInForce:
    """The version that applies today. `given`, which the definitions have now, is registered."""
    column = tables.contracts.c
    seen = _SEEN.find(tx, column.contract == given.id, order_by=column.major)
    own = {each.major: each for each in seen if each.asset == asset}

    def notice(old: Contract, new: Contract) -> Notice | None:
        change = diff_contracts(old, new)
        first_seen = min(each.since for each in seen if each.major == new.version.major)
        return Notice.of(change, first_seen.date(), days) if change.breaking else None

    for earlier in (each for major, each in own.items() if major < given.version.major):
        old = _parsed(earlier.text)
        if (running := notice(old, given)) and today < running.ends:
            return ContractInForce(old, running, is_replaced_here=True)
    later = [each for each in seen if each.major > given.version.major and each.asset != asset]
    successor = notice(given, _parsed(later[0].text)) if later else None
    return ContractInForce(given, successor, warning=own[given.version.major].warning)


@lru_cache(maxsize=64)
def _parsed(text: str) -> Contract:
    return parse_contract(text, "the stored contract", is_past=True)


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
        return f"the batch follows version {said}, but this table uses {own}." if said else None
    new, ending = notice.change.new, "ends" if today < notice.ends else "ended"
    where = f"This table uses {own}, and {notice.name} {ending} on {notice.ends}."
    if not said and report.passed:
        # A change of meaning keeps every type valid, so passing shows nothing.
        if not (in_force.is_replaced_here and any(c.is_of_meaning for c in notice.change.changes)):
            return None
        advice = "Give the batch a contract_version, or give the new version a table of its own."
        doubt = f"the batch may follow version {new.version}, in which a field's meaning differs."
        return f"{doubt} {where} {advice}"
    if said or audit(replace(subject, suite=None), new.schema(hint=name)).passed:
        return (
            f"the batch follows version {new.version}. {where} Send it to that version's own table."
        )
    return None
