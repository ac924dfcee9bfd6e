"""A backtest, for a terminal and for Dagster."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any

import yaml

from drift_watch.core.documents.blocks import Document, Grid, Item, Section, Span
from drift_watch.monitoring.detection.bands import BASELINE_DAYS
from drift_watch.monitoring.metrics.daily import MetricKey
from drift_watch.reports.backtests.chart import band_chart
from drift_watch.reports.backtests.scoring import Backtest, Score
from drift_watch.reports.commitments.terms import Commitment


def backtest_sheet(
    result: Backtest[float], table: str, key: MetricKey, commitment: Commitment | None
) -> Document:
    """`commitment` is the tightest on time that a false block would cost."""
    warning, window = result.for_warnings, (result.scorer.last - result.scorer.first).days + 1
    sections = [
        Section("Each k, without and with the annotations", grid=_side_by_side(result, "k"))
    ]
    if not result.scored:
        lead = f"No day has {BASELINE_DAYS} earlier same weekdays yet, so none could be scored."
        return Document(f"Backtest of {table}, {key}", (Span(lead),), ())
    shown = warning or max(result.annotated, key=lambda score: score.setting)
    sections.append(
        Section(f"With the annotations, k = {shown.setting:g}", picture=band_chart(result, shown))
    )
    sections.append(Section("What false alerts cost", tuple(_costs(result, commitment))))
    if warning:
        sections.append(Section("To adopt it", code=config_for(table, {key: result})))
    lead = f"{_window(result)} Days scored: {len(result.scored)} of {window}. {_advice(result)}"
    return Document(f"Backtest of {table}, {key}", (Span(lead),), tuple(sections))


def overview_sheet(table: str, results: Mapping[MetricKey, Backtest[float]]) -> Document:
    rows = []
    for key, result in results.items():
        warning, blocking = result.for_warnings, result.for_blocking
        none = "none fits" if result.scored else "not scored"
        found = (
            (f"{warning.setting:g}", *_cells(warning, result.budget))
            if warning and result.scored
            else (none, "", "")
        )
        rows.append(
            (key.column or "", key.metric, *found, f"{blocking.setting:g}" if blocking else "")
        )
    grid = Grid(("column", "metric", "warn", "alerts", "caught", "block"), rows)
    useful = {key: r for key, r in results.items() if r.for_warnings and r.for_warnings.caught}
    adopting = [Section("To adopt those that catch an incident", code=config_for(table, useful))]
    lead = (Span(_window(next(iter(results.values())))),)
    return Document(
        f"Backtest of {table}", lead, (Section("Each metric", grid=grid), *adopting[: len(useful)])
    )


def detector_sheet(result: Backtest[str], table: str) -> Document:
    sections = [Section("Each sensitivity", grid=_side_by_side(result, "sensitivity"))]
    advice = "None fits the budget."
    if best := result.for_warnings:
        advice = f"Sensitivity {best.setting} catches the most within it."
        sections.append(
            Section("To adopt it", code=_as_config(table, {"sensitivity": best.setting}))
        )
    return Document(
        f"Backtest of the detector on {table}",
        (Span(f"{_window(result)} {advice}"),),
        tuple(sections),
    )


def config_for(table: str, results: Mapping[MetricKey, Backtest[float]]) -> str:
    checks = []
    for key, result in results.items():
        limits = {"warn": result.for_warnings, "block": result.for_blocking}
        named = {"column": key.column} if key.column else {}
        checks.append(
            named | {"metric": key.metric} | {n: s.setting for n, s in limits.items() if s}
        )
    return _as_config(table, {"checks": checks})


def _as_config(table: str, settings: Mapping[str, Any]) -> str:
    return yaml.safe_dump({"tables": {table: settings}}, sort_keys=False, default_flow_style=None)


def _window(result: Backtest[Any]) -> str:
    return (
        f"{result.scorer.first} to {result.scorer.last}, with a budget of {result.budget} alerts."
    )


def _advice(result: Backtest[float]) -> str:
    warning, blocking = result.for_warnings, result.for_blocking
    if warning is None:
        return "No k fits the budget. Annotate the days that you understand, or try a larger k."
    looser = (
        f"and block at k = {blocking.setting:g}."
        if blocking
        else "and try a larger k for blocking."
    )
    blind = "" if warning.incidents else " No incident is annotated, so this shows only the noise."
    if warning.incidents and not warning.caught:
        blind = " It catches no incident, though, so the detector is likely to serve you better."
    return f"Warn at k = {warning.setting:g}, {looser}{blind}"


def _side_by_side(result: Backtest[Any], name: str) -> Grid:
    rows = [
        (
            str(plain.setting).removesuffix(".0"),
            *_cells(plain, result.budget),
            *_cells(annotated, result.budget),
        )
        for plain, annotated in zip(result.plain, result.annotated, strict=True)
    ]
    return Grid((name, "plain: alerts", "caught", "annotated: alerts", "caught"), rows)


def _cells(score: Score[Any], budget: int) -> tuple[str, str]:
    over = ", over budget" if len(score.days) > budget else ""
    return f"{len(score.days)}{over}", f"{score.caught} of {score.incidents}"


def _costs(result: Backtest[float], commitment: Commitment | None) -> Iterator[Item]:
    yield Item(
        (
            Span(
                "A false warning wastes an hour. A false block misses that day's deadline.", "faint"
            ),
        )
    )
    for score in result.annotated:
        count = len(score.false_days)
        text = f": as blocks, its false alerts would cost {count} spare day{'s' * (count != 1)}"
        if commitment and count:
            span = timedelta(commitment.window)
            most = max(
                sum(day <= other < day + span for other in score.false_days)
                for day in score.false_days
            )
            text += f", and {most} in the worst {commitment.window} days."
            text += f" {commitment.table} has {commitment.spare}"
        yield Item((Span(f"k = {score.setting:g}", "strong"), Span(f"{text}.")))
