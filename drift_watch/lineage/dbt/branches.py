"""The SQL of an incremental model if is_incremental() had gone the other way.

A manifest has one branch only, and most of a template cannot be rendered without a database. So
the parts that ask is_incremental() are found in the compiled SQL, by the plain text around them,
and they alone are rendered the other way.
"""

import re
from typing import NamedTuple

from jinja2 import TemplateError, nodes

from drift_watch.lineage.dbt.artifacts import Resource
from drift_watch.lineage.dbt.rendering import RENDERED
from drift_watch.lineage.dbt.templates import UNKNOWN_VARIABLE, Templates
from drift_watch.lineage.logic import Unreadable
from drift_watch.lineage.sql.syntax.known import EPHEMERAL

_ANYTHING = "\0"  # stands for text that is not known
_NEEDS_DBT = Unreadable(
    "only one branch of its is_incremental() is compiled, and only dbt can render the other",
    "Use only SQL, ref(), this and var() in that branch, or declare the columns that it uses.",
)


class _Piece(NamedTuple):
    patterns: tuple[str, ...]  # what it compiles to in a full refresh, and when incremental
    texts: tuple[str | None, str | None] | None = None  # only if it is one that branches
    lines: range = range(0)

    def exact(self) -> "_Piece":
        """With the rendered texts for its patterns, where there are any."""
        pairs = zip(self.texts or (None, None), self.patterns, strict=True)
        return self._replace(patterns=tuple(rough if t is None else t for t, rough in pairs))


class Branch(NamedTuple):
    sql: str
    lines: tuple[int, ...]  # of the template, that branch
    is_full_refresh: bool


class _Fit(NamedTuple):
    letters: int  # of the template that were found in the compiled SQL
    side: int
    places: list[tuple[int, int]]  # of the pieces that branch; -1 for an edge that is in doubt


def other_branch(model: Resource, sql: str, templates: Templates) -> Branch | Unreadable | None:
    """The branch that the compiled `sql` is not. None if there is only one."""
    if model.config.materialized != "incremental":
        return None
    if {"get_relation", *templates.branching_macros}.isdisjoint(re.findall(r"\w+", model.raw_code)):
        return None
    try:
        pieces = _pieces(model, templates)
    except (TemplateError, RecursionError):
        return _NEEDS_DBT
    if all(not piece.texts or piece.texts[0] == piece.texts[1] is not None for piece in pieces):
        return None
    exact = [piece.exact() for piece in pieces]
    # Where both sides fit, the one with more text to show for it is the one.
    fits = sorted(_fits(exact, sql) or _fits(pieces, sql))
    if not fits or (len(fits) == 2 and fits[0].letters == fits[1].letters):
        return _NEEDS_DBT
    _, side, places = fits[-1]
    branching = [piece.texts[1 - side] for piece in pieces if piece.texts]
    for text, (start, end) in reversed(list(zip(branching, places, strict=True))):
        if text is None or min(start, end) < 0:
            return _NEEDS_DBT
        sql = f"{sql[:start]}\n{text}\n{sql[end:]}"
    sql = re.sub(rf"(?i)(-|interval)\s*{UNKNOWN_VARIABLE}", r"\1 1", sql)
    # Outside quotes it may be a column, or more.
    if UNKNOWN_VARIABLE in re.sub("'[^'\n]*'", "", sql):
        return _NEEDS_DBT
    return Branch(sql, tuple(line for piece in pieces for line in piece.lines), side == 1)


def in_full(model: Resource, templates: Templates, compiled: str) -> str | Unreadable:
    """The SQL of a full refresh, whichever branch was compiled."""
    if compiled.endswith(RENDERED):
        return Unreadable("no dbt run has saved its SQL")
    other = other_branch(model, compiled, templates)
    if isinstance(other, Unreadable):
        return other
    return other.sql if other and other.is_full_refresh else compiled


def _pieces(model: Resource, templates: Templates) -> list[_Piece]:
    branching = set(templates.branching_macros)
    settings: list[nodes.Node] = []  # the earlier tags that set variables
    pieces = []
    parts = templates.parse(model.raw_code)
    ends = [*(part.lineno for part in parts[1:]), model.raw_code.count("\n") + 1]
    for part, last_line in zip(parts, ends, strict=True):
        names = {node.name for node in part.find_all(nodes.Name)}
        names |= {node.attr for node in part.find_all(nodes.Getattr)}
        sets = _set_by(part)
        if any(part.find_all((nodes.ExprStmt, nodes.NSRef))) or isinstance(part, nodes.ExprStmt):
            sets |= names  # it may change a list in place
        needed = _needed(settings, names)
        if names & branching or {"get_relation", "this"} <= names:
            branching |= sets
            full = templates.render([*needed, part], model, False)
            incremental = templates.render([*needed, part], model, True)
            if templates.variables is None and _asks_a_variable(part):
                full = incremental = None
            patterns = (_pattern(part, full, False), _pattern(part, incremental, True))
            if not _is_config(part):
                texts = (full, incremental) if _writes(part) else None
                pieces.append(_Piece(patterns, texts, range(part.lineno, last_line + 1)))
        else:
            is_plain = isinstance(part, nodes.Output) and names <= {"ref", "source", "this"}
            text = templates.render([part], model, False) if names and is_plain else None
            pieces.append(_Piece((_pattern(part, text, None),) * 2))
        if sets:
            settings.append(_silent(part))
    return pieces


