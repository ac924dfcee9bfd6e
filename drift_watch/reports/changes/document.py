"""A change's outcome for a person: in a terminal, or as one short comment on a pull request."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby

from drift_watch.core.documents.blocks import Document, Item, Line, Span, sections_of, sentence
from drift_watch.core.wording import in_prose, listed, percent_off, plural
from drift_watch.lineage.code import Code, Sql
from drift_watch.lineage.impact.result import Figures, amount
from drift_watch.lineage.literals.masking import masked
from drift_watch.lineage.logic import Quote
from drift_watch.lineage.sql.edits import changed_lines
from drift_watch.reports.changes.contracts import ContractChange
from drift_watch.reports.changes.movers import Mover
from drift_watch.reports.changes.outcome import Outcome
from drift_watch.reports.changes.records import ModelChange
from drift_watch.reports.changes.versions import neutral_queries

_MOST_TOTALS = 3
_LONGEST_LINE = 160
_KINDS = {"patch": "a patch", "additive": "additive", "breaking": "breaking"}


def change_document(outcome: Outcome, *, is_short: bool) -> Document:
    """A short one lists only the first few of everything."""
    most, most_lines = (8, 4) if is_short else (None, 12)
    broken = [name for name, change in outcome.changes.items() if change.breaks]
    listed_above = {*outcome.edited, *outcome.reports, *broken}
    others = [name for name in outcome.changes if name not in listed_above]
    sections = {
        "Fails": [Item((Span(failure),)) for failure in outcome.failures],
        "Breaks": [item for name in broken for item in _breaks(outcome, name)],
        "Contracts": [_contract(name, each) for name, each in outcome.contracts.items()],
        "Reports": [_report(outcome, name) for name in outcome.reports],
        "Edits": [_edit(outcome, name, most_lines) for name in outcome.edited],
        "Also affected": _in_brief(outcome, others) if is_short else _reached(outcome, others),
        "Notes": [*_remarks(outcome)],
    }
    shown = {heading: _first(items, most) for heading, items in sections.items()}
    return Document(_title(outcome), _lead(outcome), sections_of(shown))


def _first(items: Sequence[Item], most: int | None) -> Iterable[Item]:
    if most is None or len(items) <= most + 1:
        return items
    return [*items[:most], Item((Span(f"And {len(items) - most:,} more.", "faint"),))]


def _title(outcome: Outcome) -> str:
    if not outcome.changes:
        return "This change alters no model" + (" that was compared" * bool(outcome.not_compared))
    if broken := sum(change.is_broken for change in outcome.changes.values()):
        return f"This change breaks {plural(broken, 'model')}"
    if outcome.withdrawn:
        return f"This change removes {listed(outcome.withdrawn)}"
    if not outcome.reports:
        return "This change alters no report"
    return f"This change can alter {plural(len(outcome.reports), 'report')}"


def _lead(outcome: Outcome) -> Line:
    graph, edited = outcome.graph, outcome.edited
    if not edited:
        return (Span("No edit can change a result."),)
    below = (graph.descendants(*edited) | outcome.changes.keys()) - edited.keys()
    text = f"It edits {plural(len(edited), 'model')}"
    if not below:
        return (Span(f"{text}, and no other is downstream."),)
    reached = len(below & outcome.changes.keys())
    part = "the" if reached == len(below) else f"{reached or 'none'} of the"
    if len(below) == 1:
        return (Span(f"{text}, and {'can' if reached else 'cannot'} alter the one downstream."),)
    return (Span(f"{text}, and can alter {part} {len(below):,} models downstream."),)


def _name(outcome: Outcome, name: str) -> Line:
    owners = outcome.graph[name].owners if name in outcome.graph else ()
    return (Span(name, "strong"), Span(f" ({', '.join(owners)})" if owners else ""))


def _quoted(quote: Quote) -> Line:
    return (Span(f"{quote.place}: ", "faint"), Span(quote.text[:_LONGEST_LINE], "code"))


def _breaks(outcome: Outcome, name: str) -> Iterator[Item]:
    for each in outcome.changes[name].breaks:
        details = (_quoted(each.quote),) if each.quote else ()
        yield Item((*_name(outcome, name), Span(f" {each}.")), details)


def _contract(name: str, contract: ContractChange) -> Item:
    diff = contract.diff
    text = f": no column of {diff.new.id} {diff.new.version} is added or removed."
    if not (diff.changes or contract.not_checked):
        text = f" keeps its contract, {diff.new.id} {diff.new.version}."
    elif diff.changes:
        text = f": the change to {diff.new.id} is {_KINDS[diff.kind]}. "
        needed = f"version {diff.required_version}"
        if contract.passed:
            text += f"Its new version, {diff.new.version}, is enough."
        elif contract.unkept:
            text += f"If it is intended, update the contract and give it {needed}."
        else:
            text += f"It needs {needed}, and has {diff.new.version}."
    details = [change.reason for change in diff.changes[:5]]
    if contract.not_checked:
        details.append(f"Not all of its rules were checked, because {contract.not_checked}.")
    return Item((Span(name, "strong"), Span(text)), tuple((Span(each),) for each in details))


def _what(change: ModelChange) -> str:
    """Such as "its rows can change, and it gains the column fee"."""
    if change.how in ("added", "removed"):
        return "it is new" if change.how == "added" else "it is removed"
    if change.fails:
        return f"it is not built, as {change.blocked_by} fails" if change.blocked_by else "it fails"
    kinds = {kind: [c for c, own in change.diff.columns.items() if own == kind] for kind in _VERBS}
    if change.diff.rows and change.how == "reached":
        kinds["changed"] = []
    parts = [f"its {in_prose(change.settings)} changed"] if change.settings else []
    parts += ["its rows can change"] * (change.diff.rows and not change.assumed)
    parts += (_VERBS[kind].format(listed(names)) for kind, names in kinds.items() if names)
    parts += ["its columns are in another order"] * change.is_reordered
    parts += ["its table has a new name"] * change.is_renamed
    if change.assumed:
        parts.append(f"anything in it is assumed to change, because {change.assumed}")
    return "; ".join(parts)


_VERBS = {"removed": "it loses {}", "added": "it gains {}", "changed": "{} can change"}


def _report(outcome: Outcome, name: str) -> Item:
    change, models = outcome.changes[name], outcome.figures_for(name)
    text, details = _what(change), [*map(_quoted, change.quotes[:1])]
    if not outcome.has_rows(name) and models:
        text = f"it shows {listed(models)}, which can change"
        text = f"its definition changed, and {text}" if change.settings else text
    for model in models if outcome.impact else ():
        if model != name and model in outcome.reports and not outcome.graph[name].measures:
            continue  # it has an item of its own
        figures, found = _figures(outcome, name, model), (outcome.impact or {})[model]
        movers = [_movers([*own]) for _, own in groupby(found.movers, lambda each: each.by)]
        if model != name:
            details += [(Span(f"{model}: {figures}."),), *movers]
        elif found.difference:
            text, details = figures, [*movers, *details]
        else:
            details.append((Span(f"It was {figures}."),))
    return Item((*_name(outcome, name), Span(f": {text}.")), tuple(details))


def _figures(outcome: Outcome, report: str, model: str) -> str:
    """A clause with its totals."""
    assert outcome.impact, "it was measured"
    found, moves = outcome.impact[model], outcome.moves_of(report, model)
    if found.difference is None:
        return f"not measured, because {found.not_measured}"
    kept = [name for name in moves if name not in found.removed]
    parts = [f"{name or 'rows'} {_moved(moves[name])}" for name in kept[:_MOST_TOTALS]]
    if more := len(kept[_MOST_TOTALS:]):
        parts.append(f"{plural(more, 'more total')} {'moves' if more == 1 else 'move'}")
    parts += (f"{c} is infinite or NaN in {plural(n, 'row')}" for c, n in found.spoilt.items())
    change = outcome.changes[model]
    columns = change.diff.columns
    for kind in ("removed", "added") if change.how != "added" else ():
        names = [column for column in columns if columns[column] == kind]
        parts += [_VERBS[kind].format(listed(names))] * bool(names)
    parts += ["the total of a personal column moves"] * bool(found.withheld_move)
    same = "some values change, but no amount" if found.difference.changed else "nothing changes"
    text = "; ".join(parts) or f"{same} in the present data"
    return (
        f"in its last {plural(found.partitions, 'partition')}, {text}" if found.partitions else text
    )


def _moved(figures: Figures) -> str:
    base, head = figures.repaired, figures.now
    text = f"from {amount(base)} to {amount(head)}"
    if base <= 0 or head <= 0:
        return text
    if head >= 3 * base:
        return f"{text} ({head / base:,.1f} times)"
    return f"{text} ({'up' if head > base else 'down'} {percent_off(head / base)})"


def _movers(movers: Sequence[Mover]) -> Line:
    """A segment's name is set as code, so that it can be no mention or link."""
    first = movers[0]
    where = "over time" if first.is_period else f"by {first.by}"
    spans = [Span(f"Largest changes in {first.measure or 'rows'} {where}: ")]
    for mover in movers:
        label = "null" if mover.value is None else mover.value or "empty"
        moved = _moved(Figures(now=mover.head, repaired=mover.base))
        spans += Span(label, "code"), Span(f" {moved}{'.' if mover is movers[-1] else '; '}")
    return tuple(spans)


