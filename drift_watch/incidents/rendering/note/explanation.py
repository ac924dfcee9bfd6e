"""Where drift began, and why a partition looks wrong, in words."""

from collections.abc import Iterator, Sequence

from drift_watch.core.documents.blocks import Document, Item, Line, Section, Span, sentence
from drift_watch.core.wording import MOST_LISTED, in_prose, listed, moment, quoted, share
from drift_watch.incidents.analysis.cause.explanation import Explanation, Origin
from drift_watch.incidents.analysis.cause.record import Cause, CodeChange, SqlEdit, VolumeStep
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.damage import caveat, damages
from drift_watch.lineage.impact.joins import JoinFault
from drift_watch.lineage.logic import Quote


def explanation_note(asset: str, partition: str, found: Explanation) -> Document:
    """The note that `explain` prints: each drift that reaches a partition, and its cause."""
    sections = [Section(_heading(o), tuple(_of_origin(asset, o))) for o in found.origins]
    if rest := tuple(_the_rest(found)):
        sections.append(Section("What else was looked at", rest))
    summary = "No drift was found that reaches it."
    if found.origins:
        summary = f"Drift reaches it from {in_prose(origin.table for origin in found.origins)}."
        if all(origin.is_held for origin in found.origins):
            summary = f"Its build is held by drift in {in_prose(o.table for o in found.origins)}."
    elif not found.steady:
        summary = "Nothing could be checked."
    return Document(f"{asset}, {partition}", (Span(summary),), tuple(sections))


def _heading(origin: Origin) -> str:
    known = f"Incident {i.id} ({i.state}): " if (i := origin.incident) else ""
    return f"{known}{origin.table}, {origin.partition}"


def _of_origin(asset: str, origin: Origin) -> Iterator[Item]:
    for finding in origin.findings:
        yield Item(sentence(finding.sentence), chart=finding.chart if finding.recent else None)
    if len(origin.path) > 1:
        yield Item((Span(f"Path: {' → '.join(origin.path)}."),))
    if (incident := origin.incident) is None:
        yield from _origin_items(origin.table, origin.has_inputs, origin.cause or Cause(), [])
        return
    yield from cause_items(incident)
    if effect := incident.effects.get(asset):
        yield from (Item(damage.line) for damage in damages(incident, [asset]))
        if effect.not_measured:
            yield Item(
                sentence(f"The effect on it was not measured, because {effect.not_measured}.")
            )
        else:
            yield from [] if effect.changed else [Item((Span("Checked and unchanged.", "good"),))]
            yield Item(caveat(incident, [asset]))


def _the_rest(found: Explanation) -> Iterator[Item]:
    if found.steady:
        yield Item((Span("No drift", "good"), Span(f": {listed(found.steady)}.")))
    reasons: dict[str, list[str]] = {}
    for name, reason in found.not_checked.items():
        reasons.setdefault(reason, []).append(name)
    for reason, names in reasons.items():
        yield Item(
            (Span("Not checked", "strong"), *sentence(f": {listed(names)}, because {reason}."))
        )
    yield from _code_changes(found.code_changes)


def cause_items(incident: Incident) -> Iterator[Item]:
    """The items of an incident's "Where it began"."""
    cause, origin = incident.cause, incident.lineage.get(incident.table)
    if cause is None:
        return
    at_fault, downstream = {step.asset for step in cause.steps}, set[str]()
    for name, asset in incident.lineage.items():  # parents come first
        if any(parent in at_fault or parent in downstream for parent in asset.parents):
            downstream.add(name)
    drifted = (r.asset for r in incident.rechecks if r.comparison.result == "failed")
    later = [name for name in drifted if name in downstream]
    has_inputs = bool(origin and origin.parents)
    yield from _origin_items(incident.table, has_inputs, cause, later)
    if incident.rewrites_history and has_inputs and not (cause.edits or cause.code_changes):
        how = "It was changed outside Dagster, or by logic that cannot be read."
        if cause.not_checked:
            how = "Look first at the inputs that were not checked, and at their sources."
        yield Item((Span(f"No edit is known. {how}"),))


