"""Compose the note on an incident, one function for each of its sections."""

from collections.abc import Iterator, Sequence

from drift_watch.core.documents.blocks import Document, Item, Line, Span, sections_of, sentence
from drift_watch.core.wording import MOST_LISTED, listed, moment, quoted
from drift_watch.incidents import facts
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.recovery.plan import restates_anyway
from drift_watch.incidents.rendering.note.explanation import cause_items
from drift_watch.incidents.rendering.note.impact import impact_items
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.rendering.note.restatement import restatement_items
from drift_watch.incidents.severity import severity_of
from drift_watch.incidents.triage.walk import FILTERS_OUT
from drift_watch.monitoring.locations import UNNAMED
from drift_watch.monitoring.metrics.metric import segment_in_words
from drift_watch.monitoring.revisions.screening import MANY

_Act = facts.Review | facts.OperatorAction
_MOST_CHARTS = 2
_MOST_QUESTIONS = 3  # to one owner; more are put as one
_REPLIES = {
    "defect": "it is a defect",
    "not_defect": "it is not a defect",
    "one_off": "it is a one-off event",
    "restate": "restate",
    "no_restate": "do not restate",
}


def compose(incident: Incident, links: Links) -> Document:
    """The note on an incident, without the sections that have nothing to say."""
    sections = {
        "What changed": _changes(incident),
        "How wrong the numbers are": impact_items(incident, links),
        "Who must answer": _questions(incident, links),
        "Restatement": restatement_items(incident, links),
        "Where it started": cause_items(incident),
        "Already published": _publications(incident),
        "What is affected": _affected(incident),
        "What is not affected": _unaffected(incident),
        "Answers": _answers(incident),
    }
    return Document(title_of(incident), status_line(incident), sections_of(sections))


def title_of(incident: Incident) -> str:
    """One line that says what drifted, and where."""
    subject = ", ".join([*(["rows"] if incident.reach.rows else []), *incident.columns])
    if incident.rewrites_history:
        return f"Incident {incident.id}: {subject} changed in {incident.table}"
    return f"Incident {incident.id}: {subject} drifted in {incident.table}, {incident.partition}"


def status_line(incident: Incident) -> Line:
    """A line with the incident's state, the next step and the severity."""
    line = (Span(incident.state.capitalize(), "strong"), Span(f". {_next_step(incident)}"))
    if incident.state == "settled":
        return line
    level, reason = severity_of(incident)
    snooze = f" Snoozed until {moment(until)}." if (until := incident.snoozed_until) else ""
    return (*line, Span(f" {level.capitalize()} severity: {reason}.{snooze}", "faint"))


def _next_step(incident: Incident) -> str:
    if incident.is_withdrawn:
        return "Withdrawn: the rows were only late."
    if incident.merged_into:
        return f"It was caused by incident {incident.merged_into}, and was merged into it."
    if incident.is_answered("one_off"):
        return "It was answered as a one-off event."
    if incident.is_answered("not_defect"):
        return "It was answered as not a defect, and is the new baseline."
    if incident.state == "settled":
        return "The rows came late." if incident.was_late else "The data has been fixed."
    steps = []
    if incident.failure:
        steps.append(f"The triage could not finish ({incident.failure}).")
        steps.append("Every asset downstream is assumed exposed.")
    if owners := listed(pending.owner for pending in incident.pending_reviews):
        steps.append(f"An answer is needed from {owners}.")
    elif incident.state == "open":
        steps.append("Nobody needs to answer yet.")
    if incident.holding:
        steps.append(f"Builds are held for {listed(incident.holding)}.")
    origin = incident.lineage.get(incident.table)
    if origin and origin.gone_at and not incident.is_origin_fixed:
        steps.append(
            f"{incident.table} is no longer defined, so a fix cannot be detected."
            " Once you have fixed it and the affected assets, answer one-off."
        )
    elif incident.is_answered("defect") or incident.is_origin_fixed:
        is_fixed = incident.is_origin_fixed
        steps.append("The source is fixed." if is_fixed else f"Fix {incident.table}.")
        built = (each.asset for each in incident.to_rebuild if not each.is_live)
        rebuild = listed(name for name in built if name != incident.table)
        steps += [f"Rebuild {rebuild}."] if rebuild else []
        if is_fixed and (unread := listed(check.asset for check in incident.unverified)):
            steps.append(f"The rebuild of {unread} has not been verified yet.")
        if is_fixed and (running := listed(incident.building)):
            steps.append(f"A build of {running} that began before the fix is still running.")
    return " ".join(steps)


def _changes(incident: Incident) -> Iterator[Item]:
    first, *later = incident.origin
    for number, finding in enumerate(first.findings):
        has_chart = number < _MOST_CHARTS and finding.recent
        seen_in = (Span(f"In {first.witness.asset}, "),) if first.witness else ()
        line = (*seen_in, *sentence(finding.sentence))
        yield Item(line, chart=finding.chart if has_chart else None)
    said = {finding.sentence for finding in first.findings}
    revisions = (f.sentence for each in later for f in each.findings if f.revision)
    yield from (Item(sentence(text)) for text in dict.fromkeys(revisions) if text not in said)
    if len(revised := [each.period.key for each in incident.origin if each.is_revision]) >= MANY:
        yield Item((Span(f"The revised periods are from {revised[0]} to {revised[-1]}."),))
        later = [each for each in later if not each.is_revision]
    if later:
        yield Item((Span(f"The drift is also in {listed(s.period.key for s in later)}."),))
    if first.period.is_snapshot and not first.is_revision:
        text = "The table has no time column, so snapshots are compared. That detects less."
        yield Item((Span(text, "faint"),))
    yield from _conflicts(incident.conflicts)


