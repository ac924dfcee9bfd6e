"""Calls that read or write tables and files: connections, their results, and pandas' own."""

from dataclasses import dataclass, field, replace

from drift_watch.lineage.python import arrow
from drift_watch.lineage.python.arguments import Call
from drift_watch.lineage.python.connections import ARROW, Connection, OpaqueTable
from drift_watch.lineage.python.data import Frame, Series, stacked
from drift_watch.lineage.python.known import CONNECTS, DRIVERS, words
from drift_watch.lineage.python.names import name_in, names_in
from drift_watch.lineage.python.operations import digested, is_data
from drift_watch.lineage.python.pandas import frames, joins
from drift_watch.lineage.python.queries import Database, with_index
from drift_watch.lineage.python.scripts import Script
from drift_watch.lineage.python.values import UNKNOWN, Outside, Value, lost, not_understood

RUNS_SQL = words("execute executemany exec_driver_sql sql query")
WRITES = {
    "to_sql": "path con * schema if_exists index chunksize dtype method",
    "to_csv": "path * index sep encoding mode compression float_format date_format",
    "to_parquet": "path * index engine compression partition_cols storage_options",
    "to_json": "path * orient lines indent date_format",
    "to_excel": "path * index sheet_name",
    "to_pickle": "path",
    "to_feather": "path",
    "write_database": "path con * if_table_exists engine",
    "write_delta": "path * mode storage_options",
    **dict.fromkeys(
        words(
            """write_csv write_ipc write_json write_ndjson write_parquet sink_csv sink_ipc
            sink_ndjson sink_parquet"""
        ),
        "path * compression compression_level mkdir partition_by separator storage_options",
    ),
}
_READS_FILE = {
    "pandas.read_csv": "path * usecols dtype sep encoding parse_dates storage_options",
    "pandas.read_parquet": "path * columns engine storage_options",
    "pandas.read_feather": "path * columns",
    "pandas.read_json": "path * orient lines",
    "pandas.read_pickle": "path",
    "geopandas.read_file": "path",
    **dict.fromkeys(
        words(
            """read_csv read_delta read_ipc read_json read_ndjson read_parquet scan_csv scan_delta
            scan_ipc scan_ndjson scan_parquet""",
            "polars.",
        ),
        """path * columns encoding hive_partitioning infer_schema_length null_values rechunk
        separator storage_options try_parse_dates""",
    ),
}
_READS_SQL = words("pandas.read_sql pandas.read_sql_query pandas.read_gbq pandas.read_sql_table")
# As Dagster's own course opens a DuckDB file.
_BACKOFF, _DUCKDB_CONNECT = "dagster._utils.backoff.backoff", Outside("duckdb.connect", True)
_TIDIES = words("commit rollback close dispose unregister")
_FETCHES_FRAME = words("df fetchdf fetch_df to_df to_pandas to_dataframe fetch_pandas_all toPandas")
_FETCHES_VALUES = words("fetchall fetchone fetchmany scalar")
_FETCHES_ARROW = words("arrow fetch_arrow_table to_arrow_table to_arrow")
_FETCHES = _FETCHES_FRAME | _FETCHES_VALUES | _FETCHES_ARROW | words("result pl")
# What other libraries call the arguments of `execute` and of pandas' writers.
_SYNONYMS = {
    **dict.fromkeys(words("query statement operation"), "sql"),
    **dict.fromkeys(words("name path_or_buf filepath_or_buffer file source table_name"), "path"),
    **dict.fromkeys(words("connection uri"), "con"),
    "execute_options": "params",
    "parameters": "params",
}
_RESULT = "the result of a query"


def _named(call: Call, signature: str) -> Call:
    keywords = {_SYNONYMS.get(name, name): value for name, value in call.keywords.items()}
    return replace(call, keywords=keywords).named(signature)


def _address_of(value: Value) -> str:
    if isinstance(value, Connection):
        return value.address
    return value.name if isinstance(value, Outside) else value if isinstance(value, str) else ""


