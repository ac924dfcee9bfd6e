"""Refuse a config that names an asset, a column or a holiday that does not exist."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import dagster as dg

from drift_watch.config.loading import LoadedConfig
from drift_watch.config.schema import TableSettings
from drift_watch.core.errors import unknown
from drift_watch.core.periods import now
from drift_watch.core.wording import listed
from drift_watch.core.yaml_file import KeyPath
from drift_watch.monitoring.detection.calendar.patterns import Pattern
from drift_watch.monitoring.detection.calendar.public_holidays import holidays_among
from drift_watch.orchestration.compat import AssetGraph, AssetNode, is_valid_cron_schedule
from drift_watch.orchestration.loading import declared
from drift_watch.orchestration.loading.dbt.assets import DbtAssets
from drift_watch.orchestration.loading.declared import is_of_dbt, name_of


@dataclass
class ConfigValidator:
    """Each method raises `DriftWatchError`, with the place in the config, at the first mistake."""

    config: LoadedConfig
    assets: AssetGraph
    nodes: Mapping[str, AssetNode]
    dbt: DbtAssets

    def select(self, place: KeyPath, selections: Iterable[str]) -> set[str]:
        """The names of the assets that these selections match. Each must match some."""
        names = set()
        for text in selections:
            if not (found := {text} if text in self.nodes else self._matches(text)):
                raise self.config.origin.error(place, self._no_match(text))
            names |= found
        return names

    def watched(self) -> set[str]:
        """The names of the assets that `watch` selects, and of those that dbt's meta watches."""
        settings = self.config.settings
        names = self.select(("watch",), settings.watch)
        names |= {name for name, of_dbt in self.dbt.settings.items() if of_dbt.is_watched}
        if not (names or settings.location):
            problem = "`watch` is required: a Dagster selection, or a list of them."
            other_way = " Or give a dbt model or source `watch: true` under `meta.drift_watch`."
            raise self.config.origin.error((), problem + (other_way if self.dbt.nodes else ""))
        return names

    def check(self, watched: set[str], patterns: Iterable[tuple[Pattern, set[str]]]) -> None:
        """Check the rest of the config, given the tables that `watch` and each pattern select."""
        settings, error = self.config.settings, self.config.origin.error
        for name in settings.tables:
            self._check_asset(("tables", name), name)
        for name in settings.reports:
            self._check_asset(("reports", name), name, self.dbt.nodes)
        for name, table in settings.tables.items():
            self._check_table(name, table, is_watched=name in watched)
        for number, (pattern, tables) in enumerate(patterns):
            if not tables & watched:
                raise error(("patterns", number, "tables"), "none of these tables is watched.")
            if pattern.holidays:
                self._check_holidays(("patterns", number, "holidays"), pattern, tables & watched)
            if pattern.column:
                self._check_column(("patterns", number, "column"), pattern.column, tables)
        if settings.sql_folder and not (folder := self.config.path(settings.sql_folder)).is_dir():
            raise error(("sql_folder",), f"{folder} is not a folder.")
        for key in ("schedule", "quality_schedule"):
            if not is_valid_cron_schedule(cron := getattr(settings, key)):
                raise error((key,), f"{cron!r} is not a cron expression.")
        for number, commitment in enumerate(settings.commitments):
            self._check_asset(("commitments", number, "table"), commitment.table)

    def _matches(self, text: str) -> set[str]:
        try:
            with warnings.catch_warnings(action="ignore"):  # include_sources is in beta
                selection = dg.AssetSelection.from_string(text, include_sources=True)
                return {name_of(key) for key in selection.resolve(self.assets)}
        except (dg.DagsterError, NotImplementedError):
            return set()

    def _no_match(self, selection: str) -> str:
        attribute, _, value = selection.strip("+* ").rpartition(":")
        value = value.strip('"')
        if attribute == "group":
            return unknown("group", value, {node.group_name for node in self.nodes.values()})
        if attribute in ("", "key") and " " not in value:
            return unknown("asset", value, self.nodes)
        return f"{selection!r} is not a Dagster selection that matches any asset."

    def _check_asset(self, place: KeyPath, name: str, others: Collection[str] = ()) -> None:
        if name not in self.nodes and name not in others:
            raise self.config.origin.error(place, unknown("asset", name, {*self.nodes, *others}))

    def _check_table(self, name: str, table: TableSettings, *, is_watched: bool) -> None:
        node, place, error = self.nodes[name], ("tables", name), self.config.origin.error
        if isinstance(node.partitions_def, dg.TimeWindowPartitionsDefinition):
            for key in table.model_fields_set & {"period", "timezone"}:
                raise error((*place, key), "the asset's partitions decide this. Leave it out.")
        if table.hold and not is_watched:
            raise error((*place, "hold"), "only a watched table can hold builds.")
        for column in table.columns:
            self._check_column((*place, "columns", column), column, [name])
        for column in filter(None, (check.column for check in table.checks)):
            self._check_column((*place, "checks"), column, [name])
        parents = [name_of(key) for key in node.parent_keys]
        parents += self.dbt.nodes[name].parents if name in self.dbt.nodes else ()
        for parent in set(table.uses or ()) - set(parents):
            raise error((*place, "uses", parent), unknown("parent", parent, parents))
        if table.time_column and table.time_column.isidentifier():
            self._check_column((*place, "time_column"), table.time_column, [name])

    def _check_holidays(self, place: KeyPath, pattern: Pattern, tables: set[str]) -> None:
        settings, error = self.config.settings, self.config.origin.error
        for name in tables:
            country = settings.tables.get(name, TableSettings()).country or settings.country
            if not country:
                raise error(place, "holidays need a `country`.")
            known = set(holidays_among(country, [now().date()]).values())
            for wanted in () if isinstance(pattern.holidays, bool) else pattern.holidays:
                if not any(wanted.casefold() in holiday.casefold() for holiday in known):
                    raise error(place, unknown("holiday", wanted, known))

    def _check_column(self, place: KeyPath, column: str, tables: Collection[str]) -> None:
        """Only against declared schemas. The rest are checked when the table is first read."""
        if any(name in self.dbt.nodes for name in tables):
            return  # dbt documents only some columns
        schemas = [declared.schema(self.nodes[name]) for name in tables]
        known = {each.name for schema in schemas for each in schema}
        if all(schemas) and column not in known:
            raise self.config.origin.error(place, unknown("column", column, known))


