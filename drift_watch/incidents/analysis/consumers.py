"""The consumers that a breaking change of a contract concerns, from the lineage."""

from collections.abc import Mapping
from typing import NamedTuple

from drift_watch.contracts.versioning.changes import ContractDiff
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.logic import Reach
from drift_watch.monitoring.compiled_sql import as_built, latest_versions
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import stored_columns


class AffectedConsumer(NamedTuple):
    name: str
    owner: str
    verdict: str


def concerned_by(
    project: Project, tables: Mapping[str, str], change: ContractDiff
) -> list[AffectedConsumer]:
    """The models that a change affects. `tables` gives the contract's object for each asset."""
    with project.store.read() as tx:
        what_if = WhatIf(as_built(tx, project.graph, latest_versions(tx)), stored_columns(tx))
    verdicts: dict[str, str] = {}
    for asset, name in tables.items():
        is_only = len(change.old.schemas) == 1
        columns = {each.column for each in change.breaking if is_only or each.table in (None, name)}
        named = tuple(sorted(column.casefold() for column in columns if column))
        trace = what_if.walk(asset, Reach(rows=None in columns, columns=named))
        verdicts |= {model: trace.verdicts[model].verdict for model in trace.affected}
    return [
        AffectedConsumer(name, project.owner_of(name), verdict)
        for name, verdict in verdicts.items()
    ]
