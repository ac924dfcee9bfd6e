"""What a dbt project gives under `meta.drift_watch`, and in which of its files.

In the manifest, a node's own `drift_watch` replaces all that it would inherit. So what it inherits
is read from the project's files, where they are at hand.
"""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from drift_watch.lineage.dbt.artifacts import PROJECT_FILE, Resource, read_project_file

KEY = "drift_watch"


class Meta(NamedTuple):
    """One `meta.drift_watch`, not yet validated."""

    file: str
    owner: str  # such as "model orders"
    settings: object
    column: str | None = None


class MetaReader:
    def __init__(self, folder: Path | None) -> None:
        self._read = cache(lambda name: read_project_file(folder / name) if folder else {})

    def of(self, resource: Resource) -> list[Meta]:
        """Each that applies to the resource or one of its columns. A later one outranks."""
        name = ".".join(filter(None, (resource.source_name, resource.name)))
        owner, file = f"{resource.resource_type} {name}", resource.properties_file
        own = [m[KEY] for m in (resource.meta, resource.config.meta) if m.get(KEY) is not None]
        inherited = list(self._inherited(resource)) if own or KEY in resource.source_meta else []
        found = [Meta(place, owner, settings) for place, settings in inherited]
        is_in_code = KEY in resource.raw_code and not self._has_meta(file, resource)
        found += (
            Meta(resource.original_file_path if is_in_code else file, owner, settings)
            for settings in own
            if not inherited or settings != inherited[-1][1]
        )
        for column in resource.columns.values():
            given = (meta.get(KEY) for meta in (column.meta, column.config.get("meta") or {}))
            found += (Meta(file, owner, each, column.name.strip('"`')) for each in given if each)
        return found

    def _inherited(self, resource: Resource) -> Iterator[tuple[str, object]]:
        level = self._read(PROJECT_FILE).get(f"{resource.resource_type}s")
        for part in (*resource.fqn, None):
            if not isinstance(level, dict):
                break
            yield from ((PROJECT_FILE, each) for each in _written_in(level))
            level = level.get(part)
        if resource.source_name:
            file = resource.properties_file
            source = self._entry(file, "sources", resource.source_name)
            yield from ((file, each) for each in _written_in(source.get("config") or {}))
            if resource.source_meta.get(KEY) is not None:
                yield file, resource.source_meta[KEY]

    def _has_meta(self, file: str, resource: Resource) -> bool:
        entry = self._entry(file, f"{resource.resource_type}s", resource.name)
        return any(_written_in(entry)) or any(_written_in(entry.get("config") or {}))

    def _entry(self, file: str, section: str, name: str) -> Mapping[str, Any]:
        entries = self._read(file).get(section) or ()
        return next((e for e in entries if isinstance(e, dict) and e.get("name") == name), {})


def _written_in(config: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Without the values that have Jinja in them, which only the manifest has rendered."""
    for meta in (config.get("meta"), config.get("+meta")):
        if isinstance(meta, dict) and isinstance(settings := meta.get(KEY), dict):
            yield {key: value for key, value in settings.items() if "{{" not in str(value)}
