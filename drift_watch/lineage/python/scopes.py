"""The variables around an asset: its module's, and those of a factory that makes it.

One is a constant only if all that is put into it is seen to bring no data in. Any other may hold
what a query gave when the module was loaded, or what another asset has left there.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.python.imports import imported
from drift_watch.lineage.python.known import PLAIN_METHODS
from drift_watch.lineage.python.names import is_plain_text
from drift_watch.lineage.python.operations import is_data
from drift_watch.lineage.python.statements import Interpreter
from drift_watch.lineage.python.values import (
    GAP,
    UNKNOWN,
    Function,
    Namespace,
    Outside,
    Plain,
    Value,
    parts_of,
)

Definition = ast.FunctionDef | ast.AsyncFunctionDef
FACTORY, PARAMETER = "factory ", "parameter "  # before the name of such a variable, among constants
MODULE = "module "  # and before the dotted name of a variable of another module
SHAPE = "shape "  # and before that of the outline of what a variable held when it was loaded
_CHANGE_IN_PLACE = {*dir(list), *dir(dict), *dir(set)} - PLAIN_METHODS
BUILTINS: Mapping[str, Value] = {
    name: Outside(f"builtins.{name}", is_library=True) for name in (*dir(builtins), "__file__")
}


class Write(NamedTuple):
    statement: ast.stmt
    tests: tuple[ast.expr, ...]  # of the branches that it is in


@dataclass(eq=False, repr=False)
class VariableScope(Mapping[str, Value]):
    """Each variable is worked out when it is first asked for."""

    node: ast.Module | Definition
    _changed: "Changed"
    _outer: Mapping[str, Value]
    _known: Mapping[str, Value]
    _interpreter: Callable[[], Interpreter]
    _prefix: str = ""  # of its variables among those that are known

    def __post_init__(self) -> None:
        self._writes = writes_in(self.node)
        self._values: dict[str, Value] = {}

    def defines(self, name: str) -> bool:
        return name in self._writes

    def outside(self, name: str) -> Outside:
        """What a variable is if its value cannot be worked out."""
        if self._prefix.startswith(MODULE):
            return Outside(self._prefix.removeprefix(MODULE) + name, is_library=True)
        return Outside(name)

    def __iter__(self) -> Iterator[str]:
        return iter({*self._writes, *self._outer})

    def __len__(self) -> int:
        return len({*self._writes, *self._outer})

    def __contains__(self, name: object) -> bool:
        return name in self._writes or name in self._outer or name in self._changed.rebound

    def __getitem__(self, name: str) -> Value:
        if name in self._changed.rebound:
            return self.outside(name)
        if name not in self._writes:
            return self._outer[name]
        if name not in self._values:
            self._values[name] = self.outside(name)  # while it is worked out, and if that fails
            try:
                value = self._value(name)
            except NotUnderstoodError:
                value = self._sql_from_file(name)
            is_state = isinstance(value, list | dict) and name in self._changed.in_place
            is_state |= name in self._changed.attributes and self._prefix.startswith(MODULE)
            if not (is_state or is_data(value) or value in (None, [], {})):
                self._values[name] = value
        return self._values[name]

    def _value(self, name: str) -> Value:
        writes, loaded = self._writes[name], self._known.get(self._prefix + name)
        if not writes:  # a factory's parameter
            return loaded
        values = [value for write in writes for value in self._put_in(name, write)]
        is_plain = all(isinstance(part, Outside) and part.is_pure for part in parts_of(values))
        if is_plain and loaded is not None and not isinstance(loaded, Plain) and values != [loaded]:
            return loaded  # as it is written it knows its lines, but it may have holes
        if len(values) == 1 and _only_sets(writes[0].statement):
            shape = self._known.get(SHAPE + self._prefix + name)
            is_imported = isinstance(writes[0].statement, ast.ImportFrom)  # and checked there
            return values[0] if is_imported or _has_shape(values[0], shape) else None
        if all(isinstance(write.statement, ast.Import | ast.ImportFrom) for write in writes):
            return values[0] if values.count(values[0]) == len(values) else None
        return UNKNOWN if is_plain else None

    def _put_in(self, name: str, write: Write) -> list[Value]:
        statement, interpreter = write.statement, self._interpreter()
        interpreter.variables.maps.append(self)  # type: ignore[arg-type]
        interpreter.depth = 2  # as within a helper
        if isinstance(statement, ast.Import | ast.ImportFrom):
            return [interpreter.imports(statement)[name]]
        if isinstance(statement, Definition):
            return [interpreter.function(statement)] * (1 + len(write.tests))
        match statement:
            case ast.ClassDef(bases=[], keywords=[], decorator_list=[], body=body):
                return [_namespace(body, self._changed.attributes)]
            case ast.Assign() | ast.AnnAssign() | ast.AugAssign() if statement.value:
                targets = getattr(statement, "targets", None) or [statement.target]  # type: ignore[union-attr]
                keys = (target.slice for target in targets if isinstance(target, ast.Subscript))
                nodes = [statement.value, *keys]
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(owner))) as call) if owner == name:
                nodes = [*call.args, *(keyword.value for keyword in call.keywords)]
            case _:
                return [self.outside(name)]
        values = [interpreter.value(node) for node in (*nodes, *write.tests)]
        return [self.outside(name)] if interpreter.database.statements else values

    def _sql_from_file(self, name: str) -> Value:
        """A query that was read from a file is code, and is taken as it was loaded."""
        loaded = self._known.get(self._prefix + name)
        source = " ".join(ast.unparse(write.statement) for write in self._writes[name])
        is_read = re.search(r"""\.sql['"]|\.read(_text)?\([^()]*\)$""", source)
        is_sql = isinstance(loaded, str) and re.search(r"\b(select|from)\s", loaded, re.IGNORECASE)
        return loaded if is_read and is_sql else None


def _has_shape(value: Value, shape: object) -> bool:
    """Whether it is what was loaded. Another module may have changed it, or put another there.

    A shape has the text and the lengths of a collection, and the name of a function.
    """
    if isinstance(value, list | dict) and isinstance(shape, tuple) and GAP not in value:
        value = [list(pair) for pair in value.items()] if isinstance(value, dict) else value
        return len(value) == len(shape) and all(map(_has_shape, value, shape))
    if isinstance(value, Function) and shape is not None:
        return shape == getattr(value.node, "name", "<lambda>")
    return not (is_plain_text(value) and isinstance(shape, str)) or value == shape


def _namespace(body: list[ast.stmt], changed: frozenset[str]) -> Namespace:
    own, constants = writes_in(ast.Module(body, [])), dict[str, Value]()
    for name in own.keys() - changed:
        match own[name]:
            case [Write(statement, ())] if _only_sets(statement):
                if isinstance(given := getattr(statement, "value", None), ast.Constant):
                    constants[name] = given.value
    return Namespace(constants)


def _only_sets(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign):
        return len(statement.targets) == 1 and isinstance(statement.targets[0], ast.Name)
    return isinstance(
        statement, ast.AnnAssign | ast.Import | ast.ImportFrom | Definition | ast.ClassDef
    )


@lru_cache(maxsize=256)
def writes_in(scope: ast.Module | Definition) -> dict[str, list[Write]]:
    """For each of its variables, the statements of its own that set or change it."""
    writes: dict[str, list[Write]] = defaultdict(list)
    changes: list[tuple[str, Write]] = []

    def visit(statements: Sequence[ast.stmt], tests: tuple[ast.expr, ...]) -> None:
        for statement in statements:
            write = Write(statement, tests)
            if isinstance(statement, ast.If):
                visit([*statement.body, *statement.orelse], (*tests, statement.test))
            elif isinstance(statement, Definition | ast.ClassDef):
                writes[statement.name].append(write)
            else:
                for node in ast.walk(statement):
                    if isinstance(node, ast.Import | ast.ImportFrom):
                        for name in imported(node):
                            writes[name].append(Write(node, ()))
                    elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                        loops = (n for n in ast.walk(statement) if isinstance(n, ast.comprehension))
                        is_local = any(node in ast.walk(loop.target) for loop in loops)
                        writes[node.id] += [] if is_local else [write]
                    elif isinstance(node, Definition | ast.ClassDef):
                        writes[node.name].append(write)
                    changes.extend((name, write) for name in _changed_by(node))

    visit(scope.body, ())
    found = {name: own for name, own in writes.items() if own}
    for name, write in changes:
        if any(_may_set_a_collection(own.statement) for own in found.get(name, ())):
            found[name].append(write)
    if not isinstance(scope, ast.Module):
        for parameter in (n.arg for n in ast.walk(scope.args) if isinstance(n, ast.arg)):
            found[parameter] = [Write(ast.Pass(), ())] if parameter in found else []
    return found


def _may_set_a_collection(node: ast.stmt) -> bool:
    fixed = ast.Constant | ast.JoinedStr | ast.Tuple
    return isinstance(node, ast.Assign | ast.AnnAssign) and not isinstance(node.value, fixed)


def _changed_by(node: ast.AST) -> list[str]:
    """The last part of the name of each collection that it may change."""
    holders: list[ast.expr] = []
    if isinstance(node, ast.Subscript | ast.Attribute) and not isinstance(node.ctx, ast.Load):
        holders = [node]
    elif isinstance(node, ast.AugAssign):
        holders = [node.target]
    elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        is_shown = re.search(r"log|print", ast.unparse(node.value.func), re.IGNORECASE)
        holders = [] if is_shown else [*node.value.args, *(k.value for k in node.value.keywords)]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        holders = [node.func.value] if node.func.attr in _CHANGE_IN_PLACE else []
    return list(filter(None, map(_last_name, holders)))


def _last_name(node: ast.expr) -> str | None:
    while isinstance(node, ast.Subscript):
        node = node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", None)


class Changed(NamedTuple):
    rebound: frozenset[str]  # by `global` or `nonlocal`
    in_place: frozenset[str]
    attributes: frozenset[str]  # that are set on any object, which may be a module


@lru_cache(maxsize=64)
def changed_in(module: ast.Module) -> Changed:
    """The names whose values may change after the module that sets them is loaded."""
    functions = (node for node in ast.walk(module) if isinstance(node, Definition | ast.Lambda))
    nodes = {node for function in functions for node in ast.walk(function)}
    rebound = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    in_place = {name for node in nodes for name in _changed_by(node)}
    everywhere = list(ast.walk(module))
    imports = [node for node in everywhere if isinstance(node, ast.alias)]
    borrowed = {alias.asname or alias.name for alias in imports}
    borrowed |= {node.attr for node in everywhere if isinstance(node, ast.Attribute)}
    in_place |= borrowed.intersection(name for node in everywhere for name in _changed_by(node))
    in_place |= {alias.name for alias in imports if alias.asname in in_place}
    attributes = (n for n in everywhere if isinstance(n, ast.Attribute))
    stored = {n.attr for n in attributes if isinstance(n.ctx, ast.Store) and _is_not_self(n.value)}
    aliased = {
        _last_name(node.value) or ""
        for node in ast.walk(module)
        if isinstance(node, ast.Assign) and any(_last_name(t) in in_place for t in node.targets)
    }
    return Changed(frozenset(rebound), frozenset(in_place | aliased), frozenset(stored))


def _is_not_self(node: ast.expr) -> bool:
    return not (isinstance(node, ast.Name) and node.id == "self")
