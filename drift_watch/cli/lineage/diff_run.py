"""The steps of `drift-watch diff`: load both versions, compare them, and measure the change."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from drift_watch.cli.lineage.diff_base import Base, base_of
from drift_watch.cli.lineage.project_sources import (
    OpenedProject,
    ProjectSource,
    opened,
    read_only_database,
)
from drift_watch.cli.output import console
from drift_watch.contracts.model import Contract, Schema
from drift_watch.contracts.odcs.loading import load_schema
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Window, now
from drift_watch.lineage.impact.parameters import PartitionParameters
from drift_watch.lineage.impact.result import Budget
from drift_watch.monitoring.project import Project
from drift_watch.reports.changes.accepting import Accepted, accept
from drift_watch.reports.changes.contracts import TableContract, contract_change
from drift_watch.reports.changes.measuring import Evaluator, measured_all
from drift_watch.reports.changes.outcome import FailOn, Outcome
from drift_watch.reports.changes.reach import ChangeReach
from drift_watch.warehouse.adapters.base import Limits, WarehouseAdapter
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation, read_target
from drift_watch.warehouse.adapters.registry import adapter_at

_LATEST_PARTITIONS = 14


class Request(NamedTuple):
    source: ProjectSource
    base: str
    database: Path | None
    measures: bool  # on the project's own warehouse, if no database is given
    seconds: float
    conditions: FailOn
    signature: tuple[str, str] | None  # the name and the reason of who accepts it


class Result(NamedTuple):
    outcome: Outcome
    head: OpenedProject
    accepted: Accepted | None


def run(request: Request) -> Result:
    with ExitStack() as stack:
        stack.enter_context(console(stderr=True).status("Comparing"))
        head = stack.enter_context(opened(request.source, is_for_diff=True))
        version = head.version()
        base = stack.enter_context(base_of(request.base, request.source, head, version))
        reach = ChangeReach(base.version, version, head.what_if)
        outcome = Outcome(reach, [*base.not_compared, *reach.not_compared])
        project, evaluator = head.context.project if head.context else None, None
        if request.database or request.measures:
            adapter = stack.enter_context(_connected(request, head))
            evaluator = Evaluator(outcome.reach, outcome.personal, adapter, Budget(request.seconds))
            if project:
                evaluator.partitions = dict(_latest_partitions(project, outcome))
                columns = ((name, table.time_column) for name, table in project.tables.items())
                evaluator.time_columns = {name: column for name, column in columns if column}
        found = (
            (name, contract_change(name, terms, outcome.changes.get(name), evaluator))
            for name, terms in _contracts(head, base)
        )
        outcome.contracts = {name: change for name, change in found if change}
        if evaluator:
            shown = {model for name in outcome.reports for model in outcome.figures_for(name)}
            outcome.impact = measured_all(evaluator, outcome.affected, shown)
        outcome.failures = list(outcome.failing(request.conditions))
        accepted = None
        if request.signature and project and evaluator and not outcome.failures:
            evaluator = replace(evaluator, budget=Budget(request.seconds))
            accepted = accept(project, outcome, evaluator, *request.signature)
    return Result(outcome, head, accepted)


@contextmanager
def _connected(request: Request, head: OpenedProject) -> Iterator[WarehouseAdapter]:
    warehouse, file = head.context.warehouse if head.context else None, request.database
    target = None
    if not file and warehouse:
        resources = list(warehouse.of_resources.values())
        if (connection := warehouse.main or next(iter(resources), None)) is None:
            raise DriftWatchError("The project names no warehouse. Give --database FILE.")
        if not (file := connection.file):
            with warehouse.opened(connection, None) as adapter:
                yield adapter
            return
    elif not file:
        if head.dbt_folder is None:
            problem = "--measure needs a Dagster or dbt project, which has a connection."
            raise DriftWatchError(f"{problem} Give --database FILE.")
        target = read_target(DbtLocation(head.dbt_folder))
        file = target.file
    if file:
        with read_only_database(file, request.seconds) as adapter:
            yield adapter
    elif target:
        with adapter_at(*target, Limits(seconds=request.seconds)) as adapter:
            yield adapter


def _latest_partitions(
    project: Project, outcome: Outcome
) -> Iterator[tuple[str, PartitionParameters]]:
    """For SQL that builds one partition at a time."""
    for table in (project.tables[name] for name in outcome.affected):
        if table.is_partitioned and table.calendar:
            periods = table.calendar.periods(
                Window(start=now().replace(year=now().year - 3, day=1), end=now())
            )
            latest = tuple(period for period in periods if period.end <= now())[
                -_LATEST_PARTITIONS:
            ]
            if latest:
                yield table.name, PartitionParameters(latest, project.time_columns_near(table.name))


def _contracts(head: OpenedProject, base: Base) -> Iterator[tuple[str, TableContract]]:
    terms: dict[str, tuple[Contract, Schema]] = dict(head.context.terms if head.context else {})
    for name, (reference, folder) in head.contracts.items():
        terms[name] = load_schema(reference, name, folder)
    for name, (contract, schema) in terms.items():
        yield name, TableContract(base.contract_for(name, contract), contract, schema)
