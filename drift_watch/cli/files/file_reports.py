"""What the file commands print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import yaml
from rich.table import Table

from drift_watch.cli.output import console, show_line
from drift_watch.core.documents.blocks import Span, sentence
from drift_watch.core.documents.terminal import print_chart
from drift_watch.core.errors import printable
from drift_watch.core.wording import figure, plural, share
from drift_watch.monitoring.detection.finding import Evaluation, Finding, PeriodProfile
from drift_watch.monitoring.metrics.registry import gravity_of
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.calendar.patterns import Pattern
    from drift_watch.monitoring.meaning.check import ColumnBreach, MeaningReview


def finding_json(finding: Finding) -> dict[str, Any]:
    return finding.as_json() | {"gravity": gravity_of(finding)}


class FileScan(NamedTuple):
    periods: Sequence[PeriodProfile]
    evaluations: Sequence[Evaluation]
    review: "MeaningReview | None"


def scan_json(scan: FileScan, untimed: int, patterns: "Sequence[Pattern] | None") -> dict[str, Any]:
    periods, evaluations, review = scan
    partitions = [
        {
            "partition": each.period.key,
            "status": evaluation.status,
            "rows": each.profile.rows,
            "complete": each.complete,
            "findings": [finding_json(finding) for finding in evaluation.findings],
            "continuing": list(evaluation.continuing),
        }
        for each, evaluation in zip(periods, evaluations, strict=True)
    ]
    suggested = {} if patterns is None else {"patterns": [p.as_config() for p in patterns]}
    for partition, conflicts in zip(partitions, review.conflicts if review else (), strict=False):
        partition["conflicts"] = [conflict.model_dump() for conflict in conflicts]
    result = {"partitions": partitions, "rows_without_time": untimed}
    return result | suggested | _docs_json(review)


def comparison_json(findings: Sequence[Finding], review: "MeaningReview | None") -> dict[str, Any]:
    conflicts = {"conflicts": [c.model_dump() for c in review.conflicts[-1]]} if review else {}
    return {"findings": list(map(finding_json, findings)), **conflicts, **_docs_json(review)}


def _docs_json(review: "MeaningReview | None") -> dict[str, Any]:
    if review is None:
        return {}
    stale = [breach.model_dump(exclude={"proved"}) for breach in review.stale]
    return {"stale": stale, "meaning_not_checked": review.unread}


def print_scan(file: str, grain: str, scan: FileScan, country: str | None) -> None:
    periods, evaluations, review = scan
    if not periods:
        console().print(printable(f"{file} has no rows to evaluate."))
        return
    for number, (each, evaluation) in enumerate(zip(periods, evaluations, strict=True)):
        conflicts = review.conflicts[number] if review else []
        if evaluation.findings or conflicts:
            weekday = f" {each.period.start:%a}" if grain in ("day", "hour") else ""
            show_line(Span(f"{each.period.key}{weekday}", "strong"))
            _print_findings(evaluation.findings, conflicts)
            print()
    _print_stale_docs(review)
    statuses = Counter(evaluation.status for evaluation in evaluations)
    rows = sum(each.profile.rows for each in periods)
    span = plural(len(periods), grain)
    span += f", {periods[0].period.key} to {periods[-1].period.key}"
    show_line(Span(f"{file}: {plural(rows, 'row')} in {span}."))
    drifted = Span(f"{statuses['drift']:,} drifted", "alarm" if statuses["drift"] else "good")
    learning = f"{statuses['learning']:,} had too little history to be evaluated"
    steady = plural(statuses["steady"], "was steady", "were steady")
    show_line(drifted, Span(f", {steady}, and {learning}."))
    if unfinished := sum(not each.complete for each in periods):
        last = grain if unfinished == 1 else plural(unfinished, grain)
        text = f"The last {last} may still get more rows, so some checks were skipped."
        show_line(Span(text, "faint"))
    columns = periods[-1].profile.columns.items()
    if nested := [name for name, c in columns if c.kind == "other" and c.fields is None]:
        show_line(Span(f"Nested values in {', '.join(nested)} were not checked.", "faint"))
    if statuses["drift"] and not country and grain in ("day", "hour"):
        show_line(Span("To allow for public holidays, give --country CODE.", "faint"))


def print_comparison(findings: Sequence[Finding], review: "MeaningReview | None") -> None:
    if not findings:
        console().print("Nothing differs by more than chance.")
    _print_findings(findings, review.conflicts[-1] if review else [])
    _print_stale_docs(review)


def _print_stale_docs(review: "MeaningReview | None") -> None:
    for breach in review.stale if review else ():
        lead = Span(f"The documentation of {breach.column} is stale", "strong")
        show_line(lead, *sentence(f": {breach.in_words}"))
    if review and review.unread:
        text = f"Nothing can be checked in the description of {', '.join(review.unread)}."
        show_line(Span(text, "faint"))


def _print_findings(findings: Sequence[Finding], conflicts: "Sequence[ColumnBreach]") -> None:
    for finding in findings:
        show_line(*sentence(finding.sentence), indent=2)
        if finding.recent:
            print_chart(console(), finding.chart)
    for breach in conflicts:
        verb = "contradicts" if breach.proved else "may contradict"
        lead = Span(f"{breach.column} {verb} its documentation", "alarm")
        show_line(lead, *sentence(f": {breach.in_words}"), indent=2)


def print_patterns(patterns: "Sequence[Pattern]", country: str | None) -> None:

    if not patterns:
        print("# The history shows no pattern in its row counts.")
        return
    config: dict[str, object] = {"country": country} if country else {}
    config["patterns"] = [pattern.as_config() for pattern in patterns]
    text = yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True)
    print("# For drift_watch.yaml. Add `tables` to each if you watch more than this table.")
    print(text, end="")


def print_profile(file: str, profile: TableProfile) -> None:
    table = Table("column", "kind", "nulls", "distinct", "values", box=None)
    for heading in table.columns:
        heading.overflow = "fold"
    for name, column in profile.columns.items():
        nulls = share(column.nulls / profile.rows) if profile.rows else ""
        distinct = f"{'~' * (column.sample is not None)}{column.distinct:,}"
        cells = (name, column.kind, nulls, distinct, _value_summary(column, profile.rows))
        table.add_row(*map(printable, cells))
    about = "about " * (profile.sample is not None)
    duplicates = plural(profile.duplicates, "duplicate")
    title = f"{file}: {plural(profile.rows, 'row')}, {about}{duplicates}"
    console().print(printable(title))
    console().print(table)


def _value_summary(column: ColumnProfile, rows: int) -> str:
    if column.sensitive:
        shapes = ", ".join(list(column.shapes or ())[:3])
        return f"not shown{'; in the format ' if shapes else ''}{shapes}"
    if column.kind == "time" and column.min:
        return f"{column.min} to {column.max}"
    if column.mean is not None:
        numbers = (column.min, column.max, column.mean)
        low, high, mean = (figure("number", float(number or 0)) for number in numbers)
        odd = column.nans + column.infinities
        return f"{low} to {high}, mean {mean}" + (f"; {odd:,} NaN or infinite" if odd else "")
    commonest = list((column.values or {}).items())[:4]
    return ", ".join(f"{value} {share(count / rows)}" for value, count in commonest)
