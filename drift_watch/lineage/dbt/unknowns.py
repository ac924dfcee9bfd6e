"""Jinja in which some values, such as a var, are known only to a run.

Such a value is a piece of marked text. A template may write it out, or branch on it, in which case
it is rendered each way. Any other use raises, as the result would be a guess.
"""

import operator
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from functools import partial, wraps
from types import BuiltinMethodType
from typing import Any, TypeVar

from jinja2 import StrictUndefined, Template, Undefined, nodes
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from drift_watch.lineage.dbt.templates import EXTENSIONS, Relation, exported

T = TypeVar("T")
_ANY, _NUMBER, _END = "\ue000", "\ue001", "\ue002"
UNKNOWN = re.compile(f"[{_ANY}{_NUMBER}](\\w*){_END}")
_MOST_WAYS = 32
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "gt": operator.gt,
    "lteq": operator.le,
    "gteq": operator.ge,
    "in": lambda part, whole: part in whole,
    "notin": lambda part, whole: part not in whole,
}
# Those that leave marked text marked, and those that do not look into the items of a list.
_OF_TEXT = ("as_text", "default", "indent", "lower", "safe", "string", "trim", "upper")
_OF_ITEMS = ("append", "extend", "first", "items", "join", "last", "length", "list", "values")


class NeedsARunError(Exception):
    """The template does something that only dbt can do."""


class RejectedError(Exception):
    """The template refuses to be compiled this way, so no run takes it."""


def unknown(name: str, *, is_number: bool = False) -> str:
    return (_NUMBER if is_number else _ANY) + re.sub(r"\W", "_", name) + _END


def is_unknown(value: object) -> bool:
    """Whether it is marked text, or a collection that holds some."""
    if isinstance(value, list | tuple | dict):
        return any(map(is_unknown, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and _END in value


def is_unknown_number(text: str) -> bool:
    return text.startswith(_NUMBER) and bool(UNKNOWN.fullmatch(text))


class Sandbox(SandboxedEnvironment):
    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, extensions=EXTENSIONS)
        self._answers: dict[Hashable, bool] = {}
        self.filters |= {"as_text": str, "_known": _known, "_whole": _whole, "_given": _given}
        self.filters |= {"_truth": self._truth, "_compared": self._compared}
        self.tests = {name: self._guarded(name, test) for name, test in self.tests.items()}

    def compiled(self, text: str, *, is_macro: bool = False) -> Template:
        tree = _Guards().visit(self.parse(text)).set_lineno(1).set_environment(self)
        return self.from_string(exported(tree) if is_macro else tree)

    def each_way(self, render: Callable[[], T]) -> Iterator[T]:
        """What `render` gives for each set of answers to the questions that it asks."""
        pending: list[dict[Hashable, bool]] = [{}]
        for _ in range(_MOST_WAYS):
            self._answers = dict(given := pending.pop())
            with suppress(RejectedError):
                yield render()
            asked = [*self._answers.items()]
            pending += (
                {**dict(asked[:n]), asked[n][0]: True} for n in range(len(given), len(asked))
            )
            if not pending:
                return
        raise NeedsARunError

    def either(self, *question: Hashable) -> bool:
        return self._answers.setdefault(question, False)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return _found(obj, super().getattr(_whole(obj), attribute))

    def getitem(self, obj: Any, argument: Any) -> Any:
        return _found(obj, super().getitem(_whole(obj), _known(argument)))

    def call(self, context: Context, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(callee, BuiltinMethodType):  # of a list or a string
            for value in (callee.__self__, *args) if callee.__name__ != "append" else ():
                (_whole if callee.__name__ in _OF_ITEMS else _known)(value)
        return super().call(context, callee, *args, **kwargs)

    def _truth(self, value: object) -> object:
        is_in_doubt = isinstance(value, str) and is_unknown(value)
        return "" if is_in_doubt and not self.either("is true", value) else value

    def _compared(self, left: object, comparison: str, right: object) -> object:
        if isinstance(left, Relation) or isinstance(right, Relation):
            raise NeedsARunError
        if is_unknown([left, right]):
            return self.either(repr(left), comparison, repr(right))
        return _COMPARISONS[comparison](left, right)

    def _guarded(self, name: str, test: Any) -> Any:
        @wraps(test)
        def guarded(value: object, *others: object) -> object:
            if isinstance(value, Relation):  # which is text here, but not in dbt
                raise NeedsARunError
            is_of_a_kind = isinstance(value, list | tuple | dict) and not others
            if is_unknown([value, *others]) and not is_of_a_kind:
                return self.either(name, repr((value, others)))
            return test(value, *others)

        return guarded


def _known(value: T) -> T:
    if is_unknown(value) or isinstance(value, Relation):  # whose name depends on the target
        raise NeedsARunError
    return value


def _whole(value: T) -> T:
    """A list may have unknown items, but unknown text has no known parts."""
    return _known(value) if isinstance(value, str) else value


def _given(value: T, filter_name: str) -> T:
    if filter_name in _OF_TEXT and (filter_name == "string" or not isinstance(value, Relation)):
        return value
    return _whole(value) if filter_name in _OF_ITEMS else _known(value)


def _found(owner: object, value: T) -> T:
    """What a stand-in for one of dbt's objects lacks is not undefined in dbt."""
    if isinstance(value, Undefined) and not isinstance(owner, Mapping | list | tuple):
        raise NeedsARunError
    return value


def _through(name: str, node: Any, *arguments: nodes.Expr) -> Any:
    return node and nodes.Filter(node, name, [*arguments], [], None, None)


class _Guards(NodeTransformer):
    """Sends each value that a template looks into through a filter that can tell if it is known."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        truth, known = partial(_through, "_truth"), partial(_through, "_known")
        match node:
            case nodes.If() | nodes.CondExpr():
                node.test = truth(node.test)
            case nodes.For():
                node.iter, node.test = _through("_whole", node.iter), truth(node.test)
            case nodes.And() | nodes.Or():
                node.left = truth(node.left)
            case nodes.Not():
                node.node = truth(node.node)
            case nodes.Compare(ops=[only]):
                node = _through("_compared", node.expr, nodes.Const(only.op), only.expr)
            case nodes.Compare():
                node.expr = known(node.expr)
                for operand in node.ops:
                    operand.expr = known(operand.expr)
            case nodes.Getitem():  # a slice does not go through the environment
                node.node = _through("_whole", node.node)
            case nodes.Pair():
                node.key = known(node.key)
            case nodes.Call():
                node.dyn_args = known(node.dyn_args)
            case nodes.Filter():
                if node.node is None and node.name not in _OF_TEXT:  # of a block
                    raise NeedsARunError
                node.node = _through("_given", node.node, nodes.Const(node.name))
                node.args = [*map(known, node.args)]
                for keyword in node.kwargs:
                    keyword.value = known(keyword.value)
        return node
