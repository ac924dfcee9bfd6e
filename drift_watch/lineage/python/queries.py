"""The tables that a Python asset reads and writes, and the SQL that it runs."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from drift_watch.lineage.code import Python
from drift_watch.lineage.flows import NOTHING, by_name, used
from drift_watch.lineage.logic import Flow, Input, TimeReach
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.pandas.data import Frame, Rows, Series, stacked
from drift_watch.lineage.python.pandas.operations import digested, is_data, series_in
from drift_watch.lineage.python.values import OUTSIDE_HOLE, Text, Value, lost, parts_of
from drift_watch.lineage.sql.model import failures_explained, is_housekeeping, result_of
from drift_watch.lineage.sql.query import QueryReader
from drift_watch.lineage.sql.relation import OutputColumn, QueryResult
from drift_watch.lineage.sql.scope import SelectScope, spelling
from drift_watch.lineage.sql.syntax.parsing import parsed
from drift_watch.lineage.sql.tables import HOLE, Parent, Tables
from drift_watch.lineage.sql.trailing import span_of

_WORD = re.compile(r"\w+")
_PARAMETER = re.compile(r"%\(\w+\)s|%s\b")
# In the path of a table's file, what may follow its name: a partition, a pattern or a suffix.
_AFTER_A_NAME = rf"([/_=*-]|\d|{OUTSIDE_HOLE}|{HOLE}|/\w+=[^/]*(?![^/])|/part)*(\.\w+){{0,2}}"


@dataclass(eq=False)
class Database:
    """The tables that the asset can read, and those that it writes."""

    code: Python
    _parents: Sequence[Parent]
    _itself: Parent
    _only: Input

    def __post_init__(self) -> None:
        self._made: dict[str, list[Frame]] = {}  # by name: what it has registered or written
        self.tables = Tables(self._parents, self._only, self._itself)
        self.written: list[Frame] = []
        self.read_later: set[str] = set()  # by a view, or by a query that waits to be fetched
        self.statements = 0  # that it has run
        self.span = TimeReach()

    def input(self, name: str, line: int) -> Frame | None:
        """A parent as its IO manager gives it. None if it is no parent."""
        if not (parents := [parent for parent in self._parents if parent.name == name]):
            return None
        if name in self.code.without_index:
            return self._whole(parents, line)
        return self._with_any_index(parents, line)

    def table(self, name: str, line: int) -> Frame:
        if made := self._made_as(name, line):
            return made
        if parents := [parent for parent in self._parents if parent.name == name]:
            return self._whole(parents, line)
        parts = (exp.to_identifier(part) for part in reversed(name.split(".")))
        table = exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))
        table.this.meta["line"] = line
        return self._frame(self.tables.read(table), line)

    def file(self, path: Value, line: int) -> Frame:
        """A file is taken for a parent's if it, or its folder of partitions, has that name."""
        if isinstance(path, str) and HOLE not in path and (made := self._made_as(path, line)):
            return made
        parents = [
            parent
            for parent in self._parents
            if isinstance(path, str) and parent.table
            if re.fullmatch(
                rf"(.*/)?{re.escape(parent.table[-1])}{_AFTER_A_NAME}", path, re.IGNORECASE
            )
        ]
        if not parents:
            what = "reads a file whose name matches none of its parents"
            raise lost(what, line, may_read_any_table=True)
        frame = self._with_any_index(parents, line)
        return frame.kept_by(_inserted(path, line))

    def _with_any_index(self, parents: Sequence[Parent], line: int) -> Frame:
        frame = self._whole(parents, line)
        index = used(frame.every_column, "select", line)
        frame.rows = replace(frame.rows, given={parent.name: index for parent in parents})
        return frame

    def _whole(self, parents: Sequence[Parent], line: int) -> Frame:
        frame = self._frame(self.tables.relation(parents, line), line)
        names = [name for parent in parents for name in parent.columns or ()]
        frame.spelt = {n.casefold(): n for n in names if not (n.isupper() or n.islower())}
        return frame

    def _made_as(self, name: str, line: int) -> Frame | None:
        """If a parent has that name too, it may be either."""
        if not (made := self._made.get(name.casefold())):
            return None
        parents = self._parents_named(name)
        return stacked([*made, self._whole(parents, line)] if parents else made)

    def _parents_named(self, table: str) -> list[Parent]:
        return [parent for parent in self.tables.matching([table]) if parent is not self._itself]

    def register(self, name: str, frame: Frame, line: int) -> None:
        if name.casefold() in self.read_later:
            raise lost("changes a table that an earlier view or lazy query reads", line)
        self._made.setdefault(name.casefold(), []).append(frame)
        self.statements += 1

    def write(self, name: str, frame: Frame, line: int) -> None:
        index = frame.rows.index or {"index": frame.rows.order}
        self.register(name, frame.but(by_name([index, frame.columns])), line)

    def run(self, sql: str, call: Call, *, is_lazy: bool) -> Frame:
        """The result of its last statement. DuckDB reads a frame by its variable's name."""
        text, line = _PARAMETER.sub(lambda found: "?".ljust(len(found[0])), sql), call.line
        given = _inserted(sql, line) | digested([call.get("params")], "filter", line).flow
        result = Frame({}, Rows())
        self.statements += 1
        with failures_explained():
            for shared in filter(None, parsed(text, self.code.dialect)):
                _refuse_holes(shared, sql, line)
                if isinstance(shared, exp.Delete):
                    self._refuse_delete(shared.this.name, line)
                if not is_housekeeping(shared):
                    statement = self._placed(shared.copy(), sql, line)
                    result = self._run(statement, call, given)
                    is_view = isinstance(statement, exp.Create) and statement.kind != "TABLE"
                    if is_view or (is_lazy and isinstance(statement, exp.Query)):
                        self.read_later |= _tables_in(statement.expression or statement)
                elif given:
                    self.written.append(Frame({}, Rows(given)))
        return result

    def _refuse_delete(self, table: str, line: int) -> None:
        """A DELETE is passed over only if it clears the way for what comes after it."""
        may_be_made = table.casefold() in self._made or (HOLE in table and self._made)
        if self._parents_named(table) or may_be_made:
            raise lost("deletes rows from a parent or from a table that it wrote", line)

    def _run(self, statement: exp.Expr, call: Call, given: Flow) -> Frame:
        dialect, named = self.code.dialect, _tables_in(statement)
        variables, line = call.reader.variables, call.line
        found: dict[str, list[Frame]] = defaultdict(list)
        for name in (name for name in variables if name.casefold() in named):
            if isinstance(data := variables[name], Frame | OpaqueTable):
                found[name.casefold()].append(data if isinstance(data, Frame) else data.contents)
            elif is_data(data):  # it may be a frame, as after `unstack`
                raise lost(f"runs SQL that may read its variable {name}", line)
        for name in named:
            if made := self._made_as(name, line):
                found[name].append(made)
            elif name in found and (parents := self.tables.matching([name])):
                found[name].append(self._whole(parents, line))  # it may be either
        ctes = {
            spelling(exp.to_identifier(name, quoted=False), dialect): _relation(stacked(frames))
            for name, frames in found.items()
        }
        stores = isinstance(statement, exp.Create | exp.Insert)
        target = statement.this.find(exp.Table) if stores else None
        for table in statement.find_all(exp.Table):
            if table.db and table is not target and table.name.casefold() in self._made:
                raise lost("writes a table, then reads a qualified table of the same name", line)
        is_own = target and self._itself in self.tables.matching([target.name])
        relation = result_of(
            statement,
            QueryReader(self.tables, dialect),
            SelectScope(ctes=ctes, follows_moves=bool(self._only.moves)),
            self._itself.columns if is_own else None,
        )
        frame = self._frame(replace(relation, rows=relation.rows | given), line)
        self.span |= span_of(statement)
        if stores:
            self.register(target.name if target else "", frame, line)
            self.written += [] if statement.find(exp.TemporaryProperty) else [frame]
        return frame

    def _frame(self, relation: QueryResult, line: int) -> Frame:
        columns = by_name({name: flow} for name, flow in relation.fields)
        rows = Rows(relation.rows, relation.order).indexed_by({})
        # A column that repeats a name is given another, which is not known.
        counts = Counter(name for name, _ in relation.fields)
        repeats = [columns[name] for name, count in counts.items() if count > 1]
        rest = NOTHING.union(*repeats)
        if relation.unlisted is None:
            return Frame(columns, rows, rest=used(rest, "select", line) if repeats else None)
        if (followed := self._only.column) and (flow := relation.unlisted(followed)):
            columns.setdefault(followed, flow)
        return Frame(columns, rows, rest=used(rest | relation.unlisted(""), "select", line))

    def _placed(self, statement: exp.Expr, sql: str, line: int) -> exp.Expr:
        """Renumber its lines: the nth `x` of the SQL is the nth `x` of its source."""
        written = defaultdict(list)
        for first, last in sql.spans if isinstance(sql, Text) else ():
            for number in range(first, last + 1):
                text = re.sub(r"\\[nt]", " ", self.code.line(number))
                if number == first:  # what stands before the string is not part of it
                    text = re.sub(r"""^[^"']*""", "", text)
                for word in _WORD.findall(text):
                    written[word].append(number)
        seen: Counter[str] = Counter()
        lines = {}
        for found in _WORD.finditer(sql):
            places = written[found[0]] or [line]
            lines[found.start()] = places[min(seen[found[0]], len(places) - 1)]
            seen[found[0]] += 1
        for part in statement.walk():
            if "line" in part.meta:
                start = part.meta.get("start", -1)
                part.meta["line"] = lines.get(start) or lines.get(start + 1, line)
        return statement


