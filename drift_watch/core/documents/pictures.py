"""Small charts, as SVG or as a line of blocks. Their labels are never a user's text."""

from base64 import b64encode
from collections.abc import Mapping, Sequence

from drift_watch.core.documents.blocks import Chart, Picture
from drift_watch.core.wording import figure

# Legible on light and dark backgrounds.
GREY, RED, GREEN, AMBER, BLUE = "#8c92a8", "#e5484d", "#30a46c", "#f0a020", "#4f7ce8"
WIDTH = 720
_BLOCKS = "▁▂▃▄▅▆▇█"
_WIDTH, _HEIGHT, _LABELS, _TOP, _BOTTOM = 460, 84, 120, 8, 66


def svg(height: float, *shapes: str) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height:.0f}"'
        f' font-family="sans-serif" font-size="12" fill="{GREY}">{"".join(shapes)}</svg>'
    )


def label(x: float, y: float, text: str, anchor: str = "start", colour: str = GREY) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{text}</text>'


def box(x: float, y: float, width: float, height: float, colour: str, opacity: float = 1) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}" opacity="{opacity}"/>'


def legend(y: float, colours: Mapping[str, str], x: float = 0) -> str:
    shapes = []
    for name, colour in colours.items():
        shapes += [box(x, y - 9, 9, 9, colour), label(x + 13, y, name)]
        x += 32 + 6.5 * len(name)
    return "".join(shapes)


def strip(marks: Sequence[str], styles: Mapping[str, tuple[str, str]]) -> Picture:
    """A square for each of a row of days. `styles` gives each mark a colour and a character."""
    step = min(WIDTH / max(len(marks), 1), 24)
    squares = (box(n * step, 0, step * 0.85, 20, styles[mark][0]) for n, mark in enumerate(marks))
    used = {mark: style for mark, style in styles.items() if mark in marks}
    keys = "  ".join(f"{sign} {mark}" for mark, (_, sign) in used.items())
    return Picture(
        svg(44, *squares, legend(38, {mark: colour for mark, (colour, _) in used.items()})),
        f"  {''.join(styles[mark][1] for mark in marks)}   {keys}",
    )


def bars(counts: Mapping[str, int], of: int | None = None) -> Picture:
    """A bar for each count, drawn as a part of the total `of` if that is given."""
    scale = (WIDTH - 200) / max(of or 0, *counts.values(), 1)
    shapes = []
    for row, (name, count) in enumerate(counts.items()):
        y, end = 22 * row, 100 + scale * max(count, of or 0)
        shapes += [
            label(0, y + 13, name),
            box(100, y, scale * (of or 0), 16, GREY, 0.25),
            box(100, y, scale * count, 16, GREEN if of else BLUE),
            label(end + 6, y + 13, f"{count:,} of {of:,}" if of else f"{count:,}"),
        ]
    return Picture(svg(22 * len(counts), *shapes))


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
    return data_uri(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}"'
        f' font-family="sans-serif" font-size="11" fill="{GREY}">'
        f'<rect y="{high:.1f}" width="{span}" height="{max(low - high, 1):.1f}"'
        f' fill="{GREEN}" opacity="0.2"/>{bars}'
        f'<text x="{span + 6}" y="24" font-size="16" font-weight="bold" fill="{RED}">'
        f"{observed}</text>"
        f'<text x="{span + 6}" y="42">expected {expected}</text>'
        f'<text y="{_HEIGHT - 3}">{len(chart.recent)} earlier periods, then this one</text></svg>'
    )


def data_uri(svg: str) -> str:
    return "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
