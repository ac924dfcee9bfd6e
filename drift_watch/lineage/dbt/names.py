"""What dbt's resources are called: by people, and in SQL."""

from collections import Counter
from collections.abc import Mapping

from drift_watch.lineage.dbt.artifacts import Resource
from drift_watch.lineage.sql.syntax.known import EPHEMERAL

BUILT = ("model", "seed", "snapshot")


def names_of(resources: Mapping[str, Resource]) -> dict[str, str]:
    """The shortest name that is its alone. A model has first claim to its own."""
    candidates = {}
    for unique_id, resource in resources.items():
        short = resource.name + (f"_v{resource.version}" if resource.version else "")
        kind = resource.source_name or resource.resource_type
        prefix = resource.package_name if resource.resource_type in BUILT else kind
        candidates[unique_id] = [short, f"{prefix}.{short}", unique_id]
    counts = Counter(name.casefold() for names in candidates.values() for name in names)
    built = Counter(
        names[0].casefold()
        for i, names in candidates.items()
        if resources[i].resource_type in BUILT
    )
    return {
        unique_id: names[0]
        if resources[unique_id].resource_type in BUILT and built[names[0].casefold()] == 1
        else next((name for name in names if counts[name.casefold()] == 1), unique_id)
        for unique_id, names in candidates.items()
    }


def aliases_of(resource: Resource) -> tuple[str, ...]:
    names = [f"{resource.source_name}.{resource.name}"] if resource.source_name else []
    if resource.version:
        names.append(f"{resource.name}.v{resource.version}")
        names += [resource.name] if resource.version == resource.latest_version else []
    return tuple(names)


def table_of(resource: Resource) -> tuple[str, ...]:
    identifier = resource.identifier or resource.name
    if resource.config.materialized == "ephemeral":
        return (f"{EPHEMERAL}{identifier}",)
    return tuple(filter(None, (resource.database, resource.schema_name, identifier)))