def _tables_in(statement: exp.Expr) -> set[str]:
    return {table.name.casefold() for table in statement.find_all(exp.Table)}


def _inserted(text: Value, line: int) -> Flow:
    """Of the data that was formatted into it."""
    data = [part for part in parts_of([text]) if isinstance(part, Series)]
    return digested(data, "filter", line).flow


def _refuse_holes(statement: exp.Expr, sql: str, line: int) -> None:
    """What is known only when the asset runs may be a value, a schema, or a table to clear."""
    for part in statement.find_all(exp.Identifier, exp.Literal, exp.Var):
        if HOLE not in part.name or part.arg_key in ("db", "catalog"):
            continue
        if is_housekeeping(statement) and not part.find_ancestor(exp.Where):
            continue
        if not isinstance(part, exp.Literal) or part.find_ancestor(exp.Columns, exp.Star):
            is_table = isinstance(part.parent, exp.Table)
            raise lost("builds SQL at run time", line, may_read_any_table=is_table)
        if OUTSIDE_HOLE in part.name:
            series_in([sql], line)  # refuses it by name


def _relation(frame: Frame) -> QueryResult:
    rest = frame.rest
    fields = tuple(OutputColumn(n, flow | (rest or NOTHING)) for n, flow in frame.columns.items())
    unlisted = None if rest is None else lambda _: rest
    return QueryResult(fields, frame.rows.flow, frame.rows.order, unlisted)
