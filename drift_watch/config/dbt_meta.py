"""Settings under `meta.drift_watch` in a dbt project, as if they were in the config's `tables`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from drift_watch.config.loading import LoadedConfig, validated
from drift_watch.config.schema import ColumnSettings, TableSettings
from drift_watch.core.errors import DriftWatchError
from drift_watch.core.records import Json, Setting
from drift_watch.core.yaml_file import KeyPath, YamlOrigin
from drift_watch.lineage.dbt.meta import KEY, Meta

_IN_META = ("meta", KEY)


class _OfReport(Setting):
    uses: Any = None  # the lineage reads it, as it has dbt's names for the parents


class _OfTable(TableSettings):
    watch: bool = False
    uses: Any = None


class DbtSettings(NamedTuple):
    """All that dbt's meta gives one table."""

    is_watched: bool
    table: TableSettings
    origins: Mapping[KeyPath, Meta]  # by the place within the table's settings

    @property
    def tuning(self) -> Json:
        """Those that detection uses, in a form that can be stored."""
        keys = {"sensitivity", "country", "mute", "columns"}
        return self.table.model_dump(mode="json", include=keys, exclude_unset=True)

    def without(self, *keys: str) -> "DbtSettings":
        return self._replace(table=_only(self.table, self.table.model_fields_set - {*keys}))


def check_report(given: Iterable[Meta]) -> None:
    """Raise if an exposure or a metric has a setting that only a table can have."""
    for meta in given:
        validated(_OfReport, meta.settings, _origin_of(meta), _IN_META)


def settings_from(given: Iterable[Meta]) -> DbtSettings:
    """Validate each meta, and merge them key by key. A later one outranks."""
    is_watched, table, origins = False, TableSettings(), dict[KeyPath, Meta]()
    for meta in given:
        if meta.column is None:
            own = validated(_OfTable, meta.settings, _origin_of(meta), _IN_META)
            is_watched = own.watch if "watch" in own.model_fields_set else is_watched
            more = _only(own, own.model_fields_set - {"watch", "uses"})
        else:
            column = validated(ColumnSettings, meta.settings, _origin_of(meta), _IN_META)
            more = TableSettings(columns={meta.column: column})
        table = more.over(table)
        origins |= {(key,): meta for key in more.model_fields_set}
    return DbtSettings(is_watched, table, origins)


def with_dbt_settings(config: LoadedConfig, by_table: Mapping[str, DbtSettings]) -> LoadedConfig:
    """The config with dbt's settings beneath its own, which win key by key."""
    of_dbt = {name: each for name, each in by_table.items() if each.table.model_fields_set}
    given = config.settings.tables
    origins = {
        ("tables", name, *place): meta
        for name, each in of_dbt.items()
        for place, meta in each.origins.items()
        if name not in given or place[0] not in given[name].model_fields_set
    }
    settings = config.settings.over({name: each.table for name, each in of_dbt.items()})
    origin = _MergedOrigin(config.origin.name, config.origin.lines, origins)
    return replace(config, settings=settings, origin=origin)


@dataclass(frozen=True)
class _MergedOrigin(YamlOrigin):
    of_dbt: Mapping[KeyPath, Meta] = field(default_factory=dict)

    def error(self, place: KeyPath, problem: str) -> DriftWatchError:
        if meta := self.of_dbt.get(place[:3]):
            return _origin_of(meta).error((*_IN_META, *place[2:]), problem)
        return super().error(place, problem)


def _origin_of(meta: Meta) -> YamlOrigin:
    column = f", column {meta.column}" if meta.column else ""
    return YamlOrigin(f"{meta.file}, {meta.owner}{column}")


def _only(settings: TableSettings, keys: Iterable[str]) -> TableSettings:
    return TableSettings().model_copy(update={key: getattr(settings, key) for key in keys})
