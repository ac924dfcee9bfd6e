"""The evidence behind a note: what was published, reached, rechecked, answered and decided."""

from collections.abc import Iterator, Sequence

from drift_watch.core.documents.blocks import (
    Document,
    Grid,
    Item,
    Line,
    Section,
    Span,
    sections_of,
    sentence,
)
from drift_watch.core.wording import MOST_LISTED, in_prose, listed, moment, quoted
from drift_watch.incidents import facts
from drift_watch.incidents.decisions.tree import DecisionRecord
from drift_watch.incidents.incident import Incident
from drift_watch.incidents.rendering.note.answers import answer_items
from drift_watch.incidents.rendering.note.impact import model_items
from drift_watch.incidents.rendering.note.links import Links
from drift_watch.incidents.triage.walk import FILTERS_OUT
from drift_watch.monitoring.locations import UNNAMED
from drift_watch.monitoring.metrics.metric import segment_in_words

_MOST_DECISIONS = 200
_QUESTIONS = {
    "scope": "Is the change unexplained?",
    "evidence": "Can this line change the model?",
    "conflict": "Does it contradict the documentation?",
    "another_round": "Is there more to check?",
    "person": "Has a report gone to its readers?",
}
_USES = {
    "read": "reads the affected rows",
    "join": "joins on the drifted data",
    "filter": "filters on the drifted data",
    "group": "groups by the drifted data",
    "deduplicate": "removes duplicates by the drifted data",
    "rank": "ranks by the drifted data",
    "aggregate": "aggregates the drifted data",
    "expand": "makes rows from the drifted data",
    "load": "loads the drifted data",
    "declared": "is declared to use the drifted data",
    "select": "selects the drifted data",
}


def evidence_sections(incident: Incident, links: Links) -> tuple[Section, ...]:
    """The sections for engineers, without those that have nothing to say."""
    return sections_of(
        {
            "The effect on other models": model_items(incident, links),
            "What was published": _publications(incident),
            "What is affected": _affected(incident),
            "What is not affected": _unaffected(incident),
            "What was not checked": _not_checked(incident),
            "All answers": answer_items(incident),
        }
    )


def decisions_note(incident: int, decisions: Sequence[DecisionRecord]) -> Document:
    """The decisions that were made about an incident, in order."""
    rows = [
        (
            _QUESTIONS[each.decision],
            each.subject,
            each.decider,
            "none" if each.answer is None else str(each.answer),
            f"{each.action} (assumed)" if each.assumed else each.action,
        )
        for each in decisions[:_MOST_DECISIONS]
    ]
    grid = Grid(("question", "about", "decider", "answer", "action"), rows)
    text = (
        "Each action follows from its answer by fixed thresholds."
        f" `drift-watch audit show {incident}` prints what each decider was shown."
    )
    heading = f"The first {len(rows)} decisions" if len(rows) < len(decisions) else "Decisions"
    return Document(f"Incident {incident}", sentence(text), (Section(heading, grid=grid),))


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


def _verdict(model: facts.ModelVerdict) -> str:
    if model.verdict == "assumed":
        return f"assumed exposed, because {model.reason}"
    if model.verdict == "carries":
        return f"carries the drift in {listed(model.reach.columns) or 'columns of unknown names'}"
    uses = in_prose(_USES[q.use] for q in model.quotes)
    by = ", in a line that a language model found" if any(q.by_model for q in model.quotes) else ""
    return f"exposed, because it {uses}{by}" if uses else "exposed"


def _evidence(model: facts.ModelVerdict) -> tuple[Line, ...]:
    return tuple((Span(f"{q.place}: ", "faint"), Span(q.text, "code")) for q in model.quotes[:2])


def _rechecks(rechecks: Sequence[facts.Recheck]) -> Iterator[Line]:
    for recheck in rechecks[-3:]:
        label = f"Recheck of {recheck.partition}: " if len(rechecks) > 1 else "Recheck: "
        yield (Span(label), *_comparison(recheck.comparison), *_checks(recheck.checks))
    if len(rechecks) > 3:
        yield (Span(f"{len(rechecks) - 3} earlier rechecks are listed by --json.", "faint"),)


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
                text = f"Your checks {labels[result]}: {names}{f' ({detail})' if detail else ''}."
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


def _not_checked(incident: Incident) -> Iterator[Item]:
    first = incident.origin[0]
    if first.period.is_snapshot and not first.is_revision:
        text = "The table has no time column, so whole snapshots are compared. That detects less."
        yield Item((Span(text),))
    if len(locations := sorted(set(incident.trace.locations) - {UNNAMED})) > 1:
        yield Item((Span(f"Only these code locations were searched: {listed(locations)}."),))
    for conflict in incident.conflicts:
        if claims := " ".join(f"“{claim}”" for claim in conflict.unchecked):
            yield Item((Span(f"The profile of {conflict.column} cannot tell whether: {claims}"),))
    unread = [
        conflict
        for conflict in incident.conflicts
        if not (conflict.result == "unresolved" or conflict.is_read or conflict.unchecked)
    ]
    documented = [conflict for conflict in unread if conflict.meaning]
    for why, columns in (
        ("there is no documentation", [c for c in unread if not c.meaning]),
        ("the column is new or gone", [c for c in documented if c.result != "accepted"]),
        ("no rule can test the documentation", [c for c in unread if c.result == "accepted"]),
    ):
        if names := listed(conflict.column for conflict in columns):
            yield Item((Span(f"The meaning of {names} was not checked, because {why}."),))
