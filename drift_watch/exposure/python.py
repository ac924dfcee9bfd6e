"""Where a Python asset reads a parent. The source is parsed, never run."""

import ast
import re
from textwrap import dedent

from drift_watch.exposure.logic import Code


def reading_line(code: Code, table: str) -> int | None:
    """The line on which the function's body first names `table`, in SQL or as a variable."""
    try:
        function = ast.parse(dedent(code.text)).body[0]
    except (SyntaxError, IndexError):
        return None
    if not isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef):
        return None
    body = function.body[1:] if ast.get_docstring(function) else function.body
    word = re.compile(rf"(?<!\w){re.escape(table)}(?!\w)", re.IGNORECASE)
    lines = code.text.split("\n")
    naming = [
        number
        for statement in body
        for node in ast.walk(statement)
        if isinstance(node, ast.Name | ast.Constant) and word.search(_text(node))
        for number in range(node.lineno, (node.end_lineno or node.lineno) + 1)
        if word.search(lines[number - 1])
    ]
    return min(naming) + code.first_line - 1 if naming else None


def _text(node: ast.Name | ast.Constant) -> str:
    return node.id if isinstance(node, ast.Name) else str(node.value)
