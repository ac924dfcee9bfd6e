"""Where SQL has a value of a personal column."""

import re
from collections.abc import Callable, Iterator

import sqlglot
from sqlglot import exp

from drift_watch.exposure.sql.parsing import parse_sql
from drift_watch.profiles.personal.values import personal_part

IsPersonal = Callable[[str], bool]  # of a column's name
Place = tuple[int, int]  # where a piece of text starts and ends

_LITERALS = (exp.Literal, exp.ByteString, exp.RawString, exp.National, exp.HexString, exp.Heredoc)
# Past these, an expression no longer has the column's values.
_ENDS = (exp.Query, exp.Alias, exp.Connector, exp.Count, exp.Window, exp.Where, exp.Join, exp.From)
_MATCHING = (exp.Nullif, exp.DecodeCase, exp.ArrayContains)


def names_any(text: str, is_personal: IsPersonal) -> bool:
    return any(map(is_personal, set(re.findall(r"\w+", text.casefold()))))


def places_in_sql(text: str, dialect: str, is_personal: IsPersonal) -> list[Place]:
    """Those literals and, if there is one, the comments, which may say whose it is.

    Raises SqlglotError or NotUnderstoodError if the text cannot be parsed.
    """
    trees = filter(None, parse_sql(text, dialect))
    found = [literal for tree in trees for literal in _compared(tree, is_personal)]
    starts = {literal.meta.get("start") for literal in found}
    unplaced = {literal.name for literal in found if "start" not in literal.meta}
    places, gaps, done = [], [], 0
    for token in sqlglot.tokenize(text, dialect):
        kind = token.token_type.name
        is_unplaced = not unplaced.isdisjoint((token.text, f"0.{token.text}"))
        is_literal = kind == "NUMBER" or kind.endswith("STRING")
        if token.start in starts or (is_literal and (is_unplaced or personal_part(token.text))):
            places.append((token.start, token.end + 1))
        gaps.append((done, token.start))
        done = token.end + 1
    comments = (gap for gap in (*gaps, (done, len(text))) if text[slice(*gap)].strip())
    return places + [gap for gap in comments if places or personal_part(text[slice(*gap)])]


def renamed_in_sql(text: str, dialect: str) -> Iterator[tuple[str, str]]:
    """Each alias, in lower case, with a column that it takes its values from."""
    for tree in filter(None, parse_sql(text, dialect)):
        for column in tree.find_all(exp.Column):
            use = _use_of(column)
            if isinstance(use.parent, exp.Alias) and not (_tests(use) or use.find(exp.AggFunc)):
                yield use.parent.alias.casefold(), column.name


def _compared(tree: exp.Expr, is_personal: IsPersonal) -> Iterator[exp.Expr]:
    columns, names = list(tree.find_all(exp.Column)), set[str]()
    fresh = {name for c in columns for name in _names_of(c) if is_personal(name)}
    while fresh:  # an alias of such a column, and a column compared with it, have its values too
        names |= fresh
        uses = [_use_of(c) for c in columns if not fresh.isdisjoint(_names_of(c))]
        aliases = {
            u.parent.alias for u in uses if isinstance(u.parent, exp.Alias) and not _tests(u)
        }
        others = {c.name for use in uses if _tests(use) for c in use.find_all(exp.Column)}
        fresh = {name.casefold() for name in aliases | others} - names
        for use in uses:
            yield from (each for each in use.find_all(*_LITERALS) if _may_be_a_value(each, use))
    for source in _sources(tree, lambda name: name in names or is_personal(name)):
        yield from source.find_all(*_LITERALS)


def _names_of(column: exp.Column) -> set[str]:
    """With the struct that it may be a field of."""
    is_a_field = column.table and not _is_a_table(column)
    return {name.casefold() for name in (column.name, *([column.table] if is_a_field else ()))}


def _is_a_table(column: exp.Column) -> bool:
    sources = column.root().find_all(exp.Table, exp.TableAlias)
    return any(column.table.casefold() == source.name.casefold() for source in sources)


def _use_of(column: exp.Column) -> exp.Expr:
    """The test that it is part of, or else the largest expression that has its values."""
    node: exp.Expr = column
    while node.parent and not isinstance(node.parent, _ENDS) and not _tests(node):
        is_a_result = isinstance(node.parent, exp.Case) and node.arg_key != "this"
        if is_a_result or isinstance(node.parent, exp.If):
            break
        node = node.parent
    is_selected = isinstance(node.parent, exp.Select) and node.arg_key == "expressions"
    outer = node.parent.parent if is_selected and node.parent else None
    if isinstance(outer, exp.Subquery) and isinstance(outer.parent, exp.Predicate):
        return outer.parent  # as in: 'x' in (select email from ...)
    return node


def _tests(node: exp.Expr) -> bool:
    return isinstance(node, (exp.Predicate, exp.Case, *_MATCHING))


def _may_be_a_value(literal: exp.Expr, use: exp.Expr) -> bool:
    """Not the 2 of `round(salary, 2)`, nor the '@' of `split_part(email, '@', 2)`."""
    if not literal.is_number:
        return bool(re.search(r"\w", literal.name))
    parent = literal.parent
    is_a_setting = isinstance(parent, exp.Func) and not _tests(parent) and parent.find(exp.Column)
    return len(literal.name) >= 5 or (_tests(use) and not is_a_setting)


def _sources(tree: exp.Expr, is_personal: IsPersonal) -> Iterator[exp.Expr]:
    """Lists that the query itself gives for such a column, as VALUES does."""
    for alias in tree.find_all(exp.TableAlias):
        if alias.parent and any(is_personal(column.name.casefold()) for column in alias.columns):
            yield alias.parent
    for named in tree.find_all(exp.Alias):
        if not is_personal(named.alias.casefold()) or named.find(exp.Column):
            continue
        union = named.parent and named.parent.parent
        while union and isinstance(union.parent, exp.SetOperation):
            union = union.parent
        selects = union.find_all(exp.Select) if isinstance(union, exp.SetOperation) else ()
        position = named.index or 0
        yield from (named, *(e for s in selects for e in s.expressions[position : position + 1]))
