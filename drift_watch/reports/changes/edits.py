"""Whether a model's own definition differs between the two versions, and in what."""

from itertools import zip_longest

from drift_watch.lineage.sql.edits import is_only_respaced
from drift_watch.lineage.sql.syntax.known import EPHEMERAL
from drift_watch.lineage.versions import UNKNOWN, ModelVersion, table_in
from drift_watch.reports.changes.signing import SignedSide


def has_new_code(name: str, base: SignedSide, head: SignedSide) -> bool:
    """Also if that cannot be told."""
    models = base.models[name], head.models[name]
    old, new = (model.definition for model in models)
    pairs = zip_longest(base.queries(name), head.queries(name), fillvalue="")
    is_same_sql = all(is_only_respaced(*pair, new.dialect) for pair in pairs)
    if old.is_all_sql and new.is_all_sql:
        return not is_same_sql
    parts = ((old.source, new.source), (old.variables, new.variables))
    if any(a != b and None not in (a, b) for a, b in parts):
        return True
    if models[0].parents != models[1].parents and not all(model.is_source for model in models):
        return True
    # Each side may have been compiled for another branch of is_incremental().
    is_same_branch = base.reads_itself(name) == head.reads_itself(name)
    if old.queries and new.queries and new.written and is_same_branch:
        return not is_same_sql or old.written != new.written
    return any(None in pair for pair in parts)


def changed_settings(base: ModelVersion, head: ModelVersion) -> list[str]:
    old, new = base.definition.settings, head.definition.settings
    values = {key: {old.get(key), new.get(key)} for key in old | new}
    return sorted(key for key, both in values.items() if len(both) > 1 and UNKNOWN not in both)


def has_unknown_settings(*versions: ModelVersion) -> bool:
    return any(UNKNOWN in each.definition.settings.values() for each in versions)


def is_renamed(base: ModelVersion, head: ModelVersion) -> bool:
    """Whether its table has another name. dbt's own models follow that by themselves."""
    old, new = table_in(base.table[-1:]), table_in(head.table[-1:])
    is_a_table = not (head.is_source or EPHEMERAL in "".join((*old, *new)))
    return is_a_table and (old != new or base.definition.schema_name != head.definition.schema_name)


def why_not_compared(*versions: ModelVersion) -> str:
    definitions = [each.definition for each in versions]
    if any(each.is_of_dbt and each.definition.file.endswith(".sql") for each in versions):
        if not all(each.queries for each in definitions):
            return "dbt has not compiled both of its versions"
        return "only dbt can render the other branch of its is_incremental()"
    if any(each.source is None for each in definitions):
        return "one of its versions cannot be read"
    return "its code is not SQL, and so its two versions cannot be compared"
