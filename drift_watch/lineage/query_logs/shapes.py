"""Cut a query into its shape, its literals and its comments, so each shape is parsed once."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import Dialect

# These stand for a shape's literals when it is parsed.
_TEXT_MARK = "\ue000"
_FIRST_NUMBER = 7_913_000_000
_NUMBER = r"\d+(?:\.\d+)?(?![\w.])"
_NAME_IN_TEXT = re.compile(r"\b(?:identifier|table|query_table)\s*\(\Z", re.IGNORECASE)
_CHANGES_OF = re.compile(r"\btable_changes\s*\(\Z", re.IGNORECASE)
_ARRAY = re.compile(r"\{[^{}:\n\r]+\}")  # as Postgres logs a parameter


class SplitQuery(NamedTuple):
    shape: tuple[str, ...]  # the text between the literals, and each one's kind
    literals: list[str]  # as written. A list after IN counts as one
    comments: list[str]


class QuerySplitter:
    def __init__(self, dialect: str) -> None:
        rules = Dialect.get_or_raise(dialect).tokenizer_class
        self._has_backslash = "\\" in rules.STRING_ESCAPES
        names = [(q, q) if isinstance(q, str) else q for q in rules.IDENTIFIERS]
        quotes = sorted({str(q) for q in rules.QUOTES} - dict(names).keys(), key=len, reverse=True)
        self._quotes = {quote[0] for quote in quotes}
        text = "|".join(map(self._quoted, quotes))
        literal = rf"(?:{text}|-?{_NUMBER})"
        lines = [c for c in rules.COMMENTS if isinstance(c, str)]
        self._comment_starts = ("/*", *lines)
        pieces = [
            r"/\*.*?(?:\*/|\Z)",
            *(rf"{re.escape(start)}[^\r\n]*" for start in lines),
            *(rf"{re.escape(a)}[^{re.escape(b)}]*{re.escape(b)}" for a, b in names),
            rf"\((?:(?<=[iI][nN]\()|(?<=[iI][nN] \())\s*{literal}(?:\s*,\s*{literal})*+\s*\)",
            r"'(?<=\W[eE]')(?:[^'\\]++|\\.|'')*+'",
            text,
            r"\$\$.*?(?:\$\$|\Z)",
            r"\$(?<![\w$]\$)[A-Za-z_]+\$.*?(?:\$[A-Za-z_]+\$|\Z)",
            *(rf"{digit}(?<![\w$.]\d)\d*+(?:\.\d+)?(?![\w.])" for digit in range(10)),
        ]
        # Each piece starts with one fixed character, so `re` skips the rest without trying them.
        self._pieces = re.compile(f"({'|'.join(pieces)})", re.DOTALL)
        self._listed = re.compile(literal, re.DOTALL)

    def cut(self, query: str) -> SplitQuery:
        parts, literals, comments = self._pieces.split(query), [], []
        for n in range(1, len(parts), 2):
            piece = parts[n]
            first = piece[0]
            if first in self._quotes:
                before = parts[n - 1].rstrip()
                if before[-1:] == "(" and (call := _NAME_IN_TEXT.search(before, len(before) - 16)):
                    parts[n - 1], parts[n] = before[: call.start()], piece[1:-1]
                    parts[n + 1] = parts[n + 1].lstrip().removeprefix(")")
                    continue
                if before[-1:] == "(" and _CHANGES_OF.search(before, len(before) - 20):
                    continue  # a table's name, and so a part of the shape
                parts[n] = "'"
            elif first == "(" or first.isdigit():
                parts[n] = "(" if first == "(" else "0"
            else:
                if piece.startswith(self._comment_starts):
                    comments.append(piece)
                    parts[n] = " "
                continue
            literals.append(piece)
        return SplitQuery(tuple(parts), literals, comments)

    def statements(self, script: str) -> Iterator[str]:
        """Without comments, and without psql's own commands, which a dump may have."""
        statement = ""
        for n, part in enumerate(self._pieces.split(re.sub(r"(?m)^\\\w.*", "", script))):
            if n % 2:
                statement += " " if part.startswith(self._comment_starts) else part
                continue
            *ended, rest = part.split(";")
            for end in ended:
                yield (statement + end).strip()
                statement = ""
            statement += rest
        yield statement.strip()

    def values(self, literal: str) -> tuple[str, ...]:
        written = self._listed.findall(literal) if literal[0] == "(" else [literal]
        values = tuple(map(self._unquoted, written))
        is_array = len(values) == 1 and _ARRAY.fullmatch(values[0])
        return tuple(next(csv.reader([values[0][1:-1]], escapechar="\\"))) if is_array else values

    def _unquoted(self, literal: str) -> str:
        if (quote := literal[0]) not in self._quotes:
            return literal
        width = 3 if self._has_backslash and literal.startswith(3 * quote) and literal[5:] else 1
        text = literal[width:-width].replace(2 * quote, quote)
        return re.sub(r"\\(['\"\\])", r"\1", text) if self._has_backslash else text

    def _quoted(self, quote: str) -> str:
        if len(quote) > 1:
            return f"{quote}.*?{quote}"
        escape, stop = (r"|\\.", r"\\") if self._has_backslash else ("", "")
        return f"{quote}(?:[^{quote}{stop}]++{escape}|{quote}{quote})*+{quote}"


def with_marks(shape: tuple[str, ...]) -> str:
    """SQL in which each literal says which one it is."""
    parts, slot = list(shape), 0
    for n in range(1, len(parts), 2):
        marks = {"'": f"'{_TEXT_MARK}{slot}'", "(": f"('{_TEXT_MARK}{slot}')"}
        if mark := (marks | {"0": str(_FIRST_NUMBER + slot)}).get(parts[n]):
            parts[n], slot = mark, slot + 1
    return "".join(parts)


def slot_of(literal: str) -> int | None:
    if literal.startswith(_TEXT_MARK):
        return int(literal[1:])
    is_mark = len(literal) == 10 and literal.isdecimal() and literal.startswith("7913")
    return int(literal) - _FIRST_NUMBER if is_mark else None


def blanked(shape: tuple[str, ...]) -> str:
    """Fit to show and to store, as literals may hold anything. An open quote ends it."""
    blanks = {"'": "?", "0": "?", "(": "(?)"}
    parts = (
        ("?" if p.startswith("$") else blanks.get(p, p)) if n % 2 else p
        for n, p in enumerate(shape)
    )
    text, quote, _ = " ".join("".join(parts).split()).partition("'")
    return text + quote
