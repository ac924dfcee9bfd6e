"""What each asset check should report, given the store. "Cannot tell" is never a pass."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Literal

from drift_watch.core.documents.blocks import plain
from drift_watch.core.periods import key_of, now
from drift_watch.core.state import tasks
from drift_watch.core.state.store import Transaction
from drift_watch.core.wording import listed, moment
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.compose import subject_of
from drift_watch.incidents.rendering.note.damage import changed_models, damages
from drift_watch.lineage.graph import reachable
from drift_watch.monitoring.profiling import unreadable
from drift_watch.monitoring.project import Project
from drift_watch.monitoring.records import (
    TABLE_STATES,
    ProfileResult,
    UnreadInput,
    attempts_since,
    builds_over,
    profiles_before,
)
from drift_watch.monitoring.results import why_not_evaluated
from drift_watch.monitoring.revisions.undated import accepted_undated_rows


@dataclass(frozen=True)
class Badge:
    """The result that an asset check should show, and the incidents behind it.

    A pending badge leaves the check as it is, but its text, if it has any, replaces a pass.
    """

    result: Literal["pending", "passed", "failed", "not_checked"]
    text: str = ""
    incidents: tuple[Incident, ...] = ()
    undated_rows: int | None = None  # that are accepted, for a new store to compare with
    is_learning: bool = False  # which is why it is not checked


PENDING_LIMIT = timedelta(hours=1)  # a profile or triage that waits longer shows as not checked
NOT_YET = "Not checked yet: the data has changed, and drift-watch is about to evaluate it."


class Badges:
    """Computes the results of the drift, meaning and exposure checks from one read of the store."""

    def __init__(self, tx: Transaction, project: Project) -> None:
        self.tx = tx
        self._project = project
        self.incidents = records.unsettled(tx)
        self._states = {state.asset: state for state in TABLE_STATES.find(tx)}
        self._unreadable = unreadable(tx)
        waiting = reversed(tasks.find(tx, "profile", "triage"))
        self._waiting_since = {task.asset: task.cause_at for task in waiting}
        self._untriaged = {task.asset for task in tasks.find(tx, "triage")}

    def drift(self, table: str) -> Badge:
        """Fails while the table has an unsettled incident, even if later partitions are healthy."""
        badge, undated = self._drift(table), accepted_undated_rows(self.tx, table)
        if undated and badge.result == "passed":
            text = (
                f"{badge.text} {undated:,} of its rows belong to no period, and were only counted."
            )
            badge = replace(badge, text=text)
        return replace(badge, undated_rows=undated)

    def _drift(self, table: str) -> Badge:
        seen = [
            (incident, occurrence)
            for incident in self.incidents
            for occurrence in incident.occurrences
            if occurrence.asset == table
        ]
        if not seen:
            health = self._health[table]
            reopened = (i for i in self.incidents if i.is_reopened and table in i.trace.affected)
            if health.result == "passed" and (first_reopened := next(reopened, None)):
                why = f"what incident {first_reopened.id} had found here was lost with the store"
                return Badge("not_checked", f"Not checked: {why}.")
            return health
        incident, first = seen[0]
        when = "" if first.period.is_snapshot else f" {first.period.key},"
        text = f"{_title(incident)}{when} {first.findings[0].sentence}"
        if table in incident.reports and table in changed_models(incident):
            text = f"{_title(incident)} {_damage(incident, table)}"
        return _failed(text, [incident for incident, _ in seen])

    def meaning(self, table: str, column: str | None) -> Badge:
        """Fails if the column contradicts its documentation. None means all without an asset."""
        named = self._project.tables[table].columns
        conflicts = [
            (incident, conflict)
            for incident in self.incidents
            for conflict in incident.conflicts
            if incident.table == table
            and (conflict.column == column if column else conflict.column not in named)
        ]
        if unresolved := [(i, c) for i, c in conflicts if c.result == "unresolved"]:
            incident, conflict = unresolved[0]
            verb = "may contradict" if conflict.assumed else "contradicts"
            text = f"{_title(incident)} {conflict.column} {verb} its documentation."
            return _failed(text, [incident for incident, _ in unresolved])
        is_undocumented = column and not self._project.graph[table].meaning_of(column)
        if is_undocumented or any(not c.meaning for _, c in conflicts):
            return Badge("not_checked", "Not checked: the column has no documentation.")
        if any(c.unchecked or not c.is_read for _, c in conflicts):
            return Badge("not_checked", "Not checked: no rule can test its documentation.")
        if self._health[table].result != "passed":
            return self._health[table]
        return Badge("passed", "No drift contradicts the documentation.")

    def exposure(self, asset: str) -> Badge:
        """Fails while drift from an unsettled incident upstream reaches the asset."""
        if reaching := [i for i in self.incidents if asset in i.trace.affected]:
            first = reaching[0]
            text = f"{_title(first)} {_damage(first, asset)} Cause: {subject_of(first)}."
            text += " Its builds are held." if any(asset in i.holding for i in reaching) else ""
            return _failed(text, reaching)
        if stopped := [i for i in self.incidents if asset in i.trace.unchecked]:
            text = f"Not checked: the triage of incident {stopped[0].id} did not get this far."
            return Badge("not_checked", text, tuple(stopped))
        if own := [incident for incident in self.incidents if incident.table == asset]:
            return _failed(f"{_title(own[0])} It began here: {subject_of(own[0])}.", own)
        if asset in self._health and self._is_unread(asset):
            return Badge("not_checked", "Not checked: see its drift check.")
        is_pending = asset in self._health and self._health[asset].result == "pending"
        if is_pending or asset in self._downstream_of["pending"] or asset in self._waiting_since:
            return Badge("pending", NOT_YET if self._takes_in_unread_data(asset) else "")
        if found := next(self._unread_inputs(asset), None):
            partition, unread = found
            what = f"a version of {unread.table} that was replaced before it could be read"
            kept_in, graph = unread.kept_in, self._project.graph
            how = f"Give {kept_in} a full refresh" if kept_in else "Build it again"
            if kept_in and kept_in in graph and graph[kept_in].is_snapshot:
                how = f"Check the rows that the snapshot {kept_in} has kept of it"
            text = f"Not checked: {partition or 'it'} was built from {what}. {how}."
            return Badge("not_checked", text)
        if self._may_be_reading_unread_data(asset):
            return Badge("pending", NOT_YET)
        if asset in self._downstream_of["not_checked"]:
            above = sorted(self._project.graph.ancestors(asset) & self._health.keys())
            names = listed(name for name in above if self._health[name].result == "not_checked")
            return Badge("not_checked", f"Not checked: see the drift check of {names}, upstream.")
        if asset not in self._downstream_of["passed"]:
            return Badge("not_checked", "Not checked: no table upstream is watched.")
        table = self._project.tables.get(asset)
        caveat = (
            ""
            if table and table.shows_revisions
            else " It is not watched, so its own rows are not checked."
        )
        if caveat and table and table.is_tracked:
            caveat = " Its own rows are checked only after its SQL is edited."
        return Badge("passed", f"No open incident upstream affects it.{caveat}")

    def awaits_a_triage_upstream(self, asset: str) -> bool:
        return bool(self._untriaged) and bool(
            self._untriaged & self._project.graph.ancestors(asset)
        )

    def _is_unread(self, table: str) -> bool:
        """Whether its reading has failed or is overdue."""
        state = self._states.get(table)
        is_due = table in self._waiting_since or bool(state and state.building_since)
        return table in self._unreadable or (is_due and self._health[table].result == "not_checked")

    def _takes_in_unread_data(self, asset: str) -> bool:
        """Whether it has changed, or is a view or being built below a table that has."""
        graph, state = self._project.graph, self._states.get(asset)
        is_reading = graph[asset].is_live or (state and state.building_since)
        names = {asset, *(graph.ancestors(asset) if is_reading else ())}
        badges = (self._health[name] for name in names & self._health.keys())
        return any(badge.result == "pending" and badge.text for badge in badges)

    def _may_be_reading_unread_data(self, asset: str) -> bool:
        """Whether a step that is building it may have a version that was replaced unread."""
        if not (since := asset in self._states and self._states[asset].building_since):
            return False
        above = filter(None, map(self._states.get, self._project.graph.ancestors(asset)))
        return any(s.unread_inputs or any(since < b.at for _, b in s.replaced) for s in above)

    def _unread_inputs(self, asset: str) -> Iterator[tuple[str, UnreadInput]]:
        """Its own or, for a view, those of its parents."""
        graph = self._project.graph
        read = reachable([asset], lambda name: graph[name].parents if graph[name].is_live else ())
        for state in filter(None, map(self._states.get, (asset, *sorted(read)))):
            yield from state.unread_inputs.items()

    @cached_property
    def _health(self) -> dict[str, Badge]:
        watched = filter(self._project.is_watched, self._project.tables)
        return {table: self._health_of(table) for table in watched}

    @cached_property
    def _downstream_of(self) -> dict[str, set[str]]:
        return {
            result: self._project.graph.descendants(
                *(name for name, badge in self._health.items() if badge.result == result)
            )
            for result in ("pending", "not_checked", "passed")
        }

    def _health_of(self, table: str) -> Badge:
        """How far the table has been checked, incidents aside."""
        if (watcher := self._project.tables[table].watched_in) in self._project.silent_locations:
            return Badge("not_checked", f"Not checked: the sensor of {watcher} has stopped.")
        if problem := self._unreadable.get(table):
            retry = "Once that is fixed, launch drift_watch_profile or wait for the schedule."
            return Badge("not_checked", f"Not checked: {problem}\n{retry}")
        since, state = self._waiting_since.get(table), self._states.get(table)
        if state and state.building_since:
            text = f"Not checked: a run has been building it since {moment(state.building_since)}."
            is_long = now() - state.building_since > PENDING_LIMIT
            return Badge("not_checked" if is_long else "pending", text)
        if since and now() - since > PENDING_LIMIT:
            text = f"Not checked since {moment(since)}. See the sensor's ticks for why."
            return Badge("not_checked", text)
        if state is None or since:
            read_at = state.read_at if state and table not in self._untriaged else None
            has_changed = not read_at or attempts_since(self.tx, [table], read_at)
            return Badge("pending", NOT_YET if has_changed else "")
        segments = state.segments if self._project.tables[table].dimensions else ()
        latest = [p for s in segments or [()] for p in profiles_before(self.tx, table, now(), 1, s)]
        if not latest:
            return Badge("not_checked", "Not checked: the table has no rows yet.")
        if not latest[0].period.segment:
            return self._of_latest(latest[0])
        latest = [*filter(self._has_begun, latest)] or latest
        return _of_segments([(self._of_latest(each), each) for each in latest])

    def _has_begun(self, latest: ProfileResult) -> bool:
        """A segment that was never built has nothing to learn from, and nothing to be wrong."""
        is_known = latest.profile.rows or latest.is_evaluated
        return bool(is_known or builds_over(self.tx, latest.asset, latest.period.rows_window))

    def _of_latest(self, profile: ProfileResult) -> Badge:
        evaluation, period = profile.evaluation or profile.glance, profile.period
        name = "The latest snapshot" if period.is_snapshot else period.key
        if evaluation is None or evaluation.status == "learning":
            where = f" in {key_of(period.segment)}" if period.segment else ""
            why = why_not_evaluated(self.tx, self._project, profile)
            return Badge("not_checked", f"Learning{where}: {why}.", is_learning=True)
        if evaluation.findings and profile.evaluation is None:
            why = "it was there before watching began, so no incident is opened"
            text = f"Not checked: {name} looks unusual, but {why}."
            return Badge("not_checked", f"{text} {evaluation.findings[0].sentence}")
        if evaluation.findings:
            is_explained = {finding.column for finding in evaluation.findings} <= {
                *profile.explained
            }
            why = (
                "a documented pattern explains that" if is_explained else "its incident is settled"
            )
            return Badge("passed", f"{name} differs from the usual, but {why}.")
        return Badge("passed", f"{name} looks normal{'' if profile.complete else ' so far'}.")


def _of_segments(badges: list[tuple[Badge, ProfileResult]]) -> Badge:
    """The worst of their badges. A day's segments that are still to come are named."""
    latest = [each for _, each in badges]
    for badge, each in sorted(badges, key=lambda pair: pair[0].result == "passed"):
        if badge.result != "passed" or each.findings:
            return badge
    newest = max(latest, key=lambda each: each.period.start).period
    behind = [key_of(p.period.segment) for p in latest if p.period.start < newest.start]
    text = (
        f"The latest {'snapshot' if newest.is_snapshot else 'period'} of each segment looks normal."
    )
    if behind and not newest.is_snapshot:
        text += f" {newest.key} is in, and that period has yet to come for {listed(behind)}."
    return Badge("passed", text)


def _damage(incident: Incident, asset: str) -> str:
    """How wrong the asset is or, with no figure, what is known."""
    model, effect = incident.trace.verdicts.get(asset), incident.effects.get(asset)
    if damage := next(damages(incident, [asset]), None):
        return plain(damage.line)
    if effect and effect.differences:
        return "Its figures were checked, and are unchanged so far."
    if model and (model.verdict == "assumed" or model.rests_on):
        return "It may be wrong: drift-watch cannot read all of the logic that leads to it."
    if model and model.verdict == "carries":
        return f"It has the drifted values, in {listed(model.reach.columns) or 'some columns'}."
    return "Its results depend on the drifted data. How wrong they are is not known."


def _title(incident: Incident) -> str:
    return f"Incident {incident.id} ({incident.state})."


def _failed(text: str, incidents: list[Incident]) -> Badge:
    distinct = tuple({incident.id: incident for incident in incidents}.values())
    others = ", ".join(str(incident.id) for incident in distinct[1:])
    return Badge("failed", f"{text} Also incident {others}." if others else text, distinct)
