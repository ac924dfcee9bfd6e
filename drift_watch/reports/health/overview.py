"""Each watched table's status, and the incidents that are open or were settled lately."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from drift_watch.core.records import Json
from drift_watch.incidents import records
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.badges import Badge, Badges
from drift_watch.incidents.rendering.note.compose import subject_of
from drift_watch.incidents.rendering.note.damage import damage_in_brief
from drift_watch.incidents.severity import severity_of
from drift_watch.monitoring.project import Project

Status = Literal["incident", "affected", "not_checked", "checking", "learning", "healthy"]
# From worst to best.
STATUSES: dict[Status, str] = {
    "incident": "Incident",
    "affected": "Affected",
    "not_checked": "Not checked",
    "checking": "Being checked",
    "learning": "Learning",
    "healthy": "Healthy",
}


class TableHealth(NamedTuple):
    name: str
    status: Status
    detail: str
    owners: tuple[str, ...]
    incidents: tuple[int, ...]  # that are not settled


@dataclass(frozen=True)
class Overview:
    tables: Sequence[TableHealth]  # the worst first
    unsettled: Sequence[Incident]  # the gravest first
    settled: Sequence[Incident]  # the latest first

    @property
    def counts(self) -> dict[Status, int]:
        return {status: sum(t.status == status for t in self.tables) for status in STATUSES}


def overview_of(badges: Badges, project: Project, tables: Sequence[str]) -> Overview:
    """Of those watched tables, and of the incidents that concern them or no other location."""

    def is_shown(incident: Incident) -> bool:
        reached = {incident.table, *incident.trace.affected}
        is_elsewhere = project.is_watched(incident.table) and reached.isdisjoint(tables)
        return not is_elsewhere

    unsettled = [incident for incident in badges.incidents if is_shown(incident)]
    latest = filter(is_shown, records.latest(badges.tx))
    settled = [each for each in latest if each.state == "settled" and not each.merged_into]
    health = (_health(badges, project, name) for name in tables)
    return Overview(
        sorted(health, key=lambda table: (list(STATUSES).index(table.status), table.name)),
        sorted(unsettled, key=lambda each: (severity_of(each).level != "high", -each.id)),
        sorted(settled, key=lambda each: each.settled_at or each.opened_at, reverse=True),
    )


def _health(badges: Badges, project: Project, name: str) -> TableHealth:
    badge = badges.drift(name)
    if badge.result != "failed" and any(name in i.trace.affected for i in badges.incidents):
        badge = badges.exposure(name)
    elif badge.result == "passed" and badges.awaits_a_triage_upstream(name):
        badge = Badge("pending", "A table upstream has drifted, and that is being traced.")
    statuses: dict[str, Status] = {
        "failed": "incident" if any(i.table == name for i in badge.incidents) else "affected",
        "pending": "checking",
        "passed": "healthy",
    }
    status = "learning" if badge.is_learning else statuses.get(badge.result, "not_checked")
    detail = badge.text or "It is waiting to be read again."
    incidents = tuple(incident.id for incident in badge.incidents)
    return TableHealth(name, status, detail, project.owners_of(name), incidents)


def waiting_for(incident: Incident) -> list[str]:
    return list(dict.fromkeys(pending.owner for pending in incident.pending_reviews))


def time_to_detect(incident: Incident) -> timedelta:
    """From the earliest moment at which the table can have had the drift."""
    return max(incident.opened_at - min(each.since for each in incident.origin), timedelta())


def time_to_settle(incident: Incident) -> timedelta | None:
    return settled - incident.opened_at if (settled := incident.settled_at) else None


def incident_in_brief(incident: Incident) -> Json:
    """The incident as `status --json` prints it."""
    to_settle = time_to_settle(incident)
    return {
        "id": incident.id,
        "title": subject_of(incident),
        "table": incident.table,
        "state": incident.state,
        "severity": severity_of(incident).level,
        "damage": damage_in_brief(incident),
        "waiting_for": waiting_for(incident),
        "opened_at": in_iso(incident.opened_at),
        "settled_at": in_iso(incident.settled_at),
        "seconds_to_detect": round(time_to_detect(incident).total_seconds()),
        "seconds_to_settle": None if to_settle is None else round(to_settle.total_seconds()),
    }


def in_iso(at: datetime | None) -> str | None:
    return at.isoformat(timespec="seconds") if at else None