class Holdable(NamedTuple):
    held: frozenset[str]
    warnings: list[str]  # about the dependants that cannot be held


def holdable(graph: AssetGraph, table: AssetNode) -> Holdable:
    """Sort the assets downstream of a table into those that a guard can hold, and the others."""
    own_step = table.assets_def.keys if table.is_materializable else set()
    below = dg.AssetSelection.assets(table.key).downstream(include_self=False).resolve(graph)
    built = sorted(key for key in below if graph.get(key).is_materializable)
    ops = {key for key in built if isinstance(graph.get(key).assets_def.node_def, dg.OpDefinition)}
    name, model, warnings = name_of(table.key), table.key.path[-1].rpartition("/")[2], []
    if same_step := listed(name_of(key) for key in built if key in own_step):
        split = (
            f'Split the build: one @dbt_assets(select="+{model}", ...) and another'
            f' @dbt_assets(exclude="+{model}", ...).'
            if is_of_dbt(table)
            else "Split that step: build them in an asset of their own."
        )
        warnings.append(
            f"{name} cannot hold {same_step}, because one step builds them all. {split}"
        )
    if graphs := listed(name_of(key) for key in built if key not in ops and key not in own_step):
        warnings.append(f"{name} cannot hold {graphs}: graph assets cannot be held.")
    return Holdable(frozenset(map(name_of, ops - own_step)), warnings)
