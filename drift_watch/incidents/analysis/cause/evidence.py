"""Evidence of a cause that is not in the data: edits, joins on a broken key, and failed checks."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial

from drift_watch.incidents.analysis.cause.record import Cause, CodeChange, EditedLine, SqlEdit
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.records import accepted, unsettled
from drift_watch.incidents.triage.later_causes import is_about
from drift_watch.incidents.triage.what_if import WhatIf
from drift_watch.lineage.code import Code, Sql
from drift_watch.lineage.literals.masking import masked
from drift_watch.lineage.logic import Quote, Reach
from drift_watch.lineage.sql.edits import changed_lines
from drift_watch.monitoring.compiled_sql import CompiledSql, without_values
from drift_watch.monitoring.privacy.columns import PersonalColumns, recognised_columns
from drift_watch.monitoring.project import ProfileSource, Project
from drift_watch.monitoring.records import build_before, builds_since
from drift_watch.monitoring.revisions.edits import Edit, edits_since

_MOST_LINES, _LONGEST_LINE = 12, 300
_CHECKSUM = re.compile(r"…[0-9a-f]{3}")
_Edits = tuple[SqlEdit | CodeChange, ...]


def with_evidence(
    project: Project, source: ProfileSource, incident: Incident, cause: Cause
) -> Cause:
    """The cause, with what changed in the origin and above it just before the drift."""
    graph, origin = project.graph, incident.table
    above, since = {origin, *graph.ancestors(origin)}, _changed_after(project, incident)
    standing = project.store.fetch(edits_since, project, above, since)
    edits = _with_those_read(project, incident, standing, above, since)
    described = [_described(project, edit) for edit in edits]
    in_code = [each for each in described if isinstance(each, CodeChange)]
    named = {edit.asset for edit in edits}
    in_code += (change for change in cause.code_changes if change.asset not in named)
    path = graph.upstream_first(above.union(incident.trace.affected) & project.tables.keys())
    checks = {name: _failed_checks(project, source, incident, name, since) for name in path}
    in_sql = tuple(each for each in described if isinstance(each, SqlEdit))
    known = incident.cause or cause
    # If the drift outlasts the revert of its edit, a later edit may have taken that one's place.
    is_reverted = bool(known.edits) and not any(isinstance(e.after, CompiledSql) for e in standing)
    on_the_way = tuple(_edits_on_the_way(project, incident, above, since, is_reverted))
    update = {
        "edits": _with_reverted(in_sql, known.edits),
        "other_edits": _with_reverted(on_the_way, known.other_edits),
        "code_changes": tuple(in_code),
        "joins": dict(_joins_on_keys(project, incident, "distinct_share")),
        "lookups": dict(_joins_on_keys(project, incident, "unknown_keys", "entity_key")),
        "failed_checks": {name: failed for name, failed in checks.items() if failed},
    }
    return cause.model_copy(update=update)


def cause_of_a_revision(project: Project, origin: str) -> Cause:
    """Only an input with versions of its own is known not to have been revised."""
    inputs = [project.tables[name] for name in project.graph[origin].parents]
    why = "its earlier versions are not kept"
    return Cause(
        steady_inputs=tuple(table.name for table in inputs if table.shows_revisions),
        not_checked={table.name: why for table in inputs if not table.shows_revisions},
    )


def _with_those_read(
    project: Project, incident: Incident, standing: list[Edit], models: set[str], since: datetime
) -> list[Edit]:
    """With the edits that were in the drifted data, and were undone while its triage waited."""
    edits = list(standing)
    readings = {each.read_at for each in incident.occurrences if each.read_at < incident.opened_at}
    for read_at in sorted(readings):
        unnamed = models - {edit.asset for edit in edits}
        edits += project.store.fetch(edits_since, project, unnamed, since, read_at)
    return edits


def _with_reverted(standing: _Edits, known: _Edits) -> _Edits:
    """An edit that the note has named stays in it, though it has since been undone."""
    models = {edit.asset for edit in standing}
    return (*standing, *(edit for edit in known if edit.asset not in models))


def _changed_after(project: Project, incident: Incident) -> datetime:
    first = min(incident.origin, key=lambda occurrence: occurrence.since)
    build = project.store.fetch(build_before, incident.table, first.since)
    return first.compared_as_of or (build.at if build else first.since)


def _failed_checks(
    project: Project, source: ProfileSource, incident: Incident, name: str, since: datetime
) -> tuple[str, ...]:
    """Not those of the last healthy build, which ran just after it."""
    began = (b.began for b in project.store.fetch(builds_since, [name], since) if b.began > since)
    earliest = min([*began, *(occurrence.since for occurrence in incident.origin)])
    return tuple(source.failed_checks(project.tables[name], earliest))


def _edits_on_the_way(
    project: Project, incident: Incident, above: set[str], since: datetime, with_later: bool
) -> Iterator[SqlEdit | CodeChange]:
    """Those below the origin that came with its drift. Their effects cannot be told from its."""
    drifted = {each.asset for each in incident.downstream if each.asset in project.graph}
    models = drifted.union(*map(project.graph.ancestors, drifted)) - above
    others = [*project.store.fetch(unsettled), *project.store.fetch(accepted)]
    # A table that was read late has the edits from before the origin's last healthy reading too.
    earliest = min([since, *(each.compared_as_of or since for each in incident.downstream)])
    standing = project.store.fetch(edits_since, project, models, earliest)
    for edit in _with_those_read(project, incident, standing, models, earliest):
        is_unclaimed = not any(is_about(other, edit) for other in others)
        is_in_time = edit.at <= incident.opened_at
        if (is_in_time and edit.last_at >= since) or (is_unclaimed and (is_in_time or with_later)):
            yield _described(project, edit)


def _described(project: Project, edit: Edit) -> SqlEdit | CodeChange:
    """With the lines as they were written, or as they were compiled if only those differ."""
    before, after, code = edit.before, edit.after, project.graph[edit.asset].code()
    if not (isinstance(before, CompiledSql) and isinstance(after, CompiledSql)):
        return CodeChange(asset=edit.asset, at=edit.at, before=str(before), after=str(after))
    compared = texts = [before.sql, after.sql]
    file, dialect = after.file.rpartition("compiled/")[2], "duckdb"
    if isinstance(code, Sql):
        dialect = code.dialect
        if code.template and before.template != after.template:
            compared = texts = [before.template, after.template]
            file = code.template.file
        elif not code.template:  # it was stored without its values, which the definitions have
            texts = [_CHECKSUM.sub("…", text) for text in compared]
            texts[1] = code.text if without_values(code) == after.sql else texts[1]
    is_personal = partial(PersonalColumns(project).is_personal_in, edit.asset)
    old, new = (Code(masked(Sql(text, file, dialect), is_personal), file) for text in texts)
    lines = (
        EditedLine(sign=sign, file=file, line=n, text=shown.line(n)[:_LONGEST_LINE])
        for sign, n, _ in changed_lines(*compared)[:_MOST_LINES]
        for shown in [new if sign == "+" else old]
    )
    reach = edit.reach
    return SqlEdit(
        asset=edit.asset, at=edit.at, rows=reach.rows, columns=reach.columns, lines=tuple(lines)
    )


def _joins_on_keys(
    project: Project, incident: Incident, *metrics: str
) -> Iterator[tuple[str, Quote]]:
    own = (f for each in incident.origin if not each.witness for f in each.findings)
    keys = {f.column.casefold() for f in own if f.column and f.metric in metrics}
    if not keys:
        return
    with project.store.read() as tx:
        what_if = WhatIf.as_built(tx, project.graph)
        what_if = what_if.masking(project.tables, recognised_columns(tx, project))
    verdicts = what_if.walk(incident.table, Reach(columns=tuple(sorted(keys)))).verdicts
    for name, model in verdicts.items():
        joins = [quote for quote in model.quotes if quote.use == "join"]
        yield from ((name, quote) for quote in joins[:1])
