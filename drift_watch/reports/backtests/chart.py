"""The band of one k, the values, and the alerts."""

from collections.abc import Callable, Sequence
from datetime import date

from drift_watch.core.documents.blocks import Picture
from drift_watch.core.documents.pictures import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
    WIDTH,
    box,
    label,
    legend,
    svg,
)
from drift_watch.core.wording import figure
from drift_watch.monitoring.detection.bands import Band
from drift_watch.reports.backtests.scoring import Backtest, Score

_LEFT, _TOP, _BOTTOM = 56, 8, 190
_ROWS, _MOST_COLUMNS = 11, 90
_MARKS = {
    "incident caught": (RED, "X"),
    "false alert": (AMBER, "!"),
    "incident missed": ("#9b59d0", "?"),
    "expected": (BLUE, "e"),
}


def band_chart(result: Backtest[float], score: Score[float]) -> Picture:
    k, scored = score.setting, result.scored
    ends = [
        end for b in scored for end in (b.value, b.mean - k * b.deviation, b.mean + k * b.deviation)
    ]
    low, high = min(ends), max(ends)

    def height(value: float) -> float:
        return (value / 2 - low / 2) / (high / 2 - low / 2 or 1)

    def mark(day: date) -> str | None:
        annotation = result.scorer.marked.get(day)
        if day in score.days:
            return "false alert" if day in score.false_days else "incident caught"
        kinds = {"expected": "expected", "incident": "incident missed"}
        return kinds[annotation.kind] if annotation else None

    scale = [figure("number", end) for end in (high, low)]
    return Picture(
        _drawn(scored, k, height, mark, scale),
        _typed(scored[-_MOST_COLUMNS:], k, height, mark, scale),
    )


def _drawn(
    scored: Sequence[Band],
    k: float,
    height: Callable[[float], float],
    mark: Callable[[date], str | None],
    scale: list[str],
) -> str:
    first = scored[0].day
    step = (WIDTH - _LEFT - 6) / ((scored[-1].day - first).days + 1)

    def y(value: float) -> float:
        return _BOTTOM - height(value) * (_BOTTOM - _TOP)

    shapes, points, dots = [], [], []
    for band in scored:
        x, top = _LEFT + (band.day - first).days * step, y(band.mean + k * band.deviation)
        shapes.append(
            box(x, top, step, max(y(band.mean - k * band.deviation) - top, 1), GREEN, 0.3)
        )
        points.append(f"{x + step / 2:.1f},{y(band.value):.1f}")
        if name := mark(band.day):
            dots.append(
                f'<circle cx="{x + step / 2:.1f}" cy="{y(band.value):.1f}" r="4"'
                f' fill="{_MARKS[name][0]}"/>'
            )
    return svg(
        _BOTTOM + 44,
        *shapes,
        f'<polyline points="{" ".join(points)}" fill="none" stroke="{GREY}"/>',
        *dots,
        label(_LEFT - 6, _TOP + 6, scale[0], "end"),
        label(_LEFT - 6, _BOTTOM, scale[1], "end"),
        label(_LEFT, _BOTTOM + 18, str(first)),
        label(WIDTH, _BOTTOM + 18, str(scored[-1].day), "end"),
        legend(
            _BOTTOM + 38,
            {f"band, k = {k:g}": GREEN} | {n: c for n, (c, _) in _MARKS.items()},
            _LEFT,
        ),
    )


def _typed(
    scored: Sequence[Band],
    k: float,
    height: Callable[[float], float],
    mark: Callable[[date], str | None],
    scale: list[str],
) -> str:
    def row_of(value: float) -> int:
        return round(height(value) * (_ROWS - 1))

    def sign(band: Band, row: int) -> str:
        if row == row_of(band.value):
            return _MARKS[name][1] if (name := mark(band.day)) else "•"
        low, high = (row_of(band.mean + side * k * band.deviation) for side in (-1, 1))
        return "░" if low <= row <= high else " "

    labels = {_ROWS - 1: scale[0], 0: scale[1]}
    rows = (
        f"{labels.get(row, ''):>8} {''.join(sign(b, row) for b in scored)}"
        for row in reversed(range(_ROWS))
    )
    keys = "  ".join(f"{character} {name}" for name, (_, character) in _MARKS.items())
    return "\n".join([*map(str.rstrip, rows), f"{'':>8} From {scored[0].day}. ░ band  {keys}"])
