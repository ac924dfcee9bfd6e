"""The literals that a Python expression may stand for, anywhere in its module."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

_ADDING = ("append", "extend", "add", "update", "insert")
# Calls whose result is made of what is written in them, and not read or computed from data.
_MAKING = re.compile(
    "(frozen)?set|list|tuple|dict|sorted|enumerate|zip|items|keys|values|array|Series|Index|lit"
    "|compile|escape|date(time)?|Timestamp|to_datetime|fromisoformat|Decimal|int|str|Field|get(env)?"
    "|split(lines)?|join|format|strip|lower|upper|casefold"
)
_COLLECTIONS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp)


def literals(within: ast.AST) -> Iterator[ast.expr]:
    """Strings and numbers. An f-string counts as one."""
    if isinstance(within, ast.Constant | ast.JoinedStr):
        is_plain = isinstance(within, ast.Constant) and type(within.value) in (bool, type(None))
        yield from () if is_plain else [within]
    else:
        for child in ast.iter_child_nodes(within):
            yield from literals(child)


def name_of(node: ast.AST) -> str:
    """Of a variable, an attribute, or the function that is called."""
    node = node.func if isinstance(node, ast.Call) else node
    return node.id if isinstance(node, ast.Name) else getattr(node, "attr", "")


class Origins:
    """Names are not told apart by scope, which can only find more."""

    def __init__(self, nodes: list[ast.AST]) -> None:
        self.parameters = {
            node.name: [a.arg for a in (*node.args.posonlyargs, *node.args.args) if a.arg != "self"]
            for node in nodes
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        }
        self._values: dict[str, list[ast.AST]] = defaultdict(list)
        self.names: dict[ast.AST, list[str]] = defaultdict(list)  # that each value is given to
        for name, value in (pair for node in nodes for pair in self._bindings(node) if pair[0]):
            self._values[name].append(value)
            self.names[value].append(name)

    def behind(self, parts: Iterable[ast.AST]) -> list[ast.AST]:
        """Those parts, and the values that are written out for the names in them."""
        found, seen = list(parts), set[str]()
        for part in found:
            names = set(_names_in(part)) - seen
            seen |= names
            values = (value for name in names for value in self._values.get(name, ()))
            found += filter(is_written_out, values)
        return found

    def _bindings(self, node: ast.AST) -> Iterator[tuple[str, ast.AST]]:
        match node:
            case ast.Assign(targets, value):
                yield from (pair for target in targets for pair in _bound(target, value))
            case ast.AnnAssign() | ast.AugAssign() | ast.NamedExpr() if node.value:
                yield from _bound(node.target, node.value)
            case ast.alias(name, str(alias)):
                yield alias, ast.Name(name)
            case ast.For() | ast.comprehension():
                yield from _bound(node.target, node.iter)
            case ast.arguments():
                by_position = reversed([*node.posonlyargs, *node.args])
                pairs = [*zip(by_position, reversed(node.defaults), strict=False)]
                named = zip(node.kwonlyargs, node.kw_defaults, strict=True)
                yield from ((each.arg, default) for each, default in (*pairs, *named) if default)
            case ast.Call(ast.Attribute(owner, method), given) if method in _ADDING:
                yield from ((name_of(owner), value) for value in given)
            case ast.Call() if name_of(node) in self.parameters:
                yield from zip(self.parameters[name_of(node)], node.args, strict=False)
                yield from ((each.arg or "", each.value) for each in node.keywords)
            case ast.FunctionDef():
                returns = (each for each in ast.walk(node) if isinstance(each, ast.Return))
                yield from ((node.name, each.value) for each in returns if each.value)


def _names_in(node: ast.AST) -> Iterator[str]:
    """Not the `row` of `row.get("a")`, of which only one field is meant."""
    yield name_of(node)
    is_a_field = isinstance(node, ast.Call) and name_of(node) == "get"
    for child in () if is_a_field else ast.iter_child_nodes(node):
        yield from _names_in(child)


def _bound(target: ast.AST, value: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    if not isinstance(target, ast.Tuple | ast.List):
        yield name_of(target), value
    elif isinstance(value, ast.Tuple) and len(value.elts) == len(target.elts):
        for part, each in zip(target.elts, value.elts, strict=True):
            yield from _bound(part, each)
    else:
        yield from (pair for part in target.elts for pair in _bound(part, value))


def is_written_out(value: ast.AST) -> bool:
    """A constant, a collection of them or a name for one, and not a frame that was computed."""
    match value:
        case ast.Call():
            owner = getattr(value.func, "value", None)
            is_of_data = isinstance(owner, ast.Subscript | ast.Call) and not is_written_out(owner)
            return bool(_MAKING.fullmatch(name_of(value))) and not is_of_data
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            return is_written_out(left) and is_written_out(right)
        case ast.BoolOp(_, values):
            return any(map(is_written_out, values))
    return isinstance(value, (ast.Constant, ast.JoinedStr, ast.Name, *_COLLECTIONS))
