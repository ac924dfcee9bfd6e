"""Join the config with the asset graph, refusing any name that neither knows."""

import warnings
from collections.abc import Iterable
from datetime import timedelta

import dagster as dg

from drift_watch.config.loading import LoadedConfig
from drift_watch.config.schema import TableSettings
from drift_watch.core.errors import unknown
from drift_watch.core.periods import Calendar, GrainCalendar, now
from drift_watch.core.yaml_file import KeyPath
from drift_watch.incidents.decisions.models.routing import tree_maker
from drift_watch.lineage.graph import LineageGraph
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.detection.calendar.public_holidays import holidays_among
from drift_watch.monitoring.project import Project, Table
from drift_watch.orchestration.compat import AssetNode, is_valid_cron_schedule
from drift_watch.orchestration.context import ProjectContext
from drift_watch.orchestration.loading import declared, lineage
from drift_watch.orchestration.loading.contracts import (
    CHECK,
    commitments_of,
    terms_of,
    with_terms,
    with_zones,
)
from drift_watch.orchestration.loading.dbt.assets import DbtAssets
from drift_watch.orchestration.loading.declared import name_of
from drift_watch.orchestration.loading.holdable import holdable
from drift_watch.orchestration.loading.scheduled import rebuilt_by
from drift_watch.orchestration.partitions import PartitionCalendar
from drift_watch.orchestration.reading.warehouse import Warehouse, dbt_location_of, is_dbt
from drift_watch.warehouse.privacy.names import category_by_name

_BILLED_REREAD = 3  # periods, after each build of a table in a warehouse