def _origin_items(origin: str, has_inputs: bool, cause: Cause, later: list[str]) -> Iterator[Item]:
    text = ", a source table, so the cause is in the system that sends it."
    if has_inputs:
        steady = f": nothing unusual was found in {in_prose(cause.steady_inputs)}"
        text = f"{steady if cause.steady_inputs else ''}."
    unread = (
        f"Its input {n} was not checked, because {why}." for n, why in cause.not_checked.items()
    )
    unknown = tuple((Span(line, "faint"),) for line in unread)
    yield Item((Span("The drift begins in "), Span(origin, "strong"), Span(text)), unknown[:3])
    for edit in cause.edits:
        yield Item(edit_line(edit), tuple(_edited_lines(edit)))
    yield from _joins(cause.joins, "so the join repeats its rows")
    yield from _joins(cause.lookups, "and may find no match for the new values")
    for step in cause.steps:
        yield Item(step_line(step), tuple(_step_details(step)))
    if later:
        yield Item((Span("Also drifted as a result", "strong"), Span(f": {listed(later)}.")))
    yield from _code_changes(cause.code_changes)
    yield from _other_edits(cause.other_edits)
    if failed := listed(f"{c} on {name}" for name, own in cause.failed_checks.items() for c in own):
        yield Item((Span("Your own checks failed too", "strong"), Span(f": {failed}.")))


def _joins(quotes: dict[str, Quote], effect: str) -> Iterator[Item]:
    for name, quote in list(quotes.items())[:MOST_LISTED]:
        line = (Span(name, "strong"), Span(f" joins on that key, {effect}."))
        yield Item(line, ((Span(f"{quote.place}: ", "faint"), Span(quote.text, "code")),))


def _other_edits(edits: Sequence[SqlEdit | CodeChange]) -> Iterator[Item]:
    if not edits:
        return
    text = (
        f" in {listed(edit.asset for edit in edits)}. Its effect cannot be told apart from this"
        " drift, and the answer not-defect accepts both."
    )
    yield Item((Span("The logic also changed", "strong"), Span(text)))
    for edit in edits[:MOST_LISTED]:
        if isinstance(edit, SqlEdit):
            yield Item(edit_line(edit), tuple(_edited_lines(edit)))
        else:
            yield from _code_changes([edit])


def edit_line(edit: SqlEdit) -> Line:
    """A line that names an edited model, and says what the edit can change."""
    what = "which rows it has" if edit.rows else in_prose(edit.columns)
    text = f" was edited, and built with its new SQL on {moment(edit.at)}. That can change {what}."
    return (Span(edit.asset, "strong"), Span(text))


def _edited_lines(edit: SqlEdit) -> Iterator[Line]:
    for each in edit.lines:
        yield (
            Span(f"{each.file}:{each.line}: ", "faint"),
            Span(f"{each.sign} {each.text}", "code"),
        )


def _code_changes(changes: Sequence[CodeChange]) -> Iterator[Item]:
    for change in changes[:MOST_LISTED]:
        versions = f"from {quoted(change.before[:16])} to {quoted(change.after[:16])}"
        text = f" changed its code version at the same time, {versions}, on {moment(change.at)}."
        yield Item((Span(change.asset, "strong"), *sentence(text)))


def step_line(step: VolumeStep) -> Line:
    """A line that names the step in which rows were lost or gained."""
    have = "has its" if len(step.usual) == 1 else "have their"
    size = share(abs(step.change))
    short, over = f"is {size} short, so the loss", f"has {size} too many rows, so the fault"
    state = short if step.change < 0 else over
    is_in = "may be in" if step.unknown or step.late else "is in"
    inputs = Span(f"{in_prose(step.usual)} {have} usual volume and ")
    return (inputs, Span(step.asset, "strong"), Span(f" {state} {is_in} that step."))


def join_line(fault: JoinFault) -> Line:
    """A line that says how a join drops or multiplies rows."""
    join, size = f"join on {in_prose(map(quoted, fault.keys))}", share(abs(fault.change))
    if fault.change > 0:
        return sentence(f"Its {join} finds several rows in {fault.joined}, and adds {size}.")
    values = f" for {in_prose(map(quoted, fault.values))}" if fault.values else ""
    return sentence(f"Its inner {join} finds no row in {fault.joined}{values}, and drops {size}.")


def _step_details(step: VolumeStep) -> Iterator[Line]:
    yield from map(join_line, step.joins)
    if step.arrival == "on_time":
        yield (Span("No input was late: each was there when it was built.", "faint"),)
    if step.late:
        yield (Span(f"{in_prose(step.late)} arrived only after it was built."),)
    if step.unknown:
        yield (Span(f"The volume of {in_prose(step.unknown)} could not be checked.", "faint"),)
