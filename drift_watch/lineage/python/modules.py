"""The modules of an asset's code, and the variables and functions of each."""

import ast
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import PurePath

from drift_watch.lineage.code import Python, Source
from drift_watch.lineage.flows import NotUnderstoodError
from drift_watch.lineage.logic import Input
from drift_watch.lineage.python import scopes, values
from drift_watch.lineage.python.operations import series_in
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.scopes import Definition, VariableScope
from drift_watch.lineage.python.statements import Interpreter
from drift_watch.lineage.python.values import DECLARE_THE_COLUMNS, Outside, Value
from drift_watch.lineage.sql.tables import Parent

NO_INPUT = Input("", None)


class Modules:
    def __init__(self, code: Python) -> None:
        self._code = code
        self._changed = scopes.changed_in(parsed_module(code.python))
        self._known = self.as_values(code.constants)
        self._texts: set[str] = set()  # an expression in a module's variable names columns too
        self._scopes: dict[Source, VariableScope] = {}

    def as_values(self, constants: Mapping[str, object]) -> dict[str, Value]:
        """The constants as they were loaded, but for imported collections that may change."""
        return {
            name: _as_value(value)
            for name, value in constants.items()
            if isinstance(value, str | tuple | PurePath | values.NoText) or "." not in name
            or name.rpartition(".")[2] not in self._changed.in_place
        }  # fmt: skip

    def interpreter(self, database: Database) -> Interpreter:
        interpreter = Interpreter(database, dict(self._known), self._member)
        interpreter.texts = self._texts
        return interpreter

    def scope_around(self, function: Definition, known: Mapping[str, Value]) -> VariableScope:
        """That of its module and its factories. `known` has the variables of those."""
        scope = self._scope(self._code.source_at(function.lineno))
        for outer in functions_in(parsed_module(self._code.python)):
            if outer.lineno < function.lineno <= (outer.end_lineno or 0):
                scope = VariableScope(
                    outer, self._changed, scope, known, self._apart, scopes.FACTORY
                )
        return scope

    def _member(self, dotted: str) -> Value:
        """What a name that was imported stands for."""
        module, _, name = dotted.rpartition(".")
        for source in self._code.sources:
            is_there = source.module == module and dotted not in self._code.connects
            if is_there and module and (scope := self._scope(source)).defines(name):
                value = scope[name]
                if value != scope.outside(name):
                    return value
                if not isinstance(self._known.get(dotted), str):
                    return Outside(dotted, is_library=True)
        return self._known.get(dotted, Outside(dotted, is_library=True))

    def _scope(self, source: Source) -> VariableScope:
        if source not in self._scopes:
            end = next((s.start for s in self._code.sources if s.start > source.start), None)
            module = _part_of(parsed_module(self._code.python), source.start, end)
            about = {"__file__": source.path, "__package__": source.package} if source.path else {}
            self._scopes[source] = VariableScope(
                module,
                self._changed,
                {**scopes.BUILTINS, **about},
                self._known,
                self._apart,
                f"{scopes.MODULE}{source.module}." if source.start else "",
            )
        return self._scopes[source]

    def _apart(self) -> Interpreter:
        """It has no parents, so that reading any table fails."""
        return self.interpreter(Database(self._code, [], Parent("", (), None), NO_INPUT))

    def is_constant(self, name: str) -> bool:
        series_in([self._scope(self._code.sources[0]).get(name, Outside(name))], 0)
        return True


def _as_value(constant: object) -> Value:
    if isinstance(constant, PurePath):
        return values.PathText(constant.as_posix())
    if isinstance(constant, list | dict):
        return constant.copy()
    return values.UNKNOWN if constant is ... else constant


def is_constant(module: str, name: str) -> bool:
    """Whether the source of a module shows that its variable holds no data."""
    with suppress(SyntaxError, ValueError, RecursionError, NotUnderstoodError):
        return Modules(Python(module, "")).is_constant(name)
    return False


@lru_cache(maxsize=64)
def parsed_module(text: str) -> ast.Module:
    """The syntax tree of a module's source."""
    return ast.parse(text)


@lru_cache(maxsize=256)
def _part_of(modules: ast.Module, start: int, end: int | None) -> ast.Module:
    return ast.Module([s for s in modules.body if start < s.lineno <= (end or s.lineno)], [])


@lru_cache(maxsize=64)
def functions_in(module: ast.Module) -> list[Definition]:
    """The outer ones first."""
    return [node for node in ast.walk(module) if isinstance(node, Definition)]


def function_at(code: Python, line: int) -> Definition:
    for node in functions_in(parsed_module(code.python)):
        if min(part.lineno for part in (node, *node.decorator_list)) <= line <= node.lineno:
            return node
    raise NotUnderstoodError("its function was not found in its source file", DECLARE_THE_COLUMNS)
