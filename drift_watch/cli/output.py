"""Printing, for a program or for a person."""

import json

from rich.console import Console


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def console(*, stderr: bool = False) -> Console:
    """Users' text is printed as it is: brackets and colons in it are not markup."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)
