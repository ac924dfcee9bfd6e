"""What the manifests behind dagster-dbt's assets add to the asset graph."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from drift_watch.config.dbt_meta import DbtSettings, check_report, settings_from
from drift_watch.lineage.code import DIALECTS
from drift_watch.lineage.dbt.artifacts import (
    BUILT,
    Manifest,
    Resource,
    parse_artifact,
)
from drift_watch.lineage.dbt.meta import Meta, MetaReader
from drift_watch.lineage.dbt.project import DbtProject, dialect_of
from drift_watch.lineage.dbt.run_artifacts import with_templates
from drift_watch.lineage.graph import LineageNode
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.loading.declared import DBT_MANIFEST_KEY, metadata, name_of
from drift_watch.orchestration.reading.warehouse import dbt_location_of, is_dbt
from drift_watch.reports.coverage.kinds import Cover, covers_in
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation
from drift_watch.warehouse.privacy.reasons import marked_in_dbt


class DbtAssets:
    """dbt's nodes by name, with ephemeral models, exposures and metrics, which are no assets."""

    def __init__(
        self, assets: Mapping[str, AssetNode], resources: Mapping[str, object], dialect: str
    ) -> None:
        self.nodes: dict[str, LineageNode] = {}
        self.resources: dict[str, Resource] = {}
        self.names: dict[str, str] = {}  # by unique id
        self.location: DbtLocation | None = None
        self._manifests: list[Any] = []
        self.personal: dict[str, list[str]] = {}  # the columns that tags or meta mark as personal
        self._meta: dict[str, list[Meta]] = {}
        by_manifest = {}
        for asset in assets.values():
            if wrapper := metadata(asset, DBT_MANIFEST_KEY):
                by_manifest[id(wrapper.manifest)] = (asset, wrapper.manifest)  # type: ignore[attr-defined]
        for asset, manifest in by_manifest.values():
            self._add(asset, manifest, _folder_of(asset, resources), assets, dialect)
            self._manifests.append(manifest)
        self.settings: dict[str, DbtSettings] = {}  # of the assets that have `meta.drift_watch`
        for name, given in self._meta.items():
            settings = settings_from(given)
            if name in assets and (assets[name].is_materializable or self._is_source(name)):
                self.settings[name] = settings
            elif name in assets:  # the code location that builds it is the one to watch it
                self.settings[name] = settings.without("hold", "checks")._replace(is_watched=False)

    @cached_property
    def covers(self) -> dict[str, list[Cover]]:
        """What dbt's tests and freshness rules cover, by asset."""
        found: dict[str, list[Cover]] = {}
        for unique_id, cover in chain.from_iterable(map(covers_in, self._manifests)):
            found.setdefault(self.names.get(unique_id, ""), []).append(cover)
        return found

    def _add(
        self,
        one: AssetNode,
        document: Any,
        folder: Path | None,
        assets: Mapping[str, AssetNode],
        dialect: str,
    ) -> None:
        translator: Any = metadata(one, "dagster_dbt/dagster_dbt_translator")
        if home := metadata(one, "dagster_dbt/project"):
            self.location = self.location or dbt_location_of(home)
        nodes, meta = with_templates(document, folder), MetaReader(folder)
        built = {i: n for i, n in nodes.items() if n["resource_type"] in BUILT}
        manifest = parse_artifact({**document, "nodes": built}, Manifest, "The dbt manifest")
        ids = {name: metadata(asset, "dagster_dbt/unique_id") for name, asset in assets.items()}
        names = {str(unique_id): name for name, unique_id in ids.items() if unique_id in built}
        for unique_id in (built.keys() | manifest.sources.keys()) - names.keys():
            names[unique_id] = name_of(translator.get_asset_spec(document, unique_id, home).key)
        is_known = manifest.metadata.adapter_type in (*DIALECTS, "spark")
        dialect = dialect_of(manifest) if is_known else dialect
        project = DbtProject(manifest, dialect, names=names, folder=folder)
        for unique_id, resource in project.resources.items():
            node = project.node(unique_id)
            self.names[unique_id] = node.name
            described = built.get(unique_id) or document.get("sources", {}).get(unique_id) or {}
            self.personal.setdefault(node.name, []).extend(marked_in_dbt(described))
            if node.is_report:
                check_report(meta.of(resource))
            elif given := meta.of(resource):
                self._meta.setdefault(node.name, []).extend(given)
            # Another project, or a second source, may name the same asset.
            if resource.is_built_by_code or node.name not in self.nodes:
                parents = tuple(parent for parent in node.parents if parent != node.name)
                code = partial(project.code_to_run, unique_id)
                self.nodes[node.name] = replace(node, parents=parents, code=code)
                self.resources[node.name] = resource

    def time_column(self, name: str) -> str | None:
        """dbt's `event_time` or `loaded_at_field` for the asset."""
        if (resource := self.resources.get(name)) is None:
            return None
        config = resource.config
        return config.event_time or resource.loaded_at_field or config.loaded_at_field

    def due_hours(self, name: str, time_column: str | None, usual: float) -> float:
        """How long after a period ends its rows are due, by the source's `freshness`.

        That limits the time between loads. It says nothing of how old an event is when it is
        loaded, so for periods of another time than the load's it can only extend what is usual.
        """
        resource = self.resources.get(name)
        if resource is None or (hours := resource.stale_after_hours) is None:
            return usual
        loaded_at = resource.loaded_at_field or resource.config.loaded_at_field or ""
        is_by_load = loaded_at.casefold() == (time_column or "").casefold()
        return hours if is_by_load else max(hours, usual)

    def _is_source(self, name: str) -> bool:
        return bool(self.resources[name].source_name)

    def through_ephemerals(self, name: str) -> set[str]:
        """A model's parents, and those behind its ephemeral ones, which Dagster shows instead."""
        found, pending = set[str](), [name]
        while pending:
            fresh = set(self.nodes[pending.pop()].parents) - found
            found |= fresh
            pending += (p for p in fresh if self.resources[p].config.materialized == "ephemeral")
        return found


def _folder_of(model: AssetNode, resources: Mapping[str, object]) -> Path | None:
    """Of the dbt project that the model is in, if the asset or its resource names that."""
    used = model.assets_def.required_resource_keys if model.is_materializable else ()
    holders = (metadata(model, "dagster_dbt/project"), *map(resources.get, sorted(used)))
    return next((dbt_location_of(each).project_dir for each in holders if is_dbt(each)), None)
