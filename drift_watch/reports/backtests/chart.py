"""The band of one k, the values, and the alerts."""

from datetime import date

from drift_watch.core.documents import pictures
from drift_watch.core.documents.blocks import Picture
from drift_watch.core.documents.pictures import AMBER, BLUE, GREEN, GREY, RED, WIDTH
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


class BandChart:
    def __init__(self, result: Backtest[float], score: Score[float]) -> None:
        self._bands, self._annotations, self._score = result.scored, result.scorer.marked, score
        ends = [end for band in self._bands for end in (band.value, *band.limits(score.setting))]
        self._low, self._high = min(ends), max(ends)

    def picture(self) -> Picture:
        return Picture(self._as_svg(), self._as_text())

    def _height(self, value: float) -> float:
        """From 0 to 1. The halves cannot overflow."""
        return (value / 2 - self._low / 2) / (self._high / 2 - self._low / 2 or 1)

    def _mark(self, day: date) -> str | None:
        if day in self._score.days:
            return "false alert" if day in self._score.false_days else "incident caught"
        kinds = {"expected": "expected", "incident": "incident missed"}
        return kinds[self._annotations[day].kind] if day in self._annotations else None

    def _as_svg(self) -> str:
        k, first, last = self._score.setting, self._bands[0].day, self._bands[-1].day
        step = (WIDTH - _LEFT - 6) / ((last - first).days + 1)
        boxes, points, dots = [], [], []
        for band in self._bands:
            x, values = _LEFT + (band.day - first).days * step, (band.value, *band.limits(k))
            y, bottom, top = (_BOTTOM - self._height(v) * (_BOTTOM - _TOP) for v in values)
            boxes.append(pictures.box(x, top, step, max(bottom - top, 1), GREEN, 0.3))
            points.append(f"{x + step / 2:.1f},{y:.1f}")
            if name := self._mark(band.day):
                centre = f'cx="{x + step / 2:.1f}" cy="{y:.1f}"'
                dots.append(f'<circle {centre} r="4" fill="{_MARKS[name][0]}"/>')
        colours = {f"band, k = {k:g}": GREEN} | {name: c for name, (c, _) in _MARKS.items()}
        return pictures.svg(
            _BOTTOM + 44,
            *boxes,
            f'<polyline points="{" ".join(points)}" fill="none" stroke="{GREY}"/>',
            *dots,
            pictures.label(_LEFT - 6, _TOP + 6, figure("number", self._high), "end"),
            pictures.label(_LEFT - 6, _BOTTOM, figure("number", self._low), "end"),
            pictures.label(_LEFT, _BOTTOM + 18, str(first)),
            pictures.label(WIDTH, _BOTTOM + 18, str(last), "end"),
            pictures.legend(_BOTTOM + 38, colours, _LEFT),
        )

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
