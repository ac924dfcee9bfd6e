"""Find the model at which rows were lost or multiplied, by comparing each with its inputs."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from drift_watch.core.errors import DriftWatchError
from drift_watch.core.periods import Period, Window
from drift_watch.incidents.analysis.cause.record import VolumeStep
from drift_watch.lineage.graph import LineageGraph
from drift_watch.lineage.impact.chain import Chain
from drift_watch.lineage.impact.joins import Join, JoinFault, JoinProbe, Passage, joins_in
from drift_watch.lineage.impact.parameters import PartitionParameters
from drift_watch.lineage.impact.result import Budget, NotMeasuredError
from drift_watch.lineage.impact.statement import Statement
from drift_watch.monitoring.detection.explaining.contrast import latest_comparable
from drift_watch.monitoring.project import NotBuiltError, ProfileSource, Project
from drift_watch.monitoring.records import ProfileResult, builds_over
from drift_watch.monitoring.upstream import Readings, UpstreamReading
from drift_watch.warehouse.adapters.base import Relation
from drift_watch.warehouse.profiling.grouping import by_period


class _Inputs(NamedTuple):
    usual: list[str]
    unknown: list[str]
    off: list[str]


@dataclass
class Steps:
    project: Project
    graph: LineageGraph  # with the SQL that built each model
    source: ProfileSource
    readings: Readings

    def __post_init__(self) -> None:
        self._budget = Budget(self.project.impact_seconds)

    def among(self, names: Iterable[str], window: Window, origin: str) -> Iterator[VolumeStep]:
        for name in self.graph.upstream_first(names):
            off = _off_volume(self.readings.stored(name, window))
            if off is None or not self._shows_in_the_count(*off):
                continue
            run, change = off
            inputs = self._inputs(name, run.period.rows_window)
            if inputs.off or not inputs.usual:
                continue
            is_before = origin in self.graph.ancestors(name) and origin not in inputs.usual
            if is_before and _is_usual(self.readings.stored(origin, window)):
                inputs.usual.insert(0, origin)
            late, untimed = self._arrivals(run)
            yield VolumeStep(
                asset=name,
                partition=run.period.key,
                change=change,
                usual=tuple(inputs.usual),
                unknown=tuple(inputs.unknown),
                arrival="late" if late else "unknown" if untimed else "on_time",
                late=tuple(late),
                joins=tuple(self._faulty_joins(run, change, inputs.usual)),
            )

    def _shows_in_the_count(self, run: ProfileResult, change: float) -> bool:
        """Whether the row count confirms the change. Rows that turn null only look repeated."""
        is_counted = any(finding.metric == "rows" for finding in run.findings)
        if is_counted or not (earlier := self.readings.before(run)):
            return True
        usual = latest_comparable(run, earlier, None).profile.rows
        return run.profile.rows >= usual * (1 + change / 2)

    def _inputs(self, name: str, window: Window) -> _Inputs:
        """A model's inputs, by their volume. For a view that has no profile, its parents count."""
        inputs, pending = _Inputs([], [], []), list(self.graph[name].parents)
        for parent in pending:
            reading, node = self.readings.stored(parent, window), self.graph[parent]
            reading = self.readings.read(parent, window) if isinstance(reading, str) else reading
            if isinstance(reading, str) and node.is_live and node.parents:
                pending += (above for above in node.parents if above not in pending)
            elif _off_volume(reading):
                inputs.off.append(parent)
            else:
                (inputs.usual if _is_usual(reading) else inputs.unknown).append(parent)
        return inputs

    def _arrivals(self, run: ProfileResult) -> tuple[list[str], list[str]]:
        """The inputs that were first built after it, and those of which that is not known."""
        window, late, untimed = run.period.rows_window, [], []
        with self.project.store.read() as tx:
            own = builds_over(tx, run.asset, window)
            for parent in self.graph[run.asset].parents:
                builds = builds_over(tx, parent, window)
                if not (own and builds) or self.project.is_silent(parent):
                    untimed.append(parent)
                elif builds[0].at > own[-1].at:
                    late.append(parent)
        return late, untimed

    def _faulty_joins(self, run: ProfileResult, change: float, usual: list[str]) -> list[JoinFault]:
        if not (earlier := self.readings.before(run)):
            return []
        name, faults = run.asset, list[JoinFault]()
        with suppress(NotMeasuredError, NotBuiltError, DriftWatchError):
            periods = (run.period, latest_comparable(run, earlier, None).period)
            statements = [self._statement(name, period) for period in periods]
            parents, dialect = Chain(self.graph, name, ()).parents(name), statements[0].dialect
            for joins in zip(*(joins_in(each, parents) for each in statements), strict=True):
                driver = self.project.tables[joins[0].driver]
                if driver.is_asset and self.source.is_in_warehouse(driver):
                    with self.source.relation(driver) as table:
                        now, then = (
                            Passage(join, self._rows(table, join, name, period))
                            for join, period in zip(joins, periods, strict=True)
                        )
                        probe = JoinProbe(table.adapter, dialect, parents, self._budget)
                        faults += filter(None, [probe.fault_in(now, then, change)])
        shown = self._values_that_may_be_shown(usual, run.period.rows_window)
        return [
            fault.model_copy(update={"values": ()}) if not shown >= set(fault.values) else fault
            for fault in faults
        ]

    def _statement(self, model: str, period: Period) -> Statement:
        own = PartitionParameters((period,), self.project.time_columns_near(model))
        partitions = {model: own} if self.project.tables[model].is_partitioned else {}
        return Chain(self.graph, model, (), partitions).statement(model)

    def _rows(self, table: Relation, join: Join, model: str, period: Period) -> str:
        tables = self.project.tables
        driver = tables[join.driver]
        time = driver.time_in(table, driver.time_column or tables[model].time_column)
        where = by_period(time, [period], table.adapter.dialect).where
        return f"select * from {table.sql} where {where}"

    def _values_that_may_be_shown(self, inputs: list[str], window: Window) -> set[str]:
        """The values that profiles store in the clear, which a personal column's never are."""
        readings = (self.readings.stored(name, window) for name in inputs)
        runs = (run for reading in readings if not isinstance(reading, str) for run in reading)
        columns = (column for run in runs for column in run.profile.columns.values())
        return {value for each in columns if not each.sensitive for value in each.values or ()}


def _off_volume(reading: UpstreamReading) -> tuple[ProfileResult, float] | None:
    for run in () if isinstance(reading, str) else reading:
        for finding in run.findings:
            if finding.metric == "rows" and finding.expected:
                return run, finding.observed / finding.expected - 1
            if finding.metric == "duplicate_share":
                return run, (1 - finding.expected) / max(1 - finding.observed, 1e-9) - 1
    return None


def _is_usual(reading: UpstreamReading) -> bool:
    if isinstance(reading, str):
        return False
    return all(run.evaluation and run.evaluation.shows_healthy(None) for run in reading)
