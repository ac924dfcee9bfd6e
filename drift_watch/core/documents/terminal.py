"""Print a document in a terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from drift_watch.core.documents.blocks import Chart, Document, Grid, Line, Span
from drift_watch.core.errors import printable
from drift_watch.core.wording import figure

_STYLES = {"strong": "bold", "code": "cyan", "faint": "dim", "alarm": "bold red", "good": "green"}


def print_document(console: Console, note: Document) -> None:
    """Print a document. A link is shown as the command that does the same."""
    print_line(console, (Span(note.title, "strong"),))
    print_line(console, note.lead)
    for section in note.sections:
        console.print(Text(f"\n{printable(section.heading)}", "bold"))
        if section.picture and section.picture.text:
            console.print(Text(section.picture.text), soft_wrap=True)
        if section.grid and section.grid.rows:
            print_grid(console, section.grid)
        for line in (section.code or "").splitlines():
            console.print(Text(printable(line), "cyan"), soft_wrap=True)
        for item in section.items:
            print_line(console, item.line, indent=2)
            for detail in item.details:
                print_line(console, detail, indent=4)
            if item.chart:
                print_chart(console, item.chart)
            if item.link and item.link.command:  # not wrapped, so that it can be copied
                command = (Span("    "), Span(item.link.command, "code"))
                console.print(_text(command), soft_wrap=True)


def print_grid(console: Console, grid: Grid) -> None:
    """Print a table or, if the terminal is too narrow for its words, each row as a list."""
    headings, *rows = (list(map(printable, row)) for row in (grid.headings, *grid.rows))
    columns = zip(headings, *rows, strict=True)
    least = [max(map(len, " ".join(column).split()), default=0) for column in columns]
    if sum(least) + 2 * len(least) > console.width:
        for row in rows:
            cells = (f"{name}: {cell}" for name, cell in zip(headings, row, strict=True) if cell)
            console.print(Text("\n  ".join(cells)))
        return
    table = Table(box=None)
    for heading, width in zip(headings, least, strict=True):
        table.add_column(Text(heading), min_width=width, overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    console.print(table, crop=False)  # Rich may leave it wider than the console, and cut the end


def print_line(console: Console, line: Line, indent: int = 0) -> None:
    """Print a styled line, wrapped to the terminal's width."""
    for part in _text(line).wrap(console, max(console.width - indent, 20)):
        part.rstrip()
        console.print(Text(" " * indent) + part, soft_wrap=True)


def print_chart(console: Console, chart: Chart) -> None:
    """Print a metric's history and its unusual value on one line."""
    history, odd = chart.sparkline
    observed = figure(chart.unit, chart.observed)
    console.print(Text.assemble("    ", (history, "dim"), (f"{odd} {observed}", "bold red")))


def _text(line: Line) -> Text:
    return Text.assemble(*((span.printable, _STYLES.get(span.style, "")) for span in line))
