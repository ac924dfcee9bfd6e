"""SQL as Python put it together: its lines, its unknown parts, and its partition's parameters."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from sqlglot import exp

from drift_watch.lineage.code import Python
from drift_watch.lineage.python.known import words
from drift_watch.lineage.python.names import is_plain_text
from drift_watch.lineage.python.operations import series_in
from drift_watch.lineage.python.values import (
    LITERAL_HOLE,
    OUTSIDE_HOLE,
    PARTITION_HOLES,
    Outside,
    Text,
    Value,
    lost,
)
from drift_watch.lineage.sql.model import is_housekeeping
from drift_watch.lineage.sql.syntax.parsing import parsed
from drift_watch.lineage.sql.tables import HOLE

_WORD = re.compile(r"\w+")
_PERCENT_PARAMETER = re.compile(r"%\(\w+\)s|%s\b")
_PARAMETER = re.compile(r"""'[^']*'|"[^"]*"|--.*|(\?|%s\b)|(?:\$|(?<![:\w]):|%\()(\w+)(?:\)s)?""")
_FILE = re.compile(r".*\.(csv|json|jsonl|ndjson|parquet|tsv)(\.gz)?", re.IGNORECASE)
_READ_FILES = words("parquet_scan read_csv read_csv_auto read_json read_json_auto read_parquet")
_KEEP_THE_NAMES = words("auto_detect delim header hive_partitioning sep union_by_name")  # options
_PARAMETERS = {hole: hole.rpartition("_")[2] for hole in PARTITION_HOLES.values()}


def statements(sql: str, code: Python, line: int) -> list[exp.Expr]:
    """Copies, whose lines are those of the code."""
    text = _PERCENT_PARAMETER.sub(lambda found: "?".ljust(len(found[0])), sql)
    found = [statement.copy() for statement in parsed(text, code.dialect) if statement]
    lines = _lines_of(sql, code, line)
    for statement in found:
        _refuse_holes(statement, sql, line)
        for part in statement.walk():
            if "line" in part.meta:
                start = part.meta.get("start", -1)
                part.meta["line"] = lines.get(start) or lines.get(start + 1, line)
    return found


def _lines_of(sql: str, code: Python, line: int) -> dict[int, int]:
    """By each word's place: the nth `x` of the SQL is the nth `x` of its source."""
    written = defaultdict(list)
    for first, last in sql.spans if isinstance(sql, Text) else ():
        for number in range(first, last + 1):
            text = code.line(number)
            if code.source_at(number).module is not None:
                text = re.sub(r"\\[nt]", " ", text)
                # What stands before the string is not part of it.
                text = re.sub(r"""^[^"']*""", "", text) if number == first else text
            for word in _WORD.findall(text):
                written[word].append(number)
    seen: Counter[str] = Counter()
    lines = {}
    for found in _WORD.finditer(sql):
        places = written[found[0]] or [line]
        lines[found.start()] = places[min(seen[found[0]], len(places) - 1)]
        seen[found[0]] += 1
    return lines


def _refuse_holes(statement: exp.Expr, sql: str, line: int) -> None:
    """What is known only when the asset runs may be a value, a schema, or a table to clear."""
    for part in list(statement.find_all(exp.Identifier, exp.Literal, exp.Var)):
        if HOLE not in part.name or part.arg_key in ("db", "catalog"):
            continue
        # As an alias or after AS, it may be a whole clause or query.
        is_a_name = not (part.find_ancestor(exp.Where, exp.TableAlias) or statement.expression)
        if is_housekeeping(statement) and is_a_name:
            continue
        holder = part.parent
        if part.name == LITERAL_HOLE and isinstance(holder, exp.Column) and _is_a_value(holder):
            value = exp.Literal.string(HOLE)
            if holder.arg_key == "field" and holder.parent:  # `in {values}`
                holder.parent.set("expressions", [value])
                holder.pop()
            else:
                holder.replace(value)
            continue
        is_text = isinstance(part, exp.Literal) or (
            isinstance(holder, exp.Table) and file_in(holder)
        )
        if not is_text or part.find_ancestor(exp.Columns, exp.Star):
            is_table = isinstance(holder, exp.Table | exp.TableAlias) or is_housekeeping(statement)
            raise lost("builds SQL at run time", line, may_read_any_table=is_table)
        if OUTSIDE_HOLE in part.name:
            series_in([sql], line)  # refuses it by name


def _is_a_value(column: exp.Column) -> bool:
    """After GROUP BY or ORDER BY, a number stands for a column."""
    holders = (exp.Predicate, exp.Binary, exp.Limit, exp.Offset, exp.Interval, exp.Alias)
    return not column.table and isinstance(column.parent, holders)


