"""Pipe syntax, rewritten as nested plain queries.

sqlglot merges the steps into one SELECT, which loses the earlier select lists and DISTINCT. The
rewriting is done on tokens, so that each name keeps its line and its place in the text.
"""

from collections.abc import Iterable, Sequence
from itertools import chain

from sqlglot import Dialect, exp
from sqlglot.tokenizer_core import Token, TokenType

from drift_watch.lineage.flows import NotUnderstoodError

Piece = list[Token]  # one token, or all from an opening bracket to its closing one
_OPENING = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSING = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_JOINS = ("JOIN", "INNER", "LEFT", "RIGHT", "FULL", "CROSS", "NATURAL", "SEMI", "ANTI")
_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")


def without_pipes(tokens: list[Token], sql: str, dialect: Dialect) -> list[Token]:
    if all(token.token_type != TokenType.PIPE_GT for token in tokens):
        return tokens
    levels: list[list[Piece]] = [[]]
    for token in tokens:
        if token.token_type in _OPENING:
            levels.append([[token]])
        elif token.token_type in _CLOSING and len(levels) > 1:
            opening, *inside = levels.pop()
            is_cte = bool(levels[-1]) and _word(levels[-1][-1]) == "AS"
            plain = _rewritten(inside, sql, dialect, may_be_correlated=not is_cte)
            levels[-1].append([*opening, *plain, token])
        else:
            levels[-1].append([token])
    plain = []
    for statement in _split(list(chain.from_iterable(levels)), TokenType.SEMICOLON):
        plain += _rewritten(statement, sql, dialect, may_be_correlated=False)
        plain.append(Token(TokenType.SEMICOLON, ";"))
    return plain[:-1]


def _rewritten(
    pieces: list[Piece], sql: str, dialect: Dialect, *, may_be_correlated: bool
) -> list[Token]:
    head, *steps = _split(pieces, TokenType.PIPE_GT)
    if not steps:
        return _flat(head)
    words = [_word(piece) for piece in head]
    start = next((n for n, word in enumerate(words) if word in ("SELECT", "FROM")), len(head) - 1)
    is_cut = set(words[:start]) & {*_SET_OPERATORS, "VALUES"}
    if is_cut or not (head and all(steps)) or words[start] not in ("SELECT", "FROM", "("):
        raise NotUnderstoodError("the start of its pipe query is not understood")
    pipeline = _Pipeline(sql, dialect, head[start][0], may_be_correlated=may_be_correlated)
    if "SELECT" in words:
        pipeline.start_from(_flat(head[start:]))
    else:
        pipeline.source = _flat(head[start + (words[start] == "FROM") :])
    for step in steps:
        pipeline.add(step)
    return [*_flat(head[:start]), *pipeline.select("*")]