class Resolver:
    def __init__(self, config: LoadedConfig, definitions: dg.Definitions) -> None:
        self._config = config
        self._settings = config.settings
        self._definitions = definitions
        self._assets = definitions.resolve_asset_graph()
        self.nodes = {name_of(node.key): node for node in self._assets.asset_nodes}
        self._dbt = DbtAssets(self.nodes, self._settings.dialect)
        given = definitions.resources or {}
        models = (node for name, node in self.nodes.items() if name in self._dbt.nodes)
        steps = {id(node.assets_def): node.assets_def for node in models if node.is_materializable}
        used = {key for step in steps.values() for key in step.required_resource_keys}
        # Of two dbt resources, the one that builds the models comes first, and gives the target.
        resources = {key: given[key] for key in sorted(given, key=lambda key: key not in used)}
        dbts = (r for r in resources.values() if is_dbt(r) and self._dbt.nodes)
        home = self._dbt.location or next(map(dbt_location_of, dbts), None)
        self._warehouse = Warehouse(config, resources, home)
        self._terms = terms_of(config, self.nodes)
        self._commitments = commitments_of(config, self._terms)
        self._watched = self._select(("watch",), self._settings.watch)
        self._rebuilt_by = rebuilt_by(definitions, self._assets)
        self._patterns = [
            (
                pattern,
                self._select(("patterns", n, "tables"), pattern.tables or self._settings.watch),
            )
            for n, pattern in enumerate(self._settings.patterns)
        ]

    def wrapped(self) -> ProjectContext:
        parts = (
            self._project(),
            self.nodes,
            self._dbt,
            self._warehouse,
            self._terms,
            self._commitments,
        )
        holding = (
            self.nodes[name] for name, table in self._settings.tables.items() if table.may_hold
        )
        notes = tuple(w for node in holding for w in holdable(self._assets, node).warnings())
        return ProjectContext(self._definitions, self._config, *parts, notes)

    def _project(self) -> Project:
        self._check_names()
        store = self._config.open_store()
        others = lineage.beside_the_assets(self._config, self._dbt, self.nodes)
        sensors = [*(self._definitions.sensors or ()), *(self._definitions.schedules or ())]
        assets = (
            lineage.of_asset(self._config, self._dbt, self._assets, asset, sensors)
            for asset in self.nodes.values()
        )
        graph = LineageGraph(
            [*(with_terms(a, self._terms.get(a.name), self._config) for a in assets), *others]
        )
        published = {node.name for node in graph if node.is_report and not node.is_live}
        published |= {commitment.table for commitment in self._commitments}
        return Project(
            graph=graph,
            tables={
                n: self._table(n, node, is_published=n in published)
                for n, node in self.nodes.items()
            }
            | {node.name: Table(node.name, is_asset=False) for node in others},
            store=store,
            new_tree=tree_maker(self._settings.deciders, self._settings.thresholds, store),
            platform_owner=self._settings.platform_owner,
            history=timedelta(days=self._settings.history_days),
            looks_upstream=self._settings.look_upstream,
            impact_seconds=self._settings.impact_seconds,
            location=self._settings.location or "",
        )

    def _select(self, place: KeyPath, selections: Iterable[str]) -> set[str]:
        names = set()
        for text in selections:
            try:
                with warnings.catch_warnings(action="ignore"):  # include_sources is in beta
                    selection = dg.AssetSelection.from_string(text, include_sources=True)
                    found = {name_of(key) for key in selection.resolve(self._assets)}
            except (dg.DagsterError, NotImplementedError):
                found = set()
            if text in self.nodes:
                found = {text}
            if not found:
                raise self._config.origin.error(place, self._no_match(text))
            names |= found
        return names

    def _no_match(self, selection: str) -> str:
        attribute, _, value = selection.strip("+* ").rpartition(":")
        value = value.strip('"')
        if attribute == "group":
            return unknown("group", value, {node.group_name for node in self.nodes.values()})
        if attribute in ("", "key") and " " not in value:
            return unknown("asset", value, self.nodes)
        return f"{selection!r} is not a Dagster selection that matches any asset."

    def _check_names(self) -> None:
        settings, error = self._settings, self._config.origin.error
        for section, names in (("tables", settings.tables), ("reports", settings.reports)):
            for name in names:
                known = {*self.nodes, *(self._dbt.nodes if section == "reports" else ())}
                if name not in known:
                    raise error((section, name), unknown("asset", name, known))
        for name, table in settings.tables.items():
            is_partitioned = isinstance(
                self.nodes[name].partitions_def, dg.TimeWindowPartitionsDefinition
            )
            for key in table.model_fields_set & {"period", "timezone"} if is_partitioned else ():
                raise error(("tables", name, key), "its partitions decide this. Leave it out.")
            if table.hold and name not in self._watched:
                raise error(("tables", name, "hold"), "only a watched table can hold builds.")
            for column in table.columns:
                self._check_column(("tables", name, "columns", column), column, [name])
            for column in filter(None, (check.column for check in table.checks)):
                self._check_column(("tables", name, "checks"), column, [name])
            parents = [name_of(key) for key in self.nodes[name].parent_keys]
            parents += self._dbt.nodes[name].parents if name in self._dbt.nodes else ()
            for parent in set(table.uses or ()) - set(parents):
                raise error(("tables", name, "uses", parent), unknown("parent", parent, parents))
            if table.time_column and table.time_column.isidentifier():
                self._check_column(("tables", name, "time_column"), table.time_column, [name])
        for number, (pattern, tables) in enumerate(self._patterns):
            if not tables & self._watched:
                raise error(("patterns", number, "tables"), "none of these tables is watched.")
            if pattern.holidays:
                self._check_holidays(("patterns", number, "holidays"), pattern, tables)
            if pattern.column:
                self._check_column(("patterns", number, "column"), pattern.column, tables)
        if settings.sql_folder and not self._config.path(settings.sql_folder).is_dir():
            raise error(
                ("sql_folder",), f"{self._config.path(settings.sql_folder)} is not a folder."
            )
        for key in ("schedule", "quality_schedule"):
            if not is_valid_cron_schedule(cron := getattr(settings, key)):
                raise error((key,), f"{cron!r} is not a cron expression.")
        for number, commitment in enumerate(settings.commitments):
            if commitment.table not in self.nodes:
                problem = unknown("asset", commitment.table, self.nodes)
                raise error(("commitments", number, "table"), problem)

    def _check_holidays(self, place: KeyPath, pattern: Pattern, tables: set[str]) -> None:
        for name in tables & self._watched:
            country = (
                self._settings.tables.get(name, TableSettings()).country or self._settings.country
            )
            if not country:
                raise self._config.origin.error(place, "holidays need a `country`.")
            known = set(holidays_among(country, [now().date()]).values())
            for wanted in () if isinstance(pattern.holidays, bool) else pattern.holidays:
                if not any(wanted.casefold() in holiday.casefold() for holiday in known):
                    raise self._config.origin.error(place, unknown("holiday", wanted, known))

    def _check_column(self, place: KeyPath, column: str, tables: Iterable[str]) -> None:
        """Only against declared schemas. The rest are checked when the table is first read."""
        if any(name in self._dbt.nodes for name in tables):
            return  # dbt documents only some columns
        schemas = [declared.columns(self.nodes[name]) for name in tables]
        known = {name for schema in schemas for name in schema or ()}
        if all(schemas) and column not in known:
            raise self._config.origin.error(place, unknown("column", column, known))

    def _markings(self, name: str, settings: TableSettings) -> dict[str, bool]:
        """Whether each marked column is personal. The config has the last word."""
        terms = self._terms.get(name)
        in_order = (
            *(terms.sensitive.items() if terms else ()),
            # One that is recognised anyway needs no marking, which would hide more downstream.
            *((c, True) for c in self._tagged(name) if not category_by_name(c)),
            *((c, s.sensitive) for c, s in settings.columns.items() if s.sensitive is not None),
        )
        return dict({column.casefold(): (column, is_so) for column, is_so in in_order}.values())

    def _tagged(self, name: str) -> list[str]:
        return [*declared.personal(self.nodes[name]), *self._dbt.personal(name)]

    def _is_billed(self, name: str) -> bool:
        settings = self._settings.tables.get(name, TableSettings())
        return self._warehouse.exists and not self._warehouse.file and not settings.path

    def _table(self, name: str, node: AssetNode, *, is_published: bool) -> Table:
        settings = self._settings.tables.get(name, TableSettings())
        time_column = settings.time_column or declared.partition_expr(node)
        time_column = time_column or self._dbt.time_column(name)
        calendar: Calendar | None = None
        if isinstance(node.partitions_def, dg.TimeWindowPartitionsDefinition):
            calendar = PartitionCalendar(node.partitions_def)
        elif time_column:
            calendar = GrainCalendar(settings.period, settings.timezone)
        if settings.checks and not (name in self._watched and _is_daily(calendar)):
            problem = "a check is for a watched table that is cut into days."
            raise self._config.origin.error(("tables", name, "checks"), problem)
        terms = self._terms.get(name)
        checks, inline_checks = declared.own_checks(self._assets, node)
        return Table(
            name=name,
            calendar=calendar,
            time_column=time_column,
            schema=terms.schema if terms else None,
            is_partitioned=isinstance(calendar, PartitionCalendar),
            is_watched=name in self._watched,
            columns=tuple(settings.columns) if name in self._watched else (),
            patterns=tuple(
                Pattern.model_validate(pattern.model_dump(by_alias=True, exclude={"tables"}))
                for pattern, tables in self._patterns
                if name in tables
            ),
            thresholds=settings.checks,
            tuning=with_zones(self._settings.tuning_of(name), terms, time_column),
            owner=terms.contract.owners[0] if terms and terms.contract.owners else None,
            sensitive=self._markings(name, settings),
            tagged=frozenset(c.casefold() for c in self._tagged(name) if category_by_name(c)),
            lateness=timedelta(hours=settings.late_hours if calendar else 0),
            checks=checks,
            inline_checks=tuple(check for check in inline_checks if check != CHECK),
            reread=settings.reread_periods or (_BILLED_REREAD if self._is_billed(name) else None),
            due=timedelta(hours=settings.due_hours),
            holds=holdable(self._assets, node).held if settings.may_hold else frozenset(),
            holds_any_drift=settings.hold,
            is_published=is_published,
            unstable_columns=settings.unstable_columns,
            built_with=declared.built_with(node),
            rebuilt_by=self._rebuilt_by.get(node.key),
            follows_parents=node.automation_condition is not None,
        )


def _is_daily(calendar: Calendar | None) -> bool:
    if isinstance(calendar, PartitionCalendar):
        return str(calendar.partitions.schedule_type).endswith("DAILY")
    return isinstance(calendar, GrainCalendar) and calendar.grain == "day"
