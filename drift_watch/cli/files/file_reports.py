"""What the file commands print."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rich.table import Table

from drift_watch.cli.output import console
from drift_watch.core.documents.blocks import Span, sentence
from drift_watch.core.documents.terminal import print_chart, print_line
from drift_watch.core.errors import printable
from drift_watch.core.wording import figure, share
from drift_watch.monitoring.detection.explaining.gravity import gravity_of
from drift_watch.monitoring.detection.finding import Evaluation, Finding, PeriodProfile
from drift_watch.warehouse.profiling.profile import ColumnProfile, TableProfile

if TYPE_CHECKING:
    from drift_watch.monitoring.detection.calendar.patterns import Pattern
    from drift_watch.monitoring.meaning.history import ColumnBreach, MeaningReview


def finding_json(finding: Finding) -> dict[str, Any]:
    return finding.model_dump(mode="json", exclude={"recent"}) | {"gravity": gravity_of(finding)}


def scan_json(
    runs: Sequence[PeriodProfile],
    judgements: Sequence[Evaluation],
    untimed: int,
    patterns: "Sequence[Pattern] | None",
    review: "MeaningReview | None",
) -> dict[str, Any]:
    partitions = [
        {
            "partition": run.period.key,
            "status": judgement.status,
            "rows": run.profile.rows,
            "complete": run.complete,
            "findings": [finding_json(finding) for finding in judgement.findings],
            "continuing": list(judgement.continuing),
        }
        for run, judgement in zip(runs, judgements, strict=True)
    ]
    suggested = (
        {} if patterns is None else {"patterns": [pattern.as_config() for pattern in patterns]}
    )
    for partition, conflicts in zip(partitions, review.conflicts if review else (), strict=False):
        partition["conflicts"] = [conflict.model_dump() for conflict in conflicts]
    return {"partitions": partitions, "rows_without_time": untimed, **suggested, **_docs(review)}


def comparison_json(findings: Sequence[Finding], review: "MeaningReview | None") -> dict[str, Any]:
    conflicts = {"conflicts": [c.model_dump() for c in review.conflicts[-1]]} if review else {}
    return {"findings": list(map(finding_json, findings)), **conflicts, **_docs(review)}


def _docs(review: "MeaningReview | None") -> dict[str, Any]:
    if review is None:
        return {}
    stale = [breach.model_dump(exclude={"proved"}) for breach in review.stale]
    return {"stale": stale, "meaning_not_checked": review.unread}


def print_scan(
    file: str,
    grain: str,
    runs: Sequence[PeriodProfile],
    judgements: Sequence[Evaluation],
    review: "MeaningReview | None",
    *,
    has_country: bool,
) -> None:
    out = console()
    if not runs:
        out.print(printable(f"{file} has no rows to judge."))
        return
    for number, (run, judgement) in enumerate(zip(runs, judgements, strict=True)):
        conflicts = review.conflicts[number] if review else []
        if judgement.findings or conflicts:
            weekday = f" {run.period.start:%a}" if grain in ("day", "hour") else ""
            print_line(out, (Span(f"{run.period.key}{weekday}", "strong"),))
            _print_findings(judgement.findings, conflicts)
            out.print()
    _print_state_of_docs(review)
    statuses = Counter(judgement.status for judgement in judgements)
    rows = sum(run.profile.rows for run in runs)
    span = f"{len(runs):,} {grain}{'s' * (len(runs) > 1)}"
    span += f", {runs[0].period.key} to {runs[-1].period.key}"
    print_line(out, (Span(f"{file}: {rows:,} rows in {span}."),))
    drifted = Span(f"{statuses['drift']:,} drifted", "alarm" if statuses["drift"] else "good")
    learning = f"{statuses['learning']:,} had too little history to be judged"
    print_line(out, (drifted, Span(f", {statuses['steady']:,} were steady, and {learning}.")))
    if unfinished := sum(not run.complete for run in runs):
        print_line(
            out,
            (
                Span(
                    f"The last {unfinished} may get more rows, so are not judged in full.",
                    "faint",
                ),
            ),
        )
    if nested := [name for name, c in runs[-1].profile.columns.items() if c.kind == "other"]:
        print_line(out, (Span(f"What is inside {', '.join(nested)} was not judged.", "faint"),))
    if statuses["drift"] and not has_country and grain in ("day", "hour"):
        print_line(out, (Span("With --country CODE, public holidays are expected.", "faint"),))


def print_comparison(findings: Sequence[Finding], review: "MeaningReview | None") -> None:
    if not findings:
        console().print("Nothing differs by more than chance.")
    _print_findings(findings, review.conflicts[-1] if review else [])
    _print_state_of_docs(review)


def _print_state_of_docs(review: "MeaningReview | None") -> None:
    for breach in review.stale if review else ():
        lead = Span(f"The documentation of {breach.column} is stale", "strong")
        print_line(console(), (lead, *sentence(f": {breach.told}")))
    if review and review.unread:
        text = f"Meaning not checked, for want of a claim to check: {', '.join(review.unread)}."
        print_line(console(), (Span(text, "faint"),))


def _print_findings(findings: Sequence[Finding], conflicts: "Sequence[ColumnBreach]") -> None:
    out = console()
    for finding in findings:
        print_line(out, sentence(finding.sentence), indent=2)
        if finding.recent:
            print_chart(out, finding.chart)
    for breach in conflicts:
        verb = "is" if breach.proved else "may be"
        lead = Span(f"{breach.column} {verb} at odds with its documentation", "alarm")
        print_line(out, (lead, *sentence(f": {breach.told}")), indent=2)


def print_patterns(patterns: "Sequence[Pattern]", country: str | None) -> None:
    import yaml

    if not patterns:
        print("# The history shows no pattern in its row counts.")
        return
    config = {
        **({"country": country} if country else {}),
        "patterns": [p.as_config() for p in patterns],
    }
    print("# For drift_watch.yaml. Add `tables` to each if you watch more than this table.")
    print(
        yaml.safe_dump(config, sort_keys=False, default_flow_style=None, allow_unicode=True), end=""
    )


def print_profile(file: str, profile: TableProfile) -> None:
    table = Table("column", "kind", "nulls", "distinct", "values", box=None)
    for heading in table.columns:
        heading.overflow = "fold"
    for name, column in profile.columns.items():
        nulls = share(column.nulls / profile.rows) if profile.rows else ""
        distinct = f"{'~' * (column.sample is not None)}{column.distinct:,}"
        cells = (name, column.kind, nulls, distinct, _gist(column, profile.rows))
        table.add_row(*map(printable, cells))
    about = "about " * (profile.sample is not None)
    out = console()
    out.print(
        printable(
            f"{file}: {profile.rows:,} rows, {about}{profile.duplicates:,} of them duplicates"
        )
    )
    out.print(table)


def _gist(column: ColumnProfile, rows: int) -> str:
    if column.sensitive:
        shapes = ", ".join(list(column.shapes or ())[:3])
        return f"not shown{'; shaped like ' if shapes else ''}{shapes}"
    if column.kind == "time" and column.min:
        return f"{column.min} to {column.max}"
    if column.mean is not None:
        low, high, mean = (
            figure("number", float(v or 0)) for v in (column.min, column.max, column.mean)
        )
        odd = column.nans + column.infinities
        return f"{low} to {high}, mean {mean}" + (f"; {odd:,} NaN or infinite" if odd else "")
    return ", ".join(
        f"{value} {share(n / rows)}" for value, n in list((column.values or {}).items())[:4]
    )
