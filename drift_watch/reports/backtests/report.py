"""A backtest, for a terminal and for Dagster."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

import yaml

from drift_watch.core.documents.blocks import Document, Grid, Item, Picture, Section, Span
from drift_watch.core.documents.charts import AMBER, GREY, PURPLE, RED, Mark, TimeSeries
from drift_watch.core.wording import figure, plural
from drift_watch.monitoring.detection.bands import BASELINE_DAYS, Band
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.reports.backtests.scoring import Backtest, Score
from drift_watch.reports.commitments.terms import Commitment

_ROWS, _MOST_COLUMNS = 11, 90
_MARKS = {
    "incident caught": (RED, "X"),
    "false alert": (AMBER, "!"),
    "incident missed": (GREY, "?"),
    "expected event": (PURPLE, "e"),
}


def backtest_report(
    result: Backtest[float], table: str, key: MetricKey, commitment: Commitment | None
) -> Document:
    """The report on one metric. `commitment` is the deadline that a false block most endangers."""
    title = f"Backtest of {table}, {key}"
    if not result.scored:
        lead = f"No day could be scored: each needs {BASELINE_DAYS} weeks of history before it."
        return Document(title, (Span(lead),), ())
    shown = result.for_warnings or max(result.annotated, key=lambda score: score.setting)
    chart = BandChart(result, shown).picture()
    sections = [
        Section("Results for each threshold k", grid=_side_by_side(result, "k")),
        Section(f"With the annotations, k = {shown.setting:g}", picture=chart),
        Section("What false alerts cost", tuple(_costs(result, commitment))),
    ]
    if result.for_warnings:
        sections.append(Section("Config to add", code=config_for(table, {key: result})))
    days = (result.scorer.last - result.scorer.first).days + 1
    scored = f"{len(result.scored)} of {plural(days, 'day')} could be scored."
    lead = f"{_window(result)} {scored} {_advice(result)}"
    return Document(title, (Span(lead),), tuple(sections))


def overview_report(table: str, results: Mapping[MetricKey, Backtest[float]]) -> Document:
    """The report on all of a table's metrics, with a row for each."""
    rows = []
    for key, result in results.items():
        found = ["over budget" if result.scored else "not scored", "", ""]
        if result.scored and (warning := result.for_warnings):
            found = [f"{warning.setting:g}", *_cells(warning, result.budget)]
        block = f"{result.for_blocking.setting:g}" if result.for_blocking else ""
        rows.append((key.column or "", key.metric, *found, block))
    grid = Grid(("column", "metric", "warn", "alerts", "caught", "block"), rows)
    useful = {key: r for key, r in results.items() if r.for_warnings and r.for_warnings.caught}
    config = config_for(table, useful)
    adopting = Section("Config for the metrics that catch an incident", code=config)
    sections = (Section("Each metric", grid=grid), *([adopting] if useful else []))
    lead = Span(_window(next(iter(results.values()))))
    return Document(f"Backtest of {table}", (lead,), sections)


def detector_report(result: Backtest[str], table: str) -> Document:
    """The report on the detector, with a row for each sensitivity."""
    sections = [Section("Each sensitivity", grid=_side_by_side(result, "sensitivity"))]
    advice = "No sensitivity stays within the budget."
    if best := result.for_warnings:
        advice = f"Sensitivity {best.setting} catches the most incidents within the budget."
        config = _as_config(table, {"sensitivity": best.setting})
        sections.append(Section("Config to add", code=config))
    lead = Span(f"{_window(result)} {advice}")
    return Document(f"Backtest of the detector on {table}", (lead,), tuple(sections))


def config_for(table: str, results: Mapping[MetricKey, Backtest[float]]) -> str:
    """The YAML that adopts the recommended thresholds."""
    checks = []
    for key, result in results.items():
        limits = {"warn": result.for_warnings, "block": result.for_blocking}
        named = {field: name for field, name in key._asdict().items() if name}
        checks.append(named | {name: score.setting for name, score in limits.items() if score})
    return _as_config(table, {"checks": checks})


