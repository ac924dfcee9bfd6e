"""The options that choose dbt's target: on its command line, and in the code that will write it."""

import ast
import inspect
import os
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from types import FunctionType
from typing import Any

from drift_watch.orchestration.loading.dbt.command import has_unseen_options
from drift_watch.orchestration.loading.python import functions
from drift_watch.orchestration.loading.python.functions import UNKNOWN, package_of, text_of

UNSEEN = "unseen"  # stands for options that the code does not show
PROFILES_DIR = "profiles_dir"  # of a resource, which passes it in the environment
Option = tuple[str, str]

_OPTION = re.compile(r"(--target|--profile|--profiles-dir)(?:=(.*))?|-t(.+)?")
_VAGUE = re.compile(f"[{UNKNOWN}{{%]")  # a value that is partly unknown, or a template
_OF_A_RESOURCE = {"target": "--target", "profile": "--profile", "profiles_dir": PROFILES_DIR}
_STARTS_OF_A_COMMAND = ("dbt", "build", "run", "seed", "snapshot", "-t")
_HELD_IN = {"cli_args", "global_config_flags"}  # by dagster-dbt's component, and its resource
_FRAMEWORK = re.compile(r"dagster(_dbt|_shared)?|dbt|drift_watch|pydantic")
_LIBRARIES = (sysconfig.get_path("purelib"), sysconfig.get_path("platlib"))


def options_in(arguments: Sequence[str], last: str = "") -> list[Option]:
    """The target options in a command line. `last` is the value of one that ends it."""
    return [
        (found[1] or "--target", found[2] or found[3] or following)
        for argument, following in zip(arguments, [*arguments[1:], last], strict=False)
        if (found := _OPTION.fullmatch(argument))
    ]


def options_in_code(function: object, resources: Iterable[object]) -> set[Option]:
    """The target options that the function may pass, from the user's code and data that it names.

    Nothing is run, so an option is found also where it is passed only on some condition.
    """
    search = _Search(package_of(function))
    for value in (function, *resources):
        search.value(value)
    while search.follow_attributes():
        pass
    if has_unseen_options(search.functions):
        search.options.add((UNSEEN, UNKNOWN))
    return {(name, UNKNOWN if _VAGUE.search(value) else value) for name, value in search.options}


class _Search:
    """Collects the options in every value and function that can be reached from a value."""

    def __init__(self, package: str) -> None:
        self.options: set[Option] = set()
        self.functions: list[FunctionType] = []  # the user's
        self._package = package
        self._seen: dict[int, object] = {}
        self._objects: list[object] = []
        self._attributes = set(_HELD_IN)  # that any of the code reads

    def value(self, value: Any) -> None:
        if id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, str):
            self._text(value)
        elif type(value) in (list, tuple):  # Dagster's records are tuples that refuse to be read
            self._words([item if isinstance(item, str) else UNKNOWN for item in value])
            for item in value:
                if not isinstance(item, str):
                    self.value(item)
        elif isinstance(value, dict):
            for pair in () if "nodes" in value else value.items():  # a manifest holds none
                self.value(pair if str(pair[0]).startswith("-") else pair[1])
        elif isinstance(value, FunctionType):
            self._function(value)
        else:
            self._object(value)

    def follow_attributes(self) -> bool:
        """Search the attributes that the code reads, and return whether that found anything new."""
        before = len(self._seen)
        for owner in [*self._objects]:
            for name in self._attributes & getattr(owner, "__dict__", {}).keys():
                self.value(vars(owner)[name])
        return len(self._seen) > before

    def _object(self, value: Any) -> None:
        if inspect.ismodule(value) and not self._is_users(value):
            return
        self._objects.append(value)
        if inspect.isclass(value):
            for kind in filter(self._is_users, value.__mro__):
                fields = getattr(kind, "model_fields", {}).values()
                members = [m for m in vars(kind).values() if isinstance(m, FunctionType)]
                for member in (kind, *members, *(field.default for field in fields)):
                    self.value(member)
            return
        self.value(type(value))
        # What a method, a property or a partial function stands for.
        for name in ("__func__", "__self__", "fget", "func", "args", "keywords"):
            if inspect.getattr_static(value, name, None) is not None:
                with suppress(AttributeError):
                    self.value(getattr(value, name))

    def _function(self, function: FunctionType) -> None:
        names = functions.closure_of(function)
        for value in names.values():  # as in a decorator, or in dagster-dbt's component
            self.value(value)
        if not self._is_users(function):
            return
        defaults = (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values())
        for value in (*defaults, *function.__annotations__.values()):
            self.value(value)
        own = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
        names = {n: v for n, v in function.__globals__.items() if n not in own} | names
        self._code(functions.body_of(function), names)
        self.functions.append(function)

    def _code(self, node: ast.AST, names: Mapping[str, object]) -> None:
        parts: Iterable[ast.AST] = ast.iter_child_nodes(node)
        match node:
            case ast.Expr(value=ast.Constant()):  # a docstring
                return
            case ast.List(elts=items) | ast.Tuple(elts=items):
                words = [text_of(item, names) for item in items]
                self._words(words)
                parts = (item for item, word in zip(items, words, strict=True) if UNKNOWN in word)
            case ast.Constant(value=str()) | ast.JoinedStr():
                self._text(text_of(node, names))
                parts = (part for part in parts if isinstance(part, ast.FormattedValue))
            case ast.Name(id=name) if name in names:
                self.value(names[name])
            case ast.Attribute(attr=name):
                self._attributes.add(name)
            case ast.ImportFrom(module=str(module), names=imported):
                for alias in imported:
                    self.value(getattr(sys.modules.get(module), alias.name, None))
            case ast.Call(callee, keywords=given) if ast.unparse(callee).endswith("DbtCliResource"):
                for each in given:
                    if each.arg in _OF_A_RESOURCE:
                        self.options.add((_OF_A_RESOURCE[each.arg], text_of(each.value, names)))
        for part in parts:
            self._code(part, names)

    def _words(self, words: Sequence[str]) -> None:
        self.options.update(options_in(words, UNKNOWN))

    def _text(self, text: str) -> None:
        """Search a command line, a part of one, or the environment variable that it names."""
        words = (os.environ.get(text, text) if text.isidentifier() else text).split()
        if words and words[0] in _STARTS_OF_A_COMMAND:
            self._words(words)
        else:  # where `-t` is another program's, or ends a name
            self._words([word for word in words if not word.startswith("-t")])

    def _is_users(self, thing: object) -> bool:
        package = package_of(thing)
        if package in sys.stdlib_module_names or _FRAMEWORK.fullmatch(package):
            return False
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package == self._package or not file.startswith(_LIBRARIES)
