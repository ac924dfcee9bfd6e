"""What one dbt command built, and with which SQL, from the folder that it wrote."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from drift_watch.lineage.dbt.artifacts import NO_TEMPLATE

# Fusion gives `warn` to a model that it built with a warning.
_BUILT = ("success", "partial success", "warn")
_BATCH_FILTER = re.compile(
    r"\(select \* from ((?:(?!\(select ).)+?) where (\S+) >= '[^']+' and \2 < '[^']+'\)"
    r"(?: _dbt_et_filter_subq_\w+)?"
)


class CompiledModel(NamedTuple):
    unique_id: str
    sql: str
    file: str
    template: str


def built_in(folder: Path) -> set[str]:
    """The unique ids of the models and snapshots that the command built."""
    results = json.loads((folder / "run_results.json").read_bytes())["results"]
    built = (result["unique_id"] for result in results if result["status"] in _BUILT)
    return {unique_id for unique_id in built if unique_id.startswith(("model.", "snapshot."))}


def compiled_in(folder: Path, built: set[str], project: Path) -> Iterator[CompiledModel]:
    """The SQL of those that were built, and of the ephemeral models that went into them."""
    manifest = json.loads((folder / "manifest.json").read_bytes())
    nodes = with_templates(manifest, project)
    for unique_id in sorted(built & nodes.keys() | _pasted_into(built, nodes)):
        node = nodes[unique_id]
        sql, file = node.get("compiled_code"), node.get("compiled_path")
        if not sql and (written := _compiled_file(folder, node)):
            sql, file = written.read_text("utf-8"), str(written)
        if sql and node["config"].get("incremental_strategy") == "microbatch":
            # The model's own SQL is that of any batch, without the filter that dbt puts on a ref.
            sql = _BATCH_FILTER.sub(r"\1", sql)
        if sql:
            file = file or node["original_file_path"]
            yield CompiledModel(unique_id, sql, file, node.get("raw_code") or "")


def with_templates(manifest: Mapping[str, Any], project: Path | None) -> dict[str, Any]:
    """The nodes. Where Fusion has left a model's template out, it is read from the project."""
    nodes, own = dict(manifest["nodes"]), manifest["metadata"].get("project_name")
    for unique_id, node in nodes.items():
        is_own_model = unique_id.startswith(f"model.{own}.")
        if project and is_own_model and node.get("raw_code") == NO_TEMPLATE:
            with suppress(OSError, UnicodeError):
                template = (project / node["original_file_path"]).read_text("utf-8")
                nodes[unique_id] = node | {"raw_code": template.strip()}
    return nodes


def _pasted_into(readers: set[str], nodes: dict[str, Any]) -> set[str]:
    found, pending = set[str](), [*readers & nodes.keys()]
    while pending:
        for parent in nodes[pending.pop()]["depends_on"].get("nodes") or ():
            config = nodes.get(parent, {}).get("config", {})
            if parent not in found and config.get("materialized") == "ephemeral":
                found.add(parent)
                pending.append(parent)
    return found


def _compiled_file(folder: Path, node: dict[str, Any]) -> Path | None:
    """dbt's manifest lacks the SQL of a microbatch model, and Fusion's that of every model."""
    source, path = Path(node["original_file_path"]), Path(node["path"])
    file = folder / "compiled" / node["package_name"] / source
    files = [file if source.name == path.name else file / path]  # a file may have several snapshots
    if node["config"].get("incremental_strategy") == "microbatch":
        files += file.with_suffix("").glob(f"{file.stem}_[0-9]*.sql")
    # A folder that is used again still has the files of earlier commands.
    return max(filter(Path.is_file, files), key=lambda each: each.stat().st_mtime, default=None)
