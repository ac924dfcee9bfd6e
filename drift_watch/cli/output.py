"""How commands print their results, for a program or for a person, and write files."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console

from drift_watch.core.documents.blocks import Document, Grid, Span
from drift_watch.core.documents.terminal import print_document, print_grid, print_line
from drift_watch.core.errors import DriftWatchError, printable


def console(*, stderr: bool = False) -> Console:
    """A console that prints users' text as it is: brackets and colons in it are not markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def print_result(as_json: bool, data: object, text: Document | Iterable[str]) -> None:
    """Print `data` if --json was given, and otherwise `text`: a document or plain lines."""
    if as_json:
        print_json(data)
    elif isinstance(text, Document):
        show(text)
    else:
        print("\n".join(map(printable, text)))


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def print_table(headings: Sequence[str], rows: Iterable[Iterable[object]], if_empty: str) -> None:
    if cells := [list(map(str, row)) for row in rows]:
        print_grid(console(), Grid(headings, cells))
    else:
        print(if_empty)


def show(document: Document) -> None:
    print_document(console(), document)


def show_line(*spans: Span, indent: int = 0) -> None:
    print_line(console(), spans, indent)


@contextmanager
def writing(path: Path, advice: str = "") -> Iterator[None]:
    """Report a failure to write `path` as an error for the user."""
    try:
        yield
    except OSError as error:
        message = f"{path} cannot be written: {error.strerror}. {advice}"
        raise DriftWatchError(message.rstrip()) from None