def _as_config(table: str, settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump({"tables": {table: settings}}, sort_keys=False, default_flow_style=None)


def _window(result: Backtest[Any]) -> str:
    scorer, budget = result.scorer, plural(result.budget, "alert")
    return f"Replayed {scorer.first} to {scorer.last}, with a budget of {budget}."


def _advice(result: Backtest[float]) -> str:
    warning, blocking = result.for_warnings, result.for_blocking
    if warning is None:
        return "Every k exceeds the budget. Annotate the days you can explain, or try a larger k."
    looser = f"block at k = {blocking.setting:g}" if blocking else "try a larger k for blocking"
    blind = "" if warning.incidents else " No incident is annotated, so all alerts count as false."
    if warning.incidents and not warning.caught:
        blind = " It catches no incident, so the built-in detector is probably a better choice."
    return f"Warn at k = {warning.setting:g}, and {looser}.{blind}"


def _side_by_side(result: Backtest[Any], name: str) -> Grid:
    cells = partial(_cells, budget=result.budget)
    rows = [
        (str(plain.setting).removesuffix(".0"), *cells(plain), *cells(annotated))
        for plain, annotated in zip(result.plain, result.annotated, strict=True)
    ]
    return Grid((name, "no annotations: alerts", "caught", "annotated: alerts", "caught"), rows)


def _cells(score: Score[Any], budget: int) -> tuple[str, str]:
    over = ", over budget" if len(score.days) > budget else ""
    return f"{len(score.days)}{over}", f"{score.caught} of {score.incidents}"


def _costs(result: Backtest[float], commitment: Commitment | None) -> Iterator[Item]:
    note = "A false warning wastes an hour. A false block misses that day's deadline."
    yield Item((Span(note, "faint"),))
    for score in result.annotated:
        count = len(score.false_days)
        text = f": blocking at this threshold would wrongly stop builds on {plural(count, 'day')}"
        if not count:
            text = ": no false alerts"
        if commitment and count:
            span, days = timedelta(commitment.window), score.false_days
            most = max(sum(day <= other < day + span for other in days) for day in days)
            text += f", including {most} in the worst {commitment.window}-day window."
            allowed = plural(commitment.spare, "miss", "misses")
            text += f" The commitment on {commitment.table} allows {allowed}"
        yield Item((Span(f"k = {score.setting:g}", "strong"), Span(f"{text}.")))


class BandChart:
    def __init__(self, result: Backtest[float], score: Score[float]) -> None:
        self._bands, self._annotations, self._score = result.scored, result.scorer.marked, score
        ends = [end for band in self._bands for end in (band.value, *band.limits(score.setting))]
        self._low, self._high = min(ends), max(ends)

    def picture(self) -> Picture:
        times = [datetime.combine(band.day, time()) for band in self._bands]
        low, high = zip(*(band.limits(self._score.setting) for band in self._bands), strict=True)
        marks = [
            Mark(at, kind, value=band.value)
            for at, band in zip(times, self._bands, strict=True)
            if (kind := self._mark(band.day))
        ]
        values = [band.value for band in self._bands]
        series = TimeSeries("The metric", "number", times, values, low, high, marks)
        colours = {kind: colour for kind, (colour, _) in _MARKS.items()}
        return replace(series.picture(colours=colours), text=self._as_text())

    def _height(self, value: float) -> float:
        """From 0 to 1. The halves cannot overflow."""
        return (value / 2 - self._low / 2) / (self._high / 2 - self._low / 2 or 1)

    def _mark(self, day: date) -> str | None:
        if day in self._score.days:
            return "false alert" if day in self._score.false_days else "incident caught"
        kinds = {"expected": "expected event", "incident": "incident missed"}
        return kinds[self._annotations[day].kind] if day in self._annotations else None

    def _as_text(self) -> str:
        bands = self._bands[-_MOST_COLUMNS:]
        labels = {_ROWS - 1: figure("number", self._high), 0: figure("number", self._low)}
        rows = (
            f"{labels.get(row, ''):>8} {''.join(self._character(band, row) for band in bands)}"
            for row in reversed(range(_ROWS))
        )
        keys = "  ".join(f"{character} {name}" for name, (_, character) in _MARKS.items())
        return "\n".join([*map(str.rstrip, rows), f"{'':>8} From {bands[0].day}. ░ band  {keys}"])

    def _character(self, band: Band, row: int) -> str:
        values = (band.value, *band.limits(self._score.setting))
        value, low, high = (round(self._height(v) * (_ROWS - 1)) for v in values)
        if row == value:
            return _MARKS[name][1] if (name := self._mark(band.day)) else "•"
        return "░" if low <= row <= high else " "
