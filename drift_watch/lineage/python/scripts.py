"""The SQL that a Python asset runs, one statement after another."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from drift_watch.lineage.flows import NOTHING, by_name, mixed
from drift_watch.lineage.logic import Flow, Input, Mention
from drift_watch.lineage.python import sql_text
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.data import Frame, Rows
from drift_watch.lineage.python.operations import digested
from drift_watch.lineage.python.queries import Database, Name, inserted_in
from drift_watch.lineage.python.sql_reader import SqlReader, anywhere
from drift_watch.lineage.python.sql_text import file_in, name_of
from drift_watch.lineage.python.values import lost
from drift_watch.lineage.sql import writes
from drift_watch.lineage.sql.model import failures_explained, is_housekeeping
from drift_watch.lineage.sql.tables import HOLE

_UPKEEP = re.compile(r"(?i)(analyze|checkpoint|install|load|rollback|vacuum)( [\w.']+)?")
_SETS_THE_SCHEMA = re.compile(r"(?i)schema|search_path")
_COPIES_FILES = ("duckdb", "postgres")
_ADDS_FILES = re.compile(r"(?i)append|partition_by|per_thread|header")  # or renames columns
_CONSTRAINTS = (exp.Check, exp.CheckColumnConstraint, exp.PrimaryKey, exp.UniqueColumnConstraint)


class Script:
    def __init__(self, database: Database, sql: str, call: Call) -> None:
        self._database, self._sql, self._call, self._line = database, sql, call, call.line
        parameters = digested([call.get("params")], "filter", call.line)
        self._reader = SqlReader(database, call, inserted_in(sql, call.line) | parameters.flow)

    def run(self, *, is_lazy: bool) -> Frame:
        """The result of its last statement."""
        database, result = self._database, Frame({}, Rows())
        database.statements += 1
        self._call.reader.note_use_of_data()
        with failures_explained():
            statements = sql_text.statements(self._sql, database.code, self._line)
            filled: Sequence[exp.Expr | None] = [None] * len(statements)
            if database.keeps_queries:
                text = sql_text.filled(self._sql, self._call.get("params"))
                filled = sql_text.statements(text, database.code, self._line)
            for statement, twin in zip(statements, filled, strict=True):
                is_view = isinstance(statement, exp.Create) and statement.kind == "VIEW"
                is_later = is_view or (is_lazy and isinstance(statement, exp.Query))
                tables = (statement.expression or statement).find_all(exp.Table) if is_later else ()
                named = {(file_in(table) or table.name).casefold() for table in tables}
                result = self._run(statement, twin) or result
                database.read_later |= named
        return result

    def _run(self, statement: exp.Expr, filled: exp.Expr | None) -> Frame | None:
        """`filled` is the statement with its parameters written in, if its query is to be kept."""
        if isinstance(statement, exp.Delete) and not self._only_clears(statement):
            return self._change(statement)
        if is_housekeeping(statement) or _is_upkeep(statement):
            self._note_housekeeping(statement)
            return self._rows_removed(statement)
        if isinstance(statement, exp.Update | exp.Merge):
            return self._change(statement)
        if isinstance(statement, exp.Copy) and self._database.code.dialect in _COPIES_FILES:
            return self._copy(statement, filled)
        if statement.find(exp.UserDefinedFunction):
            what = "defines a SQL function, which may take the place of a built-in one"
            raise lost(what, self._line, may_read_any_table=True)
        if isinstance(statement, exp.Create | exp.Insert):
            return self._fill(statement, filled)
        return replace(self._reader.read(statement), query=self._reader.on_its_own(filled))

    def _only_clears(self, delete: exp.Delete) -> bool:
        """A DELETE is passed over only if it clears the way for what comes after it."""
        database, name = self._database, name_of(delete.this)
        self._refuse_a_parent(name, "deletes rows from a parent")
        if HOLE in name[-1] and database.frames_made:
            raise lost("deletes rows from a table that it may have written", self._line)
        is_plain = is_housekeeping(delete) and not delete.find(exp.Returning, exp.Anonymous)
        return is_plain and not any(made.frames for made in database.made(name))

    def _rows_removed(self, statement: exp.Expr) -> Frame | None:
        """Their count can be fetched, and tells of what another table held."""
        empties = isinstance(statement, exp.Delete | exp.TruncateTable)
        names = map(name_of, statement.find_all(exp.Table) if empties else ())
        others = (Input(".".join(n), None) for n in names if not self._database.is_itself(n))
        flow = frozenset(Mention(table, "read", self._line) for table in others)
        return Frame({}, Rows(flow), rest=flow) if flow else None

    def _refuse_a_parent(self, name: Name, what: str) -> None:
        parents = {parent.name for parent in self._database.parents_named(name)}
        if parents - self._database.code.siblings.keys():
            raise lost(what, self._line)

    def _note_housekeeping(self, statement: exp.Expr) -> None:
        database, line = self._database, self._line
        if self._reader.given:
            database.written.append(Frame({}, Rows(self._reader.given)))
        if _chooses_a_schema(statement):
            what = "switches schema, so a name may refer to a different table"
            raise lost(what, line, may_read_any_table=True)
        if isinstance(statement, exp.Rollback):
            database.doubt_tables()
        if isinstance(statement, exp.Delete) and database.is_itself(name_of(statement.this)):
            database.cleared_by |= {c.name.casefold() for c in statement.find_all(exp.Column)}
        empties = isinstance(statement, exp.TruncateTable | exp.Drop | exp.Delete)
        for table in statement.find_all(exp.Table) if empties else ():
            made = database.made_at(name_of(table))
            if isinstance(statement, exp.Drop) and made.is_temporary:
                made.is_temporary = made.is_new = False  # it may have hidden a lasting one
            elif self._call.reader.is_sure and not statement.args.get("where"):
                made.is_new = True
        if isinstance(statement, exp.Create) and isinstance(schema := statement.this, exp.Schema):
            if not all(part.find_ancestor(*_CONSTRAINTS) for part in schema.find_all(exp.Column)):
                raise lost("creates a table with a computed column", line)
            made = database.made_at(name_of(schema.this))
            made.list_columns([c.name for c in schema.expressions if isinstance(c, exp.ColumnDef)])
            made.is_new |= self._is_new(statement)
            made.is_temporary |= _is_temporary(statement)
            made.is_lasting |= not _is_temporary(statement)

    def _fill(self, statement: exp.Create | exp.Insert, filled: exp.Expr | None) -> Frame:
        """CREATE or INSERT with a query."""
        database, target = self._database, statement.this.find(exp.Table)
        name, columns = name_of(target), database.columns_of(name_of(target))
        conflict, way = (statement.args.pop(part, None) for part in ("conflict", "alternative"))
        updating = conflict and writes.conflict_query(statement, conflict, target)
        is_insert = isinstance(statement, exp.Insert)
        frame = (
            self._reader.inserted(statement, columns) if is_insert else self._reader.read(statement)
        )
        if conflict or way:
            frame = frame.kept_by(self._on_conflict(frame, conflict, updating))
        replaces = str(way).casefold() == "replace" or (conflict and conflict.expressions)
        if not (conflict or way) or (replaces and not updating):
            frame.query = self._reader.on_its_own(filled, columns)
        if not is_insert:
            made = database.made_at(name)
            made.list_columns(frame.columns if frame.rest is None else ())
            made.is_temporary |= _is_temporary(statement)
            made.is_lasting |= not _is_temporary(statement)
        database.store(name, frame, self._line, is_new=self._is_new(statement))
        return frame

    def _is_new(self, statement: exp.Expr) -> bool:
        """Where it may not be run, a lasting table may still hold what was there."""
        creates = isinstance(statement, exp.Create) and not statement.args.get("exists")
        return creates and (self._call.reader.is_sure or _is_temporary(statement))

    def _on_conflict(
        self, frame: Frame, conflict: exp.OnConflict | None, updating: exp.Select | None
    ) -> Flow:
        """What decides which rows are kept. If the key is not named, any column may be in it."""
        keys = conflict.args.get("conflict_keys") if conflict else None
        names = {
            part.name.casefold() for key in keys or () for part in key.find_all(exp.Identifier)
        }
        if names and names <= frame.columns.keys() and not updating:
            frame = frame.but({name: frame.columns[name] for name in names})
        flow = anywhere(frame, self._line).rows.flow
        if updating:  # all that was to be inserted counts already
            read = self._reader.read(updating, excluded=Frame({}, Rows(), rest=NOTHING))
            flow |= anywhere(read, self._line).rows.flow
        return flow

    def _change(self, statement: exp.Delete | exp.Update | exp.Merge) -> Frame:
        name = name_of(statement.this)
        self._refuse_a_parent(name, "changes the rows of a parent")
        assigned = [list(each.this.find_all(exp.Identifier)) for each in statement.expressions]
        read = self._reader.read(writes.deciding_query(statement))
        frame = replace(anywhere(read, self._line), rest=None)
        if isinstance(statement, exp.Update):
            pairs, chosen = zip(assigned, read.columns.values(), strict=True), read.rows.alignment
            flows = ({n.name.casefold(): mixed(f | chosen)} for names, f in pairs for n in names)
            tables = frozenset(mention for mention in chosen if mention.use == "read")
            frame = Frame(by_name(flows), Rows(tables).indexed_by({}))
        self._database.store(name, frame, self._line, is_new=False)
        return read

    def _copy(self, copy: exp.Copy, filled: exp.Expr | None) -> Frame:
        database, line = self._database, self._line
        writes.refuse_unknown_clauses(copy)
        path, *others = copy.args["files"]
        if others or not path.is_string:
            raise lost("copies to or from something other than one file", line)
        if copy.args.get("kind"):  # from the file, whose columns it takes by position
            frame = anywhere(database.file(path.name, line), line).kept_by(self._reader.given)
            database.store(name_of(copy.this.find(exp.Table)), frame, line, is_new=False)
            return frame
        frame = self._reader.read(sql_text.copied_by(copy))
        if isinstance(filled, exp.Copy):
            frame.query = self._reader.on_its_own(sql_text.copied_by(filled))
        adds = _ADDS_FILES.search(str(copy.args.get("params")))
        database.write(path.name, frame, line, is_new=self._call.reader.is_sure and not adds)
        return frame


def _is_upkeep(statement: exp.Expr) -> bool:
    return not statement.find(exp.Query) and bool(_UPKEEP.fullmatch(statement.sql(comments=False)))


def _chooses_a_schema(statement: exp.Expr) -> bool:
    is_of_schema = isinstance(statement, exp.Set) and _SETS_THE_SCHEMA.search(statement.sql())
    is_of_the_session = statement.text("kind").upper() in ("ROLE", "WAREHOUSE")
    return bool(is_of_schema) or (isinstance(statement, exp.Use) and not is_of_the_session)


def _is_temporary(statement: exp.Expr) -> bool:
    return statement.find(exp.TemporaryProperty) is not None
