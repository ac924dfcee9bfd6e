"""What the manifests behind dagster-dbt's assets add to the asset graph."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from drift_watch.lineage.code import DIALECTS
from drift_watch.lineage.dbt.artifacts import BUILT, Manifest, Resource, parse_artifact
from drift_watch.lineage.dbt.project import DbtProject, dialect_of
from drift_watch.lineage.graph import LineageNode
from drift_watch.orchestration.compat import AssetNode
from drift_watch.orchestration.loading.declared import DBT_MANIFEST_KEY, metadata, name_of
from drift_watch.orchestration.reading.warehouse import dbt_location_of
from drift_watch.reports.coverage.kinds import Cover, covers_in
from drift_watch.warehouse.adapters.dbt_profile import DbtLocation
from drift_watch.warehouse.privacy.reasons import marked_in_dbt


class DbtAssets:
    """dbt's nodes by name, with ephemeral models, exposures and metrics, which are no assets."""

    def __init__(self, assets: Mapping[str, AssetNode], dialect: str) -> None:
        self.nodes: dict[str, LineageNode] = {}
        self.resources: dict[str, Resource] = {}
        self.names: dict[str, str] = {}  # by unique id
        self.location: DbtLocation | None = None
        self._manifests: list[Any] = []
        self.personal: dict[str, list[str]] = {}  # the columns that tags or meta mark as personal
        by_manifest = {}
        for asset in assets.values():
            if wrapper := metadata(asset, DBT_MANIFEST_KEY):
                by_manifest[id(wrapper.manifest)] = (asset, wrapper.manifest)  # type: ignore[attr-defined]
        for asset, manifest in by_manifest.values():
            self._add(asset, manifest, assets, dialect)
            self._manifests.append(manifest)

    @cached_property
    def covers(self) -> dict[str, list[Cover]]:
        """What dbt's tests and freshness rules cover, by asset."""
        found: dict[str, list[Cover]] = {}
        for unique_id, cover in chain.from_iterable(map(covers_in, self._manifests)):
            found.setdefault(self.names.get(unique_id, ""), []).append(cover)
        return found

    def _add(
        self, one: AssetNode, document: Any, assets: Mapping[str, AssetNode], dialect: str
    ) -> None:
        translator: Any = metadata(one, "dagster_dbt/dagster_dbt_translator")
        if home := metadata(one, "dagster_dbt/project"):
            self.location = self.location or dbt_location_of(home)
        built = {i: n for i, n in document["nodes"].items() if n["resource_type"] in BUILT}
        manifest = parse_artifact({**document, "nodes": built}, Manifest, "The dbt manifest")
        ids = {name: metadata(asset, "dagster_dbt/unique_id") for name, asset in assets.items()}
        names = {str(unique_id): name for name, unique_id in ids.items() if unique_id in built}
        for unique_id in (built.keys() | manifest.sources.keys()) - names.keys():
            names[unique_id] = name_of(translator.get_asset_spec(document, unique_id, home).key)
        is_known = manifest.metadata.adapter_type in (*DIALECTS, "spark")
        project = DbtProject(manifest, dialect_of(manifest) if is_known else dialect, names=names)
        for unique_id, resource in project.resources.items():
            node = project.node(unique_id)
            self.names[unique_id] = node.name
            described = built.get(unique_id) or document.get("sources", {}).get(unique_id) or {}
            self.personal.setdefault(node.name, []).extend(marked_in_dbt(described))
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

    def through_ephemerals(self, name: str) -> set[str]:
        """A model's parents, and those behind its ephemeral ones, which Dagster shows instead."""
        found, pending = set[str](), [name]
        while pending:
            fresh = set(self.nodes[pending.pop()].parents) - found
            found |= fresh
            pending += (p for p in fresh if self.resources[p].config.materialized == "ephemeral")
        return found
