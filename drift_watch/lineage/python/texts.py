"""Strings that an asset puts together."""

import ast
import re
from string import Formatter

from drift_watch.lineage.code import MAX_CHARACTERS
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Series
from drift_watch.lineage.python.known import PLAIN_METHODS
from drift_watch.lineage.python.names import is_plain_text, line_of
from drift_watch.lineage.python.operations import digested, is_data, is_no_text, made_from
from drift_watch.lineage.python.values import (
    GAP,
    LITERAL_HOLE,
    OUTSIDE_HOLE,
    PARTITION_HOLES,
    Outside,
    Template,
    Text,
    Value,
    lost,
    parts_of,
)
from drift_watch.lineage.sql.tables import HOLE

_QUERY_PART = re.compile(
    r"""(?P<text>'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|`(?P<quoted>[^`]+)`|@(?P<variable>\w+)"""
    r"|(?<![\w.])(?P<name>[^\W\d]\w*)(?![\w(]|=[^=])|(?P<logic>[&|])"
)
_QUERY_WORDS = ("and", "or", "not", "in", "True", "False", "None")
_EVERY_HOLE = " ".join([OUTSIDE_HOLE, LITERAL_HOLE, *PARTITION_HOLES.values()])
_QUOTED = re.compile(r"'[^']*'|\?|%s")
_FIELDS = {
    "jinja2.Template": re.compile(r"\{\{\s*(\w+)\s*\}\}"),
    "string.Template": re.compile(r"\$(\w+|\{\w+\})"),
}
TEMPLATES = frozenset(_FIELDS)
_HAS_LOGIC = re.compile(r"\{[{%#]|\$\$")
_ASSIGNMENT = re.compile(r"\s*(?:(\w+)|`([^`]+)`)\s*=(?!=)(.*)")


def joined(parts: list[Value], line: int) -> Text:
    pieces, inserted = [], list[Value]()
    for part in parts:
        if isinstance(part, str) or type(part) is int:
            pieces.append(str(part))
            inserted += part.inserted if isinstance(part, Text) else ()
        else:
            pieces.append(_hole_for(part))
            inserted.append(digested([part], "select", line) if is_data(part) else part)
    if sum(map(len, pieces)) > MAX_CHARACTERS:
        raise lost("builds a string that is too long to analyze", line)
    spans = (span for part in parts if isinstance(part, Text) for span in part.spans)
    return Text.of("".join(pieces), spans, inserted)


def _hole_for(value: Value) -> str:
    if any(isinstance(part, Outside) and not part.is_pure for part in parts_of([value])):
        return OUTSIDE_HOLE
    if isinstance(value, Outside) and value.name in PARTITION_HOLES:
        return PARTITION_HOLES[value.name]
    return (
        LITERAL_HOLE if is_no_text(value) and not isinstance(value, list | dict | Series) else HOLE
    )


def interpolated(text: str, given: Value, line: int) -> Text:
    """`text % given`"""
    first, *others = re.split(r"(%(?:\(\w+\))?[-+ #\d.]*[a-zA-Z%])", text)
    values = given if isinstance(given, list) else [given]
    is_in_order = len(values) == len(others) // 2 and not isinstance(given, dict)
    pieces: list[Value] = [Text.like(text, first)]
    for number, (form, after) in enumerate(zip(others[::2], others[1::2], strict=True)):
        value = values[number] if is_in_order and form in ("%s", "%d") else [given]
        pieces += ["%" if form == "%%" else value, after]
    result = joined(pieces, line)
    return Text.of(result, result.spans, [*result.inserted, *joined([[given]], line).inserted])


