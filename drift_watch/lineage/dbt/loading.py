"""What a model's config does with its result, beside its SQL."""

import re

from drift_watch.lineage.dbt.artifacts import Resource
from drift_watch.lineage.dbt.templates import Templates
from drift_watch.lineage.sql.tables import words_of

_SNAPSHOT_COLUMNS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_CHANGES_ROWS = re.compile(r"\b(delete\s+from|update|merge\s+into|insert\s+into)\b", re.IGNORECASE)


def hooks_of(resource: Resource, templates: Templates) -> list[str]:
    """Those that change the table's rows, each with the text of the macros that it calls."""
    hooks = map(str, (*resource.config.pre_hook, *resource.config.post_hook))
    return list(filter(changes_rows, map(templates.with_macros, hooks)))


def changes_rows(hook: str, *, of_any_table: bool = False) -> bool:
    """A procedure may do anything."""
    is_on_its_table = _CHANGES_ROWS.search(hook) and (of_any_table or "this" in words_of(hook))
    return bool(is_on_its_table or re.search(r"(?i)\bcall\s+(?!statement\b)[\w.]+\(", hook))


def merged_on(resource: Resource, hooks: list[str]) -> tuple[str, ...]:
    config, deciding = resource.config, list(hooks)
    if config.materialized == "snapshot":
        if "all" in config.check_cols:
            return ("*",)
        deciding += [*config.unique_key, config.updated_at, *config.check_cols]
    elif config.materialized == "incremental":
        deciding += [*config.unique_key, *config.incremental_predicates]
        if config.incremental_strategy in ("insert_overwrite", "microbatch"):
            deciding += [str(config.partition_by or ""), config.event_time or ""]
    return tuple(sorted(words_of(" ".join(deciding))))  # each may be an expression


def added_columns(resource: Resource) -> tuple[str, ...]:
    if resource.config.materialized != "snapshot":
        return ()
    renamed = resource.config.snapshot_meta_column_names
    return tuple(str(renamed.get(name) or name).casefold() for name in _SNAPSHOT_COLUMNS)
