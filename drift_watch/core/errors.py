"""Errors meant for a person: each names its cause and, where it can, the fix."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

_OF_THE_QUERY = re.compile("(Analysis|Binder|Catalog|Parser?)Exception")
_OF_A_ROW = {"DataError", "InvalidInputException"}


class DriftWatchError(Exception):
    """Bad input, or something drift-watch needs is out of reach."""


class UnreadableError(DriftWatchError):
    """An asset cannot be read until its code or the config changes, so a retry would not help."""


class MissingFileError(DriftWatchError):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.path = path

    def __str__(self) -> str:
        return f"{self.path}: cannot be read: No such file or directory."


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    """Say that `name` is not a known `what`, and offer the nearest valid name."""
    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    return f"unknown {what} {name!r}.{hint}"


def describe(error: BaseException) -> str:
    """One line about an error, fit for a badge or a note."""
    first_line = next(iter(str(error).strip().splitlines()), "")[:400]
    is_for_users = isinstance(error, DriftWatchError)
    return first_line if is_for_users else f"{type(error).__name__}: {first_line}"


def without_values(error: BaseException) -> str:
    """Describe a database's error. If it may quote a row, give only its type."""
    return describe(error) if is_about_the_query(error) else type(error).__name__


def is_about_the_query(error: BaseException) -> bool:
    """Whether a database refused a query for its names, its syntax or a lack of permission."""
    state = str(getattr(error, "sqlstate", None) or getattr(error, "pgcode", None) or "")
    return state.startswith("42") or bool(_OF_THE_QUERY.fullmatch(type(error).__name__))


@contextmanager
def masking_rows() -> Iterator[None]:
    """Re-raise a database's error about a row with the value masked, and no traceback to it."""
    try:
        yield
    except Exception as error:
        state = getattr(error, "sqlstate", None) or getattr(error, "getSqlState", str)()
        kinds = {kind.__name__ for kind in type(error).__mro__}
        if not (str(state).startswith("22") or kinds & _OF_A_ROW):
            raise
        masked = re.sub(r"""(?s)['"].*|\d[\d.-]{4,}""", "•••", describe(error))
        raise DriftWatchError(f"one of its values cannot be read. {masked}") from None


def printable(text: str) -> str:
    """The text on one line, with control characters replaced."""
    return "".join(c if c.isprintable() else " " if c.isspace() else "\ufffd" for c in text)


def missing_extra(extra: str) -> DriftWatchError:
    """The error that says which optional extra to install."""
    return DriftWatchError(
        f"This needs the `{extra}` extra. In drift-watch's folder, run: pip install '.[{extra}]'"
    )


def refuse_stray_at_sign(url: str, what: str) -> None:
    """Refuse a URL with an unescaped password, part of which a driver would quote as the host."""
    authority, _, path = url.partition("://")[2].partition("?")[0].partition("/")
    if not url.startswith("sqlite") and (authority.count("@") > 1 or "@" in path):
        raise DriftWatchError(f"In the password in {what}'s URL, write @ as %40 and / as %2F.")