def _set_by(part: nodes.Node) -> set[str]:
    stored = {node.name for node in part.find_all(nodes.Name) if node.ctx == "store"}
    return stored | {part.name} if isinstance(part, nodes.Macro) else stored


def _asks_a_variable(part: nodes.Node) -> bool:
    blocks = [node for node in (part, *part.find_all(nodes.If)) if isinstance(node, nodes.If)]
    return any(name.name == "var" for block in blocks for name in block.test.find_all(nodes.Name))


def _needed(settings: list[nodes.Node], names: set[str]) -> list[nodes.Node]:
    """Only those that it draws on, since any other may need a database."""
    needed, wanted = [], set(names)
    for part in reversed(settings):
        own = {node.name for node in part.find_all((nodes.Name, nodes.Macro))}  # type: ignore[attr-defined]
        changed = _set_by(part)
        if wanted & (own if any(part.find_all(nodes.ExprStmt)) or not changed else changed):
            needed.append(part)
            wanted |= own
    return needed[::-1]


def _silent(part: nodes.Node) -> nodes.Node:
    if isinstance(part, nodes.If):
        branches = [[_silent(n) for n in body] for body in (part.body, part.elif_, part.else_)]
        return nodes.If(part.test, *branches)
    if isinstance(part, nodes.For):
        body = [_silent(node) for node in part.body]
        return nodes.For(part.target, part.iter, body, [], part.test, part.recursive)
    return nodes.Output([nodes.TemplateData("")]) if isinstance(part, nodes.Output) else part


def _writes(part: nodes.Node) -> bool:
    return not isinstance(part, nodes.Assign | nodes.AssignBlock | nodes.Macro | nodes.ExprStmt)


def _is_config(part: nodes.Node) -> bool:
    call = part.nodes[0] if isinstance(part, nodes.Output) else None
    return isinstance(call, nodes.Call) and getattr(call.node, "name", "") == "config"


def _pattern(part: nodes.Node, rendered: str | None, is_incremental: bool | None) -> str:
    """What the compiled SQL must have for this part."""
    if not _writes(part) or _is_config(part):
        return ""
    if isinstance(part, nodes.Output):
        known = [n.data if isinstance(n, nodes.TemplateData) else _ANYTHING for n in part.nodes]
        is_exact = rendered is not None and is_incremental is None
        return rendered if is_exact and rendered else "".join(known)
    if isinstance(part, nodes.If) and is_incremental is not None and not part.elif_:
        test, is_true = part.test, is_incremental
        if isinstance(test, nodes.Not):
            test, is_true = test.node, not is_true
        if isinstance(test, nodes.Call) and getattr(test.node, "name", "") == "is_incremental":
            return "".join(_pattern(n, None, None) for n in (part.body if is_true else part.else_))
    return _ANYTHING


def _fits(pieces: list[_Piece], compiled: str) -> list[_Fit]:
    return [fit for side in (0, 1) if (fit := _fit(pieces, side, compiled))]


def _fit(pieces: list[_Piece], side: int, compiled: str) -> _Fit | None:
    pattern, edges = "", []
    for piece in pieces:
        text = "".join(piece.patterns[side].split())
        edges += [(len(pattern), len(pattern) + len(text))] if piece.texts else []
        pattern += text
    kept = [position for position, letter in enumerate(compiled) if not letter.isspace()]
    dense = "".join(compiled.split())
    if EPHEMERAL in compiled:  # pasted in after the first WITH, or else before everything
        first = re.search(r"(?i)with(recursive)?", pattern)
        is_first = first and re.search(r"(?i)^(\s|--.*|/\*(.|\n)*?\*/)*with\b", compiled)
        for cut in (first.end(), 0) if first and is_first else (0,):
            pattern = pattern[:cut] + _ANYTHING + pattern[cut:]
            edges = [(a + (a >= cut), b + (b >= cut)) for a, b in edges]
    early = _positions(pattern, dense)
    late = _positions(pattern[::-1], dense[::-1])
    if early is None or late is None:
        return None
    latest = [len(dense) - position if position >= 0 else -1 for position in reversed(late)]

    def place(edge: int) -> int:
        """Just before the next letter, which is past the end of any comment."""
        if early[edge] != latest[edge] or early[edge] < 0:
            return -1
        return kept[early[edge]] if early[edge] < len(kept) else len(compiled)

    places = [(place(start), place(end)) for start, end in edges]
    return _Fit(len(pattern.replace(_ANYTHING, "")), side, places)


def _positions(pattern: str, text: str) -> list[int] | None:
    """For each gap between the pattern's letters, the earliest place that it has in the text."""
    parts = pattern.split(_ANYTHING)
    positions: list[int] = []
    cursor = 0
    for number, part in enumerate(parts):
        is_last = number == len(parts) - 1
        start = len(text) - len(part) if is_last else 0 if number == 0 else text.find(part, cursor)
        if start < cursor or not text.startswith(part, start) or (number == 0 and start):
            return None
        cursor = start + len(part)
        is_afloat = not part and 0 < number < len(parts) - 1
        positions += [-1] if is_afloat else range(start, cursor + 1)
    return positions
