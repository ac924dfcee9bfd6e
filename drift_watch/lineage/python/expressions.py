"""The value of an expression. Syntax that is not here makes the asset assumed."""

import ast
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from drift_watch.lineage.flows import NOTHING, NotUnderstoodError, used
from drift_watch.lineage.logic import Flow, Use
from drift_watch.lineage.python import (
    operations,
    operators,
    texts,
    values,
)
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.data import (
    Expression,
    Frame,
    Series,
    deferring,
)
from drift_watch.lineage.python.names import is_key, is_plain_text
from drift_watch.lineage.python.operations import combined, digested, is_data, made_from
from drift_watch.lineage.python.pandas import series
from drift_watch.lineage.python.queries import Database
from drift_watch.lineage.python.values import GAP, UNKNOWN, Function, Outside, Plain, Value, lost

_MOST_STEPS = 50_000
_Comprehension = ast.ListComp | ast.GeneratorExp | ast.SetComp | ast.DictComp
_SYNTAX = {
    ast.NamedExpr: "`:=`",
    ast.YieldFrom: "`yield from`",
    ast.Yield: "`yield` in a helper function",
    ast.GeneratorExp: "a generator expression outside a call",
    ast.Starred: "`*`",
}


class Evaluator(ABC):
    def __init__(
        self, database: Database, known: dict[str, Value], member: Callable[[str], Value]
    ) -> None:
        """By their dotted names, `known` has settings, and `member` gives what is imported."""
        self.member = member
        self.database = database
        self.known = known
        self.variables: ChainMap[str, Value] = ChainMap()
        self.conditions: Flow = NOTHING  # data that decides which code runs
        self.results: list[Value] = []
        self.touched: list[Series] = []  # since the `try` at hand began
        self.texts: set[str] = set()  # any of which may name a column
        self.is_sure = True  # whether the code at hand runs on every path
        self.is_in_try = False  # whose handlers go on after an error
        self.depth = 0  # of calls
        self.has_opaque_result = False
        self.yielded: list[tuple[Value, int]] | None = None  # by a context manager, with `effects`
        self._waiting: list[Callable[[], None]] = []
        self._yielding_depth = 1  # of the function whose `yield` gives a result
        self._changes = 0
        self._steps = 0

    @abstractmethod
    def called(self, node: ast.Call) -> Value: ...

    @abstractmethod
    def apply(self, function: Value, line: int, /, *arguments: Value, **keywords: Value) -> Value:
        """Call a function once."""

    @abstractmethod
    def repeat(self, function: Function, line: int, given: Frame | Series) -> Value:
        """Call a function any number of times, with each parameter a part of `given`."""

    @abstractmethod
    def attribute(self, owner: Value, name: str, line: int) -> Value: ...

    @abstractmethod
    def item(self, node: ast.Subscript) -> Value: ...

    @abstractmethod
    def given_to(self, frame: Frame, value: Value, line: int) -> Value: ...

    @abstractmethod
    def bind(self, target: ast.expr, value: Value) -> None: ...

    @property
    def effects(self) -> int:
        """How many times it has changed something in place, run SQL or given a result."""
        given = len(self.results) + len(self.database.written)
        return self._changes + self.database.statements + given

    def note_change(self) -> None:
        self._changes += 1

    def whenever_data_changes(self, use: Callable[[], None]) -> None:
        """For data that a library has kept, and may use at any later time."""
        use()
        self._waiting.append(use)

    def note_use_of_data(self) -> None:
        waiting, self._waiting = self._waiting, []
        for use in waiting:
            use()
        self._waiting = waiting

    def decide_by(self, test: Value, line: int, use: Use = "filter") -> None:
        """Note that any data in it can change all of the asset's result."""
        if operations.series_in([test], line):
            self.conditions |= used(digested([test], use, 0).flow, use, 0)

    @contextmanager
    def repeatedly(self, line: int) -> Iterator[None]:
        """For code that is followed once, but runs any number of times."""
        before = self.effects
        yield
        if self.effects != before:
            raise lost("changes data or runs SQL in an apply or a comprehension", line)

    def value(self, node: ast.expr | None) -> Value:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NotUnderstoodError("its Python code is too complex to analyze")
        if node is None:
            return None
        value = self._value(node, node.lineno)
        if isinstance(value, Plain) and is_data(value):
            value = digested([value], "select", node.lineno)
        if operators.gives_a_mask(node):
            value = deferring(series.as_mask, value)
        if type(value) is Plain and operators.gives_no_text(node, value.parts):
            value = values.NoText(value.parts)
        elif isinstance(value, Series) and operators.gives_no_text(node, ()):
            value = replace(value, is_no_text=True)
        if isinstance(value, Series):
            self.touched.append(value)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        items = items if isinstance(items, list) else [items]
        self.texts.update(item for item in items if isinstance(item, str))
        return value

    def _unsure(self, nodes: Sequence[ast.expr], tests: int) -> list[Value]:
        """The values of expressions that may not be worked out, as the first few decide."""
        was_sure, self.is_sure, before = self.is_sure, False, self.effects
        results = [self.value(node) for node in nodes]
        self.is_sure = was_sure
        if self.effects != before:
            self.decide_by(results[:tests], nodes[0].lineno)
        return results

    def _value(self, node: ast.expr, line: int) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return values.Text.of(text, [(line, node.end_lineno or line)])
            case ast.Constant(value=constant):
                return UNKNOWN if constant is ... else constant
            case ast.Name(id=name):
                return self.variables.get(name, Outside(name))
            case ast.List(elts=items):
                return self.spread(items)
            case ast.Tuple(elts=items):
                return values.Fixed(self.spread(items))
            case ast.Set(elts=items):
                return _unordered(self.spread(items))
            case ast.Dict():
                return self._dict(node)
            case ast.Slice():
                return slice(*map(self.value, (node.lower, node.upper, node.step)))
            case ast.JoinedStr():
                return texts.joined([self.value(part) for part in node.values], line)
            case ast.FormattedValue():
                value, form = self.value(node.value), self.value(node.format_spec)
                series.refuse_printed_index([value], line)
                return value if node.conversion == -1 and form is None else [value, form]
            case ast.Lambda():
                return self.function(node)
            case ast.Attribute():
                work = partial(self.attribute, name=node.attr, line=node.end_lineno or line)
                return deferring(work, self.value(node.value))
            case ast.Subscript():
                return self.item(node)
            case ast.Call():
                return self.called(node)
            case ast.BinOp():
                left, right = self.value(node.left), self.value(node.right)
                if isinstance(node.op, ast.Mod) and isinstance(left, str):
                    series.refuse_printed_index([right], line)
                return deferring(partial(operators.operated, node.op, line=line), left, right)
            case ast.Compare():
                sides = self._unsure([node.left, *node.comparators], len(node.ops))
                return deferring(partial(operators.compared, node), *sides)
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int(number))):
                return -number
            case ast.UnaryOp(operand=operand):
                return deferring(partial(operators.negated, line=line), self.value(operand))
            case ast.BoolOp(values=operands):
                return made_from(self._unsure(operands, -1), line)
            case ast.IfExp():
                return self._either(node)
            case ast.ListComp() | ast.SetComp() | ast.DictComp():
                return self._comprehension(node)
            case ast.Yield(value=given) if self.yielded is not None:
                self.yielded.append((self.value(given), self.effects))
                return None
            case ast.Yield(value=given) if self.depth == self._yielding_depth:
                self.results.append(self.value(given))
                self.is_sure = False  # it may be stored before any later change to it
                return None
            case ast.YieldFrom(value=given) if self.depth == self._yielding_depth:
                self._yielding_depth += 1
                results = self.value(given)
                self._yielding_depth -= 1
                self.results += results if isinstance(results, list) else [results]
                self.is_sure = False
                return None
            case ast.Await(value=given):
                return self.value(given)
        raise values.not_understood(f"uses {_SYNTAX.get(type(node), 'syntax')}", line)

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda) -> Function:
        positional = [*node.args.posonlyargs, *node.args.args]
        defaults = [
            *zip(reversed(positional), reversed(node.args.defaults), strict=False),
            *zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True),
        ]
        results = {parameter.arg: self.value(given) for parameter, given in defaults if given}
        return Function(node, self.variables, results)

    def spread(self, nodes: list[ast.expr], *, is_of_call: bool = False) -> list[Value]:
        results: list[Value] = []
        for node in nodes:
            if isinstance(node, ast.GeneratorExp) and is_of_call:
                results.append(self._comprehension(node))
            elif not isinstance(node, ast.Starred):
                results.append(self.value(node))
            else:
                items = self.value(node.value)
                if not isinstance(items, list) or (is_of_call and GAP in items):
                    raise lost("unpacks values that are only known at run time", node.lineno)
                results += items
        return results

    def _dict(self, node: ast.Dict) -> Value:
        pairs: list[tuple[Value, Value]] = []
        for key, given in zip(node.keys, node.values, strict=True):
            name, value = self.value(key) if key else UNKNOWN, self.value(given)
            pairs += value.items() if key is None and isinstance(value, dict) else [(name, value)]
        return _mapping(pairs, node.lineno)

    def _either(self, node: ast.IfExp) -> Value:
        test, one, other = self._unsure([node.test, node.body, node.orelse], 1)
        result = operations.either(one, other, node.lineno)
        if is_data(test) and not isinstance(result, Frame | OpaqueTable | Expression):
            return combined([test, result], node.lineno)
        self.decide_by(test, node.lineno)
        return result

    def _comprehension(self, node: _Comprehension) -> Value:
        (first, *nested), line = node.generators, node.lineno
        if nested:
            raise lost("has a comprehension with several loops", line)
        parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
        items, outer = self.value(first.iter), self.variables
        self.variables = outer.new_child()  # one scope for all its turns, as a lambda in it shows

        def turn(item: Value) -> list[Value]:
            self.bind(first.target, item)
            return self._unsure([*first.ifs, *parts], len(first.ifs))

        is_listed = isinstance(items, list) and GAP not in items
        if isinstance(items, list) and is_listed and not isinstance(node, ast.GeneratorExp):
            found = [turn(item) for item in list(items)]
        else:
            with self.repeatedly(line):
                each = (
                    items
                    if isinstance(items, list) and is_listed
                    else operations.any_items(items, line)
                )
                found = [turn(item) for item in each]
        self.variables = outer
        parts_found = values.parts_of([turn[-1] for turn in found])
        is_of_tables = any(isinstance(p, Frame | OpaqueTable | Expression) for p in parts_found)
        is_of_text = all(isinstance(turn[-1], str) for turn in found) and not is_data(items, found)
        is_list = isinstance(node, ast.ListComp | ast.GeneratorExp)
        if (not is_listed or first.ifs) and is_list and (is_of_tables or is_of_text):
            self.decide_by([turn[:-1] for turn in found], line)
            self.decide_by(operations.count_of(items), line)
            return [*(turn[-1] for turn in found), GAP]
        if not is_listed or first.ifs:
            return Plain((items, found))
        if isinstance(node, ast.DictComp):
            return _mapping([(key, value) for key, value in found], line)
        results = [value for [value] in found]
        return _unordered(results) if isinstance(node, ast.SetComp) else results


def _mapping(pairs: list[tuple[Value, Value]], line: int) -> Value:
    if all(is_key(key) or key is GAP for key, _ in pairs):
        return dict(pairs)
    return made_from([list(pair) for pair in pairs], line)


def _unordered(items: list[Value]) -> Value:
    return values.TextSet(tuple(items)) if all(map(is_plain_text, items)) else Plain((items,))
