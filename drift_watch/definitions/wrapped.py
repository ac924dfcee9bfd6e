"""What every job and sensor of ours needs to know about the definitions that were wrapped."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import dagster as dg
from dagster._core.definitions.assets.graph.asset_graph import AssetNode

from drift_watch.config.loading import LoadedConfig
from drift_watch.watching.project import Project


@dataclass(frozen=True)
class Wrapped:
    definitions: dg.Definitions  # the user's, without ours
    config: LoadedConfig
    project: Project
    nodes: Mapping[str, AssetNode]

    @property
    def database(self) -> Path | None:
        given = self.config.settings.database
        return self.config.path(given) if given else None

    def key(self, name: str) -> dg.AssetKey:
        return self.nodes[name].key

    @property
    def downstream(self) -> list[str]:
        """The assets that drift in a watched table could reach."""
        graph = self.project.graph
        return graph.upstream_first(graph.descendants(*(t.name for t in self.project.watched)))