def method(text: str, name: str, call: Call) -> Value:
    first, *others = call.arguments or [None]
    if name in ("strip", "lstrip", "rstrip") and call.values in ([], [";"]):
        return Text.like(text, getattr(str, name)(text, *call.values))
    if name in ("lower", "upper") and is_plain_text(text):
        return Text.like(text, getattr(str, name)(text))
    if name == "replace" and len(call.values) == 2 and isinstance(first, str) and others:
        keeps_holes = HOLE not in text or (HOLE not in first and first not in _EVERY_HOLE)
        if is_plain_text(first) and first and keeps_holes:
            start, *parts = text.split(first)
            pieces = [piece for part in parts for piece in (others[0], part)]
            return joined([Text.like(text, start), *pieces], call.line)
    if name == "split" and call.values == [";"]:
        return _statements(text)
    if name == "format":
        return _formatted(text, call)
    if name == "join" and isinstance(first, list):
        items = [item for item in first if item is not GAP]
        if GAP in first and all(isinstance(i, str) and _QUOTED.fullmatch(i) for i in items):
            first = [Text.of(f"'{HOLE}'", (), joined([[items]], call.line).inserted)]  # SQL values
        return joined([part for item in first for part in (text, item)][1:], call.line)
    if name not in PLAIN_METHODS:
        raise call.refusal()
    values = [text, *call.values]
    return digested(values, "select", call.line) if is_data(values) else made_from(values, 0)


def _statements(script: str) -> list[Value]:
    """Where the script is as it was written, each keeps just its own lines."""
    whole, parts = Text.like(script, script), list[Value]()
    is_as_written = len(whole.spans) == 1 and whole.spans[0][1] - whole.spans[0][0] == script.count(
        "\n"
    )
    line = whole.spans[0][0] if is_as_written else 0
    for part in script.split(";"):
        first, line = line, line + part.count("\n")
        parts.append(
            Text.of(part, [(first, line)] if is_as_written else whole.spans, whole.inserted)
        )
    return parts


def rendered(template: Template, call: Call) -> Text:
    """Of a template that does no more than put values in."""
    text, given = template.text, dict[Value, Value](call.keywords.items())
    if len(call.arguments) == 1 and isinstance(call.arguments[0], dict):
        given = call.arguments[0] | given
    fields = _FIELDS[template.kind]
    first, *others = fields.split(text)
    names = [name.strip("{}") for name in others[::2]]
    if _HAS_LOGIC.search(fields.sub("", text)) or GAP in given or not given.keys() >= set(names):
        raise call.refusal(
            "a template that does more than substitute values", may_read_any_table=True
        )
    parts = (
        part
        for name, after in zip(names, others[1::2], strict=True)
        for part in (given[name], after)
    )
    return joined([Text.like(text, first), *parts], call.line)


def _formatted(text: str, call: Call) -> Text:
    parts: list[Value] = [Text.like(text, "")]
    automatic = iter(call.arguments)
    for literal, field, spec, conversion in Formatter().parse(text):
        parts.append(literal)
        if field is not None:
            value = call.get(field, call.values) if field else next(automatic, call.values)
            parts.append(call.values if spec or conversion else value)
    return joined(parts, call.line)


def assignments(text: str) -> list[tuple[str | None, Text]]:
    """The lines of the string of `frame.eval`, each with the column that it sets."""
    found = ((_ASSIGNMENT.fullmatch(part), part) for part in text.splitlines() if part.strip())
    return [(m and (m[1] or m[2]), Text.like(text, m[3] if m else part)) for m, part in found]


def parsed_query(text: str, line: int) -> tuple[ast.expr, dict[str, str]]:
    """The string of `frame.query` as Python, and the column that each of its variables holds."""
    columns: dict[str, str] = {}

    def as_python(found: re.Match[str]) -> str:
        name = found["quoted"] or found["name"]
        if not found["text"] and HOLE in found[0]:
            raise lost("builds a pandas query at run time", line)
        if not name or found["name"] in _QUERY_WORDS:
            logic = {"&": " and ", "|": " or "}.get(found[0])  # there they bind as these do
            return logic or found["variable"] or found[0]
        variable = f"drift_watch_column_{len(columns)}"
        columns[variable] = name
        return variable

    try:
        condition = ast.parse(f"({_QUERY_PART.sub(as_python, text)}\n)", mode="eval").body
    except SyntaxError:
        raise lost("has a pandas query that cannot be parsed", line) from None
    for node in ast.walk(condition):
        if isinstance(node, ast.expr):
            node.lineno = node.end_lineno = line_of(text, line)
    return condition, columns