def _questions(incident: Incident, links: Links) -> Iterator[Item]:
    reports: dict[str, list[str]] = {}
    for pending in incident.pending_reviews:
        if pending.report:
            reports.setdefault(pending.owner, []).append(pending.report)
        else:
            line = (Span(pending.owner, "strong"), Span(": is this a defect?"))
            yield Item(line, link=links.answer(incident.id))
    for owner, names in reports.items():
        for group in [names] if len(names) > _MOST_QUESTIONS else [[name] for name in names]:
            line = (Span(owner, "strong"), Span(f": should {listed(group)} be restated?"))
            yield Item(line, link=links.answer(incident.id, *group))
    if not (incident.pending_reviews or incident.state == "settled" or incident.review_of(None)):
        text = f"Nobody yet, but {incident.platform_owner} may say whether it is a defect."
        yield Item((Span(text),), link=links.answer(incident.id))


def _publications(incident: Incident) -> Iterator[Item]:
    for report in incident.reports:
        own = (each for each in incident.affected_partitions if each.asset == report)
        built = [each for each in own if not each.is_passed_over]
        if not built:
            yield Item((Span(f"{report} has not been published from this data.", "faint"),))
            continue
        partitions = listed(each.partition for each in built if each.partition)
        dates = [each.built_at for each in built if each.built_at]
        when = f"published {moment(min(dates))}" if dates else "possibly published, date unknown"
        since = "" if any(each.is_affected for each in built) else ", and rebuilt since"
        which = f", {partitions}" if partitions else ""
        yield Item((Span(report, "strong"), Span(f"{which}: {when}{since}.")))


def _affected(incident: Incident) -> Iterator[Item]:
    for name in incident.trace.affected:
        model = incident.trace.verdicts[name]
        rechecks = [recheck for recheck in incident.rechecks if recheck.asset == name]
        lasting = [(Span(text, "faint"),) for text in model.after_effects]
        caveat = [(Span(model.caveat),)] if model.caveat else []
        details = [*caveat, *_evidence(model), *lasting, *_rechecks(rechecks)]
        built = [each for each in incident.affected_partitions if each.asset == name]
        if not built:
            details.append((Span("Not built from the drifted data yet.", "faint"),))
        elif incident.gone_at(name):
            details.append((Span("It is no longer defined.", "faint"),))
        elif not any(each.is_affected for each in built):
            details.append((Span("Rebuilt from fixed data.", "good"),))
        yield Item((Span(name, "strong"), Span(f": {_verdict(model)}")), tuple(details))
    quotes = (quote for model in incident.trace.verdicts.values() for quote in model.quotes)
    if incident.sensitive and any("…" in quote.text for quote in quotes):
        text = f"… stands for a value of a personal column: {listed(incident.sensitive)}."
        yield Item((Span(text, "faint"),))
    locations = incident.trace.locations
    if seen := listed(sorted(name for name in locations if name != UNNAMED)):
        yield Item((Span(f"Code locations seen: {seen}.", "faint"),))
    if silent := listed(incident.trace.silent_locations):
        text = f": the sensor of {silent} had stopped, so some dependants may be missing here."
        yield Item((Span("Out of date", "alarm"), Span(text)))
    if unchecked := listed(incident.trace.unchecked):
        yield Item((Span("Not checked", "alarm"), Span(f", as the triage stopped: {unchecked}.")))


def _verdict(model: facts.ModelVerdict) -> str:
    if model.verdict == "assumed":
        return f"assumed exposed, because {model.reason}"
    if model.verdict == "carries":
        return f"carries the drift in {listed(model.reach.columns) or 'columns of unknown names'}"
    uses = listed("reads the affected rows" if q.use == "read" else q.use for q in model.quotes)
    by = ", in a line that a language model found" if any(q.by_model for q in model.quotes) else ""
    return f"exposed ({uses}{by})"


def _evidence(model: facts.ModelVerdict) -> tuple[Line, ...]:
    return tuple((Span(f"{q.place}: ", "faint"), Span(q.text, "code")) for q in model.quotes[:2])


def _rechecks(rechecks: Sequence[facts.Recheck]) -> Iterator[Line]:
    for recheck in rechecks[-3:]:
        label = f"Recheck of {recheck.partition}: " if len(rechecks) > 1 else "Recheck: "
        yield (Span(label), *_comparison(recheck.comparison), *_checks(recheck.checks))
    if len(rechecks) > 3:
        yield (Span(f"{len(rechecks) - 3} earlier rechecks are in the JSON.", "faint"),)


