"""Commitments and corrections, for a terminal and for Dagster."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from drift_watch.core.documents import charts
from drift_watch.core.documents.blocks import Document, Grid, Item, Section, Span
from drift_watch.core.periods import ALL_TIME
from drift_watch.core.wording import MOST_LISTED, listed, moment, plural
from drift_watch.incidents.recovery.corrections import Correction
from drift_watch.incidents.rendering.badges import Badge
from drift_watch.lineage.impact.result import in_words
from drift_watch.reports.commitments.attainment import Attainment

_STATES = {
    "met": "met",
    "no_spare": "met, but one more miss would break it",
    "missed": "missed",
    "not_checked": "not checked",
}
_MARKS = {
    "kept": (charts.GREEN, "■"),
    "missed": (charts.RED, "x"),
    "not checked": (charts.AMBER, "?"),
    "not counted": (charts.GREY, "·"),
}


def commitments_report(results: Sequence[Attainment]) -> Document:
    """The report of how each commitment stands, overall and day by day."""
    if not results:
        lead = Span("No commitments are defined in the config or in a contract.")
        return Document("Commitments", (lead,), ())
    rows, details = [], []
    for result in results:
        table, promise = result.commitment.table, result.commitment.promise
        state = _STATES[result.state]
        rows.append((table, promise, _attained(result), str(result.spare_days), state))
        if result.days:
            heading = f"{table}, {result.commitment.indicator}, from {result.days[0].partition}"
            marks = {day.partition: day.result.replace("_", " ") for day in result.days}
            strip = charts.strip(marks, _MARKS)
            details.append(Section(heading, tuple(_days(result)), picture=strip))
    grid = Grid(("table", "promise", "kept", "spare days", "state"), rows)
    met = sum(result.state in ("met", "no_spare") for result in results)
    lead = Span(f"Met: {met} of {plural(len(results), 'commitment')}.")
    return Document("Commitments", (lead,), (Section("Attainment", grid=grid), *details))


def badge_of(results: Sequence[Attainment]) -> Badge:
    """The check result for a table's commitments, which is that of the worst."""
    worst = min(results, key=lambda r: ["missed", "no_spare", "not_checked", "met"].index(r.state))
    text = f"{_STATES[worst.state].capitalize()}: {worst.commitment.promise}."
    text += f" Kept: {_attained(worst)}."
    if worst.state == "met":
        text += f" Misses still allowed: {worst.spare_days}."
    if missed := worst.those("missed"):
        text += f" Missed: {listed(day.partition for day in missed)}."
        text += f" {missed[-1].partition}: {missed[-1].reason}."
    for day in [day for day in worst.those("kept") if day.reason][-1:]:
        text += f" {day.partition} counts as kept, but {day.reason}."
    results_by_state: dict[str, Literal["failed", "not_checked"]] = {
        "missed": "failed",
        "not_checked": "not_checked",
    }
    return Badge(results_by_state.get(worst.state, "passed"), text)


def corrections_report(corrections: Sequence[Correction], most: int | None = None) -> Document:
    """The report of the published partitions that were restated, or of the latest so many."""
    rows = []
    for c in corrections[-(most or 0) :]:
        how = f"incident {c.incident}" if c.incident else c.how.replace("_", " ")
        size = in_words(c.estimate, (), "was") if c.estimate else ""
        why = f"{c.name}: {c.reason}" if c.name else c.reason
        rows.append((moment(c.at), c.asset, c.partition or _days_of(c), how, size, why))
    months = Counter(sorted(f"{correction.at:%Y-%m}" for correction in corrections))
    grid = Grid(("restated", "table", "partition", "how", "size of the error", "why"), rows)
    chart = charts.bars(dict(list(months.items())[-12:]))
    section = Section("Corrections log", grid=grid, picture=chart)
    lead = f"Published partitions restated: {len(corrections):,}."
    lead = lead if rows else "No published partition has had to be restated."
    return Document("Corrections", (Span(lead),), (section,) if rows else ())


def _days_of(correction: Correction) -> str:
    """Of the rows that were corrected in a table with no partitions."""
    days = sorted(f"{w.start:%F}" for w in correction.windows if w.start > ALL_TIME.start)
    return f"{days[0]} to {days[-1]}" if len(set(days)) > 1 else "".join(days[:1])


def _attained(result: Attainment) -> str:
    kept, counted = len(result.those("kept")), result.counted
    return f"{kept} of {counted} ({kept / counted:.1%})" if counted else "none counted"


def _days(result: Attainment) -> Iterator[Item]:
    missed = result.those("missed")
    for day in missed[-3 * MOST_LISTED :]:
        yield Item((Span(day.partition, "alarm"), Span(f": {day.reason}.")))
    for day in [day for day in result.those("kept") if day.reason][-MOST_LISTED:]:
        yield Item((Span(day.partition, "strong"), Span(f" counts as kept, but {day.reason}.")))
    others: dict[tuple[str, str], list[str]] = {}
    for day in (day for day in result.days if day.result in ("not_counted", "not_checked")):
        others.setdefault((day.result.replace("_", " "), day.reason), []).append(day.partition)
    for (word, reason), keys in others.items():
        which = listed(keys) if len(keys) < 4 else f"{len(keys)} from {keys[0]} to {keys[-1]}"
        yield Item((Span(f"{word.capitalize()}, because {reason.rstrip('.')}: {which}.", "faint"),))
