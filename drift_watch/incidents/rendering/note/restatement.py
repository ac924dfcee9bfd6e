"""What is to be rebuilt, and how far that has got, in words."""

from collections.abc import Iterator

from drift_watch.core.documents.blocks import Item, Line, Span, sentence
from drift_watch.core.wording import listed, named
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.recovery.plan import obstacles, plan
from drift_watch.incidents.rendering.note.links import Links


def restatement_items(incident: Incident, links: Links) -> Iterator[Item]:
    """What is to be rebuilt, with a link to start that if it can start."""
    if incident.restatement or incident.is_answered("defect"):
        can_start = not obstacles(incident) and not incident.is_restating
        is_due = can_start and any(item.action == "rebuild" for item in plan(incident))
        link = links.restate(incident.id) if is_due else None
        first, *rest = list(_progress_lines(incident)) or [()]
        if first:
            yield Item(first, link=link)
        yield from map(Item, rest)


def _progress_lines(incident: Incident) -> Iterator[Line]:
    if restatement := incident.restatement:
        states = {"running": "is under way", "stopped": "has stopped", "done": "is done"}
        states |= {"done": "has nothing more that it can rebuild"} if plan(incident) else {}
        why = f": {restatement.problem}. Run it again to resume." if restatement.problem else "."
        label = f"The restatement {states[restatement.state]}"
        yield (Span(label, "alarm" if restatement.problem else "strong"), Span(why))
    groups: dict[str, list[str]] = {}
    for item in plan(incident):
        groups.setdefault(item.reason, []).append(item.name)
    if due := groups.pop("", None):
        label = "To rebuild, in this order" if incident.is_origin_fixed else "Then rebuild"
        yield (Span(label, "strong"), Span(f": {listed(due)}."))
    for reason, names in groups.items():
        yield (Span("Not rebuilt", "strong"), Span(f": {listed(names)}, because {reason}."))
    yield from verification_lines(incident)


def plan_lines(incident: Incident) -> Iterator[Line]:
    """For a dry run: each partition that would be rebuilt or left, and any obstacle."""
    items = plan(incident)
    for item in sorted(items, key=lambda item: item.action != "rebuild"):
        if item.action == "rebuild":
            yield (Span("Rebuild ", "good"), Span(item.name))
        else:
            yield (Span("Leave ", "strong"), Span(f"{item.name}: {item.reason}."))
    for warning in dict.fromkeys(item.warning for item in items if item.warning):
        yield (Span("Warning", "alarm"), Span(f": {warning}"))
    if not items:
        held = " Held builds go ahead by themselves when the hold ends." if incident.holding else ""
        yield (Span(f"No built partition is affected.{held}"),)
    elif found := obstacles(incident):
        yield (Span("It cannot start", "alarm"), Span(f": {' '.join(found)}"))


def verification_lines(incident: Incident) -> Iterator[Line]:
    """Lines that say whether the rebuilt partitions look healthy."""
    checks = incident.latest_verifications
    if passed := [named(c.asset, c.partition) for c in checks if c.comparison.result == "passed"]:
        yield (Span("Rebuilt and healthy", "good"), Span(f": {listed(passed)}."))
    for check in [c for c in checks if c.comparison.result in ("failed", "not_checked")][:6]:
        name = named(check.asset, check.partition)
        detail = (check.comparison.detail or "").rstrip(".")
        if check.comparison.result == "failed":
            if check.comparison.edited and incident.state != "settled":
                detail += (
                    ". Undo the edit and rebuild from there, or keep it: restate with --accept"
                )
            elif incident.restatement and incident.state != "settled":
                detail += ". If that is expected, restate with --accept"
            yield (
                Span(f"{name} still looks wrong after its rebuild", "alarm"),
                *sentence(f". {detail}."),
            )
        else:
            label = Span("Rebuilt, but not verified", "strong")
            yield (label, *sentence(f": {name}, because {detail}."))
