"""How a query compares a column with literals."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from sqlglot import exp

Test = Literal["is", "like", "ilike", "range"]
_TESTS: dict[type[exp.Expr], Test] = {
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.In), "is"),
    **dict.fromkeys((exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between), "range"),
    exp.Like: "like",
    exp.ILike: "ilike",
}
CONVERSIONS = (exp.Paren, exp.Cast, exp.Date, exp.TsOrDsToDate)  # the value stays comparable
_LISTS = (*CONVERSIONS, exp.Any, exp.All, exp.Array, exp.Unnest, exp.Tuple)


class Touch(NamedTuple):
    column: str
    test: Test | None = None
    literals: tuple[str, ...] = ()  # any of which it is compared with
    through: tuple[str, ...] = ()  # lower, upper or trim, innermost first
    is_negated: bool = False


class SameValue(NamedTuple):
    """A value is this column's own, so that a comparison with it is one with the column."""

    column: str
    through: tuple[str, ...] = ()


def tests_in(node: exp.Expr, copies: Mapping[int, Iterable[SameValue]]) -> Iterator[Touch]:
    """The node's tests of a column against literals. `copies` has each child's, by its id."""
    sides: list[tuple[exp.Expr, list[exp.Expr]]] = []
    test = _TESTS.get(type(node), "is")
    if isinstance(node, exp.Case) and node.this:
        sides = [(node.this, [each.this for each in node.args["ifs"]])]
    elif isinstance(node, exp.DecodeCase):
        sides = [(node.expressions[0], node.expressions[1:-1:2])]
    elif type(node) in _TESTS:
        own, *others = [node.this, *(c for c in node.iter_expressions() if c is not node.this)]
        sides = [(own, others), *((other, [own]) for other in others[:1])]
    for side, others in sides:
        if literals := tuple(text for other in others for text in _literals(other)):
            for column, through in copies.get(id(side), ()):
                yield Touch(column, test, literals, through, _is_negated(node))


def _is_negated(node: exp.Expr) -> bool:
    is_negated = isinstance(node, exp.NEQ | exp.NullSafeNEQ) or bool(node.args.get("negate"))
    while isinstance(node.parent, exp.Not | exp.Paren):
        node, is_negated = node.parent, is_negated != isinstance(node.parent, exp.Not)
    return is_negated


def _literals(node: exp.Expr) -> Iterator[str]:
    if isinstance(node, exp.Literal | exp.National | exp.RawString | exp.ByteString):
        yield node.name
    elif isinstance(node, exp.Boolean):
        yield str(node.this).lower()
    elif isinstance(node, exp.Neg):
        yield from (f"-{text}" for text in _literals(node.this))
    elif isinstance(node, _LISTS):
        yield from (text for child in node.iter_expressions() for text in _literals(child))


def is_any_of(node: exp.Expr) -> bool:
    """x = a OR x = b, or its opposite, is a list written out."""
    kinds = (exp.EQ, exp.In) if isinstance(node, exp.Or) else (exp.NEQ,)
    return all(isinstance(part, kinds) for part in node.flatten())


def alternatives(touches: frozenset[Touch]) -> frozenset[Touch]:
    lists: dict[Touch, list[str]] = {}
    for touch in touches:
        lists.setdefault(touch._replace(literals=()), []).extend(touch.literals)
    return frozenset(key._replace(literals=tuple(sorted(each))) for key, each in lists.items())
