"""Whether the user's code shows every option that it gives to `dbt.cli`.

Run config, a file or a caller can add a `--target` that is nowhere in the code.
"""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import FunctionType

from drift_watch.lineage.python.known import words
from drift_watch.orchestration.loading.python import functions as python
from drift_watch.orchestration.loading.python.functions import last_name

_TAKES_A_VALUE = words(
    """--args --defer-state --event-time-end --event-time-start --exclude --exclude-resource-type
    --indirect-selection --log-format --log-level --log-path --models --output --profile
    --profiles-dir --resource-type --sample --select --selector --state --target --target-path
    --threads --vars --warn-error-options -m -s -t run-operation"""
)
_OF_DAGSTER_DBT = words("get_cli_args get_defer_args")
_PASSES_ON = words("copy get getenv list split tuple")
_STARTS_AS_WRITTEN = re.compile(r"""f?['"](\w|--[\w-]+=)""")  # as f"tag:{name}" does


def has_unseen_options(functions: Sequence[FunctionType]) -> bool:
    """Whether any of these functions gives dbt arguments that none of them shows."""
    for code in (_Code(function, functions, followed=set()) for function in functions):
        for call in code.calls:
            flags = [k.value for k in call.keywords if k.arg == "global_config_flags"]
            given = [*call.args, *(k.value for k in call.keywords if k.arg in ("args", None))]
            if not all(map(code.is_seen, given[:1] if last_name(call.func) == "cli" else flags)):
                return True
    return False


@dataclass
class _Code:
    function: FunctionType
    callers: Sequence[FunctionType]
    followed: set[object]  # variables and helpers, so that each is read once

    def __post_init__(self) -> None:
        self.nodes = list(ast.walk(python.source_of(self.function) or ast.Pass()))
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]

    def is_seen(self, node: ast.AST) -> bool:
        """Whether the code shows every option that this expression may hold."""
        match node:
            case ast.List() | ast.Tuple() | ast.BinOp():
                return self._are_seen([node])
            case ast.JoinedStr(values=parts):
                return self._are_seen(parts)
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
        """Whether each part is seen. The value of an option such as `--vars` may be anything."""
        is_a_value = False
        for part in _flattened(parts):
            if not (is_a_value or self.is_seen(part)):
                return False
            text = str(part.value) if isinstance(part, ast.Constant) else ""
            is_a_value = not _TAKES_A_VALUE.isdisjoint(text.replace("=", " ").split()[-1:])
        return True

    def _is_seen_variable(self, name: str) -> bool:
        if any(isinstance(n, ast.alias) and name == (n.asname or n.name) for n in self.nodes):
            return False  # its module may not be loaded yet
        if not self._is_new((self.function, name)):
            return True
        # One from outside the function has no values here, but has one that can be searched.
        values = sorted(self._values_of(name), key=lambda value: value.lineno)
        definitions = (node for node in self.nodes if isinstance(node, ast.FunctionDef))
        return self._are_seen(values) and all(self._is_seen_if_given(name, d) for d in definitions)

    def _is_seen_if_given(self, name: str, definition: ast.FunctionDef) -> bool:
        """A parameter is seen if there are calls of its function, and each shows what it gives."""
        names = [node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
        if name not in names or definition.name == "cli":  # whose calls are looked at anyway
            return True
        place, seen = names.index(name), []
        places = slice(place, None if definition.args.vararg else place + 1)
        for caller in self.callers:
            code = _Code(caller, self.callers, self.followed)
            for call in code.calls:
                if python.resolved(call.func, caller, None) is self.function or (
                    caller is self.function and ast.unparse(call.func) == definition.name
                ):
                    given = [k.value for k in call.keywords if k.arg == name or k.arg not in names]
                    given += [a for a in call.args if isinstance(a, ast.Starred)]
                    seen.append(code._are_seen([*call.args[places], *given]))
        return bool(seen) and all(seen) and names[0] not in ("self", "cls")

    def _is_seen_helper(self, callee: ast.expr) -> bool:
        helper = python.resolved(callee, self.function, None)
        if not (isinstance(helper, FunctionType) and python.is_users(helper, self.function)):
            return False
        code = _Code(helper, self.callers, self.followed)
        results = [node for node in code.nodes if isinstance(node, ast.Return)]
        return not self._is_new(helper) or (bool(results) and all(map(code.is_seen, results)))

    def _values_of(self, name: str) -> Iterator[ast.expr]:
        """What is assigned or added to the variable."""
        for node in self.nodes:
            match node:
                case (
                    ast.Assign(targets=[target, *_], value=value)
                    | ast.AugAssign(target=target, value=value)
                    | ast.AnnAssign(target=target, value=ast.expr() as value)
                    | ast.NamedExpr(target=target, value=value)
                    | ast.For(target=target, iter=value)
                    | ast.comprehension(target=target, iter=value)
                    | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
                    | ast.Call(
                        func=ast.Attribute(target, "append" | "extend" | "insert"),
                        args=[*_, value],
                    )
                ) if any(getattr(part, "id", None) == name for part in ast.walk(target)):
                    yield value

    def _is_new(self, thing: object) -> bool:
        is_new = thing not in self.followed
        self.followed.add(thing)
        return is_new


def _flattened(parts: Sequence[ast.expr]) -> Iterator[ast.expr]:
    """The parts in the command line's order. A word whose start is written out adds no option."""
    for part in parts:
        match part:
            case ast.List(elts=items) | ast.Tuple(elts=items):
                for item in items:
                    is_built = isinstance(item, ast.JoinedStr | ast.BinOp | ast.Call)
                    is_plain = is_built and _STARTS_AS_WRITTEN.match(ast.unparse(item))
                    yield from [ast.Constant("")] if is_plain else _flattened([item])
            case ast.BinOp(left=left, op=op, right=right):
                yield from _flattened([left] if isinstance(op, ast.Mult) else [left, right])
            case _:
                yield part