def name_of(table: exp.Expr | None) -> tuple[str, ...]:
    return tuple(part.name for part in table.parts) if isinstance(table, exp.Table) else ("",)


def file_in(table: exp.Table) -> str | None:
    """The path of the one file or pattern that DuckDB reads in place of a table."""
    source = table.this
    if isinstance(source, exp.Identifier):
        return source.name if _FILE.fullmatch(source.name) and not table.db else None
    if not isinstance(source, exp.Func):
        return None
    name = source.name if isinstance(source, exp.Anonymous) else source.sql_name()
    path, *options = [*source.iter_expressions()] or [source]
    for option in options:
        is_harmless = isinstance(option, exp.EQ | exp.PropertyEQ) and (
            option.this.name.casefold() in _KEEP_THE_NAMES
            and (option.expression == exp.true() or option.expression.is_string)
        )
        if not is_harmless:
            return None
    return path.name if name.casefold() in _READ_FILES and path.is_string else None


def rename(table: exp.Table, name: exp.Identifier) -> None:
    """Columns can still be qualified by its old name."""
    if not table.alias and isinstance(table.this, exp.Identifier):
        old = table.name.rpartition("/")[2].partition(".")[0]
        table.set("alias", exp.TableAlias(this=exp.to_identifier(old)))
    for part, value in (("this", name), ("db", None), ("catalog", None)):
        table.set(part, value)


def copied_by(copy: exp.Copy) -> exp.Expr:
    """The query whose rows a COPY writes to a file."""
    source = copy.this.copy()
    if isinstance(source, exp.Schema):
        source = exp.select(*map(exp.column, source.expressions)).from_(source.this)
    query = exp.select("*").from_(source) if isinstance(source, exp.Table) else source
    query.meta.update(copy.meta)
    return query


def filled(sql: str, parameters: Value) -> str:
    """The SQL with its parameters written in, and a hole for each that is not known."""
    given = parameters if isinstance(parameters, dict) else {}
    if isinstance(parameters, list):
        given = {str(number): value for number, value in enumerate(parameters, start=1)}
    marks = iter(range(1, len(sql) + 1))

    def written(found: re.Match[str]) -> str:
        if not (found[1] or found[2]):
            return found[0]
        value = given.get(found[2] or str(next(marks)), ...)
        if isinstance(value, Outside) and value.is_library:
            value = PARTITION_HOLES.get(value.name, HOLE)
        elif not (isinstance(value, int | float) or is_plain_text(value)):
            value = HOLE
        return exp.convert(str(value) if isinstance(value, str) else value).sql()

    return _PARAMETER.sub(written, sql) if parameters else sql


def query_in(statement: exp.Expr, columns: Sequence[str] | None) -> exp.Expr | None:
    """The query that a statement is or stores, with the names that its table gives the columns."""
    if not isinstance(statement, exp.Create | exp.Insert):
        return statement.unnest()
    query = statement.expression
    if not isinstance(query, exp.Query) or statement.args.get("with_"):
        return None
    if isinstance(statement.this, exp.Schema):
        columns = [column.name for column in statement.this.expressions]
    elif isinstance(statement, exp.Create) or statement.args.get("by_name"):
        columns = None
    if not columns or list(columns) == query.named_selects:
        return query.unnest().copy()
    names = [exp.to_identifier(name) for name in columns]
    alias = exp.TableAlias(this=exp.to_identifier("stored"), columns=names)
    return exp.select("*").from_(exp.Subquery(this=query.unnest().copy(), alias=alias))


def put_in_place(table: exp.Table, query: str, dialect: str) -> None:
    alias = table.args.get("alias") or exp.TableAlias(this=table.this)
    [inner] = filter(None, parsed(query, dialect))
    table.replace(exp.Subquery(this=inner.copy(), alias=alias, joins=table.args.get("joins")))


def with_parameters(query: exp.Expr, dialect: str) -> str | None:
    """With `$day`, `$start` and `$end` for the partition. None if it has other unknown parts."""
    for literal in [each for each in query.find_all(exp.Literal) if each.name in _PARAMETERS]:
        name, test = _PARAMETERS[literal.name], literal.find_ancestor(exp.Predicate)
        # Where it is run again, a parameter's meaning is told from the comparison.
        if (name != "day" and isinstance(test, exp.EQ)) or (
            name == "end" and not _is_upper(literal, test)
        ):
            return None
        literal.replace(exp.Placeholder(this=f"partition_{name}" if name != "day" else name))
    text = query.sql(dialect)
    return None if HOLE in text else text


def _is_upper(bound: exp.Expr, test: exp.Expr | None) -> bool:
    if not isinstance(test, exp.LT | exp.GT):
        return test is None
    return any(
        part is bound
        for part in (test.expression if isinstance(test, exp.LT) else test.this).walk()
    )
