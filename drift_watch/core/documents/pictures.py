"""Small SVG charts for reports. Their labels are ours, so no user's text needs escaping."""

from collections.abc import Mapping, Sequence

from drift_watch.core.documents.blocks import Picture

# Legible on light and dark backgrounds.
GREY, RED, GREEN, AMBER, BLUE = "#8c92a8", "#e5484d", "#30a46c", "#f0a020", "#4f7ce8"
WIDTH = 720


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
