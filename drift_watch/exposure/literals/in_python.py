"""Where Python has a value of a personal column."""

import ast
import io
import re
import tokenize
from collections.abc import Iterable, Iterator

from sqlglot.errors import SqlglotError

from drift_watch.exposure.literals.in_sql import IsPersonal, Place, names_any, places_in_sql
from drift_watch.profiles.personal.values import personal_part

_COMPARING = re.compile(
    "eq|ne|[gl][te]|is_?in|(is_)?between|contains|(starts|ends)_?with|(full)?match|search|replace"
    "|map|apply|transform|where|mask|fill_?(na|null)|equals"
)
_BY_COLUMN = ("agg", "aggregate", "astype", "rename", "round", "cast")  # they take no values
_NAMING = ("col", "get")  # calls whose first argument names a column
_QUOTED_OR_NUMBER = re.compile(r"""\\?(['"]).*?\1|(?<!\w)\d[\d.]*""")
_TEST = re.compile(r"(?i)[=<>]|\b(in|like|between|isin|contains)\b")
_TEXT = (ast.Constant, ast.JoinedStr)


def places_in_python(text: str, dialect: str, is_personal: IsPersonal) -> list[Place]:
    """Those literals, the ones in its queries too, and if there is one, the comments.

    Raises SyntaxError if the text cannot be parsed.
    """
    source, places = _Source(text, is_personal), list[Place]()
    compared = set(source.compared())
    for node in source.literals(source.tree):
        start, end = source.place(node)
        if node in compared:
            places.append((start, end))
        elif string := re.fullmatch(r"""(?s)\w*('{3}|"{3}|'|")(.*)\1""", text[start:end]):
            inside = _in_string(string[2], dialect, is_personal)
            places += [
                (start + string.start(2) + a, start + string.start(2) + b) for a, b in inside
            ]
        elif personal_part(text[start:end]):
            places.append((start, end))
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    comments = [t for t in tokens if t.type == tokenize.COMMENT]
    shown = [t for t in comments if places or personal_part(t.string)]
    return places + [(source.offset(*t.start), source.offset(*t.end)) for t in shown]


def _in_string(text: str, dialect: str, is_personal: IsPersonal) -> list[Place]:
    """It may be SQL, or the condition of a `query`."""
    if re.search(r"""['"\d]""", text) and names_any(text, is_personal):
        try:
            if "\\" not in text and re.match(r"(?i)\s*(select|with|insert|create|from)\b", text):
                return places_in_sql(text, dialect, is_personal)
        except SqlglotError:
            pass
        if _TEST.search(text):
            return [match.span() for match in _QUOTED_OR_NUMBER.finditer(text)]
    return [(0, len(text))] if personal_part(text) else []