class _Pipeline:
    """The steps so far, as the clauses of a SELECT that has no select list yet."""

    def __init__(self, sql: str, dialect: Dialect, at: Token, *, may_be_correlated: bool) -> None:
        self._sql, self._dialect, self._at = sql, dialect, at
        self._may_be_correlated = may_be_correlated
        self.source: list[Token] = []
        self._where: list[Token] = []
        self._order: list[Token] = []
        self._lost: set[str] = set()  # table aliases that pipe syntax keeps, and nesting does not

    def select(self, *outputs: str | list[Token]) -> list[Token]:
        return self._joined("select", *outputs, "from", self.source, self._where, self._order)

    def start_from(self, query: list[Token], alias: Sequence[Token] = ()) -> None:
        self.source = self._joined("(", query, ")", list(alias))
        self._where, self._order = [], []

    def add(self, step: list[Piece]) -> None:
        word, tokens, rest = _word(step[0]), _flat(step), _flat(step[1:])
        if self._lost & {token.text.casefold() for token in tokens}:
            raise NotUnderstoodError("a table alias in a later pipe step is not understood")
        if self._order and word != "LIMIT":
            self._keep_aliases(self.select("*"))
        if word == "WHERE":
            self._where += self._joined("and" if self._where else "where", "(", rest, ")")
        elif word in _JOINS:
            self._join(step)
        elif word == "ORDER BY":
            self._order = tokens
        elif word == "LIMIT":
            self._keep_aliases([*self.select("*"), *tokens])
        elif word == "EXTEND":
            self._keep_aliases(self.select("*,", rest))
        elif word == "DISTINCT" and not rest:
            self._keep_aliases(self.select("distinct *"))
        elif word in ("SET", "DROP", "RENAME"):  # after these, `t.x` is still the old column
            self._lost |= {alias.casefold() for alias in self._aliases() if alias}
            self.start_from(self.select(self._star(word, step[1:])))
        else:
            self.start_from(self._new_table(word, step), tokens if word == "AS" else ())
            self._lost = set()

    def _new_table(self, word: str, step: list[Piece]) -> list[Token]:
        if word == "SELECT":
            return self.select(_flat(step[1:]))
        if word == "AGGREGATE":
            return self._aggregate(step[1:])
        if word == "AS":
            return self.select("*")
        if word in _SET_OPERATORS:
            return [*self.select("*"), *_flat(step)]
        if word in ("PIVOT", "UNPIVOT") and len(step) == 2:
            return self._joined("select * from (", self.select("*"), ")", _flat(step))
        raise NotUnderstoodError(f"its pipe step {word} is not understood")

    def _join(self, step: list[Piece]) -> None:
        """An earlier WHERE goes after the join, unless that can change its rows or names."""
        if self._where and (self._may_be_correlated or {"RIGHT", "FULL"} & set(map(_word, step))):
            self._keep_aliases(self.select("*"))
        self.source += _flat(step)

    def _aggregate(self, pieces: list[Piece]) -> list[Token]:
        measures, *grouping = _split(pieces, TokenType.GROUP_BY)
        keys = _split(grouping[0], TokenType.COMMA) if grouping else []
        others = {"ASC", "DESC", "ORDER BY", "ROLLUP", "CUBE", "GROUPING SETS", "ALL"}
        if others & set(map(_word, pieces)) or not all(_names_something(key) for key in keys):
            raise NotUnderstoodError("this form of the pipe step AGGREGATE is not understood")
        if not keys:
            return self.select(_flat(measures))
        places = ", ".join(str(n) for n in range(1, len(keys) + 1))
        outputs = self._joined(_flat(grouping[0]), "," if measures else "", _flat(measures))
        return self._joined(self.select(outputs), f"group by {places}")

    def _star(self, word: str, pieces: list[Piece]) -> list[Token]:
        if word != "SET":
            modifier = "except" if word == "DROP" else "rename"
            return self._joined(f"* {modifier} (", _flat(pieces), ")")
        changes: list[Token] = []
        for change in _split(pieces, TokenType.COMMA):
            if len(change) < 3 or _word(change[1]) != "=":
                raise NotUnderstoodError("this form of the pipe step SET is not understood")
            changes += self._joined("," if changes else "", _flat(change[2:]), "as", change[0])
        return self._joined("* replace (", changes, ")")

    def _keep_aliases(self, query: list[Token]) -> None:
        aliases = self._aliases()
        if len(aliases) == 1 and aliases[0]:
            self.start_from(query, [*self._joined("as"), self._token(TokenType.VAR, aliases[0])])
        else:
            self._lost |= {alias.casefold() for alias in aliases if alias}
            self.start_from(query)

    def _aliases(self) -> list[str]:
        tokens = self._joined("select * from", self.source)
        [select] = self._dialect.parser().parse(tokens, self._sql)
        assert select
        own = select.dfs(prune=lambda node: isinstance(node, exp.Select) and node is not select)
        return [node.this.alias_or_name for node in own if isinstance(node, exp.From | exp.Join)]

    def _joined(self, *parts: str | list[Token]) -> list[Token]:
        return _flat(
            [self._token(t.token_type, t.text) for t in self._dialect.tokenize(part)]
            if isinstance(part, str)
            else part
            for part in parts
        )

    def _token(self, kind: TokenType, text: str) -> Token:
        return Token(kind, text, self._at.line, self._at.col, self._at.start, self._at.end)


def _names_something(key: list[Piece]) -> bool:
    """Not a position, and not a list in brackets."""
    return bool(key) and not (len(key) == 1 and (len(key[0]) > 1 or key[0][0].text.isdecimal()))


def _word(piece: Piece) -> str:
    token = piece[0]
    is_quoted = token.token_type in (TokenType.STRING, TokenType.IDENTIFIER)
    return "" if is_quoted else " ".join(token.text.upper().split())


def _flat(pieces: Iterable[Piece]) -> list[Token]:
    return list(chain.from_iterable(pieces))


def _split(pieces: list[Piece], at: TokenType) -> list[list[Piece]]:
    parts: list[list[Piece]] = [[]]
    for piece in pieces:
        if piece[0].token_type == at:
            parts.append([])
        else:
            parts[-1].append(piece)
    return parts