def _comparison(outcome: facts.RecheckOutcome) -> Line:
    detail = outcome.detail or ""
    if outcome.result == "failed":
        return (Span("drifted", "alarm"), Span(". "), *sentence(detail))
    texts = {"passed": "its profile looks normal.", "pending": "under way."}
    return (Span(texts.get(outcome.result, f"not compared, because {detail.rstrip('.')}.")),)


def _checks(checks: dict[str, facts.RecheckOutcome]) -> Iterator[Span]:
    labels = {"failed": "fail", "passed": "pass", "pending": "are still to run"}
    for result in (*labels, "not_checked"):
        alike = {name: outcome for name, outcome in checks.items() if outcome.result == result}
        for detail in dict.fromkeys(outcome.detail for outcome in alike.values()):
            names = listed(name for name, outcome in alike.items() if outcome.detail == detail)
            yield Span(" ")
            if result == "not_checked":
                yield Span(f"Could not rerun {names}: {(detail or '').rstrip('.')}.")
            else:
                text = f"Own checks {labels[result]}: {names}{f' ({detail})' if detail else ''}."
                yield Span(text, "alarm" if result == "failed" else "plain")


def _unaffected(incident: Incident) -> Iterator[Item]:
    trace = incident.trace
    clear = [name for name, model in trace.verdicts.items() if model.verdict == "clear"]
    if clear:
        unreached = listed(trace.unreached)
        behind = f" Also unaffected, further downstream: {unreached}." if unreached else ""
        yield Item((Span("Clear, and not rechecked", "good"), Span(f": {listed(clear)}.{behind}")))
    pairs = (pair for s in incident.origin for pairs in s.moved.values() for pair in pairs)
    moves = listed(f"from {quoted(old)} to {quoted(new)}" for old, new in pairs)
    for name in [name for name in clear if trace.verdicts[name].reason][:MOST_LISTED]:
        model = trace.verdicts[name]
        shown = f"rows only moved {moves}"
        if model.reason == FILTERS_OUT:
            shown = f"all of the drift is where {segment_in_words(incident.findings[0].segment)}"
        why = f": the profiles show that {shown}, and {model.reason}."
        yield Item((Span(name, "strong"), *sentence(why)), _evidence(model))


def _answers(incident: Incident) -> Iterator[Item]:
    acts: list[_Act] = [*incident.reviews, *incident.operator_actions]
    for act in sorted(acts, key=lambda act: act.at):
        yield _review(incident, act) if isinstance(act, facts.Review) else _operator_action(act)


def _review(incident: Incident, review: facts.Review) -> Item:
    reply = f"{_REPLIES[review.reply]} {review.asset or ''}".strip()
    text = f", {moment(review.at)}: {reply}. \u201c{review.reason}\u201d"
    is_declining = review.reply == "no_restate" and review is incident.review_of(review.asset)
    warning = restates_anyway(incident, review.asset or "") if is_declining else None
    details = ((Span("Warning", "alarm"), Span(f": {warning}")),) if warning else ()
    return Item((Span(review.name, "strong"), Span(text)), details)


def _operator_action(action: facts.OperatorAction) -> Item:
    done = {
        "acknowledge": f"acknowledged it for {action.owner}",
        "snooze": f"snoozed it until {moment(action.until or action.at)}",
        "release": "released the builds that it held",
    }
    text = f", {moment(action.at)}: {done[action.action]}."
    return Item((Span(action.name, "strong"), Span(text)))


def _conflicts(conflicts: Sequence[facts.Conflict]) -> Iterator[Item]:
    """Each documented claim that no longer holds, with the figure that breaks it."""
    for conflict in conflicts:
        if conflict.result == "unresolved":
            verb = "may contradict" if conflict.assumed else "contradicts"
            label = Span(f"{conflict.column} {verb} its documentation", "alarm")
            broken = " ".join(b.in_words for b in conflict.breaches) or f"“{conflict.meaning}”"
            outcome = conflict.failure or ("was unsure" if conflict.assumed else "decided this")
            by = [Span(f" The model {conflict.by} {outcome}.", "faint")] if conflict.by else []
            yield Item((label, *sentence(f": {broken}"), *by))
        if stale := " ".join(breach.in_words for breach in conflict.stale):
            label = Span(f"The documentation of {conflict.column} is out of date", "strong")
            yield Item((label, *sentence(f": {stale}")))
        if claims := " ".join(f"“{claim}”" for claim in conflict.unchecked):
            text = f"Not checked, as the profile of {conflict.column} cannot tell: {claims}"
            yield Item((Span(text, "faint"),))
    unread = [c for c in conflicts if not (c.result == "unresolved" or c.is_read or c.unchecked)]
    documented = [conflict for conflict in unread if conflict.meaning]
    for why, columns in (
        ("as there is no documentation", [c for c in unread if not c.meaning]),
        ("as the column is new or gone", [c for c in documented if c.result != "accepted"]),
        ("as no rule can test the documentation", [c for c in unread if c.result == "accepted"]),
    ):
        if names := listed(conflict.column for conflict in columns):
            yield Item((Span(f"Meaning not checked, {why}: {names}.", "faint"),))
