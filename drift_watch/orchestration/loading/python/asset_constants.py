"""The values that an asset's function takes from around it, as they are once it is loaded."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import is_dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from itertools import islice
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from drift_watch.lineage.python.modules import is_constant
from drift_watch.lineage.python.scopes import FACTORY, MODULE, PARAMETER, SHAPE
from drift_watch.lineage.python.values import NoText
from drift_watch.lineage.versions import digest_of
from drift_watch.orchestration.loading.python.functions import closure_of, imports_in
from drift_watch.orchestration.loading.python.project_files import Module

_SIMPLE = (str, bytes, int, float, Decimal, date, time, timedelta, PurePath, Enum, type(None))
_NO_TEXTS = (bool, int, float, Decimal, date, time, timedelta, list, tuple, set, frozenset)
_DEEPEST_SHAPE, _LONGEST_SHAPE = 4, 1_000
_FRAMEWORKS = ("dagster.", "pydantic.", "builtins", "typing")


def constants_of(modules: list[Module], function: FunctionType) -> dict[str, object]:
    """The modules' constants by name. The first module is that of `function`.

    All are included, since the lineage analyzer sees how they were made.
    """
    found: dict[str, object] = {}
    shapes: dict[str, object] = {}
    for module in modules:
        variables = variables_of(module, function)
        words = set(re.findall(r"\w+", module.text))
        prefix = "" if module is modules[0] else f"{MODULE}{module.name}."
        found |= {prefix + name: value for name, value in variables.items() if name in words}
        named = words & variables.keys()
        shapes |= {SHAPE + prefix + name: _shape(variables[name], module) for name in sorted(named)}
        with suppress(SyntaxError, ValueError, RecursionError):  # the analyzer reports these
            found |= _imported(module, variables, words)
    return _as_constants(found) | {name: s for name, s in shapes.items() if s is not None}


def _shape(value: object, module: Module, depth: int = 0) -> object:
    """Enough of a value to show whether other code has changed it since it was written."""
    if type(value) is dict:
        value = list(value.items())
    if type(value) in (list, tuple) and isinstance(value, list | tuple) and depth < _DEEPEST_SHAPE:
        return tuple(_shape(item, module, depth + 1) for item in value[:_LONGEST_SHAPE])
    if isinstance(value, FunctionType) and not depth:
        code = inspect.unwrap(value).__code__
        return code.co_name if code.co_filename == str(module.path) else ""
    return value if type(value) is str and depth else None


def variables_of(module: Module, function: FunctionType) -> dict[str, object]:
    """Those of a module, if it is loaded. That of `function` need not be in `sys.modules`."""
    if str(module.path) == function.__code__.co_filename:
        return function.__globals__
    return getattr(sys.modules.get(module.name), "__dict__", {})


def settings_of(function: FunctionType) -> dict[str, object]:
    """The variables of the function's factories, and the fields of its config and resources."""
    found = {FACTORY + name: value for name, value in closure_of(function).items()}
    return _as_constants(found) | dict(_settings(function))


def digest_of_closure(function: FunctionType) -> str:
    """Of the values that its factories gave it, which its module's text does not show."""
    given = closure_of(function)
    return digest_of(_described(given, _DEEPEST_SHAPE * 2)) if given else ""


def _described(value: object, depth: int) -> str:
    """An object of another kind is known only by its class."""
    if isinstance(value, PurePath):
        return value.name  # each copy of the project is in another folder
    if isinstance(value, _SIMPLE):
        return repr(value)
    if isinstance(value, FunctionType):
        value = [value.__code__, value.__defaults__, closure_of(value)]
    elif isinstance(value, CodeType):
        value = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, BaseModel) or (is_dataclass(value) and hasattr(value, "__dict__")):
        value = {} if isinstance(value, type) else vars(value)
    if isinstance(value, dict):
        value = [*value.items()]
    if not (depth and isinstance(value, list | tuple | set | frozenset)):
        return type(value).__name__
    parts = [_described(each, depth - 1) for each in islice(value, _LONGEST_SHAPE)]
    return f"({', '.join(sorted(parts) if isinstance(value, set | frozenset) else parts)})"


def _as_constants(found: dict[str, object]) -> dict[str, object]:
    return {name: _as_constant(value) for name, value in found.items() if _is_simple(value)}


def _imported(module: Module, variables: dict[str, object], words: set[str]) -> dict[str, object]:
    """The constants that the module imports, by dotted path."""
    found: dict[str, object] = {}
    for name, path in imports_in(module.text, module.package):
        value = variables.get(name)
        if isinstance(value, type) and issubclass(value, Enum):
            found |= {f"{path}.{member.name}": member for member in value}
        elif inspect.ismodule(value):
            names = words & vars(value).keys()
            found |= {f"{path}.{n}": getattr(value, n) for n in names if _is_constant(value, n)}
        elif _is_simple(value):
            home, _, original = path.rpartition(".")
            found |= {path: value} if _is_constant(sys.modules.get(home), original) else {}
    return found


def _is_constant(module: object, name: str) -> bool:
    if name.startswith("__") or not inspect.ismodule(module):
        return False
    with suppress(OSError, TypeError):  # it has no source
        value = vars(module).get(name, module)
        return _is_simple(value) and is_constant(inspect.getsource(module), name)
    return False


def _settings(function: FunctionType) -> Iterator[tuple[str, object]]:
    """The fields of its config and its resources. A property is code, and may fetch anything."""
    for name, kind in function.__annotations__.items():
        kind = function.__globals__.get(kind) if isinstance(kind, str) else kind
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            continue
        if name == "config" and not _has_code(kind):
            yield PARAMETER + name, ...
        for field, about in kind.model_fields.items():
            if _is_setting(about.annotation):
                is_no_text = (get_origin(about.annotation) or about.annotation) in _NO_TEXTS
                yield f"{name}.{field}", NoText() if is_no_text else ...


def _is_setting(kind: object) -> bool:
    if parts := get_args(kind):
        return get_origin(kind) is Literal or all(map(_is_setting, parts))
    return isinstance(kind, type) and issubclass(kind, _SIMPLE)


def _has_code(kind: type[BaseModel]) -> bool:
    own = (base for base in kind.__mro__ if not base.__module__.startswith(_FRAMEWORKS))
    members = (member for base in own for name, member in vars(base).items() if name[0] != "_")
    return any(hasattr(member, "__get__") for member in members)


def _is_simple(value: object) -> bool:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, Iterable) and type(value) in (list, tuple, set, frozenset):
        return all(map(_is_simple, value))
    return isinstance(value, _SIMPLE)


def _as_constant(value: object) -> object:
    """Text, a path, and a list or a dict of text are kept. Of any other value, only its kind."""
    if isinstance(value, list | tuple) and all(type(item) is str for item in value):
        return list(value)
    if isinstance(value, dict) and all(type(item) is str for item in (*value, *value.values())):
        return dict(value)
    if type(value) is str or isinstance(value, PurePath):
        return value
    return NoText() if isinstance(value, _NO_TEXTS) else ...
