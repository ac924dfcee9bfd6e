"""One query of a Python asset, which may read its frames, its files and tables that it made."""

from dataclasses import dataclass, replace

from sqlglot import exp

from drift_watch.lineage.flows import NOTHING, merged, used
from drift_watch.lineage.logic import Flow
from drift_watch.lineage.python import sql_text
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import OpaqueTable
from drift_watch.lineage.python.data import Frame, Rows, stacked
from drift_watch.lineage.python.operations import is_data
from drift_watch.lineage.python.queries import Database, Name
from drift_watch.lineage.python.sql_text import file_in, name_of
from drift_watch.lineage.python.values import lost
from drift_watch.lineage.sql import writes
from drift_watch.lineage.sql.model import result_of
from drift_watch.lineage.sql.query import QueryReader
from drift_watch.lineage.sql.relation import OutputColumn, QueryResult
from drift_watch.lineage.sql.scope import SelectScope, spelling
from drift_watch.lineage.sql.tables import is_cte
from drift_watch.lineage.sql.trailing import span_of


@dataclass
class SqlReader:
    _database: Database
    _call: Call
    given: Flow  # the data in the SQL's parameters, or formatted into it

    def read(
        self, statement: exp.Expr, columns: Name | None = None, excluded: Frame | None = None
    ) -> Frame:
        """`columns` are those of the table that it inserts into."""
        database, dialect = self._database, self._database.code.dialect
        database.span |= span_of(statement)
        ctes: dict[str, QueryResult] = {}
        for table in _tables_read(statement):
            is_excluded = excluded and name_of(table) == (writes.EXCLUDED,)
            if frame := excluded if is_excluded else self._local(table):
                name = exp.to_identifier(f"drift_watch_local_{len(ctes)}")
                ctes[spelling(name, dialect)] = _relation(frame)
                sql_text.rename(table, name)
        scope = SelectScope(ctes=ctes, follows_moves=bool(database.only.moves))
        result = result_of(statement, QueryReader(database.tables, dialect), scope, columns)
        return database.frame_of(replace(result, rows=result.rows | self.given), self._call.line)

    def inserted(self, insert: exp.Expr, columns: Name | None) -> Frame:
        """Where the order of a star's columns is not sure, each may land in any of the table's."""
        has_star = any(not isinstance(s.parent, exp.Count) for s in insert.find_all(exp.Star))
        if has_star and not insert.args.get("by_name"):
            by_name = insert.copy()
            by_name.set("by_name", True)
            by_name.set("this", by_name.this.find(exp.Table))
            frame = self.read(by_name)
            if frame.rest is not None:
                return anywhere(frame, self._call.line)
        return self.read(insert, columns)

    def _local(self, table: exp.Table) -> Frame | None:
        """None for a table of the database that the asset has not written to."""
        database, line = self._database, self._call.line
        if database.code.dialect == "duckdb" and (path := file_in(table)):
            return _in_any_order(database.file(path, line))
        if not isinstance(table.this, exp.Identifier) or is_cte(table, database.code.dialect):
            return None
        name = name_of(table)
        frames = [*map(_in_any_order, self._frames_called(name))]
        if made := database.made_as(name, line):
            frames.append(made if database.columns_of(name) else _in_any_order(made))
        elif (frames and database.tables.matching(name)) or database.has_a_parents_name(name):
            frames.append(database.stored(name, line))
        return stacked(frames) if frames else None

    def _frames_called(self, name: Name) -> list[Frame]:
        """DuckDB reads a frame by its variable's name."""
        variables, frames = self._call.reader.variables, list[Frame]()
        for variable in (v for v in variables if v.casefold() == ".".join(name).casefold()):
            if isinstance(data := variables[variable], Frame | OpaqueTable):
                frames.append(data if isinstance(data, Frame) else data.contents)
            elif is_data(data):  # it may be a frame, as after `unstack`
                raise lost(f"runs SQL that may read its variable {variable}", self._call.line)
        return frames

    def on_its_own(self, statement: exp.Expr | None, columns: Name | None = None) -> str | None:
        """As one query of stored tables, with parameters for the partition, if it can be that."""
        query = statement and sql_text.query_in(statement, columns)
        if query is None or self.given:
            return None
        dialect = self._database.code.dialect
        for table in list(query.find_all(exp.Table)):
            if self._local(table) is not None:
                made = self._database.made_as(name_of(table), self._call.line)
                if made is None or made.query is None or self._frames_called(name_of(table)):
                    return None
                sql_text.put_in_place(table, made.query, dialect)
        return sql_text.with_parameters(query, dialect)


def anywhere(frame: Frame, line: int) -> Frame:
    """Its values, in columns and rows that are not known."""
    values = (used(frozenset([m]), "load", max(m.line, 0) or line) for m in frame.every_column)
    return Frame({}, Rows(merged(values) | frame.rows.alignment).indexed_by({}), rest=NOTHING)


def _in_any_order(frame: Frame) -> Frame:
    """The order of a frame's columns is not followed. One that may have more has no positions."""
    return replace(frame, rest=frame.rest or NOTHING)


def _tables_read(statement: exp.Expr) -> list[exp.Table]:
    is_stored = isinstance(statement, exp.Create | exp.Insert)
    target = statement.this.find(exp.Table) if is_stored else None
    return [table for table in statement.find_all(exp.Table) if table is not target]


def _relation(frame: Frame) -> QueryResult:
    rest = frame.rest
    fields = tuple(OutputColumn(n, flow | (rest or NOTHING)) for n, flow in frame.columns.items())
    unlisted = None if rest is None else lambda _: rest
    return QueryResult(fields, frame.rows.flow, frame.rows.order, unlisted)
