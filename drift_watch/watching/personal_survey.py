"""List the columns that are treated as personal, for `doctor`."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from drift_watch.periods import ALL_TIME, Period
from drift_watch.profiles.engine import Relation
from drift_watch.profiles.personal.reasons import Reason
from drift_watch.profiles.privacy import Privacy
from drift_watch.profiles.profile import TableProfile
from drift_watch.watching.personal import PersonalColumns
from drift_watch.watching.project import Project, Source, Table
from drift_watch.watching.records import observations_before, state_of

_ROWS_LOOKED_AT = 1000


def personal_columns(project: Project, source: Source) -> Iterator[tuple[str, Reason]]:
    """Each as `table.column`, with its reason. A watched table with no profile yet is sampled."""
    personal = PersonalColumns(project)
    for name in project.graph.upstream_first(project.tables):
        table, privacy = project.tables[name], personal.privacy_of(name)
        with project.store.read() as tx:
            state = state_of(tx, name)
            most = sys.maxsize if state.purged is None else 1  # as the first purge reads them all
            latest = observations_before(tx, name, Period.snapshot(ALL_TIME.end), most)
        profiles = [run.profile for run in latest]
        if table.is_watched and not profiles:
            profiles = _sampled(source, table, privacy)
        found = privacy.personal_in(profiles)
        for column in (*state.personal, *table.sensitive):
            is_listed = column.casefold() in map(str.casefold, found)
            if not is_listed and (reason := personal.reason(name, column)):
                found[column] = reason
        yield from ((f"{name}.{column}", reason) for column, reason in found.items())


def _sampled(source: Source, table: Table, privacy: Privacy) -> list[TableProfile]:
    # A table that cannot be read has a finding of its own.
    with suppress(Exception), source.relation(table) as whole:
        rows = f"(select * from {whole.sql} limit {_ROWS_LOOKED_AT}) as sampled"
        return [Relation(whole.engine, rows, whole.columns).profile_whole(privacy)]
    return []
