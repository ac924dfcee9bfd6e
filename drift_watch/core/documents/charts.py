"""Charts, as Vega-Lite specifications. They are drawn here as SVG, or in the reader's browser."""

import json
import math
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import NamedTuple

from drift_watch.core.documents.blocks import Picture
from drift_watch.core.errors import printable
from drift_watch.core.records import Json
from drift_watch.core.wording import Unit

# Legible on light and dark backgrounds.
GREY, RED, GREEN, AMBER, BLUE = "#7d8499", "#e5484d", "#30a46c", "#e09112", "#4f7ce8"
PURPLE = "#9b59d0"
WIDE, NARROW = 680, 360  # pixels, in Dagster and on a page that a phone may show
_SMALL = 440  # for both
INCIDENT, ANNOTATION = "Incident", "Annotation"
MARKS = {INCIDENT: RED, ANNOTATION: PURPLE}

_TEXT = {"labelColor": GREY, "titleColor": GREY, "labelFontSize": 11}
_LINES = {"gridColor": GREY, "gridOpacity": 0.2, "domainColor": GREY, "tickColor": GREY}
_STYLE = {
    "background": "transparent",
    "autosize": {"type": "fit-x", "contains": "padding"},
    "config": {
        "font": "sans-serif",
        "view": {"stroke": None},
        "axis": _TEXT | _LINES | {"title": None},
        "legend": _TEXT | {"orient": "bottom", "title": None, "offset": 6, "columnPadding": 5},
    },
}
_FORMATS: dict[Unit, str] = {"count": ",.0f", "share": ".2~%", "number": ",.6~r", "hours": ",.1f"}


class Mark(NamedTuple):
    """Something that happened in one period."""

    at: datetime
    kind: str  # as the legend names it
    note: str = ""
    value: float | None = None  # the figure at the time, if it has changed since


