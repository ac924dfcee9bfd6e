"""What a restatement would rebuild, and what it would leave.

The plan is worked out afresh from what is still affected, so it resumes by itself.
"""

from typing import Literal, NamedTuple

from drift_watch.core.periods import ALL_TIME, now
from drift_watch.core.wording import named, period_name
from drift_watch.incidents.facts import AffectedPartition, AssetFacts
from drift_watch.incidents.incident import Incident

PlanAction = Literal[
    "rebuild", "declined", "unanswered", "full_refresh", "snapshot", "elsewhere", "blocked"
]


class PlanItem(NamedTuple):
    affected: AffectedPartition
    action: PlanAction
    reason: str = ""
    warning: str | None = None

    @property
    def name(self) -> str:
        return named(self.affected.asset, self.affected.partition)

    def as_json(self) -> dict[str, object]:
        told = {"action": self.action, "reason": self.reason or None, "warning": self.warning}
        return {"asset": self.affected.asset, "partition": self.affected.partition, **told}


def plan(incident: Incident) -> list[PlanItem]:
    """What to do with each affected partition, in lineage order and then in order of time."""
    if incident.is_harmless:
        return []
    there = (name for name in incident.lineage if not incident.gone_at(name))
    rank = {name: number for number, name in enumerate(there)}
    below = rank.keys() - {incident.table}
    due = [p for p in incident.affected_partitions if p.is_affected and p.asset in below]
    due.sort(key=lambda p: (rank[p.asset], min(w.start for w in p.windows), p.partition or ""))
    stuck: dict[tuple[str, str | None], PlanItem] = {}
    while True:  # a step that builds several assets can make an earlier one wait
        items: list[PlanItem] = []
        for affected in due:
            item = stuck.get((affected.asset, affected.partition)) or _by_itself(incident, affected)
            items.append(_behind(incident, item, items) if item.action == "rebuild" else item)
        if not (alone := _built_with_others(incident, items)):
            return [item for item in items if not item.affected.is_live]
        stuck |= alone


def obstacles(incident: Incident) -> list[str]:
    """The reasons for which a restatement cannot start."""
    found = []
    if incident.is_harmless:
        return ["It needs no fix, so there is nothing to restate."]
    if not incident.is_answered("defect"):
        found.append(f"{incident.platform_owner} has not yet confirmed that it is a defect.")
    if unfixed := [period_name(s.period.key) for s in incident.origin if not s.fixed_at]:
        listed = ", ".join(unfixed[:5]) + (" and more" if len(unfixed) > 5 else "")
        found.append(f"No profile has confirmed yet that {incident.table} is fixed for {listed}.")
    return found


def restates_anyway(incident: Incident, name: str) -> str | None:
    """A warning for an owner who declines, if something will change the figures all the same."""
    asset = incident.lineage.get(name, AssetFacts())
    own = [p for p in incident.affected_partitions if p.asset == name and p.is_affected]
    if not own or asset.kind in ("snapshot", "external"):
        return None
    if asset.kind == "live":
        return f"{name} reads its parents directly, so it changes as soon as they are fixed."
    by = f", by {asset.rebuilt_by}," if asset.rebuilt_by else ""
    if any(affected.partition is None for affected in own):
        if asset.kind == "incremental":
            return f"The next build of {name}{by} will restate the rows that it loads again."
        return f"{name} is rebuilt in full, so its next build{by} will restate it anyway."
    if asset.follows_parents:
        return f"{name} may be restated anyway{by} when its parents are rebuilt."
    is_open = any(now() < window.end < ALL_TIME.end for c in own for window in c.windows)
    if is_open and asset.rebuilt_by:
        return f"The period of {name} is not over, so its next build{by} will restate it anyway."
    return None


def _by_itself(incident: Incident, affected: AffectedPartition) -> PlanItem:
    name, kind = affected.asset, incident.lineage[affected.asset].kind
    if affected.is_live:
        return PlanItem(affected, "rebuild")  # in effect, with its parents
    if incident.is_answered("no_restate", name):
        return PlanItem(
            affected,
            "declined",
            "its owner chose not to restate it",
            restates_anyway(incident, name),
        )
    if kind == "external":
        return PlanItem(affected, "elsewhere", "Dagster does not build it")
    if kind == "snapshot":
        return PlanItem(affected, "snapshot", "a snapshot cannot be rebuilt; fix its rows by hand")
    if kind == "incremental" and affected.partition is None:
        if affected.is_refreshed:
            reason = "it has had a full refresh, but no profile has confirmed the fix"
            return PlanItem(affected, "full_refresh", reason)
        return PlanItem(
            affected, "full_refresh", "it is incremental, and needs a full refresh in a Dagster run"
        )
    is_pending = any(pending.report == name for pending in incident.pending_reviews)
    is_published = name in incident.reports and not affected.is_passed_over
    if is_published and (is_pending or not incident.is_answered("restate", name)):
        owner = incident.reports[name]
        return PlanItem(affected, "unanswered", f"{owner} has not yet said whether to restate it")
    return PlanItem(affected, "rebuild")


def _behind(incident: Incident, item: PlanItem, earlier: list[PlanItem]) -> PlanItem:
    """The item, blocked if it reads a parent that stays affected."""
    affected, asset = item.affected, incident.lineage[item.affected.asset]
    for other in earlier:
        is_read = other.affected.asset in asset.parents and (
            affected.partition is None
            or asset.reads_other_periods
            or any(
                a.overlaps(b.within(())) for a in affected.windows for b in other.affected.windows
            )
        )
        if is_read and other.action != "rebuild":
            reason = f"it reads {other.affected.asset}, which is still affected"
            return PlanItem(affected, "blocked", reason)
    return item


def _built_with_others(
    incident: Incident, items: list[PlanItem]
) -> dict[tuple[str, str | None], PlanItem]:
    rebuilt = (item.affected for item in items if item.action == "rebuild")
    due = {(each.asset, each.partition): each for each in rebuilt}
    stuck = {}
    for (name, partition), affected in due.items():
        others = [o for o in incident.lineage[name].built_with if (o, partition) not in due]
        if others and not affected.is_live:
            also = ", ".join(others[:3])
            reason = f"the same Dagster step would also rebuild {also}; rebuild it by hand"
            stuck[name, partition] = PlanItem(affected, "blocked", reason)
    return stuck