def _edit(outcome: Outcome, name: str, most_lines: int) -> Item:
    change = outcome.changes[name]
    lines = [*_edited_lines(outcome, name)] if change.how == "edited" else []
    if more := len(lines[most_lines:]):
        lines[most_lines:] = [(Span(f"And {plural(more, 'more line')}.", "faint"),)]
    return Item((Span(name, "strong"), Span(f": {_what(change)}.")), tuple(lines))


def _edited_lines(outcome: Outcome, name: str) -> Iterator[Line]:
    """As they were written or, if only a macro or a variable differs, as they were compiled."""
    sides, personal = (outcome.reach.base, outcome.reach.head), outcome.personal
    definitions = [side[name].definition for side in sides]
    if not all(each.written for each in definitions):
        return
    compared = texts = [each.written for each in definitions]
    place = definitions[1].file
    if not changed_lines(*compared) and all(each.queries for each in definitions):
        neutral = [neutral_queries(side[name], side) for side in sides]
        branch = 0 if changed_lines(*(each[0] for each in neutral)) else -1
        compared = [each[branch] for each in neutral]
        texts, place = [each.queries[branch] for each in definitions], f"{place} (compiled)"
    is_personal = partial(personal.is_personal_in, name)
    dialect = definitions[1].dialect
    old, new = (Code(masked(Sql(text, place, dialect), is_personal), place) for text in texts)
    for sign, number, _ in changed_lines(*compared):
        text = (new if sign == "+" else old).line(number)[:_LONGEST_LINE]
        yield (Span(f"{place}:{number}: ", "faint"), Span(f"{sign} {text}", "code"))


