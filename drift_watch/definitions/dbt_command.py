"""Whether a function shows every option that it gives to `dbt.cli`.

Run config, a file or a caller can add a `--target` that is nowhere in the code.
"""

import ast
from collections.abc import Iterator, Sequence
from types import FunctionType

from drift_watch.definitions.own_code import is_users, last_name, resolved, source_of
from drift_watch.exposure.python.known import words

_TAKES_A_VALUE = words(
    """--args --defer-state --event-time-end --event-time-start --exclude --exclude-resource-type
    --indirect-selection --log-format --log-level --log-path --models --profile --profiles-dir
    --resource-type --sample --select --selector --state --target --target-path --threads --vars
    --warn-error-options -m -s -t"""
)
_OF_DAGSTER_DBT = words("get_cli_args get_defer_args")
_PASSES_ON = words("copy get getenv list split tuple")


def has_unseen_options(function: FunctionType) -> bool:
    code = _Code(function, followed=set())
    calls = (n for n in code.nodes if isinstance(n, ast.Call) and last_name(n.func) == "cli")
    given = ([*call.args, *(k.value for k in call.keywords if k.arg == "args")] for call in calls)
    return not all(arguments and code.is_seen(arguments[0]) for arguments in given)


class _Code:
    def __init__(self, function: FunctionType, followed: set[object]) -> None:
        self.nodes = list(ast.walk(source_of(function) or ast.Pass()))
        self._function = function
        self._followed = followed  # variables and helpers, so that each is read once

    def is_seen(self, node: ast.AST) -> bool:
        match node:
            case ast.List(elts=parts) | ast.Tuple(elts=parts) | ast.JoinedStr(values=parts):
                return self._are_seen(parts)
            case ast.BinOp(left=left, right=right):
                return self._are_seen([*getattr(left, "elts", [left]), right])
            case ast.IfExp(body=one, orelse=other):
                return self.is_seen(one) and self.is_seen(other)
            case ast.Subscript(value=choices):
                return self.is_seen(choices)
            case ast.Name(id=name):
                return self._is_seen_variable(name)
            case ast.Call(func=callee) if last_name(callee) not in _PASSES_ON:
                return last_name(callee) in _OF_DAGSTER_DBT or self._is_seen_helper(callee)
        return all(map(self.is_seen, ast.iter_child_nodes(node)))

    def _are_seen(self, parts: Sequence[ast.expr]) -> bool:
        """What follows an option such as `--vars` is its value, and may be anything."""
        is_a_value = False
        for part in parts:
            if not (is_a_value or self.is_seen(part)):
                return False
            if isinstance(part, ast.Constant):
                ending = str(part.value).replace("=", " ").split()[-1:]
                is_a_value = not _TAKES_A_VALUE.isdisjoint(ending)
            else:
                is_a_value = False
        return True

    def _is_seen_variable(self, name: str) -> bool:
        code = self._function.__code__
        is_local = name in (*code.co_varnames, *code.co_cellvars)
        if not (is_local and self._is_new((self._function, name))):
            return True  # one from outside the function has a value that can be searched
        is_given = any(isinstance(node, ast.arg) and node.arg == name for node in self.nodes)
        values = sorted(self._values_of(name), key=lambda value: value.lineno)
        # A resource's own `cli` is given what is looked at where it is called.
        has_a_seen_start = code.co_name == "cli" if is_given else bool(values)
        return has_a_seen_start and self._are_seen(values)

    def _is_seen_helper(self, callee: ast.expr) -> bool:
        helper = resolved(callee, self._function, None)
        if not (isinstance(helper, FunctionType) and is_users(helper, self._function)):
            return False
        code = _Code(helper, self._followed)
        results = [node for node in code.nodes if isinstance(node, ast.Return)]
        return not self._is_new(helper) or (bool(results) and all(map(code.is_seen, results)))

    def _values_of(self, name: str) -> Iterator[ast.expr]:
        """What is assigned or added to the variable."""
        for node in self.nodes:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=target)], value=value)
                    | ast.AugAssign(target=ast.Name(id=target), value=value)
                    | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as value)
                    | ast.Call(
                        func=ast.Attribute(ast.Name(id=target), "append" | "extend" | "insert"),
                        args=[*_, value],
                    )
                ) if target == name:
                    yield value

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self._followed
        self._followed.add(thing)
        return is_new
