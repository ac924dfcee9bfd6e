"""The notices of a project's contracts, with the consumers that each concerns."""

from collections.abc import Iterator

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.contracts.versioning.notice import Notice
from drift_watch.incidents.triage.what_if import AffectedConsumer, concerned_by
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.gate.gatekeeper import contract_of_today


def notices(wrapped: ProjectContext) -> Iterator[tuple[Notice, list[AffectedConsumer]]]:
    """Each notice of a breaking change that is in force, with the consumers that it concerns."""
    found = (contract_of_today(wrapped, asset).notice for asset in wrapped.terms)
    for notice in {notice.name: notice for notice in found if notice}.values():
        yield notice, consumers_of(wrapped, notice.change)


def consumers_of(wrapped: ProjectContext, change: ContractDiff) -> list[AffectedConsumer]:
    """The consumers that a change affects, among those of tables on the old major version."""
    ours = (name for name, terms in wrapped.terms.items() if terms.contract.id == change.old.id)
    majors = {name: contract_of_today(wrapped, name).contract.version.major for name in ours}
    old = (name for name, major in majors.items() if major == change.old.version.major)
    tables = {name: wrapped.terms[name].schema.name for name in old}
    return concerned_by(wrapped.full_project(None), tables, change)