def _reached(outcome: Outcome, names: Sequence[str]) -> list[Item]:
    items = []
    for name in names:
        change, details = outcome.changes[name], list[Line]()
        if outcome.impact and name in outcome.impact and not outcome.impact[name].because_of:
            text = _figures(outcome, name, name)
            text = f"Measured: {text}" if outcome.impact[name].difference else f"It was {text}"
            details.append((Span(f"{text}."),))
        details += map(_quoted, change.quotes[:1])
        items.append(Item((*_name(outcome, name), Span(f": {_what(change)}.")), tuple(details)))
    return items


def _in_brief(outcome: Outcome, names: Sequence[str]) -> list[Item]:
    assumed = [name for name in names if outcome.changes[name].assumed]
    known = [name for name in names if name not in assumed]
    return [*([Item((Span(f"{listed(known)}."),))] if known else []), *_reached(outcome, assumed)]


def _remarks(outcome: Outcome) -> Iterator[Item]:
    graph, texts = outcome.graph, list[str]()
    if rewritten := outcome.reach.rewritten:
        texts.append(f"The new code of {listed(rewritten)} gives the same results.")
    below = graph.upstream_first(graph.descendants(*outcome.edited) - outcome.changes.keys())
    if reports := [name for name in below if graph[name].is_report]:
        texts.append(f"These reports are downstream, and cannot change: {listed(reports)}.")
    if keeping := [name for name in outcome.affected if graph[name].keeps_history]:
        texts.append(f"Until a full refresh, earlier rows stay as they are in {listed(keeping)}.")
    if outcome.not_compared:
        names = listed(outcome.not_compared)
        texts.append(f"These could not be fully compared, and may change too: {names}.")
    if unmeasured := [name for name, each in (outcome.impact or {}).items() if each.not_measured]:
        texts.append(f"Not measured: {listed(unmeasured)}.")
    if any(change.assumed and change.how == "reached" for change in outcome.changes.values()):
        texts.append("`drift-watch exposure` says how to make an assumed model readable.")
    if outcome.impact is None and outcome.affected:
        texts.append("Nothing was measured. Give `--database FILE` or `--measure` for figures.")
    yield from (Item(sentence(text)) for text in texts)
