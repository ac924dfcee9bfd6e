"""Where SQL has a value of a personal column."""

import re
from collections.abc import Callable, Iterator

from sqlglot import exp, tokenize

from drift_watch.lineage.sql.syntax.parsing import parse_sql
from drift_watch.warehouse.privacy.values import personal_part

IsPersonal = Callable[[str], bool]  # of a column's name
TextRange = tuple[int, int]  # where a piece of text starts and ends

_LITERALS = (exp.Literal, exp.ByteString, exp.RawString, exp.National, exp.HexString, exp.Heredoc)
# Past these, an expression no longer has the column's values.
_ENDS = (exp.Query, exp.Alias, exp.Connector, exp.Count, exp.Where, exp.Join, exp.From)
_FIELDS = (exp.JSONExtract, exp.JSONExtractScalar, exp.Bracket, exp.Dot)
_MATCHING = (exp.Nullif, exp.DecodeCase, exp.ArrayContains)


def names_any(text: str, is_personal: IsPersonal) -> bool:
    """Whether any word of the text is the name of a personal column."""
    text = text.casefold()
    quoted = re.findall(r"""["`\[](\w+(?:[ -]\w+)+)["`\]]""", text)
    return any(map(is_personal, {*re.findall(r"\w+", text), *quoted}))


def places_in_sql(text: str, dialect: str, is_personal: IsPersonal) -> list[TextRange]:
    """Those literals and, if there is one, the comments, which may say whose it is.

    Raises SqlglotError or NotUnderstoodError if the text cannot be parsed.
    """
    trees = [*filter(None, parse_sql(text, dialect))]
    columns = dict(pair for tree in trees for pair in _tested_columns(tree))
    found = [literal for tree in trees for literal in _compared(tree, is_personal)]
    starts = {literal.meta.get("start") for literal in found}
    unplaced = {literal.name for literal in found if "start" not in literal.meta}
    places, gaps, done = [], [], 0
    for token in tokenize(text, dialect):
        kind = token.token_type.name
        is_unplaced = not unplaced.isdisjoint((token.text, f"0.{token.text}"))
        is_literal = kind == "NUMBER" or kind.endswith("STRING")
        is_a_stray = is_literal and personal_part(token.text, columns.get(token.start, ""))
        if token.start in starts or is_a_stray or (is_literal and is_unplaced):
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


def _tested_columns(tree: exp.Expr) -> Iterator[tuple[int | None, str]]:
    """Where each literal starts that is compared with a bare column, and that column."""
    for literal in tree.find_all(exp.Literal):
        if isinstance(test := literal.parent, exp.Predicate) and isinstance(test.this, exp.Column):
            yield literal.meta.get("start"), test.this.name


def _compared(tree: exp.Expr, is_personal: IsPersonal) -> Iterator[exp.Expr]:
    columns, names = list(tree.find_all(exp.Column, *_FIELDS)), set[str]()
    fresh = {name for c in columns for name in _names_of(c) if is_personal(name)}
    while fresh:  # an alias of such a column, and a column compared with it, have its values too
        names |= fresh
        uses = [_use_of(c) for c in columns if not fresh.isdisjoint(_names_of(c))]
        aliases = {alias for use in uses if not _tests(use) for alias in _aliases_of(use)}
        others = {c.name for use in uses if _tests(use) for c in _columns_compared(use)}
        fresh = {name.casefold() for name in aliases | others} - names
        for use in uses:
            yield from (each for each in _literals_in(use) if _may_be_a_value(each, use))
    for source in _sources(tree, lambda name: name in names or is_personal(name)):
        yield from source.find_all(*_LITERALS)


def _aliases_of(use: exp.Expr) -> Iterator[str]:
    """The names that a selected value goes by, also in a union or a list of column names."""
    selected = use.parent if isinstance(use.parent, exp.Alias) else use
    if isinstance(selected, exp.Alias):
        yield selected.alias
    query, position = selected.parent, selected.index or 0
    if not (isinstance(query, exp.Select) and selected.arg_key == "expressions"):
        return
    while isinstance(query.parent, exp.SetOperation):
        query = query.parent
        yield from (each.alias_or_name for each in query.selects[position : position + 1])
    if query.parent:
        yield from query.parent.alias_column_names[position : position + 1]


def _literals_in(use: exp.Expr) -> Iterator[exp.Expr]:
    """With those of a list that it reads in full, as in `email in (select * from vips)`."""
    read = {table.name.casefold() for table in use.find_all(exp.Table)}
    ctes = use.root().find_all(exp.CTE) if read else ()
    lists = (cte for cte in ctes if cte.alias.casefold() in read and not cte.find(exp.Table))
    for part in (use, *lists):
        yield from part.find_all(*_LITERALS)
    if isinstance(use, exp.In) and isinstance(use.parent, exp.Pivot):  # its values may be unquoted
        yield from (name for value in use.expressions for name in value.find_all(exp.Identifier))


def _names_of(column: exp.Expr) -> set[str]:
    """With the struct that it may be a field of."""
    if not isinstance(column, exp.Column):
        keys = [column.expression] if column.expression else column.expressions
        parts = (part for key in keys for part in key.walk() if isinstance(part.this, str))
        return {part.name.casefold() for part in parts}
    tables = (table.name.casefold() for table in column.root().find_all(exp.Table, exp.TableAlias))
    is_a_field = column.table and column.table.casefold() not in tables
    return {name.casefold() for name in (column.name, *([column.table] if is_a_field else ()))}


def _columns_compared(test: exp.Expr) -> Iterator[exp.Column]:
    """Not one that only holds the field, nor one that decides which value is compared."""
    for column in test.find_all(exp.Column):
        inner = column.find_ancestor(exp.Predicate)
        is_a_condition = inner and inner is not test and inner.depth > test.depth
        if not (is_a_condition or isinstance(column.parent, _FIELDS)):
            yield column


def _use_of(column: exp.Expr) -> exp.Expr:
    """The test that it is part of, or else the largest expression that has its values."""
    node: exp.Expr = column
    while node.parent and not isinstance(node.parent, _ENDS) and not _tests(node):
        if isinstance(node.parent, exp.Window) and node.arg_key != "this":
            break
        is_a_result = isinstance(node.parent, exp.Case) and node.arg_key != "this"
        if is_a_result or isinstance(node.parent, exp.If):
            choice = node.parent.parent if node.parent.arg_key == "ifs" else node.parent
            if node.arg_key == "this" or not choice or not choice.find_ancestor(exp.Predicate):
                break
            node = choice.parent or choice
        else:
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
    if literal.arg_key in ("expression", "expressions") and isinstance(literal.parent, _FIELDS):
        return False  # it names a field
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