@dataclass
class Storage:
    _database: Database
    _default: Connection = field(default_factory=lambda: Connection("the duckdb module"))

    def function(self, callee: Outside, call: Call) -> Value:
        """The result of a function that reads or connects. None for any other function."""
        name, line = callee.name if callee.is_library else "", call.line
        owner, _, last = callee.name.rpartition(".")
        retries_connecting = name == _BACKOFF and _DUCKDB_CONNECT in call.values
        is_plain = name.partition(".")[0] in DRIVERS or callee.name in self._database.code.connects
        if ((last in CONNECTS and is_plain) or retries_connecting) and not is_data(call.values):
            return Connection(f"{callee.name}{[*map(_address_of, call.values)]}")
        if name and owner == "duckdb":
            return self.method(self._default, last, call) or UNKNOWN
        if name in ("dbt.ref", "dbt.source"):
            parts = names_in(call.arguments, line)
            table = ".".join(parts) if last == "source" else parts[-1]
            return OpaqueTable(self._database.table(table, line), _RESULT)
        if name in _READS_FILE:
            path = _named(call, _READS_FILE[name]).get("path")
            frame = self._database.file(path, line)
            if call.keywords.keys() & {"columns", "usecols"}:  # it may lack any of them
                frame.rest = frame.rest or frozenset()
            if last in ("read_csv", "read_feather"):  # these keep no index
                frame.rows = frame.rows.indexed_by({})
            return frame.in_polars() if owner == "polars" else frame
        if name in ("polars.read_database", "polars.read_database_uri"):
            call = _named(call, "sql con * params engine infer_schema_length schema_overrides")
            self._database.use(_address_of(call.get("con")))
            return self._run(call, is_lazy=False).in_polars()
        if name in _READS_SQL:
            call = _named(call, "sql con * params parse_dates dtype coerce_float schema project_id")
            sql = call.get("sql")
            self._database.use(_address_of(call.get("con")))
            if last == "read_sql_table" or (isinstance(sql, str) and len(sql.split()) == 1):
                schema = [call.get("schema")] if isinstance(call.get("schema"), str) else []
                return self._database.table(".".join(names_in([*schema, sql], line)), line)
            return self._run(call, is_lazy=False)
        return None

    def method(self, connection: Connection, name: str, call: Call) -> Value:
        line = call.line
        if name in CONNECTS:
            return Connection(connection.address)
        if name in ("rollback", "unregister"):
            self._database.doubt_tables(only_temporary=name == "unregister")
        if name in _TIDIES:
            return None
        self._database.use(connection.address)
        if name in RUNS_SQL:
            is_lazy = name in ("sql", "query")
            frame = self._run(_named(call, "sql params"), is_lazy=is_lazy)
            if is_lazy:
                return OpaqueTable(frame, _RESULT)
            earlier = None if call.reader.is_sure else connection.result
            connection.result = stacked([earlier, frame]) if earlier else frame
            connection.queries += 1
            return OpaqueTable(frame, _RESULT, connection, connection.queries)
        if name == "table":
            table = name_in(call.named("path").get("path"), line)
            self._database.read_later.add(table.casefold())
            return OpaqueTable(self._database.table(table, line), _RESULT)
        if name == "register":
            call = call.named("path data")
            table, data = name_in(call.get("path"), line), call.get("data")
            frame = data.contents if isinstance(data, OpaqueTable) else joins.frame_of(data, line)
            for seen in (frame, frame.but()):  # a query may or may not see its later changes
                made = self._database.register((table,), seen, line, is_new=True)
                made.is_temporary = True
                made.list_columns(())
            return None
        if connection.result and name in _FETCHES:
            return fetched(OpaqueTable(connection.result, _RESULT), name, call)
        raise call.unseen(may_read_any_table=True)

    def _run(self, call: Call, *, is_lazy: bool) -> Frame:
        if not isinstance(sql := call.get("sql"), str):
            what = f"calls {call.name}() with SQL that is only known at run time"
            raise lost(what, call.line, may_read_any_table=True)
        return Script(self._database, sql, call).run(is_lazy=is_lazy)

    def write(self, data: Frame | Series, name: str, call: Call) -> Value:
        call = _named(call, WRITES[name])
        path, line = call.get("path"), call.line
        frame = joins.frame_of(data, line).copy()
        if path is None:  # it gives the text instead
            return digested([frame.as_series(line), frame.labels(line)], "select", line)
        if is_data(path):
            call.decide_by(path)
        modes = [call.get(mode) for mode in ("mode", "if_exists", "if_table_exists")]
        is_new = all(mode in (None, "w", "replace", "fail", "overwrite", "error") for mode in modes)
        is_sure = is_new and call.reader.is_sure
        if name in ("to_sql", "write_database") and isinstance(path, str):
            schema = [call.get("schema")] if isinstance(call.get("schema"), str) else []
            table = (*map(str, schema), *path.split("."))
            self._database.use(_address_of(call.get("con")))
            if is_new:
                self._database.made_at(table).list_columns(())
            self._database.store(table, with_index(frame), line, is_new=is_sure, given=frame)
        else:
            self._database.write(path, frame, line, is_new=is_sure)
        return None


def fetched(table: OpaqueTable, name: str, call: Call) -> Value:
    if name in _FETCHES_FRAME:
        call.named("")
        return replace(table.contents, is_polars=False)
    if name == "pl":
        call.named("" if table.connection else "* lazy")
        return table.contents.in_polars()
    if name in _FETCHES_ARROW or name == "result":
        call.named("")
        return OpaqueTable(table.contents, table.kind if name == "result" else ARROW)
    if name in _FETCHES_VALUES:
        call.named("size")
        return digested([table.contents.as_series(call.line)], "aggregate", call.line)
    if table.kind in (ARROW, arrow.GROUPS) and (result := arrow.method(table, name, call)):
        return result
    raise not_understood(f"calls .{name}() on {table.kind}", call.line)


def attribute(owner: OpaqueTable | Connection, name: str, line: int) -> Value:
    frame = owner.contents if isinstance(owner, OpaqueTable) else owner.result
    if frame and name in ("description", "columns"):
        return UNKNOWN
    if frame and name in ("rowcount", "num_rows"):
        return frames.size_of(frame.rows)
    kind = owner.kind if isinstance(owner, OpaqueTable) else "a connection"
    raise not_understood(f"uses .{name} of {kind}", line)
