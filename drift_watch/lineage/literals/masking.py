"""Code with the values of personal columns masked, line for line."""

import re
import tokenize

from sqlglot.errors import SqlglotError

from drift_watch.lineage.code import Code, Python, Sql
from drift_watch.lineage.literals.in_python import places_in_python
from drift_watch.lineage.literals.in_sql import IsPersonal, names_any, places_in_sql
from drift_watch.lineage.sql.relation import NotUnderstoodError
from drift_watch.warehouse.privacy.values import personal_part

_BEFORE_ANY_LITERAL = re.compile(r"(?:[^\W\d]\w*|[ \t.,=<>!()\[\]])*")


def masked(code: Code, is_personal: IsPersonal) -> str:
    """Its text, with `…` for each literal that is compared with a personal column."""
    text = code.text
    if not isinstance(code, Sql | Python):
        return text
    try:
        find = places_in_python if isinstance(code, Python) else places_in_sql
        places = sorted(find(text, code.dialect, is_personal))
    except (
        SqlglotError,
        NotUnderstoodError,
        SyntaxError,
        ValueError,
        RecursionError,
        tokenize.TokenError,
    ):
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