@dataclass(frozen=True)
class TimeSeries:
    """One figure in each period, beside its expected range. None is for what is not known."""

    title: str
    unit: Unit
    times: Sequence[datetime]
    observed: Sequence[float | None]
    low: Sequence[float | None]
    high: Sequence[float | None]
    marks: Sequence[Mark] = ()

    def expects(self, position: int, value: float) -> bool:
        low, high = self.low[position], self.high[position]
        return low is not None and high is not None and low <= value <= high

    def datasets(self) -> Json:
        """What fills in its `spec`, with no more digits than a reader can use."""
        values = [v for v in (*self.observed, *(m.value for m in self.marks)) if v is not None]
        # A holiday's range is many times wider, and would flatten all the rest.
        lows, highs = (sorted(v for v in each if v is not None) for each in (self.low, self.high))
        bottom = min([*values, *lows[len(lows) // 5 :][:1]], default=0)
        top = max([*values, *highs[4 * len(highs) // 5 :][:1]], default=0)
        span = (top - bottom) or abs(top) or 1
        digits = 0 if self.unit == "count" else max(2 - math.floor(math.log10(span)), 0)

        def short(value: float | None) -> float | None:
            return value and round(value, digits or None)

        columns = {"y": self.observed, "low": self.low, "high": self.high}
        periods = {name: list(map(short, figures)) for name, figures in columns.items()}
        ends = {"bottom": short(bottom), "top": short(top)}
        marks = [
            {"t": _clock(m.at), "kind": m.kind, "note": printable(m.note), "y": short(m.value)}
            for m in self.marks
        ]
        return {"periods": [{"t": [*map(_clock, self.times)], **periods, **ends}], "marks": marks}

    def spec(self, colours: Mapping[str, str] = MARKS) -> Json:
        """The chart without its data, which many series have in common."""
        kinds = {mark.kind for mark in self.marks}
        return _history(self.unit, {kind: colours[kind] for kind in colours if kind in kinds})

    def picture(self, width: int = WIDE, colours: Mapping[str, str] = MARKS) -> Picture:
        spec = self.spec(colours) | {"datasets": self.datasets(), "width": width}
        return Picture(spec, description=f"{self.title} in each period, with its expected range")


def _history(unit: Unit, marks: Mapping[str, str]) -> Json:
    """A line within a band, with some periods marked. It takes a series' `datasets`."""
    colours = {"Observed": BLUE, "Expected": GREEN, **marks}
    palette = {"domain": list(colours), "range": list(colours.values())}
    kind = {"field": "kind", "scale": palette}
    axis = {"tickCount": 4, "format": ",~r" if unit == "count" else _FORMATS[unit]}
    axis |= {"tickMinStep": 1} if unit == "count" else {}
    scale = {"zero": unit in ("count", "share")}
    y = {"field": "y", "type": "quantitative", "scale": scale, "axis": axis}
    when = {"field": "when", "title": "Period"}
    names = {"y": "Observed", "low": "Expected at least", "high": "Expected at most"}
    figures = [{"field": f, "title": name, "format": _FORMATS[unit]} for f, name in names.items()]
    dated = {
        "calculate": "replace(utcFormat(datum.t, '%Y-%m-%d %H:%M'), ' 00:00', '')",
        "as": "when",
    }
    cut = "isValid(datum.{0}) ? clamp(datum.{0}, datum.bottom, datum.top) : null"
    marked = {"data": {"name": "marks"}, "transform": [dated]}
    dates = {"format": {"year": "%b %Y", "month": "%b %Y", "week": "%-d %b", "date": "%-d %b"}}
    return _STYLE | {
        "height": 130,
        "data": {"name": "periods"},
        "transform": [
            {"flatten": ["t", "y", "low", "high"]},
            {"calculate": cut.format("low"), "as": "from"},
            {"calculate": cut.format("high"), "as": "to"},
            dated,
        ],
        "encoding": {
            "x": {
                "field": "t",
                "type": "temporal",
                "scale": {"type": "utc", "padding": 6},
                "axis": {"grid": False, "tickCount": 5, "labelSeparation": 8, **dates},
            }
        },
        "layer": [
            {
                "mark": {"type": "area", "fillOpacity": 0.22},
                "encoding": {
                    "y": y | {"field": "from"},
                    "y2": {"field": "to"},
                    "color": {
                        "datum": "Expected",
                        "scale": palette,
                        "legend": {"symbolType": "square", "symbolOpacity": 0.8, "symbolSize": 60},
                    },
                },
            },
            {
                "mark": {"type": "line", "strokeWidth": 1.5, "color": BLUE},
                "encoding": {"y": y},
            },
            {
                "mark": {"type": "circle", "size": 12, "color": BLUE, "opacity": 1},
                "encoding": {"y": y, "tooltip": [when, *figures]},
            },
            marked
            | {
                "mark": {"type": "rule", "strokeWidth": 3, "strokeOpacity": 0.35},
                "encoding": {"color": kind, "tooltip": [when, {"field": "note", "title": "Note"}]},
            },
            marked
            | {
                "mark": {"type": "circle", "size": 60, "opacity": 1},
                "encoding": {"y": y, "color": kind},
            },
        ][: None if marks else -2],
    }


def strip(marks: Mapping[str, str], styles: Mapping[str, tuple[str, str]]) -> Picture:
    """A square for each period. `styles` gives each mark a colour and a character."""
    used = {mark: style for mark, style in styles.items() if mark in marks.values()}
    palette = {"domain": list(used), "range": [colour for colour, _ in used.values()]}
    axis = {"labelAngle": 0, "labelOverlap": "greedy", "labelSeparation": 16, "ticks": False}
    spec = {
        "width": _SMALL,
        "height": 22,
        "data": {"values": [{"period": key, "mark": mark} for key, mark in marks.items()]},
        "mark": "rect",
        "encoding": {
            "x": {"field": "period", "sort": None, "scale": {"paddingInner": 0.15}, "axis": axis},
            "color": {"field": "mark", "scale": palette},
        },
    }
    keys = "  ".join(f"{sign} {mark}" for mark, (_, sign) in used.items())
    text = f"  {''.join(styles[mark][1] for mark in marks.values())}   {keys}"
    return Picture(_STYLE | spec, text, "The result of each period")


def bars(counts: Mapping[str, int], of: int | None = None) -> Picture:
    """A bar for each count, on an axis that ends at the total `of` if that is given."""
    top = max(of or 0, *counts.values(), 1)
    scale, axis = {"domain": [0, top]}, {"tickCount": min(top, 8), "format": ",d"}
    spec = {
        "width": _SMALL,
        "height": 24 * len(counts),
        "data": {"values": [{"name": name, "count": n} for name, n in counts.items()]},
        "mark": {"type": "bar", "color": GREEN if of else BLUE},
        "encoding": {
            "y": {"field": "name", "sort": None},
            "x": {"field": "count", "type": "quantitative", "scale": scale, "axis": axis},
        },
    }
    words = ", ".join(f"{name}: {n:,}{f' of {of:,}' if of else ''}" for name, n in counts.items())
    return Picture(_STYLE | spec, description=words)


def data_uri(picture: Picture) -> str:
    return "data:image/svg+xml;base64," + b64encode(to_svg(picture).encode()).decode()


def to_svg(picture: Picture) -> str:
    return _drawn(json.dumps(picture.spec))


def chart_library() -> str:
    """The script that draws a specification in a browser."""
    import vl_convert

    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


@lru_cache(maxsize=128)
def _drawn(spec: str) -> str:
    import vl_convert

    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


def _clock(at: datetime) -> int:
    """A period is shown at its own local time, wherever the reader is."""
    return round(at.replace(tzinfo=UTC).timestamp()) * 1000
