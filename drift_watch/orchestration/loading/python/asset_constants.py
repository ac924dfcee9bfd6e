"""The values that an asset's function takes from around it, as they are once it is loaded."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from importlib.util import resolve_name
from pathlib import PurePath
from types import FunctionType
from typing import Literal, get_args, get_origin

from pydantic import BaseModel

from drift_watch.lineage.python.asset import is_constant
from drift_watch.lineage.python.scopes import FACTORY, PARAMETER
from drift_watch.orchestration.loading.python.functions import imports_in

_SIMPLE = (str, bytes, int, float, Decimal, date, time, timedelta, PurePath, Enum, type(None))
_FRAMEWORKS = ("dagster.", "pydantic.", "builtins", "typing")


def constants_of(function: FunctionType, module: str) -> dict[str, object]:
    """The function's constants by name: text, a list of text, or `...` for any other value.

    Those of its own module are all included, since the lineage analyzer sees how they were made.
    """
    words = set(re.findall(r"\w+", module))
    found = {name: value for name, value in function.__globals__.items() if name in words}
    with suppress(ValueError):  # a variable that was never set
        nonlocals = inspect.getclosurevars(function).nonlocals
        found |= {FACTORY + name: value for name, value in nonlocals.items()}
    with suppress(SyntaxError, ValueError, RecursionError):  # the lineage analyzer reports these
        found |= _imported(function, module, words)
    constants = {name: _as_constant(value) for name, value in found.items() if _is_simple(value)}
    return constants | dict.fromkeys(_settings(function), ...)


def _imported(function: FunctionType, module: str, words: set[str]) -> dict[str, object]:
    """The constants that the module imports, by dotted path."""
    found: dict[str, object] = {}
    for name, path in imports_in(module):
        value = function.__globals__.get(name)
        if isinstance(value, type) and issubclass(value, Enum):
            found |= {f"{path}.{member.name}": member for member in value}
        elif inspect.ismodule(value):
            names = words & vars(value).keys()
            found |= {f"{path}.{n}": getattr(value, n) for n in names if _is_constant(value, n)}
        elif _is_simple(value):
            with suppress(ImportError):
                full = resolve_name(path, function.__globals__.get("__package__"))
                home, _, original = full.rpartition(".")
                found |= {path: value} if _is_constant(sys.modules.get(home), original) else {}
    return found


def _is_constant(module: object, name: str) -> bool:
    if name.startswith("__") or not inspect.ismodule(module):
        return False
    with suppress(OSError, TypeError):  # it has no source
        value = vars(module).get(name, module)
        return _is_simple(value) and is_constant(inspect.getsource(module), name)
    return False


def _settings(function: FunctionType) -> Iterator[str]:
    """The fields of its config and its resources. A property is code, and may fetch anything."""
    for name, kind in function.__annotations__.items():
        kind = function.__globals__.get(kind) if isinstance(kind, str) else kind
        if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
            continue
        if name == "config" and not _has_code(kind):
            yield PARAMETER + name
        fields = kind.model_fields.items()
        yield from (f"{name}.{field}" for field, about in fields if _is_setting(about.annotation))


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
    if isinstance(value, list | tuple) and all(type(item) is str for item in value):
        return list(value)
    return value if type(value) is str else ...
