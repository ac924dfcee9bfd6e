"""Printing, for a program or for a person."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Console

if TYPE_CHECKING:
    from drift_watch.core.documents.blocks import Document


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def console(*, stderr: bool = False) -> Console:
    """Users' text is printed as it is: brackets and colons in it are not markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]], if_empty: str) -> None:
    from drift_watch.core.documents.blocks import Grid
    from drift_watch.core.documents.terminal import print_grid

    if rows:
        print_grid(console(), Grid(headings, rows))
    else:
        print(if_empty)


def show(note: "Document") -> None:
    from drift_watch.core.documents.terminal import print_note

    print_note(console(), note, "")
