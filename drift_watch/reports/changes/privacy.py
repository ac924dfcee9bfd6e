"""Which columns are personal in either version. A change may be about to drop one."""

from dataclasses import replace
from functools import cached_property

from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import Sql
from drift_watch.lineage.graph import NO_SOURCE, LineageGraph, LineageNode, given
from drift_watch.lineage.versions import ModelVersion
from drift_watch.monitoring.privacy.lineage import PersonalLineage
from drift_watch.monitoring.project import Table
from drift_watch.reports.changes.reach import ChangeReach
from drift_watch.warehouse.privacy.reasons import Reason


class PersonalInEither:
    def __init__(self, reach: ChangeReach) -> None:
        self._reach = reach

    def reason(self, model: str, column: str) -> Reason | None:
        reasons = (side.reason(model, column) for side in self._sides if model in side.graph)
        return max(filter(None, reasons), key=lambda each: each.may_be_a_number, default=None)

    def is_personal_in(self, model: str, name: str) -> bool:
        return any(side.is_personal_in(model, name) for side in self._sides if model in side.graph)

    @cached_property
    def _sides(self) -> tuple[PersonalLineage, PersonalLineage]:
        head, base = self._reach.what_if.personal, self._reach.base
        tables = {}
        for name, model in base.items():
            table = head.tables.get(name) or Table(name)
            marked = dict.fromkeys(model.personal, True)
            tables[name] = replace(table, sensitive={**table.sensitive, **marked})
        recognised = {
            column: why for column, why in head.recognised.items() if column.table in base
        }
        graph = LineageGraph(map(self._node, base.values()))
        return head, WhatIf(graph).masking(tables, recognised).personal

    def _node(self, model: ModelVersion) -> LineageNode:
        head, definition = self._reach.what_if.graph, model.definition
        if model.name in head and self._reach.head[model.name] == model:
            return head[model.name]
        code = (
            NO_SOURCE
            if not definition.queries
            else Sql(definition.queries[0], definition.file, definition.dialect)
        )
        columns = head[model.name].columns if model.name in head and model.is_source else None
        return LineageNode(model.name, model.parents, model.table, given(code), columns=columns)
