"""Where it started, in words."""

from collections.abc import Iterator, Sequence

from drift_watch.core.documents.blocks import Item, Line, Span, sentence
from drift_watch.core.wording import MOST_LISTED, in_prose, listed, moment, quoted, share
from drift_watch.incidents.analysis.cause.record import Cause, CodeChange, VolumeStep
from drift_watch.incidents.incident import Incident
from drift_watch.lineage.impact.joins import JoinFault


def of_incident(incident: Incident) -> Iterator[Item]:
    cause, origin = incident.cause, incident.lineage.get(incident.table)
    if cause is None:
        return
    drifted = (r.asset for r in incident.rechecks if r.comparison.result == "failed")
    first_hit = {step.asset for step in cause.steps}
    below = _below(incident, first_hit)
    victims = [name for name in drifted if name in below]
    yield from cause_items(incident.table, bool(origin and origin.parents), cause, victims)


def cause_items(
    origin: str, has_inputs: bool, cause: Cause, victims: Sequence[str]
) -> Iterator[Item]:
    text = ", which is a source, so it came from outside."
    if has_inputs:
        steady = f": nothing unusual was found in {in_prose(cause.steady_inputs)}"
        text = f"{steady if cause.steady_inputs else ''}."
    unknown = tuple(
        (Span(f"Its input {name} was not checked, as {why}.", "faint"),)
        for name, why in cause.not_checked.items()
    )
    yield Item((Span("The drift begins in "), Span(origin, "strong"), Span(text)), unknown[:3])
    for step in cause.steps:
        yield Item(step_line(step), tuple(_details(step)))
    if victims:
        yield Item((Span("Further victims", "strong"), Span(f": {listed(victims)}.")))
    yield from code_change_items(cause.code_changes)


def code_change_items(changes: Sequence[CodeChange]) -> Iterator[Item]:
    for change in changes[:MOST_LISTED]:
        versions = f"from {quoted(change.before[:16])} to {quoted(change.after[:16])}"
        text = f" changed its code version at the same time, {versions}, on {moment(change.at)}."
        yield Item((Span(change.asset, "strong"), *sentence(text)))


def step_line(step: VolumeStep) -> Line:
    have = "has its" if len(step.usual) == 1 else "have their"
    size = share(abs(step.change))
    state = (
        f"is {size} short, so the loss"
        if step.change < 0
        else f"has {size} too many rows, so the fault"
    )
    is_in = "may be in" if step.unknown or step.late else "is in"
    return (
        Span(f"{in_prose(step.usual)} {have} usual volume and "),
        Span(step.asset, "strong"),
        Span(f" {state} {is_in} that step."),
    )


def join_line(fault: JoinFault) -> Line:
    join, size = f"join on {in_prose(map(quoted, fault.keys))}", share(abs(fault.change))
    if fault.change > 0:
        return sentence(f"Its {join} finds several rows in {fault.joined}, and adds {size}.")
    values = f" for {in_prose(map(quoted, fault.values))}" if fault.values else ""
    return sentence(f"Its inner {join} finds no row in {fault.joined}{values}, and drops {size}.")


def _details(step: VolumeStep) -> Iterator[Line]:
    yield from map(join_line, step.joins)
    if step.arrival == "on_time":
        yield (Span("Everything arrived on time: each input was there when it was built."),)
    if step.late:
        yield (Span(f"{in_prose(step.late)} arrived only after it was built."),)
    if step.unknown:
        yield (Span(f"The volume of {in_prose(step.unknown)} could not be judged.", "faint"),)


def _below(incident: Incident, names: set[str]) -> set[str]:
    below: set[str] = set()
    for name, asset in incident.lineage.items():  # which is in order
        if any(parent in names or parent in below for parent in asset.parents):
            below.add(name)
    return below
