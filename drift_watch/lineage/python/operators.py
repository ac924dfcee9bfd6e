"""Python's operators, and what the syntax of an expression shows about its value."""

import ast

from drift_watch.lineage.python import operations, paths, texts, values
from drift_watch.lineage.python.connections import Connection, OpaqueTable
from drift_watch.lineage.python.data import (
    Expression,
    Frame,
    Series,
)
from drift_watch.lineage.python.known import GIVE_NO_TEXT
from drift_watch.lineage.python.names import is_plain_text, texts_among
from drift_watch.lineage.python.operations import made_from
from drift_watch.lineage.python.pandas import series
from drift_watch.lineage.python.polars import expressions as polars
from drift_watch.lineage.python.values import UNKNOWN, Value


def operated(operator: ast.operator, left: Value, right: Value, line: int) -> Value:
    if isinstance(left, Expression) or isinstance(right, Expression):
        return polars.operated([left, right], line)
    if isinstance(operator, ast.Div) and values.PathText in (type(left), type(right)):
        return paths.joined([left, right], line)
    if isinstance(operator, ast.Add) and isinstance(left, list) and isinstance(right, list):
        return type(left)([*left, *right])
    is_text = isinstance(left, str) or isinstance(right, str)
    is_column = isinstance(left, Series) or isinstance(right, Series)
    if isinstance(operator, ast.Mod) and isinstance(left, str):
        return texts.interpolated(left, right, line)
    if isinstance(operator, ast.Add) and is_text and not is_column:
        return texts.joined([left, right], line)
    return made_from([left, right], line)


def gives_a_mask(node: ast.expr) -> bool:
    match node:
        case ast.Compare() | ast.UnaryOp(ast.Invert()) | ast.BinOp(op=ast.BitAnd() | ast.BitOr()):
            return True
        case ast.Call(ast.Attribute(_, "astype" | "fillna"), [ast.Name("bool")]):
            return True
        case ast.Call(ast.Attribute(_, "astype" | "fillna"), [ast.Constant(bool())]):
            return True
        case ast.Call(func=ast.Attribute(attr=name)):
            return name in series.TESTS or (name.startswith("is") and not name.startswith("iso"))
    return False


def compared(node: ast.Compare, left: Value, *others: Value) -> Value:
    operator, right = node.ops[0], others[0]
    is_identity = isinstance(operator, ast.Is | ast.IsNot) and len(others) == 1
    if is_identity and isinstance(left, Expression):
        return UNKNOWN
    is_equality = isinstance(operator, ast.Eq | ast.NotEq) and len(others) == 1
    if isinstance(left, Expression) and is_equality and is_plain_text(right):
        return polars.tested(left, lambda value: value == right)
    if any(isinstance(side, Expression) for side in (left, *others)):
        return polars.operated([left, *others], node.lineno)
    if isinstance(left, Series) and len(others) == 1:
        is_choice = isinstance(operator, ast.In | ast.NotIn)
        choices = texts_among(right if is_choice else [right])
        if choices is not None and (is_choice or isinstance(operator, ast.Eq | ast.NotEq)):
            return series.through(left, lambda value: value in choices)
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, values.Partitions):
        return made_from([left], node.lineno)
    if is_identity and right is None and isinstance(left, Frame | OpaqueTable | Connection):
        return UNKNOWN
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(right, Series):
        others = (*others, series.attribute(right, "index", node.lineno))  # which `in` looks at
    return made_from([left, *others], node.lineno)


def negated(value: Value, line: int) -> Value:
    if isinstance(value, Expression):
        return polars.operated([value], line)
    return made_from([operations.count_of(value)], line)


def gives_no_text(node: ast.expr, parts: tuple[Value, ...]) -> bool:
    match node:
        case ast.BinOp(op=ast.Sub() | ast.FloorDiv() | ast.Pow()) | ast.Compare():
            return True
        case ast.BinOp(op=ast.Add()):
            return any(map(operations.is_no_text, parts))
        case ast.BinOp() | ast.Attribute(attr="year" | "month" | "day" | "hour"):
            return bool(parts) and all(map(operations.is_no_text, parts))
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name in GIVE_NO_TEXT
    return False
