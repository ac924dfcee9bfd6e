from rich.console import Console

from drift_watch.core.documents.blocks import Grid
from drift_watch.core.documents.terminal import print_grid


def test_a_table_loses_no_word_at_any_width():
    headings = ["id", "table", "partition", "drift in", "waits for", "state"]
    row = ["1", "taxi_trips", "2023-03-01", "total_amount, tip", "the platform owner", "unrouted"]

    for width in range(20, 100):
        console = Console(width=width)
        with console.capture() as printed:
            print_grid(console, Grid(headings, [row]))
        assert set(" ".join(row).split()) <= set(printed.get().split()), width
