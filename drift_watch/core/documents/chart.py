"""A finding's recent history and its odd value, as a small picture or a line of blocks."""

from base64 import b64encode

from drift_watch.core.documents.blocks import Chart
from drift_watch.core.documents.pictures import GREEN, GREY, RED
from drift_watch.core.wording import figure

_BLOCKS = "▁▂▃▄▅▆▇█"
_WIDTH, _HEIGHT, _LABELS, _TOP, _BOTTOM = 460, 84, 120, 8, 66


def _heights(chart: Chart, *extra: float) -> list[float]:
    """From 0 for the lowest to 1 for the highest."""
    values = [*chart.recent, chart.observed, *extra]
    low, high = min(values), max(values)
    return [(value - low) / (high - low or 1) for value in values]


def blocks(chart: Chart) -> tuple[str, str]:
    """The chart as block characters: those of the history, and that of the unusual value."""
    line = "".join(_BLOCKS[round(height * (len(_BLOCKS) - 1))] for height in _heights(chart))
    return line[:-1], line[-1]


def svg_uri(chart: Chart) -> str:
    """The chart as an SVG data URI. It contains figures only, never a user's text."""
    *ys, low, high, zero = (
        _BOTTOM - height * (_BOTTOM - _TOP) for height in _heights(chart, chart.low, chart.high, 0)
    )
    span = _WIDTH - _LABELS
    step = span / len(ys)
    bars = "".join(
        f'<rect x="{n * step:.1f}" y="{min(y, zero - 1.5):.1f}" width="{step * 0.75:.1f}"'
        f' height="{max(abs(zero - y), 1.5):.1f}" fill="{RED if n == len(ys) - 1 else GREY}"/>'
        for n, y in enumerate(ys)
    )
    observed, expected = (figure(chart.unit, v) for v in (chart.observed, chart.expected))
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}"'
        f' font-family="sans-serif" font-size="11" fill="{GREY}">'
        f'<rect y="{high:.1f}" width="{span}" height="{max(low - high, 1):.1f}"'
        f' fill="{GREEN}" opacity="0.2"/>{bars}'
        f'<text x="{span + 6}" y="24" font-size="16" font-weight="bold" fill="{RED}">'
        f"{observed}</text>"
        f'<text x="{span + 6}" y="42">expected {expected}</text>'
        f'<text y="{_HEIGHT - 3}">{len(chart.recent)} earlier periods, then this one</text></svg>'
    )
    return data_uri(svg)


def data_uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
