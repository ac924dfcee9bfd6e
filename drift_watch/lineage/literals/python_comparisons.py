"""Follow a personal column through Python, to the literals that it is compared with."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Literal

from drift_watch.lineage.literals.in_sql import IsPersonal, names_any
from drift_watch.lineage.literals.python_origins import Origins, is_written_out, literals, name_of

# An expression has the column's values, or is a frame or a series that they are the labels of.
_Holds = Literal["values", "frame", "series"]

TEST = re.compile(r"(?i)[=<>]|\b(in|like|between|isin|contains)\b")
_TESTING = re.compile(
    r"(eq|ne)(_missing|NullSafe)?|[gl][te]|(is_?|not_?)in_?|in1d|in_|(is_)?between|contains(_any)?"
    r"|(starts|ends)_?with|(full)?match|search(sorted)?|(not_)?equals?|[ir]?like|r?find(all)?|count"
    r"|index(_of)?|get_loc|is(disjoint|subset|superset)|fnmatch|(partial_)?ratio"
)
_CHANGING = re.compile(
    r"replace(_\w+)?|regexp_replace|sub|map(_elements)?|apply|transform|where|mask|get|clip"
    r"|fill_?(na|null)|coalesce|(remove|strip_)(prefix|suffix)|remove|discard|difference"
    r"|intersection|(setdiff|intersect)1d|(set|remove|rename)_categories|Categorical"
)
_COUNTING = re.compile(r"n_?unique|size|len|shape|(is|not|is_not)_?(na|null)|duplicated|count")
_COMBINING = re.compile(
    r"zip|sorted|enumerate|min|max|round|Series|array|concat(_str|_ws)?|to_(datetime|date|numeric)"
    r"|normalize|substring|split|[lr]?trim|regexp_extract|strptime"
)
_FILLS = re.compile(r"execute(many)?|format|query|read_(sql|database)\w*|sql")
_INDEXING = ("set_index", "groupby", "group_by", "partition_by", "pivot", "pivot_table")
_LOOKING_UP = ("xs", "get_group", "drop", "reindex")
_TO_SERIES = ("size", "unstack", "transpose", "to_dict", "squeeze")
_LABELLING = ("value_counts", "Counter", "dict", "get_dummies", "crosstab")
_BY_COLUMN = ("agg", "aggregate", "astype", "rename", "round", "cast")  # they take no values
_NAMING = ("col", "get", "get_column", "get_level_values", "getattr")  # given a column's name
_NAME_COLUMNS = ("columns", "schema", "level", "name")  # keywords, where a frame is made
_ASSIGNING = ("assign", "with_columns")
_PASSING_ON = (
    *(ast.BinOp, ast.IfExp, ast.BoolOp, ast.NamedExpr, ast.Starred, ast.Tuple, ast.List),
    *(ast.FormattedValue, ast.JoinedStr, ast.ListComp, ast.SetComp, ast.GeneratorExp),
)


class Comparisons:
    def __init__(self, tree: ast.AST, is_personal: IsPersonal, queries: Iterable[str] = ()) -> None:
        """`queries` are those of the SQL files that the code reads."""
        self._is_given = is_personal
        self._nodes = list(ast.walk(tree))
        self._parents = {c: node for node in self._nodes for c in ast.iter_child_nodes(node)}
        self._origins = Origins(self._nodes)
        self._copies: set[str] = set()  # columns that the code makes of a personal one
        self._variables: set[tuple[str, _Holds]] = set()
        self.compared: set[ast.expr] = set()
        for query in queries:
            if TEST.search(query) and names_any(query, is_personal):
                self._mask(self._put_into_a_file(query))
        known = None
        while known != (known := (len(self._copies), len(self._variables))):
            for node in self._nodes:
                self._mask(self._given_with(node))
                for start, holds in list(self._starts(node)):
                    self._follow(start, holds)

    def is_personal(self, name: str) -> bool:
        return name.casefold() in self._copies or self._is_given(name.casefold())

    def _mask(self, parts: Iterable[ast.AST]) -> None:
        found = (each for part in self._origins.behind(parts) for each in literals(part))
        self.compared.update(each for each in found if not self._is_a_column_name(each))

    def _mask_labels(self, labels: Iterable[ast.AST | None]) -> None:
        """Also those that stand where a column's name may."""
        written = [label for label in labels if label and is_written_out(label)]
        self._mask(written)
        self.compared.update(each for label in written for each in literals(label))

    def _starts(self, node: ast.AST) -> Iterator[tuple[ast.AST, _Holds]]:
        parent, name = self._parents.get(node), name_of(node)
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if isinstance(node, ast.Name | ast.Attribute) and not is_called and self.is_personal(name):
            yield node, "values"
        calls_own_function = isinstance(node, ast.Call) and name in self._origins.parameters
        if isinstance(node, ast.Name) or calls_own_function:
            yield from ((node, holds) for each, holds in self._variables if each == name)
        if isinstance(node, ast.Subscript):
            last = node.slice.elts[-1] if isinstance(node.slice, ast.Tuple) else node.slice
            if self._names_one(last, only=True):
                yield node, "values"
        if not isinstance(node, ast.Call):
            return
        if name in _NAMING and any(map(self._names_one, node.args[: 1 + (name == "getattr")])):
            yield node, "values"
        naming = {each.arg for each in node.keywords if self._names_one(each.value)}
        is_first = any(map(self._names_one, node.args[:1]))
        is_pivoted = name.startswith("pivot") and naming & {"columns", "on"}
        if is_pivoted or (name == "value_counts" and is_first):
            yield node, "series"
        if "index_col" in naming or (name in _INDEXING and (is_first or naming - {"values"})):
            yield node, "frame"
            if isinstance(parent, ast.Expr):  # in place
                self._variables.add((name_of(getattr(node.func, "value", node)), "frame"))

    def _given_with(self, node: ast.AST) -> list[ast.AST]:
        """The values that stand beside a personal column's name, as `email="x"` has."""
        match node:
            case ast.keyword(str(name), value) if self.is_personal(name):
                return [value] if is_written_out(value) and not self._is_a_setting(node) else []
            case ast.Dict(keys, values):
                pairs = [v for k, v in zip(keys, values, strict=True) if k and self._names_one(k)]
                if not self._is_a_setting(node):
                    return [value for value in pairs if is_written_out(value)]
                if name_of(self._call_around(node)) == "rename":
                    self._copies.update(text for value in pairs for text in _texts(value))
            case ast.Tuple([column, ast.Constant(str(test)), value]) if TEST.search(test):
                return [value] if self._names_one(column) else []
            case ast.Call(_, [rows, *others], keywords) if is_written_out(rows):
                names = [keyword.value for keyword in keywords if keyword.arg in _NAME_COLUMNS]
                names += others if name_of(node) == "createDataFrame" else []
                is_made = re.search("Frame|Series|Index|records|xs|drop", name_of(node))
                return [rows] if is_made and any(map(self._names_one, names)) else []
            case ast.Constant(str(text)) if TEST.search(text) and names_any(text, self.is_personal):
                return self._parameters_of(node, text)
        return []

    def _put_into_a_file(self, query: str) -> Iterator[ast.AST]:
        """It is not known which call runs the query, so this is what any call may put in it."""
        fields = set(re.findall(r"(?:[{$:]\s*|%\()(\w+)", query))
        is_by_position = bool(re.search(r"\?|%s|\$\d|\{\d*\}", query))
        for node in self._nodes:
            match node:
                case ast.keyword(name, value) if name in fields:
                    yield value
                case ast.Dict(keys, values):
                    pairs = zip(keys, values, strict=True)
                    yield from (v for k, v in pairs if getattr(k, "value", None) in fields)
                case ast.Call(_, given, keywords) if is_by_position and _FILLS.fullmatch(
                    name_of(node)
                ):
                    yield from given if name_of(node) == "format" else given[1:]
                    yield from (keyword.value for keyword in keywords)

    def _parameters_of(self, query: ast.AST, text: str) -> list[ast.AST]:
        """The values that are put into a query that tests a personal column."""
        given: list[ast.AST] = [ast.Name(name) for name in re.findall(r"@(\w+)", text)]
        names, parent = self._origins.names.get(query, ()), self._parents[query]
        while isinstance(parent, ast.JoinedStr | ast.BinOp):
            if isinstance(parent, ast.BinOp) and isinstance(parent.op, ast.Mod):
                given.append(parent.right)
            given += (node for node in ast.walk(parent) if isinstance(node, ast.Name))
            parent = self._parents[parent]
        if re.search(r"\?|%s|%\(|[:$]\w|\{", text):
            uses = (n for n in self._nodes if isinstance(n, ast.Name) and n.id in names)
            for use in (query, *uses):
                call = self._parents[use]
                if name_of(call) in ("format", "text") and call in self._parents:
                    call = self._parents[call]
                if isinstance(call, ast.Call):
                    given += (each for each in _arguments(call) if use not in ast.walk(each))
        return given

    def _follow(self, node: ast.AST, holds: _Holds | None) -> None:
        """Up through each expression that holds the values or is labelled by them."""
        while holds and (parent := self._parents.get(node)):
            self._variables.update((name, holds) for name in self._origins.names.get(node, ()))
            if holds == "values":
                holds = self._after_values(node, parent)
            else:
                holds = self._after_labelled(node, parent, holds)
            node = parent

    def _after_values(self, node: ast.AST, parent: ast.AST) -> _Holds | None:
        match parent:
            case ast.Compare(left, _, others):
                self._mask(side for side in (left, *others) if side is not node)
            case ast.Match(_, cases):
                self._mask(case.pattern for case in cases)
            case ast.Assign(targets, value) if value is node:
                columns = (target.slice for target in targets if isinstance(target, ast.Subscript))
                self._copies.update(text for column in columns for text in _texts(column))
            case ast.Assign(_, value):
                self._mask(filter(is_written_out, [value]))
            case ast.keyword(str(name)) if name_of(self._parents[parent]) in _ASSIGNING:
                self._copies.add(name.casefold())
            case ast.DictComp(key) if key is node:
                return "series"
            case ast.Subscript(table) if table is not node:
                self._mask(filter(is_written_out, [table]))
            case ast.BinOp(left, ast.Sub() | ast.BitAnd(), right):
                behind = self._origins.behind([left if right is node else right])
                self._mask(part for part in behind if isinstance(part, ast.Set))
                return "values"
            case ast.Attribute(_, name):
                return None if name in ("size", "shape") else "values"
            case ast.Call():
                return self._after_call(node, parent)
            case _ if isinstance(parent, (ast.Subscript, *_PASSING_ON)):
                return "values"
        return None

    def _after_call(self, node: ast.AST, call: ast.Call) -> _Holds | None:
        name, given = name_of(call), [each for each in _arguments(call) if each is not node]
        words = [text for each in given for text in _texts(each)]
        is_summed_up = name in ("transform", "agg") and any(map(_COUNTING.fullmatch, words))
        if is_summed_up or (not given and _COUNTING.fullmatch(name)):
            return None
        if name == "alias":
            self._copies.update(words)
        if _TESTING.fullmatch(name) or _CHANGING.fullmatch(name):
            self._mask(given)
            if isinstance(call.func, ast.Attribute) and call.func is not node:  # VIPS.get(email)
                self._mask(filter(is_written_out, [call.func.value]))
            functions = (self._origins.parameters.get(name_of(each), ()) for each in given)
            self._variables.update((names[0], "values") for names in functions if names)
        if name in _LABELLING:
            return "series"
        # An unknown function of several things, such as a request, gives back something else.
        is_known = _COMBINING.fullmatch(name) or _CHANGING.fullmatch(name) or name in _INDEXING
        if given and call.func is not node and not is_known:
            return None
        return "frame" if name in _INDEXING else None if _TESTING.fullmatch(name) else "values"

    def _after_labelled(self, node: ast.AST, parent: ast.AST, holds: _Holds) -> _Holds | None:
        match parent:
            case ast.Attribute(_, "reset_index" | "values" | "merge"):
                return None
            case ast.Attribute(_, "index" | "keys"):
                return "values"
            case ast.Attribute(_, name):
                is_called = getattr(self._parents[parent], "func", None) is parent
                is_a_column = not is_called and name not in ("loc", "at", "iloc")
                return "series" if is_a_column or name in _TO_SERIES else holds
            case ast.Subscript(table, key) if table is node:
                label = key.elts[0] if isinstance(key, ast.Tuple) else key
                is_by_label = name_of(node) in ("loc", "at") or holds == "series"
                if is_by_label and name_of(node) != "iloc":
                    labels = [label.lower, label.upper] if isinstance(label, ast.Slice) else [label]
                    self._mask_labels(labels)
                return "series" if not is_by_label and isinstance(key, ast.Constant) else holds
            case ast.Call(method, given, keywords) if method is node:
                name = name_of(method)
                is_of_columns = {"axis=1", "axis='columns'"} & set(map(ast.unparse, keywords))
                is_looked_up = name in _LOOKING_UP and not is_of_columns
                if is_looked_up or (holds == "series" and name == "get"):
                    self._mask_labels(given[:1])
                self._mask(each.value for each in keywords if each.arg in ("index", "key"))
                return holds
            case ast.Compare(left, [ast.In() | ast.NotIn()]) if holds == "series":
                self._mask([left] if left is not node else [])
            case ast.BinOp():
                return holds
        return None

    def _names_one(self, node: ast.AST, *, only: bool = False) -> bool:
        """Whether it is the name of a personal column, a list with one, or a variable for that."""
        parts = self._origins.behind([node]) if isinstance(node, ast.Name) else [node]
        test = all if only else any
        return any(test(map(self.is_personal, names)) for names in map(_texts, parts) if names)

    def _call_around(self, argument: ast.AST) -> ast.AST:
        call = self._parents[argument]
        return self._parents[call] if isinstance(call, ast.keyword) else call

    def _is_a_setting(self, argument: ast.AST) -> bool:
        """As in `agg({"salary": "sum"})`."""
        call = self._call_around(argument)
        return isinstance(call, ast.Call) and name_of(call) in _BY_COLUMN

    def _is_a_column_name(self, literal: ast.expr) -> bool:
        parent = self._parents[literal]
        is_first = isinstance(parent, ast.Call) and literal in parent.args[:1]
        is_named = is_first and name_of(parent) in ("col", "get", "getenv")
        return is_named or (isinstance(parent, ast.Subscript) and parent.slice is literal)


def _arguments(call: ast.Call) -> list[ast.AST]:
    return [*call.args, *call.keywords]


def _texts(node: ast.AST) -> list[str]:
    """A string, or those of a list, in lower case."""
    if isinstance(node, ast.List | ast.Tuple):
        return [text for part in node.elts for text in _texts(part)]
    value = node.value if isinstance(node, ast.Constant) else None
    return [value.casefold()] if isinstance(value, str) else []