class _Source:
    def __init__(self, text: str, is_personal: IsPersonal) -> None:
        self.tree = ast.parse(text)
        self._is_personal = is_personal
        self._lines = text.split("\n")
        self._starts = [0, 0, *(match.end() for match in re.finditer("\n", text))]
        self._nodes = list(ast.walk(self.tree))
        self._parents = {
            child: node for node in self._nodes for child in ast.iter_child_nodes(node)
        }
        self._assigned: dict[str, list[ast.AST]] = {}
        for node in self._nodes:
            if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    self._assigned.setdefault(getattr(target, "id", ""), []).append(node.value)

    def offset(self, line: int, column: int) -> int:
        return self._starts[line] + column

    def place(self, node: ast.expr) -> Place:
        """The parser counts bytes, and we count characters."""
        ends = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        start, end = (
            self.offset(n, len(self._lines[n - 1].encode()[:c].decode())) for n, c in ends
        )
        return start, end

    def literals(self, within: ast.AST) -> Iterator[ast.expr]:
        """Strings and numbers. An f-string counts as one."""
        if isinstance(within, _TEXT):
            is_plain = isinstance(within, ast.Constant) and type(within.value) in (bool, type(None))
            yield from () if is_plain else [within]
        else:
            for child in ast.iter_child_nodes(within):
                yield from self.literals(child)

    def compared(self) -> Iterator[ast.expr]:
        pending = [node for node in self._nodes if self._names_a_personal_column(node)]
        followed: set[str] = set()
        for node in self._nodes:
            yield from self._values_in(self._parameters_of(node))
        while pending:
            use, tests = self._use_of(pending.pop())
            yield from self._values_in(tests)
            aliases = {name for name, values in self._assigned.items() if name and use in values}
            fresh = set() if tests else aliases - followed
            followed |= fresh
            pending += (n for n in self._nodes if isinstance(n, ast.Name) and n.id in fresh)

    def _values_in(self, parts: list[ast.AST]) -> Iterator[ast.expr]:
        for part in parts:
            named = (n.id for n in ast.walk(part) if isinstance(n, ast.Name))
            found = (each for n in (part, *self._written_out(named)) for each in self.literals(n))
            yield from (each for each in found if not self._is_a_column_name(each))

    def _written_out(self, names: Iterable[str]) -> list[ast.AST]:
        return [v for name in names for v in self._assigned.get(name, ()) if _is_written_out(v)]

    def _parameters_of(self, node: ast.AST) -> list[ast.AST]:
        """If it is a query that tests a personal column, the values that are put into it."""
        text = node.value if isinstance(node, ast.Constant) else None
        if not (
            isinstance(text, str) and _TEST.search(text) and names_any(text, self._is_personal)
        ):
            return []
        parent, names = self._parents[node], re.findall(r"@(\w+)", text)
        if isinstance(parent, ast.JoinedStr):
            names += (n.id for n in ast.walk(parent) if isinstance(n, ast.Name))
        given: list[ast.AST] = []
        if isinstance(parent, ast.Call) and re.search(r"\?|%s|%\(|[:$]\w", text):
            given = [each for each in (*parent.args, *parent.keywords) if each is not node]
        return given + self._written_out(names)

    def _use_of(self, node: ast.AST) -> tuple[ast.AST, list[ast.AST]]:
        """The largest expression that has the column's values, and what that is compared with."""
        if isinstance(node, ast.keyword):
            return node, [node.value] if _is_written_out(node.value) else []
        while True:
            parent = self._parents[node]
            if isinstance(parent, ast.Assign) and node in parent.targets:
                return node, [parent.value] if _is_written_out(parent.value) else []
            if isinstance(parent, ast.Compare):
                return node, [
                    side for side in (parent.left, *parent.comparators) if side is not node
                ]
            if isinstance(parent, ast.Match):
                return node, [case.pattern for case in parent.cases]
            if isinstance(parent, ast.Dict) and node in parent.keys:
                return node, [
                    v for k, v in zip(parent.keys, parent.values, strict=True) if k is node
                ]
            if isinstance(parent, ast.Call):
                name = getattr(parent.func, "attr", "") or getattr(parent.func, "id", "")
                if _COMPARING.fullmatch(name):
                    given: list[ast.AST] = [*parent.args, *parent.keywords]
                    return node, [argument for argument in given if argument is not node]
            elif not (
                isinstance(parent, ast.Attribute | ast.BinOp)
                or (isinstance(parent, ast.Subscript) and parent.value is node)
            ):
                return node, []
            node = parent

    def _names_a_personal_column(self, node: ast.AST) -> bool:
        parent = self._parents.get(node)
        if isinstance(node, ast.Attribute):
            is_called = isinstance(parent, ast.Call) and parent.func is node
            return not is_called and self._is_personal(node.attr.casefold())
        if isinstance(node, ast.Subscript):
            last = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) else node.slice
            return self._is_personal_text(last)
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _NAMING:
            return any(map(self._is_personal_text, node.args[:1]))
        if isinstance(node, ast.Name):
            return self._is_personal(node.id.casefold())
        if isinstance(node, ast.keyword):
            return not self._is_a_setting(node) and self._is_personal((node.arg or "").casefold())
        if isinstance(parent, ast.Dict) and node in parent.keys:
            return not self._is_a_setting(parent) and self._is_personal_text(node)
        return False

    def _is_a_setting(self, argument: ast.AST) -> bool:
        """As in `agg({"salary": "sum"})`."""
        call = self._parents[argument]
        call = self._parents[call] if isinstance(call, ast.keyword) else call
        return isinstance(call, ast.Call) and getattr(call.func, "attr", "") in _BY_COLUMN

    def _is_personal_text(self, node: ast.AST) -> bool:
        value = node.value if isinstance(node, ast.Constant) else None
        return isinstance(value, str) and self._is_personal(value.casefold())

    def _is_a_column_name(self, literal: ast.expr) -> bool:
        parent = self._parents[literal]
        is_named = isinstance(parent, ast.Call) and getattr(parent.func, "attr", "") == "col"
        return is_named or (isinstance(parent, ast.Subscript) and parent.slice is literal)


def _is_written_out(value: ast.AST) -> bool:
    """A constant or a collection of them, and not a frame that was computed."""
    if isinstance(value, ast.Call):
        return getattr(value.func, "id", "") in ("set", "frozenset", "list", "tuple", "dict")
    return isinstance(value, ast.Constant | ast.List | ast.Tuple | ast.Set | ast.Dict)
