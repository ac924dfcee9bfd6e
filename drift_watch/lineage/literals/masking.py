"""Code with the values of personal columns masked, line for line."""

import ast
import io
import re
import tokenize
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from sqlglot.errors import SqlglotError

from drift_watch.lineage.code import Code, Python, Sql, without_passwords
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.literals.in_sql import IsPersonal, TextRange, names_any, places_in_sql
from drift_watch.lineage.literals.python_comparisons import TEST, Comparisons
from drift_watch.lineage.literals.python_origins import literals
from drift_watch.warehouse.privacy.values import personal_part

_SQL_ERRORS = (SqlglotError, NotUnderstoodError)
_BEFORE_ANY_LITERAL = re.compile(r"(?:[^\W\d]\w*|[ \t.,=<>!()\[\]])*")
_QUOTED_OR_NUMBER = re.compile(r"""\\?(['"]).*?\1|(?<!\w)\d[\d.]*""")


def masked(code: Code, is_personal: IsPersonal) -> str:
    """Its text, with `…` for URLs' passwords, and for literals compared with a personal column."""
    return without_passwords(_without_personal_values(code, is_personal))


def _without_personal_values(code: Code, is_personal: IsPersonal) -> str:
    if isinstance(code, Sql):
        return _masked(code.text, places_in_sql, code.dialect, is_personal)
    if not isinstance(code, Python):
        return code.text
    # The modules are taken together, as one may hold the values that another compares.
    queries = [code.text_of(source) for source in code.sources if source.module is None]
    in_python = partial(places_in_python, queries=queries)
    parts = [_masked(code.python, in_python, code.dialect, is_personal)]
    parts += (_masked(sql, places_in_sql, code.dialect, is_personal) for sql in queries)
    return "\n".join(parts)


def _masked(
    text: str,
    find: Callable[[str, str, IsPersonal], list[TextRange]],
    dialect: str,
    is_personal: IsPersonal,
) -> str:
    try:
        places = sorted(find(text, dialect, is_personal))
    except (*_SQL_ERRORS, SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        is_at_risk = names_any(text, is_personal) or personal_part(text)
        return _blanked(text) if is_at_risk else text
    parts, done = [], 0
    for start, end in places:
        parts += [text[done:start], _blanked(text[max(start, done) : end])]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def masked_line(line: str, is_personal: IsPersonal) -> str:
    """For a line that cannot be parsed: cut at its first literal, if it may hold a value."""
    if not (names_any(line, is_personal) or personal_part(line)):
        return line
    match = _BEFORE_ANY_LITERAL.match(line)
    start = match[0] if match else ""
    return line if start == line else f"{start}…"


def _blanked(text: str) -> str:
    return re.sub(r"\S(?:[^\n]*\S)?", "…", text)


def places_in_python(
    text: str, dialect: str, is_personal: IsPersonal, queries: Sequence[str] = ()
) -> list[TextRange]:
    """Those literals, the ones in its queries too, and if there is one, the comments.

    Raises SyntaxError if the text cannot be parsed.
    """
    source, places = _Source(text), list[TextRange]()
    comparisons = Comparisons(source.tree, is_personal, queries)
    for node in literals(source.tree):
        start, end = source.place(node)
        if node in comparisons.compared:
            places.append((start, end))
        elif string := re.fullmatch(r"""(?s)\w*('{3}|"{3}|'|")(.*)\1""", text[start:end]):
            inside = _in_string(string[2], dialect, comparisons.is_personal)
            offset = start + string.start(2)
            places += [(offset + a, offset + b) for a, b in inside]
        elif personal_part(text[start:end]):
            places.append((start, end))
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = [t for t in tokens if t.type == tokenize.COMMENT]
    shown = [t for t in comments if places or personal_part(t.string)]
    return places + [(source.offset(*t.start), source.offset(*t.end)) for t in shown]


def _in_string(text: str, dialect: str, is_personal: IsPersonal) -> list[TextRange]:
    """It may be SQL, or the condition of a `query`."""
    if re.search(r"""['"\d]""", text) and names_any(text, is_personal):
        with suppress(SqlglotError):
            if "\\" not in text and re.match(r"(?i)\s*(select|with|insert|create|from)\b", text):
                return places_in_sql(text, dialect, is_personal)
        if TEST.search(text):
            return [match.span() for match in _QUOTED_OR_NUMBER.finditer(text)]
    return [(0, len(text))] if personal_part(text) else []


class _Source:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self._lines = text.split("\n")
        self._starts = [0, 0, *(match.end() for match in re.finditer("\n", text))]

    def offset(self, line: int, column: int) -> int:
        return self._starts[line] + column

    def place(self, node: ast.expr) -> TextRange:
        """In characters, where the parser counts bytes."""
        start = self._at_byte(node.lineno, node.col_offset)
        return start, self._at_byte(node.end_lineno or 0, node.end_col_offset or 0)

    def _at_byte(self, line: int, byte: int) -> int:
        return self.offset(line, len(self._lines[line - 1].encode()[:byte].decode()))
