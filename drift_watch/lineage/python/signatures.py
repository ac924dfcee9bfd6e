"""What a function's definition says: its parameters, its decorators, and if it is a stub."""

import ast

from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.calls import dotted_name
from drift_watch.lineage.python.values import Function, Outside, Value


def arguments_of(function: Function, call: Call) -> dict[str, Value]:
    parameters, arguments = function.node.args, [*function.bound, *call.arguments]
    positional = [p.arg for p in (*parameters.posonlyargs, *parameters.args)]
    named = {*positional, *(p.arg for p in parameters.kwonlyargs)}
    given = {**function.defaults, **dict(zip(positional, arguments, strict=False))}
    given |= {name: value for name, value in call.keywords.items() if name in named}
    if parameters.vararg:
        given[parameters.vararg.arg] = arguments[len(positional) :]
    if parameters.kwarg:
        given[parameters.kwarg.arg] = {k: v for k, v in call.keywords.items() if k not in named}
    return given


def outline_of(value: Value) -> object:
    """It differs once a collection in the value has been changed."""
    if isinstance(value, list | dict):
        items = [*value, *value.values()] if isinstance(value, dict) else value
        return [*map(outline_of, items)]
    return id(value)


def is_stub(function: Function) -> bool:
    """One whose body is `...` stands for code that is somewhere else."""
    if isinstance(function.node, ast.Lambda):
        return False
    last = ast.unparse(function.node.body[-1])
    return last == "..." or last.startswith("raise NotImplementedError")


def decorators_of(function: Function) -> set[str]:
    """Their dotted names."""
    names = set()
    for node in getattr(function.node, "decorator_list", ()):
        first, *others = dotted_name(node.func if isinstance(node, ast.Call) else node).split(".")
        module = function.closure.get(first)
        names.add(".".join([module.name if isinstance(module, Outside) else "", *others]))
    return names
